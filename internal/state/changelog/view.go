package changelog

import (
	"bytes"
	"context"
	"unsafe"

	"github.com/tidwall/btree"

	"github.com/kappa/kappa/internal/state"
	"github.com/kappa/kappa/internal/state/backend"
)

// Get returns a copy of a key's committed row, or nil. It is never older than what an earlier Get or View has shown.
func (r *Replica) Get(key []byte) ([]byte, error) { return r.get(key, false) }

// get keeps the row in memory, if that is asked for.
func (r *Replica) get(key []byte, keep bool) (row []byte, err error) {
	k := unsafe.String(unsafe.SliceData(key), len(key))
	r.mu.Lock()
	row, found := r.rows.Get(k)
	if found && keep {
		r.hits++
	} else if keep {
		r.misses++
	}
	flushing, flushes := r.flushing, r.flushes
	if r.keeping = r.keeping || keep; r.hasFlushing {
		flushing = nil
	}
	r.mu.Unlock()
	if found {
		return row, nil
	}
	if row, found = flushing.find(k); found {
		return bytes.Clone(row), nil
	}
	// A flush may overtake this, but only with a later committed row.
	if row, err = r.shard.Get(key); keep && row != nil {
		r.mu.Lock()
		defer r.mu.Unlock()
		// Without a flush, such a row would still be in memory.
		if r.flushes == flushes {
			r.rows.Keep(k, row)
			r.measure()
		}
	}
	return row, err
}

// View calls read with the replica as the last Apply or Follow has left it. Its rows must not be altered.
//
// Commits go on meanwhile. A scan needs the unwritten rows in order, so the first view after a flush copies them
// into a copy-on-write tree, outside the commits' lock. Later views add what has changed since.
//
// The shard has no snapshots. The batch that is being written hides its own progress, as the view
// has all of it, and the next Flush waits for the view. So read must return soon.
func (r *Replica) View(read func(state.Source) error) error {
	_ = r.viewing.Acquire(context.Background(), 1) // only a context can fail it
	defer r.viewing.Release(1)
	return read(r.order())
}

// orderedRows has nil for a delete. One that a view has been given never changes.
type orderedRows = btree.Map[string, []byte]

func (r *Replica) order() view {
	r.ordering.Lock()
	defer r.ordering.Unlock()
	r.mu.Lock()
	changes := r.since
	if r.since = nil; r.ordered == nil {
		r.ordered, changes = new(orderedRows), r.rows.Changes(false)
	} else if len(changes) > 0 {
		r.ordered = r.ordered.Copy()
	}
	v := view{r.ordered, r.flushing, r.shard}
	r.mu.Unlock()
	for _, c := range changes {
		v.ordered.Set(c.Key, c.Value)
	}
	return v
}

// view is three layers, the newest first.
type view struct {
	ordered  *orderedRows
	flushing *batch
	shard    backend.Shard
}

func (v view) Get(key []byte) ([]byte, error) {
	if row, ok := v.ordered.Get(string(key)); ok {
		return row, nil
	}
	if row, ok := v.flushing.find(string(key)); ok {
		return row, nil
	}
	return v.shard.Get(key)
}

func (v view) Scan(from, to []byte, reverse bool, visit func(key, value []byte) bool) error {
	if to != nil && string(from) >= string(to) {
		return nil
	}
	b := bounds{from, to, reverse}
	scan := func(visit visitor) error { return v.shard.Scan(from, to, reverse, visit) }
	if v.flushing != nil {
		scan = b.overlay(b.inSlice(v.flushing.changes()), scan)
	}
	return b.overlay(b.inTree(v.ordered), scan)(visit)
}

type (
	visitor = func(key, value []byte) bool
	// cursor returns a layer's next change within a scan's bounds.
	cursor = func() (backend.Change, bool)
)

type bounds struct {
	from, to []byte
	reverse  bool
}

// overlay returns the scan of a layer that lies above another.
func (b bounds) overlay(next cursor, below func(visitor) error) func(visitor) error {
	return func(visit visitor) error {
		c, ok := next()
		more := true
		emit := func() {
			more = c.Value == nil || visit([]byte(c.Key), c.Value)
			c, ok = next()
		}
		err := below(func(key, value []byte) bool {
			for more && ok && c.Key != string(key) && (c.Key < string(key)) != b.reverse {
				emit()
			}
			switch {
			case !more:
			case ok && c.Key == string(key):
				emit()
			default:
				more = visit(key, value)
			}
			return more
		})
		for err == nil && more && ok {
			emit()
		}
		return err
	}
}

func (b bounds) inSlice(changes []backend.Change) cursor {
	if b.to != nil {
		changes = changes[:position(changes, string(b.to))]
	}
	changes = changes[position(changes, string(b.from)):]
	return func() (c backend.Change, ok bool) {
		switch last := len(changes) - 1; {
		case last < 0:
			return c, false
		case b.reverse:
			c, changes = changes[last], changes[:last]
		default:
			c, changes = changes[0], changes[1:]
		}
		return c, true
	}
}

func (b bounds) inTree(rows *orderedRows) cursor {
	it := rows.Iter()
	var valid bool
	step := it.Prev
	switch {
	case !b.reverse:
		valid, step = it.Seek(string(b.from)), it.Next
	case b.to != nil && it.Seek(string(b.to)):
		valid = it.Prev()
	default:
		valid = it.Last()
	}
	return func() (c backend.Change, ok bool) {
		if !valid || it.Key() < string(b.from) || b.to != nil && it.Key() >= string(b.to) {
			return c, false
		}
		c = backend.Change{Key: it.Key(), Value: it.Value()}
		valid = step()
		return c, true
	}
}
