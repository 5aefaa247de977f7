package state

import (
	"slices"
	"strings"

	"github.com/tidwall/btree"
)

// index orders a section's live cached rows.
type index interface {
	// add takes a row that has become live or cached, and remove one that has ceased to be either.
	add(*entry)
	remove(*entry)
	// collect appends the first n rows of a scan.
	collect(rows []*entry, from, to string, reverse bool, n int) []*entry
}

// ordered returns the section's index, which the first scan builds. Inlined, it would have the tree's generic
// code compiled in every package that has a store.
//
//go:noinline
func (s *section) ordered() index {
	if s.index == nil {
		s.index = new(tree)
		for r := range s.rows.live() {
			s.index.add(r)
		}
	}
	return s.index
}

// tree is the index for any scan.
//
// A new row waits outside until a scan may reach it. Stores that are keyed by time scan their
// oldest rows and add the newest, so those go in by the batch, or are gone before their turn.
type tree struct {
	rows    btree.Map[string, *entry]
	waiting []*entry
	// lowest is a key that no waiting row is below, and gone about how many of them have left.
	lowest string
	gone   int
}

func (t *tree) add(r *entry) {
	if r.waiting {
		return
	}
	if t.gone > len(t.waiting)/2 {
		t.weed()
	}
	if len(t.waiting) == 0 || r.key < t.lowest {
		t.lowest = r.key
	}
	r.waiting, t.waiting = true, append(t.waiting, r)
}

func (t *tree) remove(r *entry) {
	if r.waiting {
		t.gone++
	} else {
		t.rows.Delete(r.key)
	}
}

// weed forgets the rows that went while they waited.
func (t *tree) weed() {
	t.gone, t.waiting = 0, slices.DeleteFunc(t.waiting, func(r *entry) bool {
		r.waiting = r.live && r.place != loose
		return !r.waiting
	})
}

// admit takes in the waiting rows, unless none of them is below to. An empty to is the end.
func (t *tree) admit(to string) (admitted bool) {
	if len(t.waiting) == 0 || to != "" && t.lowest >= to {
		return false
	}
	t.weed()
	slices.SortFunc(t.waiting, func(a, b *entry) int { return strings.Compare(a.key, b.key) })
	highest, _, _ := t.rows.Max()
	for _, r := range t.waiting {
		if r.waiting = false; r.key > highest {
			t.rows.Load(r.key, r)
		} else {
			t.rows.Set(r.key, r)
		}
	}
	clear(t.waiting)
	t.waiting = t.waiting[:0]
	return true
}

func (t *tree) collect(rows []*entry, from, to string, reverse bool, n int) []*entry {
	t.admit(to)
	take := func(key string, r *entry) bool {
		switch {
		case to != "" && key >= to:
			return reverse
		case key < from:
			return false
		}
		rows, n = append(rows, r), n-1
		return n > 0
	}
	switch {
	case !reverse:
		t.rows.Ascend(from, take)
	case to == "":
		t.rows.Reverse(take)
	default:
		t.rows.Descend(to, take)
	}
	return rows
}

// first returns the first row at or after from, or nil.
func (t *tree) first(from string) (first *entry) {
	var key string
	look := func(k string, r *entry) bool {
		key, first = k, r
		return false
	}
	if t.rows.Ascend(from, look); t.admit(key) {
		t.rows.Ascend(from, look)
	}
	return first
}
