package kstream

import (
	"github.com/kappa/kappa/internal/core"
	"github.com/kappa/kappa/internal/op"
	"github.com/kappa/kappa/internal/plan"
	"github.com/kappa/kappa/ktable"
)

// FromTable returns a record for each new value in a table. A stream has no
// deletes: to see those, use [Changes].
func FromTable[K, V any](t ktable.Table[K, V]) Stream[K, V] {
	in := innerTable(t)
	out := op.Updates(in, func(c core.Change[V]) (V, bool) { return c.New.Value, c.New.Valid })
	out.Values = in.Values
	return wrap(out)
}

// Changes returns a record for each change of a table, with the old and the new
// value.
func Changes[K, V any](t ktable.Table[K, V]) Stream[K, ktable.Change[V]] {
	in := innerTable(t)
	*in.WantOld = true
	return wrap(op.Updates(in, func(c core.Change[V]) (ktable.Change[V], bool) { return ktable.Change[V](c), true }))
}

func innerTable[K, V any](t ktable.Table[K, V]) *plan.Table[K, V] {
	return core.Handle[*plan.Table[K, V]](t).Get()
}
