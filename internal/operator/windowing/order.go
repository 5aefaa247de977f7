package windowing

import (
	"github.com/kappa/kappa/internal/base/eventtime"
	"github.com/kappa/kappa/internal/graph/flow"
	"github.com/kappa/kappa/internal/graph/plan"
	"github.com/kappa/kappa/internal/graph/rowkey"
	"github.com/kappa/kappa/internal/operator"
	"github.com/kappa/kappa/internal/operator/topicio"
)

// Order releases a stream's records by event time, then by source position. It also
// returns the late records. Unless the grace is stated, it is the input's disorder.
func Order[K, V any](in *plan.Stream[K, V], name string, grace int64, stated bool, fault error) (ordered, late *plan.Stream[K, V]) {
	in = topicio.ByKey(in, name)
	n := in.Next("order")
	n.Name = name
	rule := operator.ClosingWindows(n, grace, stated, in.Disorder, in.Lag)
	n.Fault(fault)
	n.AddStore(name, "records in order", rowkey.Order, in.Keys, in.Values)
	operator.RequireKeys(n, in)
	operator.RequireValues(n, in)
	ordered, late = lateStream(in, n), lateStream(in, n)
	ordered.Ordered, ordered.Lag, ordered.Disorder, ordered.Port.Side = true, 0, 0, ""
	n.Wire = func(w *plan.Wiring) error {
		o := operator.NewKeyed(w.Node, name, in.Keys)
		records, err := operator.NewWaiting(&o, operator.CodecFor(w.Node, name, in.Values, false))
		emit, exit, rule := ordered.Port.Emit(w), operator.NewLateExit(w, late), operator.ClosingIn(w, rule)
		in.Port.Attach(w, func(k K, v V, m *flow.Meta) error {
			if rule.Late(m, m.Time) {
				return exit.Send(k, v, m, m.Time+rule.Grace)
			}
			return records.Add(k, v, m)
		})
		inOrder := func(k K, v V, m *flow.Meta) error {
			// Nothing is behind it any more.
			m.Origin, m.LogOrigin = m.Time, m.Time
			return emit(k, v, m)
		}
		w.Node.Advance = func(watermark int64) (int64, bool, error) {
			out := rule.Advance(watermark)
			w.Node.Early = eventtime.Unknown
			next, err := records.Release(out, inOrder)
			return min(out, next), next >= out, err
		}
		return err
	}
	return ordered, late
}

// SplitLate parts the records whose origin is more than grace past their time from the rest.
func SplitLate[K, V any](in *plan.Stream[K, V], grace int64, fault error) (inTime, late *plan.Stream[K, V]) {
	n := in.Next("split-late")
	n.Fault(fault)
	inTime, late = lateStream(in, n), lateStream(in, n)
	n.PassesNulls, inTime.Disorder, inTime.Port.Side = true, min(in.Disorder, grace), ""
	n.Set("grace", grace)
	n.Wire = func(w *plan.Wiring) error {
		emit, exit := inTime.Port.Emit(w), operator.NewLateExit(w, late)
		in.Port.Attach(w, func(k K, v V, m *flow.Meta) error {
			if deadline := m.Time + grace; m.Origin > deadline && !m.NullValue {
				return exit.Send(k, v, m, deadline)
			}
			return emit(k, v, m)
		})
		return nil
	}
	return inTime, late
}
