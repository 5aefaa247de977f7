package topicio

import (
	"cmp"
	"fmt"

	"github.com/kappa/kappa/internal/graph/envelope"
	"github.com/kappa/kappa/internal/graph/flow"
	"github.com/kappa/kappa/internal/graph/plan"
	"github.com/kappa/kappa/internal/kafka/outbox"
	"github.com/kappa/kappa/internal/kafka/wire"
	"github.com/kappa/kappa/serde"
)

// forwarder finds the task of each of a source's records, and writes those of other tasks to its forward topic.
type forwarder[K any] struct {
	source      *flow.Node
	topic       *outbox.Topic
	placement   flow.Placement
	task, tasks int32
	// canonical writes each key afresh, so that keys which decode equal are placed alike. It is nil if they
	// have the same bytes anyway.
	canonical *flow.Codec[K]
	// hashed is the key of the last record that was placed, and home is its task.
	hashed []byte
	home   int32
	buffer []byte
}

func newForwarder[K any](w *plan.Wiring, read serde.Serde[K]) (_ *forwarder[K], err error) {
	name, keys := w.Plan.ForwardTopic(w.Spec.Source.Topic), placedKeys(w, read)
	f := &forwarder[K]{
		source: w.Node, task: w.Node.Task.Partition(), tasks: w.Sub.Tasks, placement: flow.NewPlacement(w.Plan.Partitioner(w.Spec), keys), hashed: []byte{},
	}
	if codec := flow.NewCodec(w.Node, keys, name, true); keys.Name() != read.Name() || !codec.Canonical() {
		f.canonical = codec
	}
	f.topic, err = w.Outbox.Topic(name)
	return f, err
}

// placedKeys returns the serde of the keys in a source's forward topic.
func placedKeys[K any](w *plan.Wiring, read serde.Serde[K]) serde.Serde[K] {
	if keys, ok := w.Plan.PlacementOf(w.Spec).Keys(w.Spec).(serde.Serde[K]); ok {
		return keys
	}
	return read
}

// place takes a record's key, as bytes and decoded. One without a key has the home -1, and stays where it is.
func (f *forwarder[K]) place(key []byte, k K, tasks int32) (err error) {
	switch {
	case key == nil || f.canonical != nil && f.canonical.IsNull(k):
		f.home = -1
		return nil
	case f.canonical == nil:
		f.hashed = key
	default:
		if f.hashed, err = f.canonical.Append(f.hashed[:0], k); err != nil {
			return fmt.Errorf("encoding the key, to find its task: %w", err)
		}
	}
	f.home, err = f.placement.Partition(f.hashed, tasks)
	return err
}

// keeps reports that a key's bytes alone show it to be the task's own.
func (f *forwarder[K]) keeps(key []byte) bool {
	if f == nil || key == nil || f.canonical != nil || f.placement.CallsUser() {
		return false
	}
	home, err := f.placement.Partition(key, f.tasks)
	return err == nil && home == f.task
}

// send keeps the value's bytes as they were read.
func (f *forwarder[K]) send(r *wire.Record, m *flow.Meta) error {
	value := append(envelope.Append(f.buffer[:0], m, envelope.Content{Null: r.Value == nil, Written: true}), r.Value...)
	if cap(value) <= maxScratch {
		f.buffer = value
	}
	if err := f.topic.Add(f.home, &wire.Record{Key: f.hashed, Value: value, Headers: m.Headers, Time: f.source.Task.Now()}); err != nil {
		return f.source.Fail(m, fmt.Errorf("forwarding it to the task of its key: %w", err))
	}
	f.source.Count(flow.Misplaced)
	return nil
}

// forwardReader reads a source's records where they have been forwarded to.
type forwardReader[K, V any] struct {
	decoder[K, V]
	// from is the topic ID of the last record.
	from uint32
}

func newForwardReader[K, V any](w *plan.Wiring, out *plan.Stream[K, V], topic string) *forwardReader[K, V] {
	carried := *out
	carried.Keys = placedKeys(w, out.Keys)
	r := &forwardReader[K, V]{decoder: newDecoder(w, &carried, topic, true, false)}
	r.values.Aim(w.Spec.Source.Topic, false)
	return r
}

func (r *forwardReader[K, V]) Decode(rec *wire.Record, m *flow.Meta) error {
	value, err := envelope.Open(rec.Value, m)
	if err != nil {
		return err
	}
	if m.Source.Topic != r.from {
		r.from = m.Source.Topic
		r.values.Aim(cmp.Or(r.node.Task.TopicName(r.from), r.values.Context.Topic), false)
	}
	return r.decode(rec.Key, value, m)
}
