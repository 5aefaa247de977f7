package aggregate

import (
	"github.com/kappa/kappa/internal/graph/flow"
	"github.com/kappa/kappa/internal/graph/plan"
	"github.com/kappa/kappa/internal/operator/stateless"
	"github.com/kappa/kappa/internal/operator/topicio"
)

// Member is one input of a cogroup, with its values turned into U.
type Member[K, U any] struct {
	layout  topicio.Layout[K]
	rekeyed bool
	build   func(topicio.Layout[K]) *plan.Stream[K, U]
}

// NewMember returns a member that is repartitioned, if it has to be, under name.
func NewMember[K, V, U any](in *plan.Stream[K, V], name string, hasFunc bool, convert func(V) U) Member[K, U] {
	return Member[K, U]{topicio.LayoutOf(in), in.Rekeyed, func(want topicio.Layout[K]) *plan.Stream[K, U] {
		placed := topicio.Align(in, want, name, false)
		out := stateless.Step(placed, "cogroup", hasFunc, func(_ *flow.Node, emit flow.Emit[K, U]) flow.Emit[K, V] {
			return func(k K, v V, m *flow.Meta) error { return emit(k, convert(v), m) }
		})
		out.Keys, out.Port.Node.Name = placed.Keys, name
		return out
	}}
}

// Cogroup merges its members, with each key in one task.
func Cogroup[K, U any](members []Member[K, U]) *plan.Stream[K, U] {
	want := members[0].layout
	for _, m := range members {
		if !m.rekeyed {
			want = m.layout
			break
		}
	}
	var streams []*plan.Stream[K, U]
	for _, m := range members {
		streams = append(streams, m.build(want))
	}
	return stateless.Merge(streams)
}
