package stateless

import (
	"context"

	"github.com/kappa/kappa/internal/base/eventtime"
	"github.com/kappa/kappa/internal/base/usercode"
	"github.com/kappa/kappa/internal/graph/flow"
	"github.com/kappa/kappa/internal/graph/plan"
	"github.com/kappa/kappa/internal/operator"
	"github.com/kappa/kappa/processor"
)

// Step adds a stateless node. build returns, for one task, the function that
// takes its input, and is given a [plan.Port.Tail]. The result has no serdes.
func Step[K2, V2, K, V any](in *plan.Stream[K, V], kind string, hasFunc bool,
	build func(n *flow.Node, emit flow.Emit[K2, V2]) flow.Emit[K, V],
) *plan.Stream[K2, V2] {
	n := in.Next(kind)
	n.Stateless = true
	n.Require(hasFunc, "its function")
	out := plan.Derive[K2, V2](in, n)
	n.Wire = func(w *plan.Wiring) error {
		var traits plan.Traits
		if !n.Rekeys {
			traits.Foresee = w.Traits(out.Port).Foresee
		}
		in.Port.AttachWith(w, traits, build(w.Node, out.Port.Tail(w)))
		return nil
	}
	return out
}

// Filter keeps the records for which keep is true.
func Filter[K, V any](in *plan.Stream[K, V], keep func(K, V) bool) *plan.Stream[K, V] {
	out := Step(in, "filter", keep != nil, func(n *flow.Node, emit flow.Emit[K, V]) flow.Emit[K, V] {
		return func(k K, v V, m *flow.Meta) error {
			switch ok, err := usercode.Call(keep, k, v); {
			case err != nil:
				return n.Reject(m, err)
			case ok:
				return emit(k, v, m)
			}
			return nil
		}
	})
	out.Keys, out.Values = in.Keys, in.Values
	return out
}

// Peek shows each record that has a value to see, once.
func Peek[K, V any](in *plan.Stream[K, V], see func(K, V)) *plan.Stream[K, V] {
	call := func(k K, v V) (err error) {
		defer usercode.Recover(&err)
		see(k, v)
		return nil
	}
	out := Step(in, "peek", see != nil, func(n *flow.Node, emit flow.Emit[K, V]) flow.Emit[K, V] {
		return func(k K, v V, m *flow.Meta) error {
			if !m.NullValue && !m.Ahead {
				if err := call(k, v); err != nil {
					return n.Reject(m, err)
				}
			}
			return emit(k, v, m)
		}
	})
	out.Keys, out.Values, out.Port.Node.PassesNulls = in.Keys, in.Values, true
	return out
}

// Mapper is the shape that all of the user's mapping functions are given.
type Mapper[K, V, R any] func(context.Context, K, V) (R, error)

// run calls the mapper, again for as long as it asks for that.
func (fn Mapper[K, V, R]) run(ctx context.Context, n *flow.Node, k K, v V) (R, error) {
	for attempt := 0; ; attempt++ {
		r, err := fn.call(ctx, k, v)
		if err == nil {
			return r, nil
		}
		if err = flow.Retry(n, attempt, err); err != nil {
			return r, err
		}
	}
}

func (fn Mapper[K, V, R]) call(ctx context.Context, k K, v V) (_ R, err error) {
	defer usercode.Recover(&err)
	return fn(ctx, k, v)
}

// Map adds a node that calls fn on each record and hands the result to send,
// which emits any number of records for it. If the node passes nulls, fn is not called for them.
func Map[K2, V2, K, V, R any](in *plan.Stream[K, V], kind string, hasFunc bool, fn Mapper[K, V, R],
	send func(emit flow.Emit[K2, V2], k K, v V, r R, m *flow.Meta) error,
) *plan.Stream[K2, V2] {
	return Step(in, kind, hasFunc, func(n *flow.Node, emit flow.Emit[K2, V2]) flow.Emit[K, V] {
		ctx := n.Task.Context()
		return func(k K, v V, m *flow.Meta) (err error) {
			var r R
			if !m.NullValue {
				if r, err = fn.run(ctx, n, k, v); err != nil {
					return n.Reject(m, err)
				}
			}
			return send(emit, k, v, r, m)
		}
	})
}

