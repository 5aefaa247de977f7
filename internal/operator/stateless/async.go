package stateless

import (
	"context"
	"fmt"

	"github.com/kappa/kappa/internal/graph/flow"
	"github.com/kappa/kappa/internal/graph/plan"
	"github.com/kappa/kappa/internal/operator"
	"github.com/kappa/kappa/internal/operator/topicio"
)

// Async adds a node that maps values on goroutines of their own, and emits the results in the
// order of its input.
//
// Results leave only to make room and before a commit, never because a call happens to be over.
// They could not be read before the commit anyway, and so the order of all that the task does is
// the same however long each call takes.
func Async[K, V, R any](in *plan.Stream[K, V], name string, c Calling, fn Mapper[K, V, R]) *plan.Stream[K, R] {
	in = topicio.Align(in, topicio.LayoutOf(in), name, true)
	n := in.Next("async-map-values")
	n.Name, n.Caveat = name, "it calls another service, whose answers may change"
	n.PassesNulls = true
	n.Require(fn != nil, "its function")
	n.Fault(c.Fault)
	n.Fault(plan.CheckName("its name", name))
	operator.RequireKeys(n, in)
	borrowed := operator.Borrows(in.Port.Node)
	if borrowed && in.Values == nil && !flow.Flat[V]() {
		n.Faultf("the values from %q have to be copied, as a step before may reuse their memory; call WithValueSerde on that stream", in.Port.Node.Name)
	}
	out := plan.Derive[K, R](in, n)
	out.Keys, out.Values = in.Keys, plan.Kept[R](in.Values)
	if n.Makes(out.Values); borrowed {
		in.Port.Node.Copies(in.Keys)
		in.Port.Node.Copies(in.Values)
	}
	n.Wire = func(w *plan.Wiring) error {
		q := newCalls(w.Node, c, plan.Shared(w.Plan, n, newGate(c.Concurrency)))
		// A serde that registers schemas does so under a name that is the application's own.
		topic := w.Plan.RepartitionTopic(name)
		keys, values := flow.NewCodec(w.Node, in.Keys, topic, true), flow.NewCodec(w.Node, in.Values, topic, false)
		emit := out.Port.Emit(w)
		in.Port.Attach(w, func(k K, v V, m *flow.Meta) (err error) {
			call := &call{meta: *m, keyed: !m.NullKey && !keys.IsNull(k)}
			if call.keyed {
				var key []byte
				key, err = keys.Append(nil, k)
				call.key = string(key)
			}
			if borrowed && call.keyed && err == nil {
				k, err = keys.Copy(k)
			}
			if borrowed && err == nil && !m.NullValue {
				v, err = values.Copy(v)
			}
			if err != nil {
				return w.Node.Reject(m, fmt.Errorf("keeping the record for its call: %w", err))
			}
			var result R
			call.attempt = func(ctx context.Context) (err error) {
				if !call.meta.NullValue {
					result, err = fn(ctx, k, v)
				}
				return err
			}
			call.emit = func() error { return emit(k, result, &call.meta) }
			return q.add(call)
		})
		return nil
	}
	return out
}
