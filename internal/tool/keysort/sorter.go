// Package keysort sorts the records of two topics by key in bounded memory, keeping only the last
// of each key in each partition. Start with [New].
package keysort

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"slices"
	"strings"
)

const (
	// fanIn is how many runs are merged into one of the next level. Fewer than that stay open
	// for each level, and the levels grow with the logarithm of the data.
	fanIn = 16
)

// Slot is a key in one partition of one of the two topics.
type Slot struct {
	Key             string
	Side, Partition int32
}

func (s Slot) compare(t Slot) int {
	return cmp.Or(strings.Compare(s.Key, t.Key), cmp.Compare(s.Side, t.Side), cmp.Compare(s.Partition, t.Partition))
}

// Update is the rest of a record. Its value is nil for a tombstone.
type Update struct {
	Offset, Time int64
	Value        []byte
}

// Row is a record.
type Row struct {
	Slot
	Update
}

// Rows are in the order of their slots, with no slot twice. An error is the last item.
type Rows = iter.Seq2[Row, error]

// Sorter keeps each slot's last update, in memory up to a limit and beyond it in sorted runs on
// disk.
type Sorter struct {
	limit int64
	dir   string
	held  buffer
	// runs are in order of age, and so of falling level.
	runs []*run
}

// New returns a Sorter that keeps its files in dir. It holds half of limit, which leaves the garbage collector the rest.
func New(limit int64, dir string) *Sorter { return &Sorter{limit: limit / 2, dir: dir} }

// Add takes a slot's rows in the order of their offsets, and copies them.
func (s *Sorter) Add(ctx context.Context, r Row) error {
	if s.held.add(r); s.held.size() <= s.limit {
		return nil
	}
	return s.spill(ctx)
}

func (s *Sorter) spill(ctx context.Context) error {
	next, err := writeRun(s.dir, 0, s.held.sorted)
	if err != nil {
		return err
	}
	s.held.reset()
	s.runs = append(s.runs, next)
	for first := len(s.runs) - fanIn; first >= 0 && s.runs[first].level == next.level; first = len(s.runs) - fanIn {
		if next, err = writeRun(s.dir, next.level+1, merge(ctx, readRuns(s.runs[first:]))); err != nil {
			return err
		}
		err = closeRuns(s.runs[first:])
		if s.runs = append(s.runs[:first], next); err != nil {
			return err
		}
	}
	return nil
}

// Sorted can be ranged over once, after the last Add.
func (s *Sorter) Sorted(ctx context.Context) Rows {
	return merge(ctx, append(readRuns(s.runs), s.held.sorted))
}

// Close frees the files.
func (s *Sorter) Close() error { return closeRuns(s.runs) }

func readRuns(runs []*run) (all []Rows) {
	for _, r := range runs {
		all = append(all, r.rows)
	}
	return all
}

func closeRuns(runs []*run) (err error) {
	for _, r := range runs {
		err = errors.Join(err, r.file.Close())
	}
	return err
}

// merge keeps, of each slot's rows, the one with the highest offset.
func merge(ctx context.Context, sources []Rows) Rows {
	type head struct {
		Row
		next func() (Row, error, bool)
	}
	return func(yield func(Row, error) bool) {
		// heads has each source's next row, with the one to take last.
		var heads []head
		advance := func(next func() (Row, error, bool)) error {
			r, err, ok := next()
			if ok && err == nil {
				at, _ := slices.BinarySearchFunc(heads, r, func(h head, r Row) int {
					return cmp.Or(r.compare(h.Slot), cmp.Compare(r.Offset, h.Offset))
				})
				heads = slices.Insert(heads, at, head{r, next})
			}
			return cmp.Or(err, ctx.Err())
		}
		var err error
		for _, source := range sources {
			next, stop := iter.Pull2(source)
			defer stop()
			err = cmp.Or(err, advance(next))
		}
		for err == nil && len(heads) > 0 {
			least := heads[len(heads)-1]
			heads = heads[:len(heads)-1]
			superseded := len(heads) > 0 && heads[len(heads)-1].Slot == least.Slot
			if !superseded && !yield(least.Row, nil) {
				return
			}
			err = advance(least.next)
		}
		if err != nil {
			yield(Row{}, err)
		}
	}
}