// MapRecords replaces each value by what fn makes of its whole record.
func MapRecords[K, V, V2 any](in *plan.Stream[K, V], fn func(processor.Record[K, V]) V2) *plan.Stream[K, V2] {
	call := func(k K, v V, m *flow.Meta) (_ V2, err error) {
		defer usercode.Recover(&err)
		return fn(processor.Record[K, V]{Key: k, Value: v, NullKey: m.NullKey, Time: eventtime.Time(m.Time), Headers: m.Headers}), nil
	}
	out := Step(in, "map-values", fn != nil, func(n *flow.Node, emit flow.Emit[K, V2]) flow.Emit[K, V] {
		return func(k K, v V, m *flow.Meta) (err error) {
			var mapped V2
			if !m.NullValue {
				if mapped, err = call(k, v, m); err != nil {
					return n.Reject(m, err)
				}
			}
			return emit(k, mapped, m)
		}
	})
	out.Port.Node.PassesNulls = true
	return out
}

// Results says how to read what a function that changes keys returns.
type Results[V, R, K2, V2 any] struct {
	// Len is the number of records in a result. If it is nil, that is one.
	Len func(R) int
	// At returns one of them, given the input's value.
	At func(v V, r R, i int) (K2, V2)
	// Pure says that the function may be called with a key that no record has.
	Pure bool
}

// Rekey is [Map] for a node that changes keys.
func Rekey[K2, V2, K, V, R any](in *plan.Stream[K, V], kind string, hasFunc bool, fn Mapper[K, V, R], results Results[V, R, K2, V2]) *plan.Stream[K2, V2] {
	out := Step(in, kind, hasFunc, func(n *flow.Node, emit flow.Emit[K2, V2]) flow.Emit[K, V] {
		ctx, keys := n.Task.Context(), operator.NewRekeying[K, K2](in.Keys)
		return func(k K, v V, m *flow.Meta) error {
			r, err := fn.run(ctx, n, k, v)
			if err != nil {
				return n.Reject(m, err)
			}
			count := 1
			keys.Forget()
			if results.Len != nil {
				count = results.Len(r)
			}
			for i := 0; i < count && err == nil; i++ {
				k2, v2 := results.At(v, r, i)
				switch {
				case !m.NullKey:
					err = emit(k2, v2, m)
				case !results.Pure:
					err = emit(k2, v2, keys.MetaOf(m, k2, nil))
				default:
					err = emit(k2, v2, keys.MetaOf(m, k2, func(other K) K2 {
						r, _ := fn(ctx, other, v) // a pure function has no errors
						k2, _ := results.At(v, r, i)
						return k2
					}))
				}
			}
			return err
		}
	})
	out.Rekeyed, out.Port.Node.Rekeys = true, true
	return out
}

// Branch splits a stream in two.
func Branch[K, V any](in *plan.Stream[K, V], test func(K, V) bool) (matched, rest *plan.Stream[K, V]) {
	n := in.Next("branch")
	n.Stateless = true
	n.Require(test != nil, "its function")
	matched, rest = plan.Derive[K, V](in, n), plan.Derive[K, V](in, n)
	rest.Port.Side = "the rest"
	matched.Keys, matched.Values, rest.Keys, rest.Values = in.Keys, in.Values, in.Keys, in.Values
	n.Wire = func(w *plan.Wiring) error {
		yes, no := matched.Port.Tail(w), rest.Port.Tail(w)
		in.Port.Attach(w, func(k K, v V, m *flow.Meta) error {
			switch ok, err := usercode.Call(test, k, v); {
			case err != nil:
				return w.Node.Reject(m, err)
			case ok:
				return yes(k, v, m)
			default:
				return no(k, v, m)
			}
		})
		return nil
	}
	return matched, rest
}

// Merge joins streams into one, which takes the first serdes that they have. It
// counts as re-keyed if they would put one key in different partitions.
func Merge[K, V any](ins []*plan.Stream[K, V]) *plan.Stream[K, V] {
	var nodes []*plan.Node
	for _, in := range ins {
		nodes = append(nodes, in.Port.Node)
	}
	n := nodes[0].Graph.Add("merge", nodes...)
	out := plan.Derive[K, V](ins[0], n)
	out.Ordered, n.PassesNulls, n.Stateless = false, true, true
	for _, in := range ins {
		in.Into(n)
		if out.Keys == nil {
			out.Keys = in.Keys
		}
		if out.Values == nil {
			out.Values = in.Values
		}
		out.Lag, out.Disorder = max(out.Lag, in.Lag), max(out.Disorder, in.Disorder)
		out.Rekeyed = out.Rekeyed || in.Rekeyed || in.Partitioner.Name() != out.Partitioner.Name() ||
			in.Keys != nil && in.Keys.Name() != out.Keys.Name()
	}
	n.Wire = func(w *plan.Wiring) error {
		emit := out.Port.Tail(w)
		for _, in := range ins {
			in.Port.Attach(w, emit)
		}
		return nil
	}
	return out
}
