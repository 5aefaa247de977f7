package op

import (
	"errors"

	"github.com/kappa/kappa/internal/core"
	"github.com/kappa/kappa/internal/plan"
	"github.com/kappa/kappa/internal/span"
	"github.com/kappa/kappa/serde"
	"github.com/kappa/kappa/window"
)

// Emission says when a window's result is emitted.
type Emission int

const (
	// EmitOnWatermark emits when the window ends, and again for corrections.
	EmitOnWatermark Emission = iota
	// EmitFinal emits once, when the window closes.
	EmitFinal
	// EmitEarly emits at each commit that changed the window.
	EmitEarly
)

// Windows is how an aggregation is windowed.
type Windows struct {
	Spec     span.Spec
	Emission Emission
	// Retention keeps closed windows in the store for this long.
	Retention int64
	Fault     error
}

// endsAfter is how far the watermark must pass a window's last instant before no
// record that is in order can change it.
func (w *Windows) endsAfter() int64 {
	if w.Spec.Kind == span.Session {
		return w.Spec.Size
	}
	return 0
}

// closesAfter is the same for any record that is not late, given the input's lag.
func (w *Windows) closesAfter(lag int64) int64 { return w.endsAfter() + w.Spec.Grace + lag }

// wait is how far the output's watermark stays behind the input's.
func (w *Windows) wait(lag int64) int64 {
	if w.Emission == EmitFinal {
		return w.closesAfter(lag)
	}
	return w.endsAfter()
}

// windowedTable completes n as a windowed operator, and returns its results.
func windowedTable[K, V, A any](in *plan.Stream[K, V], n *plan.Node, win *Windows, values serde.Serde[A]) *plan.Table[window.Key[K], A] {
	n.Timed = true
	n.Fault(errors.Join(win.Fault, win.Spec.Fault))
	if win.Spec.Kind == 0 {
		n.Faultf("its window.Spec is the zero value; make one with a function of package window")
	}
	var keys serde.Serde[window.Key[K]]
	if in.Keys != nil {
		keys = window.KeySerde(window.Spec(core.Hide(win.Spec)), in.Keys)
	}
	out := newTable(in, n, keys, values)
	out.Changes.Lag = win.closesAfter(in.Lag) - win.wait(in.Lag)
	out.Final = out.Changes.Lag == 0 && win.Emission != EmitEarly
	out.Rows = &plan.Rows[window.Key[K], A]{
		Store: n.Stores[0].Name, Prefix: tagResult,
		Decode: func(changelog string, rowKey, value []byte) (window.Key[K], A, error) {
			key, s := splitResultKey(string(rowKey))
			k, v, err := core.DecodeRow(in.Keys, values, changelog, []byte(key), value)
			return windowKey(&win.Spec, k, s), v, err
		},
	}
	return out
}

// Window folds a stream by key and window. It also returns the late records.
func Window[K, V, A any](in *plan.Stream[K, V], name string, win Windows, fold Fold[V, A]) (*plan.Table[window.Key[K], A], *plan.Stream[K, V]) {
	n := foldNode(in, name, &fold, win.Spec.String())
	out := windowedTable(in, n, &win, fold.Serde)
	late := lateStream(in, n)
	n.Wire = func(w *plan.Wiring) error {
		r, err := newResults(w, name, in.Keys, &win, in.Lag, out)
		if err != nil {
			return err
		}
		base := windower[K, V, A]{results: r, fold: folder[V, A]{Fold: fold, values: r.values}, late: lateExit[K, V]{w.Node, late.Port.Emit(w)}}
		in.Port.Attach(w, (&aligned[K, V, A]{windower: base}).add)
		return nil
	}
	return out, late
}

// lateStream returns a second output of n, for the records of in that are late.
func lateStream[K, V any](in *plan.Stream[K, V], n *plan.Node) *plan.Stream[K, V] {
	late := plan.Derive[K, V](in, n)
	late.Keys, late.Values = in.Keys, in.Values
	return late
}

// windower is what every kind of window needs to take a record.
type windower[K, V, A any] struct {
	*results[K, A]
	fold folder[V, A]
	late lateExit[K, V]
}

// closed is the argument to [isLate].
func (r *results[K, A]) closed() int64 { return core.Back(r.watermark, r.lag) }

// aligned is tumbling, hopping and day windows.
type aligned[K, V, A any] struct {
	windower[K, V, A]
	// spans are the windows of every time in stable.
	spans  []span.Span
	stable span.Span
}

func (o *aligned[K, V, A]) add(k K, v V, m *core.Meta) error {
	key, ok, err := o.encode(k, m)
	if !ok {
		return err
	}
	if len(o.spans) == 0 || m.Time < o.stable.First || m.Time > o.stable.Last {
		o.spans = o.spec.Assign(o.spans[:0], m.Time)
		o.stable = o.spec.Stable(o.spans)
	}
	open, closed := o.spans, o.closed()
	for len(open) > 0 && isLate(m, open[0].Last+o.spec.Grace, closed) {
		open = open[1:]
	}
	switch {
	case len(open) == 0:
		return o.late.send(k, v, m, o.spans[len(o.spans)-1].Last+o.spec.Grace)
	case len(open) < len(o.spans):
		o.node.Counts[core.PartlyLate]++
	}
	for _, s := range open {
		row, err := o.edit(key, s)
		if err == nil {
			err = o.fold.add(o.rows, row, v)
		}
		if err != nil {
			return o.check(m, err)
		}
	}
	return nil
}
