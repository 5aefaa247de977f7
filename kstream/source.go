package kstream

import (
	"regexp"
	"time"

	"github.com/kappa/kappa/internal/base/hidden"
	"github.com/kappa/kappa/internal/graph/plan"
	"github.com/kappa/kappa/internal/operator/stateless"
	"github.com/kappa/kappa/internal/operator/topicio"
	"github.com/kappa/kappa/topology"
)

// From reads one or more topics as a stream, from their beginning. A topology reads
// each topic once; its stream may be used often.
//
// Functions see a null value only if the topic's serde is serde.Nullable. Otherwise such a tombstone
// stays with its key through the steps that keep keys and records one to one, so that it reaches
// [Stream.To] and deletes in [ToTable]. At any other step it is set aside.
func From[K, V any](t *topology.Topology, topic topology.Topic[K, V], more ...topology.Topic[K, V]) Stream[K, V] {
	return FromAt(t, Earliest(), topic, more...)
}

// FromAt is [From] with a choice of where to begin. The start is looked up once, when the
// application first runs. A partition that is added later is read from its beginning.
func FromAt[K, V any](t *topology.Topology, start Start, topic topology.Topic[K, V], more ...topology.Topic[K, V]) Stream[K, V] {
	g := hidden.Get(t)
	sources := []*plan.Stream[K, V]{topicio.Source(g, innerTopic(topic), start.at)}
	for _, topic := range more {
		sources = append(sources, topicio.Source(g, innerTopic(topic), start.at))
	}
	if len(more) == 0 {
		return wrap(sources[0])
	}
	return wrap(stateless.Merge(sources))
}

// FromPattern reads every topic whose whole name matches a regular expression, from its beginning.
// Topics that are created later are picked up while the application runs, and one that is deleted is let go.
// At least one must exist.
//
// like gives the serdes and the timing of them all. Its name need not be a topic's: it names the source, and
// is durable. No pattern matches the internal topics of Kafka or of kappa, or a topic that the topology writes.
func FromPattern[K, V any](t *topology.Topology, like topology.Topic[K, V], pattern string) Stream[K, V] {
	s := topicio.Source(hidden.Get(t), innerTopic(like), plan.Earliest)
	n := s.Port.Node
	if _, err := regexp.Compile(pattern); err != nil {
		n.Faultf("its pattern is not a regular expression: %w", err)
	} else {
		n.Source.Pattern, err = regexp.Compile("^(?:" + pattern + ")$")
		n.Fault(err)
	}
	return wrap(s)
}

// Start is a place to begin reading. The zero value is [Earliest].
type Start struct{ at plan.Start }

// Earliest is the oldest record that a partition still has.
func Earliest() Start { return Start{plan.Earliest} }

// Latest is the first record written after the application first starts.
func Latest() Start { return Start{plan.Latest} }

// AtTime is the first record whose Kafka timestamp is t or later.
func AtTime(t time.Time) Start { return Start{plan.Start(max(t.UnixMilli(), 0))} }

func innerTopic[K, V any](t topology.Topic[K, V]) plan.Topic[K, V] {
	return plan.TopicOf[K, V](hidden.Get(t))
}
