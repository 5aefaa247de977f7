package kstream

import (
	"time"

	"github.com/kappa/kappa/internal/base/hidden"
	"github.com/kappa/kappa/internal/base/span"
	"github.com/kappa/kappa/internal/graph/flow"
	"github.com/kappa/kappa/internal/graph/plan"
	"github.com/kappa/kappa/internal/operator/table"
	"github.com/kappa/kappa/ktable"
)

// ToTable takes each record as its key's new value. A null deletes the key.
// A re-keyed stream is repartitioned under the given name, which is also that of the table's store,
// if it needs one: see ktable.From.
func ToTable[K, V any](s Stream[K, V], name string) ktable.Table[K, V] {
	return wrapTable(table.Keep(table.UpsertsFrom(s.inner(), name), name))
}

// ToVersioned takes each record as its key's value from its event time on: see ktable.VersionedFrom.
// A re-keyed stream is repartitioned under the given name. Its idleness cannot be seen from behind a
// repartition, so a lookup then waits for the watermark.
func ToVersioned[K, V any](s Stream[K, V], name string, history time.Duration) ktable.Versioned[K, V] {
	ms, err := span.Millis("the history", history, 0)
	return hidden.In[ktable.Versioned[K, V]](table.NewVersioned(table.UpsertsFrom(s.inner(), name), ms, err))
}

// FromTable returns a record for each new value in a table. A stream has no
// deletes: to see those, use [Changes].
func FromTable[K, V any](t ktable.Table[K, V]) Stream[K, V] {
	in := innerTable(t)
	out := table.Updates(in, func(c flow.Change[V]) (V, bool) { return c.New.Value, c.New.Valid })
	out.Values = in.Values
	return wrap(out)
}

// Changes returns a record for each change of a table, with the old and the new
// value.
func Changes[K, V any](t ktable.Table[K, V]) Stream[K, ktable.Change[V]] {
	in := innerTable(t)
	out := table.Updates(in, func(c flow.Change[V]) (ktable.Change[V], bool) { return ktable.Change[V](c), true })
	in.NeedOld(out.Port.Node)
	return wrap(out)
}

func innerTable[K, V any](t ktable.Table[K, V]) *plan.Table[K, V] {
	return hidden.Get(t)
}

func wrapTable[K, V any](t *plan.Table[K, V]) ktable.Table[K, V] {
	return hidden.In[ktable.Table[K, V]](t)
}
