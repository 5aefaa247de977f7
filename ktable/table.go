package ktable

import (
	"github.com/kappa/kappa/internal/core"
	"github.com/kappa/kappa/internal/op"
	"github.com/kappa/kappa/internal/plan"
	"github.com/kappa/kappa/serde"
	"github.com/kappa/kappa/topology"
)

// Table is a changing map from keys of type K to values of type V. Any number of
// operators may consume one.
type Table[K, V any] core.Handle[*plan.Table[K, V]]

// Change is one key's step from one value to the next. Old is absent for a new
// row, and New for a deleted one.
type Change[V any] struct{ Old, New serde.Optional[V] }

func (t Table[K, V]) inner() *plan.Table[K, V] { return core.Handle[*plan.Table[K, V]](t).Get() }

// To writes each change to topic: the new value, or a null for a delete.
func (t Table[K, V]) To(topic topology.Topic[K, V]) {
	op.SinkTable(t.inner(), core.Handle[plan.Topic[K, V]](topic).Get())
}

// Filter returns the rows for which keep is true. A row that stops passing is
// deleted from the result.
func (t Table[K, V]) Filter(keep func(K, V) bool) Table[K, V] {
	in := t.inner()
	// Only the old value can tell whether there is a row to delete.
	*in.WantOld = true
	out := op.MapRows(in, "filter", keep != nil, func(k K, v V) serde.Optional[V] {
		if !keep(k, v) {
			return serde.Optional[V]{}
		}
		return serde.Some(v)
	})
	out.Values = in.Values
	return Table[K, V](core.Hide(out))
}

// MapValues returns the table with each value replaced by fn's result.
func MapValues[K, V, V2 any](t Table[K, V], fn func(K, V) V2) Table[K, V2] {
	return Table[K, V2](core.Hide(op.MapRows(t.inner(), "map-values", fn != nil, func(k K, v V) serde.Optional[V2] {
		return serde.Some(fn(k, v))
	})))
}
