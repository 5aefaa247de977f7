package table

import (
	"github.com/kappa/kappa/internal/graph/flow"
	"github.com/kappa/kappa/internal/graph/plan"
	"github.com/kappa/kappa/internal/graph/rowkey"
	"github.com/kappa/kappa/internal/graph/storespec"
	"github.com/kappa/kappa/internal/operator"
	"github.com/kappa/kappa/internal/state"
	"github.com/kappa/kappa/serde"
)

// tagFirst is followed by a key. The value is an optional field.
const tagFirst = "k"

// deleteLife is how long a delete is remembered, in milliseconds of its table's time. It is the
// default of Kafka's delete.retention.ms, after which the key's next record is its first in the log too.
const deleteLife = 24 * 60 * 60 * 1000

// firstRows is a table's second store. For a key that has no row, it has the next record that
// the table's log holds, from when that is read ahead until its turn comes. For a key that was
// deleted lately it has that delete, under tagDeleted too, so that no later record passes for the first.
type firstRows[K, V any] struct {
	in    Upserts[K, V]
	table *plan.Table[K, V]
	store string
	kept  bool
}

// keep adds the store, if records can be read ahead to the table at all.
func (f *firstRows[K, V]) keep() {
	if n := f.table.Changes.Port.Node; !f.kept && f.in.Values != nil && n.ReadAhead() {
		f.kept = true
		n.AddStore(f.store, storespec.FirstRowsKind, rowkey.Tagged, f.in.Stream.Keys, f.in.Values)
	}
}

// open returns nil unless they are kept.
func (f *firstRows[K, V]) open(n *flow.Node) (*state.Section[serde.Optional[V]], error) {
	if !f.kept {
		return nil, nil
	}
	return operator.Section(n, f.store, tagFirst, operator.CodecFor(n, f.store, serde.Serde[serde.Optional[V]](operator.OptionalSerde[V]{Values: f.in.Values}), false))
}

// before returns what handles the table's records before next does. rows is nil if the table has no store.
func (f *firstRows[K, V]) before(n *flow.Node, rows *state.Section[V], next flow.Emit[K, serde.Optional[V]]) (flow.Emit[K, serde.Optional[V]], error) {
	first, err := f.open(n)
	if first == nil {
		return next, err
	}
	o, keeper := operator.NewKeyed(n, f.store, f.in.Stream.Keys), firstKeeper[V]{rows: rows, first: first}
	keeper.deleted, err = state.NewQueue(o.Store, tagDeleted, state.Nothing{})
	return func(k K, v serde.Optional[V], m *flow.Meta) error {
		if !m.Ahead && v.Valid && first.Empty() {
			return next(k, v, m)
		}
		key, ok, err := o.EncodeKey(k, m)
		if !ok {
			return err
		}
		if m.Ahead {
			return o.Check(m, keeper.readAhead(key, v))
		}
		if err := keeper.reach(key, !v.Valid, m.Time); err != nil {
			return o.Check(m, err)
		}
		return next(k, v, m)
	}, err
}

// passOver is called in place of the handling of a record that will not become its key's row.
func (f *firstRows[K, V]) passOver(n *flow.Node, key []byte) error {
	first, err := f.open(n)
	if first == nil {
		return err
	}
	rowKey := tagFirst + string(key)
	known, _, err := operator.LookUp(first, []byte(rowKey))
	if known.Value.Valid {
		first.Delete(rowKey)
	}
	return err
}

// firstKeeper writes a task's first rows.
type firstKeeper[V any] struct {
	rows    *state.Section[V]
	first   *state.Section[serde.Optional[V]]
	deleted *state.Queue[struct{}]
	rowKey  []byte
}

func (o *firstKeeper[V]) find(key []byte) (*state.Row[serde.Optional[V]], error) {
	o.rowKey = append(append(o.rowKey[:0], tagFirst...), key...)
	return o.first.Find(o.rowKey)
}

// readAhead keeps a record whose turn has not come, if it is the first that is known of its key.
func (o *firstKeeper[V]) readAhead(key []byte, v serde.Optional[V]) error {
	if o.rows != nil {
		if row, err := o.rows.Find(key); row != nil || err != nil {
			return err
		}
	}
	known, err := o.find(key)
	if known == nil && err == nil {
		o.first.Put(o.rowKey, 0, v)
	}
	return err
}

// reach takes note of a record whose turn has come.
func (o *firstKeeper[V]) reach(key []byte, deletes bool, time int64) error {
	switch known, err := o.find(key); {
	case err != nil:
		return err
	case deletes:
		o.first.Put(o.rowKey, time, serde.Optional[V]{})
		o.deleted.Put(o.deleted.Key(time, key), 0, struct{}{})
	case known != nil:
		o.first.Delete(known.Key())
	}
	// Each record adds at most one delete, so this keeps up.
	for range 2 {
		if oldest, err := o.deleted.Next(); err != nil || oldest >= time-deleteLife {
			return err
		}
		at, key := o.deleted.Pop()
		row, err := o.find([]byte(key))
		if err != nil {
			return err
		}
		if row != nil && row.Time == at {
			o.first.Delete(row.Key())
		}
	}
	return nil
}

func (f *firstRows[K, V]) view(n *flow.Node) (view *flow.View[K, V], err error) {
	if *f.table.Stored {
		if view, err = f.table.View(n); err != nil {
			return nil, err
		}
	}
	first, err := f.open(n)
	if first == nil {
		return view, err
	}
	ahead := operator.SectionView(operator.CodecFor(n, f.store, f.in.Stream.Keys, true), first, tagFirst, func(_ K, row *state.Row[serde.Optional[V]]) (serde.Optional[V], error) {
		v, err := operator.Loaded(first, row)
		return v.Value, err
	})
	if view == nil {
		return ahead, nil
	}
	rows, both := view, *view
	both.Get = func(k K, key []byte) (serde.Optional[V], error) {
		v, err := rows.Get(k, key)
		if v.Valid || err != nil || first.Empty() {
			return v, err
		}
		return ahead.Get(k, key)
	}
	both.Scan = func(from, to string, reverse bool, yield func(K, V) bool) error {
		return scanBoth(rows, ahead, first, from, to, reverse, yield)
	}
	return &both, nil
}

// scanBoth merges two views that have no key in common. The second's rows are those of a section.
func scanBoth[K, V, R any](a, b *flow.View[K, V], rows *state.Section[R], from, to string, reverse bool, yield func(K, V) bool) error {
	more := true
	visit := func(k K, v V) bool {
		more = yield(k, v)
		return more
	}
	for more {
		key, found, err := operator.FirstKey(rows, tagFirst, from, to, reverse)
		switch {
		case err != nil:
			return err
		case !found:
			return a.Scan(from, to, reverse, yield)
		case reverse:
			err, to = a.Scan(key, to, true, visit), key
		case key != "":
			err = a.Scan(from, key, false, visit)
		}
		if err == nil && more {
			err = b.Scan(key, key+"\x00", false, visit)
		}
		if err != nil || reverse && key == "" {
			return err
		}
		if !reverse {
			from = key + "\x00"
		}
	}
	return nil
}
