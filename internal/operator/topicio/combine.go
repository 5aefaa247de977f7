package topicio

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/kappa/kappa/internal/graph/envelope"
	"github.com/kappa/kappa/internal/graph/flow"
	"github.com/kappa/kappa/internal/graph/plan"
	"github.com/kappa/kappa/internal/graph/storespec"
	"github.com/kappa/kappa/internal/kafka/wire"
	"github.com/kappa/kappa/internal/operator"
)

// In a repartition topic, combined records are an envelope that says so, and in it three numbers and their
// aggregate's bytes. The numbers are the checksum of the store's name, how many records there are, and how
// much earlier the first of them is than the envelope's time.

const (
	// combineSlots is how many keys a task can combine at once. A key that has a slot to itself for two
	// records in a row keeps that until the commit, so the busiest get them.
	combineSlots = 256
	// maxCombined bounds an aggregate that grows with its records.
	maxCombined = 1000
)

// combiner is the part of a repartition's writer that combines the records of busy keys.
type combiner[V any] struct {
	node   *flow.Node
	store  uint32
	begin  func() operator.Partial[V]
	period func(*flow.Meta) (int64, bool)
	send   func(key, value []byte, m *flow.Meta) error
	slots  [combineSlots]struct {
		// hash is that of the last key to come to the slot.
		hash uint64
		held *held[V]
	}
	// holding has the slots' records, in the order in which they were begun.
	holding []*held[V]
	buffer  []byte
	careful bool
}

// held is one key's records that have yet to be written. It has none if partial is nil.
type held[V any] struct {
	key                    []byte
	partial                operator.Partial[V]
	period, records, first int64
	meta                   flow.Meta
}

// combinerOf returns that of a repartition's only consumer, or nil.
func combinerOf[V any](link *plan.Repartition) *operator.Combiner[V] {
	var consumers []*plan.Node
	for _, n := range link.Reader.Graph.Nodes {
		if slices.Contains(n.Inputs, link.Reader) {
			consumers = append(consumers, n)
		}
	}
	if len(consumers) != 1 {
		return nil
	}
	// An aggregate may keep a value's memory.
	c, _ := consumers[0].Combiner.(*operator.Combiner[V])
	if c == nil || !c.Usable() || !flow.Flat[V]() && operator.Borrows(link.Writer) && !consumers[0].IgnoresValues() {
		return nil
	}
	return c
}

func newCombiner[V any](w *plan.Wiring, c *operator.Combiner[V], send func(key, value []byte, m *flow.Meta) error) *combiner[V] {
	o := &combiner[V]{node: w.Node, careful: w.Node.Task.Careful(), store: flow.TopicID(w.Spec.Graph.Durable(c.Store)), begin: c.Open(w), send: send, period: func(*flow.Meta) (int64, bool) { return 0, true }}
	if c.Periods != nil {
		o.period = c.Periods()
	}
	w.Node.Flush, w.Node.Holding = o.flush, func() bool { return len(o.holding) > 0 }
	return o
}

// take reports whether it has taken the record. If not, all earlier ones of its key have been written.
func (o *combiner[V]) take(key []byte, v V, m *flow.Meta) (taken bool, err error) {
	if o.careful && o.node.Task.Careful() {
		// A record that fails is found when it comes to the aggregation alone.
		return false, nil
	}
	hash := xxhash.Sum64(key)
	slot := &o.slots[hash%combineSlots]
	h := slot.held
	switch {
	case h != nil && !bytes.Equal(h.key, key):
		return false, nil
	case h == nil && slot.hash != hash:
		slot.hash = hash
		return false, nil
	case h == nil:
		h = &held[V]{key: append([]byte{}, key...)}
		slot.held, o.holding = h, append(o.holding, h)
	}
	period, ok := o.period(m)
	if !ok || period != h.period || h.records == maxCombined {
		if err := o.write(h); err != nil || !ok {
			return false, err
		}
	}
	latest := h.meta.Time
	if h.partial == nil {
		h.partial, h.period, h.first, latest = o.begin(), period, m.Time, m.Time
	}
	o.node.Task.Hold()
	if err := h.partial.Add(v); err != nil {
		return false, o.node.Fail(m, flow.UpdateError{Err: err})
	}
	h.records, h.first, h.meta = h.records+1, min(h.first, m.Time), *m
	h.meta.SetTime(max(latest, m.Time))
	return true, nil
}

func (o *combiner[V]) write(h *held[V]) error {
	if h.partial == nil {
		return nil
	}
	b := envelope.Append(o.buffer[:0], &h.meta, envelope.Content{Combined: true})
	b, err := h.partial.Append(operator.AppendNumber(operator.AppendNumber(operator.AppendNumber(b, int64(o.store)), h.records), h.meta.Time-h.first))
	if err == nil {
		err = o.send(h.key, b, &h.meta)
	}
	if err != nil {
		return o.node.Fail(&h.meta, flow.UpdateError{Err: fmt.Errorf("writing the aggregate of %d records: %w", h.records, err)})
	}
	if h.partial, h.records = nil, 0; cap(b) <= maxScratch {
		o.buffer = b
	}
	return nil
}

func (o *combiner[V]) flush() error {
	for _, h := range o.holding {
		if err := o.write(h); err != nil {
			return err
		}
	}
	clear(o.slots[:])
	o.holding = nil
	return nil
}

// envelopeReader reads a repartition.
type envelopeReader[K, V any] struct {
	decoder[K, V]
	graph  *plan.Graph
	stores []*storespec.Spec
	// combined is the decoded record if that stands for several, and store says whose they are.
	combined operator.Combined
	store    uint32
}

func (r *envelopeReader[K, V]) Decode(rec *wire.Record, m *flow.Meta) error {
	value, err := envelope.Open(rec.Value, m)
	if r.combined.Records = 0; err != nil {
		return err
	}
	if !envelope.Combined(rec.Value) {
		return r.decode(rec.Key, value, m)
	}
	f := operator.Fields{Rest: value}
	r.store, r.combined.Records, r.combined.First = uint32(f.Number()), f.Number(), m.Time-f.Number()
	r.combined.Aggregate = f.Rest
	err = cmp.Or(f.Err, r.decode(rec.Key, nil, m))
	m.NullValue = false
	return err
}

func (r *envelopeReader[K, V]) Deliver(m *flow.Meta) error {
	if r.combined.Records == 0 {
		return r.emit(r.key, r.value, m)
	}
	merger := operator.FindMerger[K](r.node, r.store)
	n := merger.Node
	if n == nil {
		if i := slices.IndexFunc(r.stores, func(s *storespec.Spec) bool { return flow.TopicID(r.graph.Durable(s.Name)) == r.store }); i >= 0 {
			return r.node.Fail(m, fmt.Errorf("records were combined for store %q, whose aggregation can no longer merge; give it its Merge back until they have been read", r.stores[i].Name))
		}
		// Their only consumer has left the topology.
		return nil
	}
	n.Enter()
	r.node.Counts[flow.Sent] += r.combined.Records
	n.Counts[flow.Received] += r.combined.Records
	if err := merger.Merge(r.key, r.combined, m); err != nil || n.Aside == nil {
		return err
	}
	n.Aside = fmt.Errorf("%w (its value is the aggregate of %d records)", n.Aside, r.combined.Records)
	return n.WriteAside(m, nil)
}
