package kstream

import (
	"github.com/kappa/kappa/internal/base/hidden"
	"github.com/kappa/kappa/internal/graph/plan"
	"github.com/kappa/kappa/internal/operator/stateless"
	"github.com/kappa/kappa/internal/operator/topicio"
	"github.com/kappa/kappa/serde"
	"github.com/kappa/kappa/topology"
)

// Stream is an unbounded sequence of records with keys of type K and values of
// type V. Any number of operators may consume one; each gets every record.
type Stream[K, V any] struct{ handle[*plan.Stream[K, V]] }

func wrap[K, V any](s *plan.Stream[K, V]) Stream[K, V] { return hidden.In[Stream[K, V]](s) }

func (s Stream[K, V]) inner() *plan.Stream[K, V] { return hidden.Get(s) }

// with returns the same records under a changed description.
func (s Stream[K, V]) with(change func(*plan.Stream[K, V])) Stream[K, V] {
	out := *s.inner()
	out.Moved = nil
	change(&out)
	return wrap(&out)
}

// WithKeySerde says how the stream's keys are written to stores and repartition
// topics.
func (s Stream[K, V]) WithKeySerde(keys serde.Serde[K]) Stream[K, V] {
	if keys != nil {
		s.inner().Port.Node.StoreKeysWith(keys)
	}
	s.inner().Port.Node.Makes(keys)
	return s.with(func(s *plan.Stream[K, V]) { s.Keys = keys })
}

// WithValueSerde says how the stream's values are written to stores and
// repartition topics.
func (s Stream[K, V]) WithValueSerde(values serde.Serde[V]) Stream[K, V] {
	s.inner().Port.Node.Makes(values)
	return s.with(func(s *plan.Stream[K, V]) { s.Values = values })
}

// AssumePartitioned promises that each record is still in its key's partition,
// although the step before could have changed keys. It saves a repartition. If
// the promise is false, one key's state is split among tasks.
//
// The steps behind it take each record where it is. So unless another step needs the source's
// records by key, none of them is forwarded, and its topic can neither grow nor be rescaled.
func (s Stream[K, V]) AssumePartitioned() Stream[K, V] {
	return s.with(func(s *plan.Stream[K, V]) { s.Rekeyed, s.Assumed = false, true })
}

// Named gives the step that made the stream a name for errors, status and the
// topology's description. Nothing durable depends on it.
func (s Stream[K, V]) Named(name string) Stream[K, V] {
	s.inner().Port.Node.Name = name
	return s
}

// Filter keeps the records for which keep is true.
func (s Stream[K, V]) Filter(keep func(K, V) bool) Stream[K, V] {
	return wrap(stateless.Filter(s.inner(), keep))
}

// Peek calls see on each record, for logging and the like. It is outside the
// transaction, so it may see a record again after a failure.
func (s Stream[K, V]) Peek(see func(K, V)) Stream[K, V] {
	return wrap(stateless.Peek(s.inner(), see))
}

// Branch splits the stream into the records for which test is true and the rest.
// For more ways, branch the rest again.
func (s Stream[K, V]) Branch(test func(K, V) bool) (matched, rest Stream[K, V]) {
	yes, no := stateless.Branch(s.inner(), test)
	return wrap(yes), wrap(no)
}

// Merge returns the records of all the streams as one.
func (s Stream[K, V]) Merge(others ...Stream[K, V]) Stream[K, V] {
	all := []*plan.Stream[K, V]{s.inner()}
	for _, other := range others {
		all = append(all, other.inner())
	}
	return wrap(stateless.Merge(all))
}

// Repartition sends the records through an internal topic, placed by key. With 0
// partitions, the topic gets as many as suit the steps around it. Stateful steps
// do this by themselves, so it is needed only to change the parallelism.
func (s Stream[K, V]) Repartition(name string, partitions int32) Stream[K, V] {
	return wrap(topicio.Repartition(s.inner(), name, partitions, true))
}

// To writes the records to topic, with their headers. Their Kafka timestamp is their
// event time. If the topic would refuse that or soon delete them for it, it goes in a header.
func (s Stream[K, V]) To(topic topology.Topic[K, V]) { topicio.Sink(s.inner(), innerTopic(topic)) }

// Route writes each record to the topic that choose names, with the serdes and
// partitioner of like. A record for a topic that does not exist is a bad record.
// Any other failure to reach a topic, such as a missing permission, stops the application.
func (s Stream[K, V]) Route(like topology.Topic[K, V], choose func(K, V) string) {
	topicio.Route(s.inner(), innerTopic(like), choose)
}
