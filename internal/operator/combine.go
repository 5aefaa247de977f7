package operator

import (
	"github.com/kappa/kappa/internal/graph/flow"
	"github.com/kappa/kappa/internal/graph/plan"
)

// Combiner is what an aggregation offers to the repartition in front of it, as its plan.Node's. Each task can then send
// one aggregate in place of a busy key's records, and the key's task has only those to merge.
type Combiner[V any] struct {
	// Store names the aggregation.
	Store string
	// Usable reports whether the complete graph needs nothing of the records but that aggregate.
	Usable func() bool
	// Open returns, for a task's writer, the function that begins an aggregate.
	Open func(*plan.Wiring) func() Partial[V]
	// Periods, unless nil, returns a task's function that gives one number to records which may be combined. A
	// record that it refuses is late in some way, and travels alone to be judged.
	Periods func() func(m *flow.Meta) (period int64, ok bool)
}

// Partial is the aggregate of some of a key's records.
type Partial[V any] interface {
	Add(V) error
	Append(dst []byte) ([]byte, error)
}

// Combined is a [Partial] as it is read. Its metadata is that of its last record, with the latest of their times.
type Combined struct {
	Records int64
	// First is the earliest of their times.
	First     int64
	Aggregate []byte
}

// Merger is how an aggregation takes combined records.
type Merger[K any] struct {
	Node  *flow.Node
	Merge func(K, Combined, *flow.Meta) error
}

type mergerOf uint32

// OfferMerger makes the node's merger known to its task, by the durable name of its store.
func OfferMerger[K any](store string, m Merger[K]) {
	_, _ = flow.Shared(m.Node, mergerOf(flow.TopicID(store)), func() (Merger[K], error) { return m, nil }) // this cannot fail
}

// FindMerger returns the one whose store's name has the given [flow.TopicID]. Its Node is nil if there is none.
func FindMerger[K any](n *flow.Node, store uint32) Merger[K] {
	m, _ := flow.Shared(n, mergerOf(store), func() (none Merger[K], _ error) { return none, nil }) // nor can this
	return m
}
