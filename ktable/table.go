package ktable

import (
	"time"

	"github.com/kappa/kappa/internal/base/hidden"
	"github.com/kappa/kappa/internal/base/span"
	"github.com/kappa/kappa/internal/graph/plan"
	"github.com/kappa/kappa/internal/operator/table"
	"github.com/kappa/kappa/internal/operator/topicio"
	"github.com/kappa/kappa/processor"
	"github.com/kappa/kappa/serde"
	"github.com/kappa/kappa/topology"
)

// Table is a changing map from keys of type K to values of type V. Any number of
// operators may consume one.
type Table[K, V any] struct{ handle[*plan.Table[K, V]] }

// Change is one key's step from one value to the next. Old is absent for a new
// row, and New for a deleted one.
type Change[V any] struct{ Old, New serde.Optional[V] }

func wrap[K, V any](t *plan.Table[K, V]) Table[K, V] { return hidden.In[Table[K, V]](t) }

func (t Table[K, V]) inner() *plan.Table[K, V] { return hidden.Get(t) }

// To writes each change to topic: the new value, or a null for a delete.
func (t Table[K, V]) To(topic topology.Topic[K, V]) {
	topicio.SinkTable(t.inner(), innerTopic(topic))
}

// Filter returns the rows for which keep is true. A row that stops passing is
// deleted from the result. If the table has no store, every row that fails is.
func (t Table[K, V]) Filter(keep func(K, V) bool) Table[K, V] {
	in := t.inner()
	// The old value tells whether there is a row to delete. It is not worth a store.
	*in.WantOld = true
	out := table.MapRows(in, "filter", keep != nil, func(k K, v V) serde.Optional[V] {
		if !keep(k, v) {
			return serde.Optional[V]{}
		}
		return serde.Some(v)
	})
	out.Values = in.Values
	return wrap(out)
}

// WithValueSerde says how the table's values are written to stores and repartition topics.
func (t Table[K, V]) WithValueSerde(values serde.Serde[V]) Table[K, V] {
	out := *t.inner()
	out.Values = values
	out.Changes.Port.Node.Makes(values)
	return wrap(&out)
}

// Named gives a filtered or mapped table the name by which it is queried. No state depends on it.
func (t Table[K, V]) Named(name string) Table[K, V] {
	out := *t.inner()
	out.Name = name
	return wrap(&out)
}

// StrictOrder returns the table as Kafka Streams' lookups see it: a record that is older than all
// of its key's rows finds none. By default it finds the first of them, as kstream.JoinTable explains.
func (t Table[K, V]) StrictOrder() Table[K, V] {
	out := *t.inner()
	out.First = nil
	return wrap(&out)
}

// Suppress limits each key to one change per interval. A key's first change starts its
// interval, and the latest is passed on when that ends. Changes wait in a store of the
// given name, so none is lost, and the table's watermark waits for them.
//
// On processor.EventTime nothing is released while the input is quiet.
func Suppress[K, V any](t Table[K, V], name string, interval time.Duration, clock processor.Clock) Table[K, V] {
	ms, err := span.Millis("the interval", interval, 0)
	return wrap(table.Suppress(t.inner(), name, ms, clock == processor.ProcessingTime, err))
}

// MapValues returns the table with each value replaced by fn's result. If the type stays the same,
// so does the serde.
func MapValues[K, V, V2 any](t Table[K, V], fn func(K, V) V2) Table[K, V2] {
	out := table.MapRows(t.inner(), "map-values", fn != nil, func(k K, v V) serde.Optional[V2] { return serde.Some(fn(k, v)) })
	out.Values = plan.Kept[V2](t.inner().Values)
	out.Changes.Port.Node.Makes(out.Values)
	return wrap(out)
}
