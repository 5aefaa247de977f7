package rescale

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"maps"
	"slices"

	"github.com/kappa/kappa/internal/base/eventtime"
	"github.com/kappa/kappa/internal/graph/rowkey"
	"github.com/kappa/kappa/internal/graph/storespec"
	"github.com/kappa/kappa/internal/operator"
	"github.com/kappa/kappa/internal/operator/table"
	"github.com/kappa/kappa/internal/state"
)

// This file has the rows that do not simply follow their keys. docs/formats.md has their bytes.

// layout returns what takes each set of a store's rows that have one key, and what follows them, which may be nil.
func (m *mover) layout() (visit func(alike []Row) error, end func() error) {
	byTag := map[byte]func([]Row) error{}
	switch m.Layout {
	case rowkey.Plain:
		return m.one(m.tableRow()), nil
	case rowkey.EveryTask:
		return m.told, nil
	case rowkey.Windows, rowkey.Rewindow, rowkey.Ranking:
		c := &cursors{mover: m}
		if byTag['c'], byTag['w'] = c.merge, m.one(c.window); m.Layout == rowkey.Ranking {
			byTag['p'] = m.one(m.rankingPart())
		}
	case rowkey.TaskRanking:
		t := &taskRankings{mover: m, closed: m.closedTimes(m.Internal), tasks: map[int64][]int32{}, parts: map[taskWindow]bool{}}
		byTag['c'], byTag['p'], byTag['w'], byTag['r'] = (&cursors{mover: m}).merge, m.one(t.part), t.window, func([]Row) error { return nil }
		end = func() error { return m.putEverywhere([]byte("r"), []byte{}, 0) }
	case rowkey.Order, rowkey.AsOf:
		byTag['o'], byTag['t'] = each(m.waiting), m.ticket
	case rowkey.Suppress:
		byTag['x'] = m.one(m.release)
	case rowkey.StreamJoin:
		byTag['b'], byTag['x'] = each(m.blocks()), each(m.expiries)
	case rowkey.Referrers:
		byTag['t'] = m.ticket
	case rowkey.Referred:
		byTag['s'] = each(m.subscription())
	default:
	}
	move := m.one(m.move)
	return func(alike []Row) error {
		if key := alike[0].Key; len(key) > 0 && byTag[key[0]] != nil {
			return byTag[key[0]](alike)
		}
		return move(alike)
	}, end
}

func each(visit func(Row) error) func([]Row) error {
	return func(alike []Row) (err error) {
		for i := 0; i < len(alike) && err == nil; i++ {
			err = visit(alike[i])
		}
		return err
	}
}

// tableRow returns what moves a row of a key-value store. A table's row may imply that it came from its task's
// own partition, which has to be said outright once it is in another task.
func (m *mover) tableRow() func(Row) error {
	entries, ok := storeOf(m.To, table.PartitionsStore(m.Name))
	if !ok || entries.Store != storespec.PartitionsKind {
		return m.move
	}
	return func(row Row) error {
		p, err := m.ofRow(row.Key)
		if err == nil && p != row.Partition {
			key, value := table.ImpliedEntry(row.Key, row.Partition)
			if row.Value == nil {
				value = nil
			}
			err = m.putIn(entries.Topic, p, key, value, row.Time)
		}
		if err != nil {
			return err
		}
		return m.put(p, row.Key, row.Value, row.Time)
	}
}

// told copies what every task has been told of a global table.
func (m *mover) told(alike []Row) error {
	row := alike[0]
	if len(alike) < int(m.was().Partitions) || slices.ContainsFunc(alike, func(r Row) bool { return !bytes.Equal(r.Value, row.Value) }) {
		return unsettled("only some tasks of %s have heard of the last change of key %.64q", m.Internal, row.Key)
	}
	return m.putEverywhere(row.Key, row.Value, row.Time)
}

// cursors is how far each old task had emitted its windows.
type cursors struct {
	*mover
	of     map[int32][]byte
	lowest []byte
}

func (c *cursors) merge(alike []Row) error {
	c.of = map[int32][]byte{}
	for _, row := range alike {
		c.of[row.Partition] = row.Value
	}
	if len(alike) < int(c.was().Partitions) {
		return nil
	}
	c.lowest = slices.MinFunc(alike, func(a, b Row) int { return bytes.Compare(a.Value, b.Value) }).Value
	return c.putEverywhere(alike[0].Key, c.lowest, slices.MinFunc(alike, func(a, b Row) int { return cmp.Compare(a.Time, b.Time) }).Time)
}

