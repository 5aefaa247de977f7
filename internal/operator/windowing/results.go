package windowing

import (
	"bytes"

	"github.com/kappa/kappa/internal/base/eventtime"
	"github.com/kappa/kappa/internal/base/span"
	"github.com/kappa/kappa/internal/graph/flow"
	"github.com/kappa/kappa/internal/graph/plan"
	"github.com/kappa/kappa/internal/graph/storespec"
	"github.com/kappa/kappa/internal/operator"
	"github.com/kappa/kappa/internal/state"
	"github.com/kappa/kappa/serde"
	"github.com/kappa/kappa/window"
)

// A windowed store's sections, by the first byte of their keys.
const (
	// tagCursor has one row: the key below which results have been emitted, with
	// the watermark as its time.
	tagCursor = "c"
	// tagResult is followed by a window's last and first instants and its key.
	tagResult = storespec.TagResult

	// tagEmitted is followed by the rest of a row's key. A rescale gives each task the lowest of the old tasks' cursors,
	// and marks so the rows above that which had been emitted.
	tagEmitted = "e"

	resultKeyAt = len(tagResult) + 16
)

// results holds one row for each key and window, and decides when each is
// emitted and removed. All kinds of window share it; they differ only in which
// rows a record changes.
//
// Rows sort by their last instant, so firing is a scan from a cursor to the
// watermark, and costs the same however many windows are open. The cursor commits
// with what was emitted: a scan can stop anywhere for a commit, a jump in time
// loses nothing, and a restart repeats nothing. A row that changes behind the
// cursor is a correction, and is emitted at the next commit.
type results[K, A any] struct {
	operator.Keyed[K]
	spec   *span.Spec
	mode   Emission
	values *flow.Codec[A]
	nulls  operator.Nulls[A]
	rows   *state.Section[A]
	cursor *state.Section[string]
	// emitted is nil once it has no rows.
	emitted *state.Section[struct{}]
	emit    flow.Emit[window.Key[K], flow.Change[A]]
	wantOld bool

	// A row is emitted when the watermark passes its last instant by wait, and
	// is removed when it has passed by keep. It may change until it has passed by open.
	wait, keep, open int64
	closing          flow.Closing
	watermark        int64
	// final says that no result may be corrected.
	final bool
	// Rows below fired have been emitted, and those below removed are gone.
	fired, removed string
	// firedTime is the last instant in fired.
	firedTime int64
	// saved is the store's count of writes when the cursor was last put.
	saved uint64

	// pending has the rows to emit at the commit. A row's Mark is set while it is
	// there. earliest is the lowest of their last instants.
	pending  []correction[A]
	earliest int64

	// beforeEmit and beforeRemove are optional hooks of the window's kind.
	beforeEmit   func(rowKey string) (*state.Row[A], error)
	beforeRemove func(key string, s span.Span) (done bool, err error)
	// release is that of the fold's [aggregate.Adder], if it has one.
	release func(*state.Section[A], *state.Row[A]) (done bool, err error)

	rowKey []byte
	meta   flow.Meta
}

type correction[A any] struct {
	row *state.Row[A]
	// old is valid if the row has been emitted before.
	old serde.Optional[A]
}

func newResults[K, A any](w *plan.Wiring, store string, keys serde.Serde[K], win *Windows, lag int64, out *plan.Table[window.Key[K], A]) (*results[K, A], error) {
	r := &results[K, A]{
		Keyed: operator.NewKeyed(w.Node, store, keys), spec: &win.Spec, mode: win.Emission,
		emit: out.Changes.Port.Emit(w), wantOld: *out.WantOld,
		wait: win.wait(lag), open: win.closesAfter(lag), keep: win.closesAfter(lag) + win.Retention, closing: operator.ClosingIn(w, win.closing), final: out.Final,
		watermark: eventtime.Unknown, firedTime: eventtime.Unknown, earliest: eventtime.End,
	}
	r.values, r.nulls = flow.NewCodec(w.Node, operator.KeepingNulls(out.Values), r.Changelog, false), operator.NullsOf(out.Values)
	w.Node.Advance, w.Node.Flush, w.Node.Holding = r.advance, r.flush, func() bool { return len(r.pending) > 0 }
	var err error
	if r.cursor, err = state.NewSection(r.Store, tagCursor, state.Text{}); err != nil {
		return nil, err
	}
	row, err := r.cursor.Find([]byte(tagCursor))
	if row != nil {
		err = r.cursor.Load(row)
		r.fired, r.watermark = row.Value, row.Time
	}
	if err != nil {
		return nil, err
	}
	if r.fired != "" {
		r.firedTime = state.TimeAt(r.fired, 1)
	}
	if r.emitted, err = state.NewSection(r.Store, tagEmitted, state.Nothing{}); err != nil {
		return nil, err
	}
	if r.emitted.Empty() {
		r.emitted = nil
	}
	r.rows, err = operator.Section(w.Node, store, tagResult, r.values)
	return r, err
}

