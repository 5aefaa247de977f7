// Package entries finds the user's entries among a store's rows, a page at a time, and merges the
// pages of several partitions. It works on bytes. Start with [Query.Read].
package entries

import (
	"bytes"
	"cmp"
	"slices"
)

// MaxBytes ends a page: only its last row may reach beyond that many.
const MaxBytes = 1 << 20

// The times that select everything.
const (
	Always int64 = -1 << 62
	Ever   int64 = 1 << 62
)

// Selection is the entries that a query wants, and their direction.
type Selection struct {
	// Key selects one key. If it is nil, From and To select from <= key < to. A nil bound is
	// open. Windows are in order of time, so a range of their keys is searched for among all.
	Key, From, To []byte
	// Since and Until select the windows that have an instant in [Since, Until). They are between
	// Always and Ever.
	Since, Until int64
	Reverse      bool
}

// Query is one page of a selection.
type Query struct {
	Selection
	// Topic is the one that the serdes are told of.
	Topic string
	// Limit is the most rows. It is positive.
	Limit int
	// After is where the last page ended, or nil.
	After *Position
}

// Position is a place in a selection's order.
type Position struct {
	// Order sorts as the entries do. Partition breaks ties, lowest first in either direction.
	Order     []byte `json:"order"`
	Partition int32  `json:"partition"`
}

// Row is one entry.
type Row struct {
	Position
	Key   []byte `json:"key"`
	Value []byte `json:"value"`
	// Start and End are a window's, as the user sees them.
	Start int64 `json:"start,omitempty"`
	End   int64 `json:"end,omitempty"`
}

// rowOverhead is about what a row takes in an answer besides its bytes.
const rowOverhead = 64

func (r *Row) size() int { return len(r.Order) + len(r.Key) + len(r.Value) + rowOverhead }

// Page is the start of what some partitions have for a query.
type Page struct {
	Rows []Row `json:"rows"`
	// Reached is how far the page has every entry. It is nil if there are no more.
	Reached *Position `json:"reached,omitempty"`
}

func (q *Query) compare(a, b Position) int {
	order := bytes.Compare(a.Order, b.Order)
	if q.Reverse {
		order = -order
	}
	return cmp.Or(order, cmp.Compare(a.Partition, b.Partition))
}

// Merge returns the page of the partitions of both a and b. The zero Page is that of none.
func (q *Query) Merge(a, b Page) Page {
	page := Page{Rows: slices.Concat(a.Rows, b.Rows), Reached: a.Reached}
	if a.Reached == nil || b.Reached != nil && q.compare(*b.Reached, *a.Reached) < 0 {
		page.Reached = b.Reached
	}
	slices.SortFunc(page.Rows, func(a, b Row) int { return q.compare(a.Position, b.Position) })
	size := 0
	for i, row := range page.Rows {
		if page.Reached != nil && q.compare(row.Position, *page.Reached) > 0 {
			return Page{page.Rows[:i], page.Reached}
		}
		if i == q.Limit || size >= MaxBytes {
			return Page{page.Rows[:i], &page.Rows[i-1].Position}
		}
		size += row.size()
	}
	return page
}
