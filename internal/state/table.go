package state

import (
	"iter"

	"github.com/kappa/kappa/internal/state/rowmap"
)

func hashOf(key string) uint32 { return rowmap.Hash(key) }

// table finds cached rows by key. A lookup's cost is in its trips to memory, of which this
// takes two where Go's map takes four; and a row is removed without a look at its key.
// It probes linearly, and is between an eighth and three quarters full.
type table struct {
	slots []slot
	count int
	// touched keeps the compiler from dropping the reads of Foresee.
	touched int32
}

type slot struct {
	hash uint32
	row  *entry
}

const leastSlots = 8

func (t *table) find(key string) *entry {
	if t.count == 0 {
		return nil
	}
	hash, mask := hashOf(key), uint32(len(t.slots)-1)
	for i := hash & mask; ; i = (i + 1) & mask {
		if s := t.slots[i]; s.row == nil || s.hash == hash && s.row.key == key {
			return s.row
		}
	}
}

// add takes a row whose key the table lacks.
func (t *table) add(r *entry) {
	if t.count++; 4*t.count > 3*len(t.slots) {
		t.resize(max(2*len(t.slots), leastSlots))
	}
	r.hash = hashOf(r.key)
	t.place(slot{r.hash, r})
}

func (t *table) place(s slot) {
	mask := uint32(len(t.slots) - 1)
	i := s.hash & mask
	for t.slots[i].row != nil {
		i = (i + 1) & mask
	}
	t.slots[i] = s
}

func (t *table) remove(r *entry) {
	mask := uint32(len(t.slots) - 1)
	hole := r.hash & mask
	for t.slots[hole].row != r {
		hole = (hole + 1) & mask
	}
	// A later row moves into the hole, unless that would put it before its own slot.
	for i := (hole + 1) & mask; t.slots[i].row != nil; i = (i + 1) & mask {
		if (i-t.slots[i].hash)&mask >= (i-hole)&mask {
			t.slots[hole], hole = t.slots[i], i
		}
	}
	t.slots[hole] = slot{}
	if t.count--; 8*t.count < len(t.slots) && len(t.slots) > leastSlots {
		t.resize(len(t.slots) / 2)
	}
}

func (t *table) resize(size int) {
	old := t.slots
	t.slots = make([]slot, size)
	for _, s := range old {
		if s.row != nil {
			t.place(s)
		}
	}
}

// live yields the rows that have values, in no particular order.
func (t *table) live() iter.Seq[*entry] {
	return func(yield func(*entry) bool) {
		for _, s := range t.slots {
			if s.row != nil && s.row.live && !yield(s.row) {
				return
			}
		}
	}
}
