package windowing

import (
	"errors"
	"time"

	"github.com/kappa/kappa/internal/base/hidden"
	"github.com/kappa/kappa/internal/base/span"
	"github.com/kappa/kappa/internal/graph/flow"
	"github.com/kappa/kappa/internal/graph/plan"
	"github.com/kappa/kappa/internal/graph/rowkey"
	"github.com/kappa/kappa/internal/graph/storespec"
	"github.com/kappa/kappa/internal/operator"
	"github.com/kappa/kappa/internal/operator/aggregate"
	"github.com/kappa/kappa/internal/operator/table"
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

	// closing is set by windowedTable.
	closing flow.Closing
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
	win.closing = operator.ClosingWindows(n, win.Spec.Grace, win.Spec.GraceStated, in.Disorder, in.Lag)
	win.Spec.Grace = win.closing.Grace
	n.Fault(errors.Join(win.Fault, win.Spec.Fault))
	describe(n, win)
	if win.Spec.Kind == 0 {
		n.Faultf("its window.Spec is the zero value; make one with a function of package window")
	}
	var keys serde.Serde[window.Key[K]]
	if in.Keys != nil {
		keys = window.KeySerde(hidden.In[window.Spec](win.Spec), in.Keys)
	}
	out := table.New(in, n, keys, values)
	out.Changes.Lag, out.Changes.Disorder = win.closesAfter(in.Lag)-win.wait(in.Lag), 0
	out.Final = out.Changes.Lag == 0 && win.Emission != EmitEarly
	out.Windows, out.Early = &win.Spec, win.Emission == EmitEarly
	out.View = func(reader *flow.Node) (*flow.View[window.Key[K], A], error) {
		return resultsView(reader, n.Stores[0].Name, &win.Spec, in.Keys, out)
	}
	entries := storespec.NewEntries(storespec.WindowResults, in.Keys, values)
	entries.Windows, entries.Flagged = &win.Spec, operator.NullsOf(values).Aware != nil
	n.Stores[0].Entries, n.Stores[0].Holds[1] = entries, operator.KeepingNulls(values)
	out.Rows = &plan.Rows[window.Key[K], A]{
		Store: n.Stores[0].Name, Prefix: tagResult,
		Decode: func(changelog string, rowKey, value []byte) (window.Key[K], A, error) {
			key, s := splitResultKey(string(rowKey))
			k, v, err := storespec.DecodeRow(in.Keys, operator.KeepingNulls(values), changelog, []byte(key), value)
			return windowKey(&win.Spec, k, s), v, err
		},
	}
	return out
}

// describe tells those who lack the code how a node's windows behave.
func describe(n *plan.Node, win *Windows) {
	if win.Retention > 0 {
		n.Set("retention", win.Retention)
	}
	if win.Emission == EmitEarly {
		n.Stores[0].Mode = "that emits early"
	}
	switch win.Spec.Kind {
	case span.Hopping:
		n.Deadline.Advance, n.Deadline.Size = win.Spec.Advance, win.Spec.Size
	case span.Days:
		n.Deadline.Advance, n.Deadline.Size = 1, (25 * time.Hour).Milliseconds()
	default:
	}
}

// Window folds a stream by key and window.
func Window[K, V, A any](in *plan.Stream[K, V], name string, win Windows, fold aggregate.Fold[V, A], shared *Late[K, V]) *plan.Table[window.Key[K], A] {
	n := aggregate.FoldNode(in, name, &fold, win.Spec.String(), rowkey.Windows)
	out := windowedTable(in, n, &win, fold.Serde)
	if win.Spec.Kind != 0 && !win.Spec.Aligned() && fold.Merge == nil && fold.Open == nil && fold.Fault == nil {
		n.Faultf("%s combine aggregates, so its Aggregator needs Merge", &win.Spec)
	}
	late := shared.outlet(in, n)
	n.IgnoresValues = func() bool { return fold.Blind && !n.Graph.Consumed(late.Port) }
	combiner := aggregate.Combining(n, name, fold)
	if combiner != nil {
		combiner.Usable, combiner.Periods = func() bool { return !n.Graph.Consumed(late.Port) }, win.periods
	}
	n.Wire = func(w *plan.Wiring) error {
		r, err := newResults(w, name, in.Keys, &win, in.Lag, out)
		if err != nil {
			return err
		}
		w.Node.Put = r.put
		base := windower[K, V, A]{out: r, late: operator.NewLateExit(w, late, shared.stream)}
		if base.fold, err = aggregate.NewFolder(w, fold, r.values); err != nil {
			return err
		}
		if base.fold.Substitute = new(aggregate.Substitute); base.fold.Adder != nil {
			r.release = base.fold.Adder.Release
		}
		var add flow.Emit[K, V]
		traits := w.Traits(late.Port)
		traits = plan.Traits{Blind: traits.Blind && fold.Blind, Forgetful: traits.Forgetful && r.Keys.Plain()}
		switch win.Spec.Kind {
		case span.Session:
			add, traits.Foresee, err = newSessions(base)
		case span.Sliding:
			add, err = newSliding(base)
		default:
			o := &aligned[K, V, A]{windower: base}
			add, traits.Foresee = o.add, o.foresee
		}
		add = operator.Undoing(w.Node, add)
		if in.Port.AttachWith(w, traits, add); combiner != nil {
			operator.OfferMerger(n.Graph.Durable(name), operator.Merger[K]{Node: w.Node, Merge: func(k K, c operator.Combined, m *flow.Meta) error {
				return win.merge(w.Node, base.fold.Substitute, c, m, func(m *flow.Meta) error { return add(k, *new(V), m) })
			}})
		}
		return err
	}
	return out
}

// windower is what every kind of window needs to take a record.
type windower[K, V, A any] struct {
	// out is not embedded, since each promoted method would be compiled for each kind and type.
	out  *results[K, A]
	fold aggregate.Folder[V, A]
	late operator.LateExit[K, V]
}

// admit returns the key's bytes if the record is to be added, for the kinds of window
// that judge lateness by the record's own time.
func (o *windower[K, V, A]) admit(k K, v V, m *flow.Meta) (key []byte, ok bool, err error) {
	if key, ok, err = o.out.EncodeKey(k, m); !ok {
		return nil, false, err
	}
	if o.out.closing.Late(m, m.Time) {
		return nil, false, o.late.Send(k, v, m, m.Time+o.out.spec.Grace)
	}
	return key, true, nil
}
