package topology

import (
	"time"

	"github.com/kappa/kappa/internal/base/hidden"
	"github.com/kappa/kappa/internal/graph/plan"
	"github.com/kappa/kappa/partitioner"
	"github.com/kappa/kappa/serde"
)

// Topic describes a Kafka topic with keys of type K and values of type V.
// Sources, sinks, producers and tests share it. It is a value: each With method
// returns a changed copy.
type Topic[K, V any] struct{ handle[*plan.AnyTopic] }

// NewTopic describes the named topic. Until told otherwise, its event time is
// the Kafka timestamp, its records may be two minutes out of order, and its keys
// are placed by Java's murmur2.
func NewTopic[K, V any](name string, keys serde.Serde[K], values serde.Serde[V]) Topic[K, V] {
	return hidden.In[Topic[K, V]](described(name, keys, values))
}

// Name returns the topic's name in Kafka.
func (t Topic[K, V]) Name() string { return plan.Description(hidden.Get(t)).Name }

// WithName returns the same description for another topic.
func (t Topic[K, V]) WithName(name string) Topic[K, V] {
	return hidden.In[Topic[K, V]](with(hidden.Get(t), nameOption(name)))
}

// WithEventTime takes each record's event time from its value. A time before
// 1970, which the zero time is, makes the record bad.
func (t Topic[K, V]) WithEventTime(timeOf func(V) time.Time) Topic[K, V] {
	return hidden.In[Topic[K, V]](with(hidden.Get(t), eventTimeOption(timeOf, timeOf != nil)))
}

// WithDelay says how far out of order a partition's records may be. The
// partition's watermark is its highest event time so far, less d, so windows
// wait that long before their first result. It takes the place of the two minutes
// of grace that windows and joins have by default, also if d is 0.
func (t Topic[K, V]) WithDelay(d time.Duration) Topic[K, V] {
	return hidden.In[Topic[K, V]](with(hidden.Get(t), delayOption(d)))
}

// WithProcessingTime gives each record the wall-clock time at which it is read as its
// event time, and lets the wall clock close windows, within about a second. A replay
// then gives other results.
func (t Topic[K, V]) WithProcessingTime() Topic[K, V] {
	return hidden.In[Topic[K, V]](with(hidden.Get(t), processingTimeOption))
}

// WithIdleTimeout says how long a partition that has been read to its end must be silent
// before it stops holding time back. Its watermark then follows the lowest of the active
// partitions', or the highest if all are idle. Records that it brings afterwards may be
// late, though a replay would accept them. 0 means never.
//
// The default is 10 s. Windows and joins that have the default grace then give their first results, but
// wait for two minutes of silence before they close.
func (t Topic[K, V]) WithIdleTimeout(d time.Duration) Topic[K, V] {
	return hidden.In[Topic[K, V]](with(hidden.Get(t), idleTimeoutOption(d)))
}

// WithWallClock lets the wall clock, less the delay, move the topic's watermarks while
// every input is idle, so that the last windows close without further records. That costs
// a commit each second. It suits only event times that are close to the present: once it
// has acted, older records are late.
func (t Topic[K, V]) WithWallClock() Topic[K, V] {
	return hidden.In[Topic[K, V]](with(hidden.Get(t), wallClockOption()))
}

// Future is what to do with an event time that is too far ahead.
type Future int

const (
	// RejectFuture makes its record bad.
	RejectFuture Future = iota
	// ClampFuture lowers it to the time at which its record was written, and counts that.
	ClampFuture
)

// WithFutureLimit says how far an event time may be past its record's Kafka timestamp,
// or past the wall clock if that is earlier. Within the limit a record counts in its own
// windows, and moves the watermark no further than those two. The default is to reject what is more than an hour ahead.
func (t Topic[K, V]) WithFutureLimit(d time.Duration, beyond Future) Topic[K, V] {
	return hidden.In[Topic[K, V]](with(hidden.Get(t), futureLimitOption(d, beyond)))
}

// WithPartitioner says how the topic's keys are placed. Sinks and producers
// follow it, and so do the repartition topics downstream of a source. A source needs none: records that are
// elsewhere than their key's state are forwarded there.
func (t Topic[K, V]) WithPartitioner(p partitioner.Partitioner) Topic[K, V] {
	return hidden.In[Topic[K, V]](with(hidden.Get(t), partitionerOption(p)))
}

// WithWriteTimestamps makes sinks stamp records with the time of writing, which readers then
// take for their event time. Without it a record keeps its event time: as its Kafka timestamp, or
// in a header if the topic would soon delete it for that.
func (t Topic[K, V]) WithWriteTimestamps() Topic[K, V] {
	return hidden.In[Topic[K, V]](with(hidden.Get(t), writeTimestampsOption()))
}

// WithSkipLostInput lets the application go on from the start of a partition when retention
// has removed records that it had not read. The offsets passed over are counted in Counts.Lost.
// By default the application stops, since its results would lack those records.
func (t Topic[K, V]) WithSkipLostInput() Topic[K, V] {
	return hidden.In[Topic[K, V]](with(hidden.Get(t), skipLostOption))
}

type handle[T any] = hidden.Value[T]
