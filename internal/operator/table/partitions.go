package table

import (
	"cmp"

	"github.com/kappa/kappa/internal/graph/flow"
	"github.com/kappa/kappa/internal/graph/plan"
	"github.com/kappa/kappa/internal/operator"
	"github.com/kappa/kappa/internal/state"
	"github.com/kappa/kappa/serde"
)

// tagWritten is followed by a key. The value is a [written].
const tagWritten = "k"

// written says where a key's row was written. The time of its own row is that record's Kafka timestamp.
type written struct {
	topic, partition int64
	// deleted is the wall-clock time at which a delete was read, or 0.
	deleted int64
}

// partitions decides between a key's records in several partitions of a topic, as when that has grown. Kafka
// keeps no order among those, and a compacted topic keeps the last in each for ever. So a record
// from another partition than the row's replaces that only if it was written later.
//
// A row that came from the task's own partition, and has its timestamp as its time, needs no entry here.
type partitions[V any] struct {
	node    *flow.Node
	entries *state.Section[written]
	// deleted has a row for each delete, which is forgotten after deleteLife.
	deleted *state.Queue[struct{}]
	// rows are the table's, or nil if they cannot stand in for entries.
	rows   *state.Section[V]
	rowKey []byte
}

// openPartitions takes the sources that feed the table.
func openPartitions[V any](n *flow.Node, store *state.Store, rows *state.Section[V], sources []*plan.Source) (o *partitions[V], err error) {
	o = &partitions[V]{node: n}
	if len(sources) == 1 && sources[0].Pattern == nil {
		o.rows = rows
	}
	if o.entries, err = state.NewSection[written](store, tagWritten, writtenCodec{}); err == nil {
		o.deleted, err = state.NewQueue(store, tagDeleted, state.Nothing{})
	}
	return o, err
}

// implied reports that a record's row would say all that its entry would.
func (o *partitions[V]) implied(deletes bool, m *flow.Meta) bool {
	return o.rows != nil && !deletes && m.Written == m.Time && m.Source.Partition == o.node.Task.Partition()
}

// admit reports whether a record replaces its key's row, and if so notes where it is from.
func (o *partitions[V]) admit(key []byte, deletes bool, m *flow.Meta) (bool, error) {
	o.rowKey = append(append(o.rowKey[:0], tagWritten...), key...)
	last, at, err := operator.LookUp(o.entries, o.rowKey)
	entered, is := last.Valid, written{topic: int64(m.Source.Topic), partition: int64(m.Source.Partition)}
	if own := int64(o.node.Task.Partition()); err == nil && !entered && o.rows != nil && (is.partition != own || m.Redriven) {
		var row *state.Row[V]
		if row, err = o.rows.Find(key); row != nil {
			last, at = serde.Some(written{partition: own}), row.Time
		}
	}
	time := m.Written
	switch was := last.Value; {
	case err != nil:
		return false, err
	case !last.Valid || was.topic != is.topic && was.topic != 0:
	case m.Redriven && time < at:
		return false, nil
	case was.partition == is.partition:
		time = max(time, at)
	case cmp.Or(cmp.Compare(time, at), cmp.Compare(is.partition, was.partition)) < 0:
		return false, nil
	}
	now := o.node.Task.Now()
	if deletes {
		is.deleted = max(now, 1)
		o.deleted.Put(o.deleted.Key(is.deleted, key), 0, struct{}{})
	}
	if !o.implied(deletes, m) || time != m.Time {
		o.entries.Put(o.rowKey, time, is)
	} else if entered {
		o.entries.Delete(string(o.rowKey))
	}
	return true, o.forget(now - deleteLife)
}

// forget removes some of the deletes that were read before a time. Each record adds at most one, so this keeps up.
func (o *partitions[V]) forget(before int64) error {
	for range 2 {
		if oldest, err := o.deleted.Next(); err != nil || oldest >= before {
			return err
		}
		at, key := o.deleted.Pop()
		entry, _, err := operator.LookUp(o.entries, []byte(tagWritten+key))
		if err != nil {
			return err
		}
		if entry.Value.deleted == at {
			o.entries.Delete(tagWritten + key)
		}
	}
	return nil
}

// newestOnly returns what passes on to next the records that replace their keys' rows. The keys of the others go to passOver.
func newestOnly[K, V any](o operator.Keyed[K], p *partitions[V], next flow.Emit[K, serde.Optional[V]], passOver func(key []byte) error) flow.Emit[K, serde.Optional[V]] {
	return func(k K, v serde.Optional[V], m *flow.Meta) error {
		if m.Ahead || !m.Redriven && p.implied(!v.Valid, m) && p.entries.Empty() {
			return next(k, v, m)
		}
		key, ok, err := o.EncodeKey(k, m)
		if !ok {
			return err
		}
		if ok, err = p.admit(key, !v.Valid, m); ok && err == nil {
			return next(k, v, m)
		}
		if err == nil {
			err = passOver(key)
		}
		return o.Check(m, err)
	}
}

// ImpliedEntry returns the entry, in a table's store of partitions, that a row implies in the given task.
func ImpliedEntry(key []byte, task int32) (entryKey, value []byte) {
	value, _ = writtenCodec{}.Append(nil, written{partition: int64(task)}) // it cannot fail
	return append([]byte(tagWritten), key...), value
}

// PartitionsStore returns the name of a table's store of partitions.
func PartitionsStore(table string) string { return table + "-partitions" }

type writtenCodec struct{}

func (writtenCodec) Append(dst []byte, w written) ([]byte, error) {
	return operator.AppendNumber(operator.AppendNumber(operator.AppendNumber(dst, w.topic), w.partition), w.deleted), nil
}

func (writtenCodec) Decode(src []byte) (written, error) {
	f := operator.Fields{Rest: src}
	w := written{f.Number(), f.Number(), f.Number()}
	return w, f.Err
}
