package topicio

import (
	"github.com/kappa/kappa/internal/graph/plan"
	"github.com/kappa/kappa/internal/operator"
	"github.com/kappa/kappa/partitioner"
	"github.com/kappa/kappa/serde"
)

// Layout is how an edge's keys are placed in partitions.
type Layout[K any] struct {
	Keys        serde.Serde[K]
	Partitioner partitioner.Partitioner
}

// LayoutOf returns how a stream's keys are placed.
func LayoutOf[K, V any](s *plan.Stream[K, V]) Layout[K] { return Layout[K]{s.Keys, s.Partitioner} }

// Fits reports that both would put each key in the same partition.
func (l Layout[K]) Fits(other Layout[K]) bool {
	return l.Partitioner.Name() == other.Partitioner.Name() && (l.Keys == nil || other.Keys == nil || l.Keys.Name() == other.Keys.Name())
}

// Align returns the stream with its keys placed as want says, through a repartition of the
// given name if they are not. A stream is repartitioned once for each layout.
func Align[K, V any](in *plan.Stream[K, V], want Layout[K], name string, keepNullKeys bool) *plan.Stream[K, V] {
	if !in.Rekeyed && LayoutOf(in).Fits(want) {
		return in
	}
	for _, moved := range in.Moved {
		if LayoutOf(moved).Fits(want) {
			link := moved.Port.Node.Source.Repartition
			link.KeepNullKeys = link.KeepNullKeys || keepNullKeys
			return moved
		}
	}
	placed := *in
	if placed.Partitioner = want.Partitioner; want.Keys != nil {
		placed.Keys = want.Keys
	}
	moved := Repartition(&placed, name, 0, keepNullKeys)
	in.Moved = append(in.Moved, moved)
	return moved
}

// ByKey returns the stream as a stateful step needs it: repartitioned if it was
// re-keyed. The first such step names the topic, and later ones share it.
func ByKey[K, V any](in *plan.Stream[K, V], name string) *plan.Stream[K, V] {
	return Align(in, LayoutOf(in), name, false)
}

// Common returns the layout that the fewest of two streams have to move for.
func Common[K, A, B any](a *plan.Stream[K, A], b *plan.Stream[K, B]) Layout[K] {
	want, other := LayoutOf(a), LayoutOf(b)
	if a.Rekeyed && !b.Rekeyed || a.Keys == nil {
		want, other = other, want
	}
	if want.Keys == nil {
		want.Keys = other.Keys
	}
	return want
}

// JoinNode adds a node with two inputs that must be partitioned alike.
func JoinNode[K, A, B any](kind, name string, a *plan.Stream[K, A], b *plan.Stream[K, B], hasJoiner bool) *plan.Node {
	n := a.Port.Node.Graph.Add(kind, a.Port.Node, b.Port.Node)
	a.Into(n)
	b.Into(n)
	n.Name = name
	n.Require(hasJoiner, "its joiner")
	if a.Keys == nil {
		operator.RequireKeys(n, b)
	}
	return n
}
