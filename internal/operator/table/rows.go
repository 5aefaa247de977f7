package table

import (
	"github.com/kappa/kappa/internal/graph/flow"
	"github.com/kappa/kappa/internal/graph/plan"
	"github.com/kappa/kappa/internal/operator"
	"github.com/kappa/kappa/internal/state"
	"github.com/kappa/kappa/serde"
)

// New returns the table that n computes from in.
func New[K2, A, K, V any](in *plan.Stream[K, V], n *plan.Node, keys serde.Serde[K2], values serde.Serde[A]) *plan.Table[K2, A] {
	changes := plan.Derive[K2, flow.Change[A]](in, n)
	changes.Keys, changes.Ordered = keys, false
	return &plan.Table[K2, A]{Changes: changes, Values: values, WantOld: new(bool), Stored: new(true)}
}

// Rows is a table in a key-value store. Each changed row is emitted once,
// at the commit, so a hot key costs one output per commit.
type Rows[K, V any] struct {
	operator.Keyed[K]
	Values  *flow.Codec[V]
	Rows    *state.Section[V]
	emit    flow.Emit[K, flow.Change[V]]
	wantOld bool
	// lends says that what takes the changes only encodes them, and shared is set if it would do so as the store does.
	lends  bool
	shared *plan.Writing
	// pending has the changed rows. A row's Mark is its index plus one.
	pending []update[V]
}

type update[V any] struct {
	row *state.Row[V]
	old serde.Optional[V]
	// meta is that of the last record to change the row.
	meta flow.Meta
}

// NewRows opens a table's store, and has the node emit its changes at each commit.
func NewRows[K, V any](w *plan.Wiring, store string, out *plan.Table[K, V]) (*Rows[K, V], error) {
	t := &Rows[K, V]{Keyed: operator.NewKeyed(w.Node, store, out.Changes.Keys), emit: out.Changes.Port.Emit(w), wantOld: *out.WantOld}
	t.Values = flow.NewCodec(w.Node, out.Values, t.Changelog, false)
	writes := w.Traits(out.Changes.Port).Writes
	// Other serdes cost little, or may depend on the topic.
	if t.lends = writes != nil; t.lends && writes.Serde == any(serde.JSON[V]()) && writes.Serde == any(out.Values) {
		t.shared = writes
	}
	w.Node.Flush, w.Node.Holding = t.flush, func() bool { return len(t.pending) > 0 }
	w.Node.Put = t.put
	var err error
	t.Rows, err = operator.Section(w.Node, store, "", t.Values)
	return t, err
}

// Edit returns the key's row for a record to change. The row's time is the
// highest of the records in it.
func (t *Rows[K, V]) Edit(key []byte, m *flow.Meta) (*state.Row[V], error) {
	row, err := t.Rows.Edit(key)
	if err != nil {
		return nil, err
	}
	if row.Mark == 0 {
		u := update[V]{row: row, old: serde.Optional[V]{Valid: row.Live()}}
		if t.wantOld && row.Live() {
			if u.old.Value, err = t.Values.Copy(row.Value); err != nil {
				return nil, err
			}
		}
		t.pending = append(t.pending, u)
		row.Mark = int32(len(t.pending))
	}
	t.pending[row.Mark-1].meta = *m
	if !row.Live() || m.Time > row.Time {
		row.Time = m.Time
	}
	return row, nil
}

// put implements flow.Node.Put.
func (t *Rows[K, V]) put(key, value []byte, time int64) (handled bool, _ error) {
	m := flow.At(time)
	_, err := t.Edit(key, &m)
	if err != nil && t.Node.Task.Err() == nil {
		// A value that cannot be decoded can still be replaced.
		if err = t.Store.Set(string(key), time, nil); err == nil {
			if _, err = t.Edit(key, &m); err == nil {
				t.pending[len(t.pending)-1].old.Valid = !t.wantOld
			}
		}
	}
	if err != nil {
		return true, err
	}
	return true, t.Store.Set(string(key), time, value)
}

func (t *Rows[K, V]) flush() error {
	for i := range t.pending {
		u := &t.pending[i]
		u.row.Mark = 0
		if !u.old.Valid && !u.row.Live() {
			continue
		}
		u.meta.SetTime(u.row.Time)
		c, err := t.change(u)
		var k K
		if err == nil {
			k, err = t.DecodeKey(u.row.Key())
		}
		if err == nil {
			err = t.emit(k, c, &u.meta)
		}
		if err != nil {
			return t.Check(&u.meta, err)
		}
	}
	clear(t.pending)
	t.pending = t.pending[:0]
	return nil
}

func (t *Rows[K, V]) change(u *update[V]) (c flow.Change[V], err error) {
	if c.Old = u.old; !u.row.Live() {
		return c, nil
	}
	// Encoding now lets an error name the record that caused it.
	encoded, err := t.Rows.Bytes(u.row)
	switch {
	case err != nil:
	case t.lends:
		if c.New, err = operator.Loaded(t.Rows, u.row); t.shared != nil {
			t.shared.Encoded = encoded
		}
	default:
		c.New, err = operator.Snapshot(t.Values, t.Rows, u.row)
	}
	return c, err
}
