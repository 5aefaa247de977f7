package kstream

import (
	"time"

	"github.com/kappa/kappa/internal/base/hidden"
	"github.com/kappa/kappa/internal/base/span"
	"github.com/kappa/kappa/internal/graph/plan"
	"github.com/kappa/kappa/internal/operator/numeric"
	"github.com/kappa/kappa/internal/operator/windowing"
	"github.com/kappa/kappa/ktable"
	"github.com/kappa/kappa/window"
)

// Windowed is a stream that is ready to be aggregated by key and window.
//
// By default a window's result is emitted when the watermark passes its end, and
// again whenever a record corrects it during the grace period. Results are
// stamped with their window's last instant. Late records are set aside,
// unless they are taken from [Windowed.Late].
type Windowed[K, V any] struct{ spec groups[K, V] }

// Window groups each key's records further, by event time.
func (g Grouped[K, V]) Window(spec window.Spec) Windowed[K, V] {
	return newWindowed(spec, g.groups(nil))
}

func newWindowed[K, V any](spec window.Spec, g groups[K, V]) Windowed[K, V] {
	g.windows, g.late = &windowing.Windows{Spec: hidden.Get(spec)}, new(windowing.Late[K, V])
	return Windowed[K, V]{g}
}

func (w Windowed[K, V]) with(change func(*windowing.Windows)) Windowed[K, V] {
	windows := *w.spec.windows
	change(&windows)
	w.spec.windows = &windows
	return w
}

// EmitFinal emits each window once, when its grace period is over and nothing can change
// it any more.
func (w Windowed[K, V]) EmitFinal() Windowed[K, V] {
	return w.with(func(w *windowing.Windows) { w.Emission = windowing.EmitFinal })
}

// EmitEarly emits a window at every commit that changed it, without waiting for its end,
// as Kafka Streams does. To emit less often, see ktable.Suppress.
func (w Windowed[K, V]) EmitEarly() Windowed[K, V] {
	return w.with(func(w *windowing.Windows) { w.Emission = windowing.EmitEarly })
}

// Retain keeps closed windows in the store, to be read, for d more of event time. By
// default a window leaves the store and its changelog when it closes.
func (w Windowed[K, V]) Retain(d time.Duration) Windowed[K, V] {
	return w.with(func(w *windowing.Windows) { w.Retention, w.Fault = span.Millis("the retention", d, 0) })
}

// Late returns the records that came too late for every window they belong to, each once
// and unchanged. They are still counted, and no longer set aside. The windows need an aggregation, which
// is what finds them; it may be added before or after this call. Results that are windowed again are never late.
func (w Windowed[K, V]) Late() Stream[K, V] {
	if w.spec.parts == nil {
		return wrap(w.spec.late.Stream(w.spec.stream))
	}
	n := w.spec.graph.Add("late")
	n.Faultf("results that are windowed again are never late; call Late on the first windows")
	return wrap(&plan.Stream[K, V]{Port: &plan.Port[K, V]{Node: n}, Values: w.spec.values})
}

// Count counts the records of each key and window, in a store of the given name.
func (w Windowed[K, V]) Count(name string) ktable.Table[window.Key[K], int64] {
	return wrapTable(foldWindows(w.spec, name, numeric.Count[V]()))
}

func (w Windowed[K, V]) groups(*window.Key[K]) groups[K, V] { return w.spec }
