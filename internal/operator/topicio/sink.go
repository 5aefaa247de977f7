package topicio

import (
	"errors"
	"fmt"

	"github.com/kappa/kappa/internal/base/usercode"
	"github.com/kappa/kappa/internal/graph/envelope"
	"github.com/kappa/kappa/internal/graph/flow"
	"github.com/kappa/kappa/internal/graph/plan"
	"github.com/kappa/kappa/internal/graph/storespec"
	"github.com/kappa/kappa/internal/kafka/outbox"
	"github.com/kappa/kappa/internal/kafka/wire"
)

// Sink writes a stream to a topic.
func Sink[K, V any](in *plan.Stream[K, V], topic plan.Topic[K, V]) {
	n := sinkNode(in, topic)
	n.PassesNulls = true
	n.Wire = func(w *plan.Wiring) error {
		out := newWriter(w, topic)
		in.Port.Attach(w, func(k K, v V, m *flow.Meta) error { return out.write(k, v, m.NullValue, m) })
		return out.aim(topic.Name)
	}
}

// SinkTable writes a table's changes to a topic, deletes as tombstones.
func SinkTable[K, V any](in *plan.Table[K, V], topic plan.Topic[K, V]) {
	n := sinkNode(in.Changes, topic)
	n.SinksTable, n.SinkSerdes = true, []storespec.Named{topic.Keys, topic.Values}
	n.Wire = func(w *plan.Wiring) error {
		out := newWriter(w, topic)
		out.Serde = topic.Values
		in.Changes.Port.AttachWith(w, plan.Traits{Writes: &out.Writing}, func(k K, c flow.Change[V], m *flow.Meta) error {
			return out.write(k, c.New.Value, !c.New.Valid, m)
		})
		return out.aim(topic.Name)
	}
}

func sinkNode[K, V, C any](in *plan.Stream[K, C], topic plan.Topic[K, V]) *plan.Node {
	n := in.Next("sink")
	n.Sink = topic.Name
	n.Fault(topic.Check())
	type windowKeys interface{ WindowLength() int64 }
	have, windowed := in.Keys.(windowKeys)
	if want, ok := topic.Keys.(windowKeys); ok && windowed && have.WindowLength() != want.WindowLength() {
		n.Faultf("the keys are of %s, and topic %s would read them as %s; give window.KeySerde the aggregation's window.Spec",
			in.Keys.Name(), topic.Name, topic.Keys.Name())
	}
	return n
}

// Route writes each record to the topic that choose names, in the format of like.
func Route[K, V any](in *plan.Stream[K, V], like plan.Topic[K, V], choose func(K, V) string) {
	n := in.Next("sink")
	n.Fault(like.Check())
	n.Require(choose != nil, "the function that chooses the topic")
	n.Wire = func(w *plan.Wiring) error {
		out := newWriter(w, like)
		in.Port.Attach(w, func(k K, v V, m *flow.Meta) error {
			name, err := usercode.Call(choose, k, v)
			if err != nil {
				return w.Node.Reject(m, err)
			}
			if out.topic == nil || name != out.topic.Name {
				if err := out.aim(name); err != nil {
					return out.astray(name, m, err)
				}
			}
			return out.write(k, v, false, m)
		})
		return nil
	}
}

// writer encodes records into the outbox.
type writer[K, V any] struct {
	node      *flow.Node
	box       *outbox.Outbox
	topic     *outbox.Topic
	keys      *flow.Codec[K]
	values    *flow.Codec[V]
	placement flow.Placement
	tasks     int32
	stampNow  bool
	// internal is set for a repartition topic, and content is then what its envelopes hold.
	internal bool
	content  envelope.Content
	// combiner is set for one whose consumer can merge.
	combiner *combiner[V]
	plan.Writing
	// scratch has the last record's bytes. It is never nil, so that no bytes are not a null.
	scratch []byte
}

// maxScratch is the most memory that a writer keeps between records.
const maxScratch = 16 << 10

func newWriter[K, V any](w *plan.Wiring, topic plan.Topic[K, V]) *writer[K, V] {
	return &writer[K, V]{
		node: w.Node, box: w.Outbox, tasks: w.Sub.Tasks, stampNow: topic.StampNow, scratch: make([]byte, 0, 64),
		keys: flow.NewCodec(w.Node, topic.Keys, "", true), values: flow.NewCodec(w.Node, topic.Values, "", false),
		placement: flow.NewPlacement(topic.Partitioner, topic.Keys),
	}
}

