package aggregate

import (
	"github.com/kappa/kappa/internal/graph/flow"
	"github.com/kappa/kappa/internal/graph/plan"
	"github.com/kappa/kappa/internal/graph/rowkey"
	"github.com/kappa/kappa/internal/graph/storespec"
	"github.com/kappa/kappa/internal/operator"
	"github.com/kappa/kappa/internal/operator/table"
	"github.com/kappa/kappa/internal/state"
	"github.com/kappa/kappa/serde"
)

// Aggregate folds a stream by key, over all time.
func Aggregate[K, V, A any](in *plan.Stream[K, V], name string, fold Fold[V, A]) *plan.Table[K, A] {
	n := FoldNode(in, name, &fold, storespec.KeyValueKind, rowkey.Plain)
	n.IgnoresValues = func() bool { return fold.Blind }
	combiner := Combining(n, name, fold)
	out := keptByKey(in, n, name, fold.Serde)
	n.Wire = func(w *plan.Wiring) error {
		rows, err := table.NewRows(w, name, out)
		if err != nil {
			return err
		}
		f, err := NewFolder(w, fold, rows.Values)
		if err != nil {
			return err
		}
		var add flow.Emit[K, V] = func(k K, v V, m *flow.Meta) error {
			key, ok, err := rows.EncodeKey(k, m)
			if !ok {
				return err
			}
			row, err := rows.Edit(key, m)
			if err == nil {
				err = f.AddTo(rows.Rows, row, v, m)
			}
			if err == nil && f.Values.IsNull(row.Value) {
				rows.Rows.Delete(row.Key())
			}
			return rows.Check(m, err)
		}
		if fold.Starts == nil {
			// A table's change is never passed over, since its next takes it out again.
			add = operator.Undoing(w.Node, add)
		}
		in.Port.AttachWith(w, plan.Traits{Blind: fold.Blind, Forgetful: rows.Keys.Plain(), Foresee: operator.ForeseeKeys(rows.Rows, "")}, add)
		if combiner != nil {
			f.Substitute = &Substitute{}
			operator.OfferMerger(n.Graph.Durable(name), operator.Merger[K]{Node: w.Node, Merge: func(k K, c operator.Combined, m *flow.Meta) error {
				return f.Substitute.With(c.Aggregate, func() error { return add(k, *new(V), m) })
			}})
		}
		return nil
	}
	return out
}

// keptByKey returns the table whose rows a node changes in place, in its first store.
func keptByKey[K, V, A any](in *plan.Stream[K, V], n *plan.Node, name string, format serde.Serde[A]) *plan.Table[K, A] {
	out := table.New[K, A](in, n, in.Keys, format)
	out.Rows = table.KeyValueRows(name, in.Keys, format)
	n.Stores[0].Entries = storespec.NewEntries(storespec.KeyValues, in.Keys, format)
	out.View = func(n *flow.Node) (*flow.View[K, A], error) {
		values := operator.CodecFor(n, name, format, false)
		rows, err := operator.Section(n, name, "", values)
		return operator.SectionView(operator.CodecFor(n, name, in.Keys, true), rows, "", func(_ K, row *state.Row[A]) (serde.Optional[A], error) {
			return operator.Snapshot(values, rows, row)
		}), err
	}
	return out
}

// Latest is the table of each key's last value, which it keeps as it is given. One that is not valid deletes the key.
func Latest[K, V any](in *plan.Stream[K, serde.Optional[V]], name string, values serde.Serde[V]) *plan.Table[K, V] {
	n := in.Next("table")
	n.Name = name
	n.AddStore(name, storespec.KeyValueKind, rowkey.Plain, in.Keys, values)
	operator.RequireKeys(n, in)
	out := keptByKey(in, n, name, values)
	n.Wire = func(w *plan.Wiring) error {
		rows, err := table.NewRows(w, name, out)
		in.Port.Attach(w, operator.Undoing(w.Node, func(k K, v serde.Optional[V], m *flow.Meta) error {
			key, ok, err := rows.EncodeKey(k, m)
			if !ok {
				return err
			}
			row, err := rows.Edit(key, m)
			if err == nil {
				operator.Replace(rows.Rows, key, row.Time, v)
			}
			return rows.Check(m, err)
		}))
		return err
	}
	return out
}
