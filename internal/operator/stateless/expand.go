package stateless

import (
	"github.com/kappa/kappa/internal/base/usercode"
	"github.com/kappa/kappa/internal/graph/flow"
	"github.com/kappa/kappa/internal/graph/plan"
	"github.com/kappa/kappa/internal/operator"
)

// Expand adds a node whose function yields any number of records for each, one at a time. With
// rekeys, they have keys of their own.
func Expand[K2, V2, K, V any](in *plan.Stream[K, V], kind string, hasFunc, rekeys bool, fn func(K, V, func(K2, V2) bool)) *plan.Stream[K2, V2] {
	out := Step(in, kind, hasFunc, func(n *flow.Node, emit flow.Emit[K2, V2]) flow.Emit[K, V] {
		var (
			meta    *flow.Meta
			value   V
			yielded int
			ended   error
		)
		keys := operator.NewRekeying[K, K2](in.Keys)
		again := func(other K) (last K2) {
			left := yielded
			fn(other, value, func(k K2, _ V2) bool {
				last, left = k, left-1
				return left > 0
			})
			return last
		}
		yield := func(k K2, v V2) bool {
			if ended == nil {
				m := meta
				if yielded++; m.NullKey && rekeys {
					m = keys.MetaOf(m, k, again)
				}
				ended = emit(k, v, m)
				n.Enter()
			}
			return ended == nil
		}
		return func(k K, v V, m *flow.Meta) error {
			meta, value, yielded, ended = m, v, 0, nil
			keys.Forget()
			err := usercode.Do(func() error {
				fn(k, v, yield)
				return nil
			})
			if ended == nil && err != nil {
				if yielded > 0 {
					err = flow.PartialError{Err: err}
				}
				return n.Reject(m, err)
			}
			return ended
		}
	})
	out.Rekeyed, out.Port.Node.Rekeys, out.Port.Node.Lends = out.Rekeyed || rekeys, rekeys, true
	return out
}
