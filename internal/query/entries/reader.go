package entries

import (
	"bytes"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/kappa/kappa/internal/base/usercode"
	"github.com/kappa/kappa/internal/graph/storespec"
	"github.com/kappa/kappa/internal/state"
)

// A page ends early, perhaps empty, once it has cost maxEffort. Looking at a row costs 1.
const (
	maxEffort  = 20_000
	seekEffort = 20
	// batchRows is the most that are taken from the store at once.
	batchRows = 256
)

var errDamaged = errors.New("a stored row is malformed; delete the state directory to rebuild it")

// Replica is one partition's committed rows, as a changelog.Replica has them.
type Replica interface {
	Get(key []byte) ([]byte, error)
	View(read func(state.Source) error) error
}

// Read returns the page of one partition of a store, as one commit has left it.
func (q *Query) Read(store *storespec.Entries, from Replica, partition int32) (Page, error) {
	r := &reader{Query: q, store: store, partition: partition}
	if store.Layout == storespec.KeyValues && q.Key != nil {
		if r.visit(q.Key, 0) {
			row, err := from.Get(q.Key)
			r.fail(err)
			r.add(q.Key, row, 0, 0)
		}
		return r.page, r.err
	}
	err := from.View(func(source state.Source) error {
		r.source = source
		r.read()
		return r.err
	})
	return r.page, err
}

// reader fills one partition's page. A layout calls visit for each place where an entry may be, in
// order, and then add if there is one.
type reader struct {
	*Query
	store     *storespec.Entries
	source    state.Source
	partition int32

	page         Page
	size, effort int
	// at is the order of the last visit.
	at  []byte
	err error
}

func (r *reader) fail(err error) {
	if r.err == nil {
		r.err = err
	}
}

func (r *reader) done() bool { return r.err != nil || r.page.Reached != nil }

// visit reports whether an entry of the given order belongs on this page. It ends a page that is full.
func (r *reader) visit(order []byte, effort int) bool {
	if r.done() || r.After != nil && r.compare(Position{order, r.partition}, *r.After) <= 0 {
		return false
	}
	if len(r.page.Rows) == r.Limit || r.size >= MaxBytes || r.effort >= maxEffort {
		r.page.Reached = &Position{r.at, r.partition}
		return false
	}
	r.at, r.effort = order, r.effort+effort
	return true
}

// add takes the stored row, or nil, of the place last visited.
func (r *reader) add(key, stored []byte, start, end int64) {
	if stored == nil || !r.sound(len(stored) >= state.TimeSize) {
		return
	}
	_, value := state.Split(stored)
	switch {
	case r.store.Flagged && len(value) == 0:
		return
	case r.store.Show != nil:
		err := usercode.Do(func() (err error) {
			value, err = r.store.Show(r.Topic, r.rowKey(key, start, end), value)
			return err
		})
		if panicked, ok := errors.AsType[*usercode.PanicError](err); ok {
			// Its stack is not for a caller over HTTP.
			err = fmt.Errorf("panic: %v", panicked.Value)
		}
		if err != nil {
			r.fail(fmt.Errorf("key %.64q: %w", key, err))
		}
		if err != nil || value == nil {
			return
		}
	case r.store.Flagged:
		value = value[1:]
	}
	row := Row{Position{r.at, r.partition}, key, value, start, end}
	r.page.Rows, r.size = append(r.page.Rows, row), r.size+row.size()
}

// rowKey returns that of an entry of a table.
func (r *reader) rowKey(key []byte, start, end int64) []byte {
	if r.store.Windows == nil {
		return key
	}
	last := end - r.store.Windows.End(0)
	return append(state.AppendTime(withTime(storespec.TagResult, last), start), key...)
}

func (r *reader) sound(ok bool) bool {
	if !ok {
		r.fail(errDamaged)
	}
	return ok
}

func (r *reader) get(key []byte) []byte {
	row, err := r.source.Get(key)
	r.fail(err)
	return row
}

// successor returns the lowest key above key.
func successor(key []byte) []byte { return append(slices.Clip(key), 0) }

// resume narrows a scan to what the last page has left, where a row's key is prefix and its order.
func (r *reader) resume(prefix string, from, to []byte) (_, _ []byte) {
	if r.After == nil {
		return from, to
	}
	at := append([]byte(prefix), r.After.Order...)
	if above := successor(at); r.Reverse && (to == nil || bytes.Compare(above, to) < 0) {
		return from, above
	}
	if !r.Reverse && bytes.Compare(at, from) > 0 {
		return at, to
	}
	return from, to
}

// scan yields copies of the rows in a range, until the page is done. The store may be read meanwhile.
func (r *reader) scan(from, to []byte, batch int) iter.Seq2[[]byte, []byte] {
	return func(yield func(key, stored []byte) bool) {
		for more := true; more; batch = min(2*batch, batchRows) {
			var rows [][2][]byte
			size := 0
			more = false
			r.fail(r.source.Scan(from, to, r.Reverse, func(key, stored []byte) bool {
				rows, size = append(rows, [2][]byte{append([]byte{}, key...), bytes.Clone(stored)}), size+len(key)+len(stored)
				more = len(rows) == batch || size >= MaxBytes
				return !more
			}))
			for _, row := range rows {
				if r.done() || !yield(row[0], row[1]) {
					return
				}
				if r.Reverse {
					to = row[0]
				} else {
					from = successor(row[0])
				}
			}
			more = more && !r.done()
		}
	}
}

// rows is scan for a page, where a row's key is prefix and its order.
func (r *reader) rows(prefix string, from, to []byte) iter.Seq2[[]byte, []byte] {
	from, to = r.resume(prefix, from, to)
	return r.scan(from, to, r.firstBatch())
}

// firstBatch allows for the row of the cursor, which may come again, and for one more, which shows
// whether the page is the last.
func (r *reader) firstBatch() int { return min(r.Limit+2, batchRows) }