// aim sets the topic that records go to.
func (w *writer[K, V]) aim(name string) error {
	topic, err := w.box.Topic(name)
	if err != nil {
		return err
	}
	w.topic = topic
	w.keys.Aim(name, w.internal)
	w.values.Aim(name, w.internal)
	return nil
}

// astray reports that a record's topic could not be described. The record is a bad one only if
// there is no such topic: a missing permission, say, would make every record so.
func (w *writer[K, V]) astray(name string, m *flow.Meta, cause error) error {
	if errors.Is(cause, outbox.ErrMissing) || plan.CheckName("topic", name) != nil {
		return w.node.Reject(m, cause)
	}
	return w.node.Fail(m, cause)
}

func (w *writer[K, V]) write(k K, v V, nullValue bool, m *flow.Meta) error {
	if w.topic.Outdated() {
		if err := w.aim(w.topic.Name); err != nil {
			return w.node.Fail(m, err)
		}
	}
	w.keys.Context.Headers, w.values.Context.Headers = m.Headers, m.Headers
	key, err := w.encodeKey(k, m)
	if err != nil {
		return w.node.Reject(m, err)
	}
	if w.combiner != nil && key != nil && !nullValue && !m.Traced {
		if taken, err := w.combiner.take(key, v, m); taken || err != nil {
			return err
		}
	}
	now := w.node.Task.Now()
	r := wire.Record{Key: key, Headers: m.Headers, Time: m.Time}
	if w.stampNow {
		r.Time = now
	}
	old := w.topic.Stamp(&r, now)
	err = w.encodeValue(&r, v, nullValue || w.values.IsNull(v), m)
	var partition int32
	if err == nil {
		partition, err = w.partition(r.Key, m)
	}
	if err == nil {
		err = w.topic.Add(partition, &r)
	}
	if err != nil {
		return w.node.Reject(m, err)
	}
	if !w.internal {
		w.node.Counts[flow.Written]++
		if old {
			w.node.Counts[flow.PastRetention]++
		}
	}
	return nil
}

// writeEncoded writes a record to a repartition.
func (w *writer[K, V]) writeEncoded(key, value []byte, m *flow.Meta) error {
	partition, err := w.partition(key, m)
	if err != nil {
		return err
	}
	return w.topic.Add(partition, &wire.Record{Key: key, Value: value, Headers: m.Headers, Time: w.node.Task.Now()})
}

// encodeKey returns nil for a null, and otherwise the start of the scratch memory.
func (w *writer[K, V]) encodeKey(k K, m *flow.Meta) ([]byte, error) {
	if m.NullKey || w.keys.IsNull(k) {
		return nil, nil
	}
	key, err := w.keys.Append(w.scratch[:0], k)
	if err != nil {
		return nil, fmt.Errorf("encoding the key: %w", err)
	}
	return key, nil
}

// encodeValue puts the value behind r's key.
func (w *writer[K, V]) encodeValue(r *wire.Record, v V, null bool, m *flow.Meta) (err error) {
	b, split := r.Key, len(r.Key)
	if b == nil {
		b = w.scratch[:0]
	}
	if w.internal {
		w.content.Null = null
		b = envelope.Append(b, m, w.content)
	}
	if !null && w.Encoded != nil {
		b = append(b, w.Encoded...)
	} else if !null {
		if b, err = w.values.Append(b, v); err != nil {
			return fmt.Errorf("encoding the value: %w", err)
		}
	}
	if cap(b) <= maxScratch {
		w.scratch = b
	}
	if !null || w.internal {
		r.Value = b[split:len(b):len(b)]
	}
	return nil
}

// nullKeyRun is how many consecutive input offsets without keys share a partition.
const nullKeyRun = 256

func (w *writer[K, V]) partition(key []byte, m *flow.Meta) (int32, error) {
	if key != nil {
		return w.placement.Partition(key, w.topic.Partitions)
	}
	// A task keeps to one partition, and so keeps its order, where there are as
	// many tasks as partitions. Otherwise it moves on in runs, to reach them all.
	turn := int64(w.node.Task.Partition()) + m.Source.Offset/nullKeyRun*int64(w.tasks)
	return int32(turn % int64(w.topic.Partitions)), nil
}