func (c *cursors) window(row Row) error {
	if bytes.Compare(row.Key, c.lowest) >= 0 && bytes.Compare(row.Key, c.of[row.Partition]) < 0 {
		if err := c.move(Row{Key: append([]byte("e"), row.Key[1:]...), Value: []byte{}}); err != nil {
			return err
		}
	}
	return c.move(row)
}

// release moves a suppressed key's place in the queue. The first of a task's is taken to have the lowest
// watermark, which is not so among several tasks', so each gets none.
func (m *mover) release(row Row) error {
	if len(row.Key) >= 17 {
		copy(row.Key[9:], state.AppendTime(nil, eventtime.Unknown))
	}
	return m.move(row)
}

// waiting splits a row of records that wait for their time among their tasks.
func (m *mover) waiting(row Row) error {
	records, err := operator.WaitingRecords(row.Key, row.Value)
	if err != nil {
		return m.damaged(row.Key)
	}
	parts := map[int32]*Row{}
	for _, r := range records {
		p, err := m.ofRow(r.Stem)
		if err != nil {
			return err
		}
		if parts[p] == nil {
			parts[p] = &Row{Key: r.Stem, Time: r.Time()}
		}
		parts[p].Value = operator.AppendWaiting(parts[p].Value, r)
	}
	for _, p := range slices.Sorted(maps.Keys(parts)) {
		if err := m.put(p, parts[p].Key, parts[p].Value, parts[p].Time); err != nil {
			return err
		}
	}
	return nil
}

// blocks returns what splits a block of a stream join's records among their tasks.
func (m *mover) blocks() func(Row) error {
	serials := map[[2]int32]uint64{}
	return func(row Row) error {
		parts := map[int32][]byte{}
		for f := (operator.Fields{Rest: row.Value}); len(f.Rest) > 0; {
			stem, held := f.Bytes(), f.Bytes()
			p, err := m.ofRow(stem)
			if f.Err != nil || err != nil || len(row.Key) < 2 {
				return m.damaged(row.Key)
			}
			parts[p] = operator.AppendField(operator.AppendField(parts[p], stem), held)
		}
		for _, p := range slices.Sorted(maps.Keys(parts)) {
			side := [2]int32{p, int32(row.Key[1])}
			if err := m.put(p, binary.BigEndian.AppendUint64(row.Key[:2:2], serials[side]), parts[p], row.Time); err != nil {
				return err
			}
			serials[side]++
		}
		return nil
	}
}

// expiries splits a row that lists the keys of a stream join's rows: the first in its own key, and the others in its value.
func (m *mover) expiries(row Row) error {
	const head = 9
	if len(row.Key) < head {
		return m.damaged(row.Key)
	}
	parts, f := map[int32]*Row{}, operator.Fields{Rest: row.Value}
	for key := row.Key[head:]; key != nil; key = f.Bytes() {
		switch p, err := m.ofRow(key); {
		case err != nil:
			return err
		case parts[p] == nil:
			parts[p] = &Row{Key: append(row.Key[:head:head], key...), Value: []byte{}}
		default:
			parts[p].Value = operator.AppendField(parts[p].Value, key)
		}
	}
	for _, p := range slices.Sorted(maps.Keys(parts)) {
		if err := m.put(p, parts[p].Key, parts[p].Value, row.Time); err != nil {
			return err
		}
	}
	return nil
}

// ticket has each task of a foreign-key join go on from the highest that any has given out.
func (m *mover) ticket(alike []Row) error {
	number := func(r Row) int64 {
		n, _ := binary.Varint(r.Value)
		return n
	}
	last := slices.MaxFunc(alike, func(a, b Row) int { return cmp.Compare(number(a), number(b)) })
	return m.putEverywhere(last.Key, last.Value, last.Time)
}

// subscription returns what moves one, and gives it the new task of its left row.
func (m *mover) subscription() func(Row) error {
	store, _ := m.partner(m.Internal)
	left := m.Rescale.router(store)
	return func(row Row) error {
		right, ok := m.Layout.Key(row.Key)
		at := 3 + len(right)
		if !ok || len(row.Key) < at+4 {
			return m.damaged(row.Key)
		}
		if m.rewritten[store.Sub] {
			task, err := left.ofKey(row.Key[at+4:])
			if err != nil {
				return err
			}
			binary.BigEndian.PutUint32(row.Key[at:], uint32(task))
		}
		return m.move(row)
	}
}