func (r *results[K, A]) key(key []byte, s span.Span) []byte {
	r.rowKey = append(appendResultKey(r.rowKey[:0], s), key...)
	return r.rowKey
}

// appendResultKey appends all of a row's key but the user's.
func appendResultKey(dst []byte, s span.Span) []byte {
	return state.AppendTime(state.AppendTime(append(dst, tagResult...), s.Last), s.First)
}

func splitResultKey(rowKey string) (key string, s span.Span) {
	return rowKey[resultKeyAt:], span.Span{Last: state.TimeAt(rowKey, 1), First: state.TimeAt(rowKey, 9)}
}

// ResultKey returns the user's key and the window's first instant in the key of a window's row.
func ResultKey(rowKey string) (key string, first int64) {
	key, s := splitResultKey(rowKey)
	return key, s.First
}

// resultsBefore returns the key above all windows whose last instant is before t.
func resultsBefore(t int64) string { return string(state.AppendTime([]byte(tagResult), t)) }

// edit returns a window's row for a record to change.
func (r *results[K, A]) edit(key []byte, s span.Span) (*state.Row[A], error) {
	row, err := r.rows.Edit(r.key(key, s))
	if err != nil || row.Mark != 0 {
		return row, err
	}
	if r.mode != EmitEarly && (s.Last > r.firedTime || row.Key() >= r.fired) {
		if marked, err := r.marked(row.Key()); !marked {
			return row, err
		}
	}
	c := correction[A]{row: row, old: serde.Optional[A]{Valid: row.Live() && !r.nulls.Is(row.Value)}}
	if r.wantOld && c.old.Valid {
		if c.old.Value, err = r.values.Copy(row.Value); err != nil {
			return nil, err
		}
	}
	row.Mark, r.pending, r.earliest = 1, append(r.pending, c), min(r.earliest, s.Last)
	return row, nil
}

// put implements flow.Node.Put for the windows that are open. The steps behind take no more results of any other.
func (r *results[K, A]) put(rowKey, value []byte, time int64) (handled bool, _ error) {
	if !bytes.HasPrefix(rowKey, []byte(tagResult)) {
		return false, nil
	}
	key, s := splitResultKey(string(rowKey))
	if s.Last < eventtime.Back(r.watermark, r.open) {
		return false, nil
	}
	// A value that cannot be decoded is replaced without a correction.
	if _, err := r.edit([]byte(key), s); err != nil {
		return false, r.Node.Task.Err()
	}
	return true, r.Store.Set(string(rowKey), time, value)
}

// marked reports whether a row above the cursor has been emitted by another task.
func (r *results[K, A]) marked(rowKey string) (bool, error) {
	if r.emitted == nil {
		return false, nil
	}
	mark, err := r.emitted.Find([]byte(tagEmitted + rowKey[len(tagResult):]))
	return mark != nil, err
}

// unmark deletes the marks that the cursor has passed, until the task is full.
func (r *results[K, A]) unmark() (done bool, err error) {
	if r.emitted == nil {
		return true, nil
	}
	for mark, err := range r.emitted.Scan("", "", false) {
		if err != nil {
			return false, err
		}
		if passed := tagResult+mark.Key()[len(tagEmitted):] < r.fired; !passed || r.Node.Task.Full() {
			return !passed, nil
		}
		r.emitted.Delete(mark.Key())
	}
	r.emitted = nil
	return true, nil
}

func (r *results[K, A]) flush() error {
	for _, c := range r.pending {
		c.row.Mark = 0
		if err := r.send(c.row, c.old); err != nil {
			return err
		}
	}
	clear(r.pending)
	r.pending, r.earliest = r.pending[:0], eventtime.End
	return nil
}

