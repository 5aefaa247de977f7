package rescale

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/kappa/kappa/internal/graph/envelope"
	"github.com/kappa/kappa/internal/graph/flow"
	"github.com/kappa/kappa/internal/graph/manifest"
	"github.com/kappa/kappa/internal/graph/plan"
	"github.com/kappa/kappa/internal/graph/rowkey"
	"github.com/kappa/kappa/internal/kafka/wire"
	"github.com/kappa/kappa/internal/operator"
	"github.com/kappa/kappa/internal/state"
)

// Row is a record of a changelog. Its value is nil for a delete.
type Row struct {
	Partition  int32
	Key, Value []byte
	Time       int64
}

// Source is what the application has committed. A topic that does not exist has nothing. Except for
// Rows, what it hands to visit is valid only during that call.
type Source interface {
	// Log visits a changelog's records, each partition's in order.
	Log(topic string, visit func(Row) error) error
	// Rows visits a changelog's live rows in order of their keys, and then of their partitions.
	Rows(topic string, visit func(Row) error) error
	// Unread visits the records of another topic from its committed offsets on, each partition's in order.
	Unread(topic string, visit func(partition int32, r *wire.Record) error) error
}

// Write takes a record for one of [Rescale.Topics], and keeps none of its memory.
type Write func(wire.Partition, *wire.Record) error

// Copy writes what each of [Rescale.Topics] is to hold. now is the wall clock.
func (r *Rescale) Copy(source Source, now int64, write Write) error {
	for _, t := range r.Topics {
		var err error
		if m := (&mover{Rescale: r, router: r.router(t), now: now, write: write}); t.Store == "" {
			err = m.copyRecords(source)
		} else if !Names(r.opts.Drop, t) {
			err = m.copyRows(source)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// mover writes one topic.
type mover struct {
	*Rescale
	router
	now   int64
	write Write
}

func (m *mover) was() manifest.Internal {
	t, _ := m.From.Find(m.Topic)
	return t
}

func (m *mover) putIn(topic string, partition int32, key, value []byte, time int64) error {
	record := state.Record(key, value, time, m.now)
	return m.write(wire.Partition{Topic: topic, Index: partition}, &record)
}

func (m *mover) put(partition int32, key, value []byte, time int64) error {
	return m.putIn(m.Topic, partition, key, value, time)
}

func (m *mover) putEverywhere(key, value []byte, time int64) (err error) {
	for p := int32(0); p < m.Partitions && err == nil; p++ {
		err = m.put(p, key, value, time)
	}
	return err
}

// move writes a row as it is.
func (m *mover) move(row Row) error {
	p, err := m.ofRow(row.Key)
	if err != nil {
		return err
	}
	return m.put(p, row.Key, row.Value, row.Time)
}

func (m *mover) copyRows(source Source) error {
	visit, end := m.layout()
	if m.Layout == rowkey.Plain && !m.OwnKeys && m.placed(m.was()) {
		// Each key is in one partition, so its records can go as they come.
		return source.Log(m.Topic, func(row Row) error { return visit([]Row{row}) })
	}
	var alike []Row
	err := source.Rows(m.Topic, func(row Row) error {
		if len(alike) > 0 && !bytes.Equal(alike[0].Key, row.Key) {
			if err := visit(alike); err != nil {
				return err
			}
			alike = alike[:0]
		}
		alike = append(alike, row)
		return nil
	})
	if err == nil && len(alike) > 0 {
		err = visit(alike)
	}
	if err != nil || end == nil {
		return err
	}
	return end()
}

// one adapts what takes a row that belongs to one key, and so to one task.
func (m *mover) one(visit func(Row) error) func([]Row) error {
	return func(alike []Row) error {
		row := alike[0]
		// An index may well say the same in two tasks.
		if len(alike) > 1 && (m.Layout == rowkey.Plain || slices.ContainsFunc(alike, func(r Row) bool { return len(r.Value) > 0 })) {
			simple := m.Layout == rowkey.Plain || m.Layout == rowkey.Tagged
			if !simple || !m.opts.KeepNewest {
				return m.split(alike, simple)
			}
			row = slices.MaxFunc(alike, func(a, b Row) int { return cmp.Or(cmp.Compare(a.Time, b.Time), cmp.Compare(a.Partition, b.Partition)) })
		}
		return visit(row)
	}
}

func (m *mover) split(alike []Row, simple bool) error {
	key, _ := m.Layout.Key(alike[0].Key)
	ways := fmt.Sprintf("compute the state again after `kappa reset %s --to earliest`", m.From.App)
	if simple {
		ways += ", or keep the newest row of each such key with --keep-newest (RescaleOptions.KeepNewest)"
	}
	return fmt.Errorf("%w: %s has a row for key %.64q in task %d and another in task %d, and only the topology's code could merge them; %s",
		ErrUnplaced, m.Internal, key, alike[0].Partition, alike[1].Partition, ways)
}

// copyRecords moves the unread records of a repartition or forward topic.
func (m *mover) copyRecords(source Source) error {
	rewrite := func(*wire.Record) (bool, error) { return true, nil }
	if other, ok := m.partner(m.Internal); ok && m.rewritten[other.Sub] {
		rewrite = m.rewriter(other)
	}
	return source.Unread(m.Topic, func(partition int32, r *wire.Record) error {
		record := *r
		keep, err := rewrite(&record)
		if partition %= m.Partitions; err == nil && record.Key != nil {
			partition, err = m.ofRow(record.Key)
		}
		if err != nil || !keep {
			return err
		}
		return m.write(wire.Partition{Topic: m.Topic, Index: partition}, &record)
	})
}

// rewriter returns what gives a record the new number of the task of the other store that it names.
func (m *mover) rewriter(other manifest.Internal) func(*wire.Record) (keep bool, err error) {
	left, closed := m.Rescale.router(other), m.closedTimes(other)
	return func(r *wire.Record) (keep bool, err error) {
		var meta flow.Meta
		value, err := envelope.Open(r.Value, &meta)
		if err != nil {
			return false, fmt.Errorf("topic %s: %w", m.Topic, err)
		}
		head, f := slices.Clip(r.Value[:len(r.Value)-len(value)]), operator.Fields{Rest: value}
		id := f.Bytes()
		if other.Layout == rowkey.TaskRanking {
			id, keep = m.rankingID(id, meta.Time, closed)
			r.Value = append(operator.AppendField(head, id), f.Rest...)
			return keep, f.Err
		}
		task, err := left.ofKey(id)
		if m.Hash == plan.ToTask.Name() {
			r.Key = binary.BigEndian.AppendUint32(nil, uint32(task))
		} else {
			f.Number()
			r.Value = append(operator.AppendNumber(operator.AppendField(head, id), int64(task)), f.Rest...)
		}
		return true, cmp.Or(err, f.Err)
	}
}
