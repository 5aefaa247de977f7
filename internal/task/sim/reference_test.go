package sim_test

import (
	"cmp"
	"math"
	"slices"

	"github.com/kappa/kappa/partitioner"
)

// This file is the slow, obvious twin of the operators. It knows only the log.

// origin is the higher of an event's time and its partition's watermark before it.
func (tr *trial) origin(e event) int64 {
	origin := e.time
	for _, before := range tr.log[:e.id] {
		if before.partition == e.partition {
			origin = max(origin, before.time-tr.delay)
		}
	}
	return origin
}

// watermark is the lowest of the partitions' once the whole log is read.
func (tr *trial) watermark() int64 { return slices.Min(tr.watermarks()) }

// watermarks returns each partition's.
func (tr *trial) watermarks() []int64 {
	marks := slices.Repeat([]int64{math.MinInt64}, int(tr.partitions))
	for _, e := range tr.log {
		marks[e.partition] = max(marks[e.partition], e.time-tr.delay)
	}
	return marks
}

// inOrder returns the events that are at most grace behind, by time and then by position,
// and the others.
func (tr *trial) inOrder(grace int64) (accepted, late []event) {
	for _, e := range tr.log {
		if tr.origin(e) > e.time+grace {
			late = append(late, e)
		} else {
			accepted = append(accepted, e)
		}
	}
	slices.SortStableFunc(accepted, func(a, b event) int {
		return cmp.Or(cmp.Compare(a.time, b.time), cmp.Compare(a.partition, b.partition))
	})
	return accepted, late
}

// cell is one key's window, with its ends as users see them.
type cell struct {
	Key        string
	Start, End int64
}

// table has the ids of each window's events, sorted.
type table map[cell][]byte

func (t table) add(c cell, ids ...byte) {
	t[c] = append(t[c], ids...)
	slices.Sort(t[c])
}

// shape is a kind of window. size is also a session's gap.
type shape struct {
	kind                 string
	size, advance, grace int64
}

func (s shape) aligned() bool { return s.kind == "hopping" || s.kind == "days" }

// last is a window's last instant.
func (s shape) last(c cell) int64 {
	if s.aligned() {
		return c.End - 1
	}
	return c.End
}

// around returns the aligned windows that contain t.
func (s shape) around(key string, t int64) (cells []cell) {
	if s.kind == "days" {
		if t < midnight {
			return []cell{{key, midnight - day, midnight}}
		}
		return []cell{{key, midnight, midnight + day}}
	}
	for start := int64(0); start <= t; start += s.advance {
		if t < start+s.size {
			cells = append(cells, cell{key, start, start + s.size})
		}
	}
	return cells
}

func (tr *trial) reference(s shape) (results table, late []event) {
	results = table{}
	if s.aligned() {
		for _, e := range tr.log {
			open := slices.DeleteFunc(s.around(e.key, e.time), func(c cell) bool { return tr.origin(e) >= c.End+s.grace })
			for _, c := range open {
				results.add(c, e.id)
			}
			if len(open) == 0 {
				late = append(late, e)
			}
		}
		return results, late
	}
	accepted, late := tr.inOrder(s.grace)
	cells := map[cell]bool{}
	sessions := map[string]cell{}
	for _, e := range accepted {
		if s.kind == "sliding" {
			start := max(0, e.time-s.size)
			cells[cell{e.key, start, start + s.size}], cells[cell{e.key, e.time + 1, e.time + 1 + s.size}] = true, true
			continue
		}
		session := cell{e.key, e.time, e.time}
		if before, ok := sessions[e.key]; ok && e.time-before.End <= s.size {
			session.Start = before.Start
			delete(cells, before)
		}
		sessions[e.key], cells[session] = session, true
	}
	for c := range cells {
		for _, e := range accepted {
			if e.key == c.Key && c.Start <= e.time && e.time <= c.End {
				results.add(c, e.id)
			}
		}
	}
	return results, late
}

// watermarkAt returns that of the partition which a key's hash gives.
func (tr *trial) watermarkAt(key string) int64 {
	return tr.watermarks()[partitioner.Murmur2().Partition([]byte(key), tr.partitions)]
}