func (r *results[K, A]) send(row *state.Row[A], old serde.Optional[A]) (err error) {
	if r.beforeEmit != nil {
		if row, err = r.beforeEmit(row.Key()); err != nil {
			return err
		}
	}
	value, err := operator.Snapshot(r.values, r.rows, row)
	if value.Valid && err == nil && r.nulls.Is(value.Value) {
		value = serde.Optional[A]{}
	}
	if err != nil || !old.Valid && !value.Valid {
		return err
	}
	key, s := splitResultKey(row.Key())
	k, err := r.DecodeKey(key)
	if err != nil {
		return err
	}
	r.meta = flow.At(min(s.Last, eventtime.Max))
	return r.emit(windowKey(r.spec, k, s), flow.Change[A]{Old: old, New: value}, &r.meta)
}

func windowKey[K any](spec *span.Spec, k K, s span.Span) window.Key[K] {
	return window.Key[K]{Key: k, Start: eventtime.Time(s.First), End: eventtime.Time(spec.End(s.Last))}
}

func (r *results[K, A]) advance(watermark int64) (out int64, done bool, err error) {
	r.watermark = max(r.watermark, watermark)
	r.closing.Advance(r.watermark)
	out = eventtime.Back(r.watermark, r.wait)
	if r.final {
		r.Node.Early = eventtime.Unknown
	}
	firedBefore, limit := r.fired, resultsBefore(max(out, eventtime.Back(r.Node.Early, r.wait)))
	emitted, err := r.fire(limit)
	if err != nil {
		return 0, false, err
	}
	r.firedTime = state.TimeAt(r.fired, 1)
	if done = r.fired >= limit; done {
		if done, err = r.remove(eventtime.Back(r.watermark, r.keep)); done && err == nil {
			done, err = r.unmark()
		}
		if err != nil {
			return 0, false, err
		}
	} else {
		out = min(out, r.firedTime)
	}
	// A cursor that passed no row can lag in the store until something else changes.
	if emitted || r.Store.Writes() != r.saved {
		if err := r.saveCursor(r.fired != firedBefore); err != nil {
			return 0, false, err
		}
	}
	return out, done, nil
}

func (r *results[K, A]) saveCursor(moved bool) error {
	if !moved {
		row, err := r.cursor.Find([]byte(tagCursor))
		if row != nil {
			err = r.cursor.Load(row)
		}
		if err != nil || row != nil && row.Time == r.watermark && row.Value == r.fired {
			r.saved = r.Store.Writes()
			return err
		}
	}
	r.cursor.Put([]byte(tagCursor), r.watermark, r.fired)
	r.saved = r.Store.Writes()
	return nil
}

// fire moves the cursor up to limit, or until the task is full.
func (r *results[K, A]) fire(limit string) (emitted bool, err error) {
	if r.fired >= limit {
		return false, nil
	}
	if r.mode != EmitEarly {
		for row, err := range r.rows.Scan(r.fired, limit, false) {
			if err != nil {
				return false, err
			}
			if r.Node.Task.Full() {
				r.fired = row.Key()
				return emitted, nil
			}
			marked, err := r.marked(row.Key())
			if err == nil && !marked {
				err = r.send(row, serde.Optional[A]{})
			}
			if err != nil {
				return false, err
			}
			emitted = true
		}
	}
	r.fired = limit
	return emitted, nil
}

// remove deletes the windows whose last instant is before t, until the task is full.
func (r *results[K, A]) remove(t int64) (done bool, err error) {
	limit := resultsBefore(t)
	if r.removed >= limit {
		return true, nil
	}
	if r.earliest < t {
		if err := r.flush(); err != nil {
			return false, err
		}
	}
	for row, err := range r.rows.Scan(r.removed, limit, false) {
		if err != nil {
			return false, err
		}
		if r.removed = row.Key(); r.Node.Task.Full() {
			return false, nil
		}
		if r.release != nil {
			if done, err := r.release(r.rows, row); !done {
				return false, err
			}
		}
		if r.beforeRemove != nil {
			if done, err := r.beforeRemove(splitResultKey(row.Key())); !done {
				return false, err
			}
		}
		r.rows.Delete(row.Key())
	}
	r.removed = limit
	return true, nil
}
