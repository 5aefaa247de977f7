package op

import (
	"github.com/kappa/kappa/internal/core"
	"github.com/kappa/kappa/internal/plan"
)

// Order releases a stream's records by event time, then by source position. It also
// returns the late records.
func Order[K, V any](in *plan.Stream[K, V], name string, grace int64, fault error) (ordered, late *plan.Stream[K, V]) {
	in = ByKey(in, name)
	n := in.Next("order")
	n.Name, n.Timed = name, true
	n.Fault(fault)
	n.AddStore(name, "records in order", in.Keys, in.Values)
	RequireKeys(n, in)
	RequireValues(n, in)
	ordered, late = lateStream(in, n), lateStream(in, n)
	ordered.Ordered, ordered.Lag = true, 0
	n.Wire = func(w *plan.Wiring) error {
		o := newKeyed(w.Node, name, in.Keys)
		records, err := newWaiting(&o, codecFor(w.Node, name, in.Values, false))
		emit, exit, closed := ordered.Port.Emit(w), lateExit[K, V]{w.Node, late.Port.Emit(w)}, core.Unknown
		in.Port.Attach(w, func(k K, v V, m *core.Meta) error {
			if deadline := m.Time + grace; isLate(m, deadline, closed) {
				return exit.send(k, v, m, deadline)
			}
			return records.add(k, v, m)
		})
		inOrder := func(k K, v V, m *core.Meta) error {
			// Nothing is behind it any more.
			m.Origin, m.LogOrigin = m.Time, m.Time
			return emit(k, v, m)
		}
		w.Node.Advance = func(watermark int64) (int64, bool, error) {
			closed = max(closed, core.Back(watermark, in.Lag))
			out := core.Back(closed, grace)
			next, err := records.release(out, inOrder)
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
	n.Wire = func(w *plan.Wiring) error {
		emit, exit := inTime.Port.Emit(w), lateExit[K, V]{w.Node, late.Port.Emit(w)}
		in.Port.Attach(w, func(k K, v V, m *core.Meta) error {
			if deadline := m.Time + grace; isLate(m, deadline, core.Unknown) {
				return exit.send(k, v, m, deadline)
			}
			return emit(k, v, m)
		})
		return nil
	}
	return inTime, late
}
