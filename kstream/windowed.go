package kstream

import (
	"github.com/kappa/kappa/internal/core"
	"github.com/kappa/kappa/internal/op"
	"github.com/kappa/kappa/internal/plan"
	"github.com/kappa/kappa/internal/span"
	"github.com/kappa/kappa/ktable"
	"github.com/kappa/kappa/window"
)

// Windowed is a stream that is ready to be aggregated by key and window.
//
// By default a window's result is emitted when the watermark passes its end, and
// again whenever a record corrects it during the grace period. Results are
// stamped with their window's last instant. Late records are dropped and counted.
type Windowed[K, V any] struct{ spec groups[K, V] }

// Window groups each key's records further, by event time.
func (g Grouped[K, V]) Window(spec window.Spec) Windowed[K, V] {
	return Windowed[K, V]{groups[K, V]{
		stream: g.stream, late: new(*plan.Stream[K, V]),
		windows: &op.Windows{Spec: core.Handle[span.Spec](spec).Get()},
	}}
}

// Count counts the records of each key and window, in a store of the given name.
func (w Windowed[K, V]) Count(name string) ktable.Table[window.Key[K], int64] {
	return fold(w, name, counting[V]())
}

// Reduce combines the values of each key and window, in a store of the given
// name. combine may change and return its first argument.
func (w Windowed[K, V]) Reduce(name string, combine func(V, V) V) ktable.Table[window.Key[K], V] {
	return fold(w, name, reducing(w.spec.stream.Values, combine))
}

func (w Windowed[K, V]) groups() (groups[K, V], window.Key[K]) { return w.spec, window.Key[K]{} }
