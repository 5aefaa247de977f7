package windowing

import (
	"errors"

	"github.com/kappa/kappa/internal/graph/plan"
)

// Late is the late records of one grouping by windows. They leave by the first aggregation, which
// may be added after their consumers.
type Late[K, V any] struct {
	stream *plan.Stream[K, V]
	found  bool
}

// Stream returns them, given the stream that is grouped.
func (l *Late[K, V]) Stream(in *plan.Stream[K, V]) *plan.Stream[K, V] {
	if l.stream != nil {
		return l.stream
	}
	placeholder := &plan.Node{Graph: in.Port.Node.Graph, Name: "late"}
	placeholder.FaultIf(func() error {
		if l.found {
			return nil
		}
		return errors.New("its windows have no aggregation, which is what finds late records; add a Count, a Reduce or the like")
	})
	if l.stream = lateStream(in, placeholder); in.Rekeyed {
		// The aggregation will be behind a repartition.
		l.stream.Rekeyed, l.stream.Ordered = false, false
	} else {
		placeholder.Inputs = []*plan.Node{in.Port.Node}
	}
	return l.stream
}

// outlet returns the stream by which an aggregation's late records leave.
func (l *Late[K, V]) outlet(in *plan.Stream[K, V], n *plan.Node) *plan.Stream[K, V] {
	switch {
	case l.found:
		return lateStream(in, n)
	case l.stream == nil:
		l.stream = lateStream(in, n)
	default:
		n.Replace(l.stream.Port.Node)
		l.stream.Port.Node = n
	}
	l.found = true
	return l.stream
}

// lateStream returns a second output of n, for the records of in that are late.
func lateStream[K, V any](in *plan.Stream[K, V], n *plan.Node) *plan.Stream[K, V] {
	late := plan.Derive[K, V](in, n)
	late.Keys, late.Values, late.Port.Side = in.Keys, in.Values, "the late records"
	return late
}
