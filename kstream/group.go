package kstream

import (
	"github.com/kappa/kappa/internal/graph/plan"
	"github.com/kappa/kappa/internal/operator/aggregate"
	"github.com/kappa/kappa/internal/operator/numeric"
	"github.com/kappa/kappa/internal/operator/topicio"
	"github.com/kappa/kappa/ktable"
	"github.com/kappa/kappa/serde"
)

// Grouped is a stream that is ready to be aggregated by key. Records without a
// key are set aside.
type Grouped[K, V any] struct{ stream *plan.Stream[K, V] }

// GroupByKey groups the records by the keys they have.
func GroupByKey[K, V any](s Stream[K, V]) Grouped[K, V] { return Grouped[K, V]{s.inner()} }

// GroupBy groups the records by the key that fn returns, through a repartition
// topic of the given name. It is [KeyBy] and [GroupByKey] in one. Records that are only
// counted need no serde for their values, and travel without them if they have none.
func GroupBy[K, V, K2 any](s Stream[K, V], name string, keys serde.Serde[K2], fn func(K, V) K2) Grouped[K2, V] {
	return Grouped[K2, V]{topicio.ByKey(KeyBy(s, keys, fn).Named(name).inner(), name)}
}

// Count counts each key's records, in a store of the given name.
func (g Grouped[K, V]) Count(name string) ktable.Table[K, int64] {
	return wrapTable(aggregate.Aggregate(topicio.ByKey(g.stream, name), name, numeric.Count[V]()))
}

func (g Grouped[K, V]) groups(*K) groups[K, V] {
	return groups[K, V]{stream: g.stream, values: g.stream.Values, graph: g.stream.Port.Node.Graph}
}
