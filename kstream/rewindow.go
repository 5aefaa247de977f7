package kstream

import (
	"cmp"

	"github.com/kappa/kappa/internal/base/hidden"
	"github.com/kappa/kappa/internal/graph/plan"
	"github.com/kappa/kappa/internal/operator/stateless"
	"github.com/kappa/kappa/internal/operator/windowing"
	"github.com/kappa/kappa/ktable"
	"github.com/kappa/kappa/serde"
	"github.com/kappa/kappa/window"
)

// Rewindow groups a windowed table's results into larger windows, such as minutes into
// hours. spec is tumbling, hopping or days, and a result belongs to the windows that
// contain its own window's last instant. Tumbling windows and days must fit into the larger
// ones whole, or the topology is refused: hours do not make the days of Kolkata, but quarters do.
//
// A corrected or retracted result replaces its earlier value, whatever the aggregation,
// and is never late: the larger window is emitted when it ends, and stays open for the
// grace periods of the windows before it.
func Rewindow[K, V any](t ktable.Table[window.Key[K], V], spec window.Spec) Windowed[K, V] {
	in := innerTable(t)
	var keys serde.Serde[K]
	if windowed, ok := in.Changes.Keys.(interface{ Inner() serde.Serde[K] }); ok {
		keys = windowed.Inner()
	}
	return rewindow(in, spec, false, keys, func(k K) K { return k })
}

// RewindowBy is [Rewindow] under the key that fn makes of each result's, such as a city's
// country. It repartitions, under the name of the aggregation.
func RewindowBy[K, V, K2 any](t ktable.Table[window.Key[K], V], spec window.Spec, keys serde.Serde[K2], fn func(K) K2) Windowed[K2, V] {
	return rewindow(innerTable(t), spec, true, keys, fn)
}

func rewindow[K, V, K2 any](in *plan.Table[window.Key[K], V], spec window.Spec, rekeyed bool, keys serde.Serde[K2], fn func(K) K2) Windowed[K2, V] {
	return newWindowed(spec, groups[K2, V]{graph: in.Changes.Port.Node.Graph, values: in.Values, parts: func(name string) *stateless.PartStream[K2, V] {
		parts := stateless.Parts(in, name, false, keys, func(k window.Key[K]) K2 { return fn(k.Key) }, in.Values, func(_ string, v V) V { return v })
		if parts.Stream.Rekeyed = rekeyed; rekeyed {
			parts.Stream.Port.Node.Makes(keys)
		}
		parts.Stream.Port.Node.Require(fn != nil, "its key function")
		return parts
	}})
}

// TopK ranks the keys of each tumbling, hopping or day window by their values, and keeps
// the k highest, up to 10,000. Equal values rank by their encoded keys, and NaN last.
// A ranking is emitted with its window's results, and again when a correction changes one of them.
//
// Its stores are named name and name-local. Its keys have no inner key: write them with
// window.KeySerde and serde.Unit.
func TopK[K any, V cmp.Ordered](t ktable.Table[window.Key[K], V], name string, k int) ktable.Table[window.Key[struct{}], []Pair[K, V]] {
	ranking := windowing.TopK(innerTable(t), name, k, func(key K, value V) Pair[K, V] { return Pair[K, V]{key, value} })
	return hidden.In[ktable.Table[window.Key[struct{}], []Pair[K, V]]](ranking)
}
