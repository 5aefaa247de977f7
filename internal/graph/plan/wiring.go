package plan

import (
	"slices"

	"github.com/kappa/kappa/internal/graph/flow"
	"github.com/kappa/kappa/internal/kafka/outbox"
	"github.com/kappa/kappa/internal/kafka/wire"
)

// Wiring is what a node gets while a task is put together.
type Wiring struct {
	Node   *flow.Node
	Spec   *Node
	Plan   *Plan
	Sub    *Sub
	Outbox *outbox.Outbox
	// NewReader is set by a source. It is called for each partition that the node reads in the task.
	NewReader func(Input) (Reader, error)
}

// Reader turns a topic's bytes into typed records. Decoding and delivering are
// apart so that a task with several inputs can compare their next records.
type Reader interface {
	// Decode parses r, keeps the result, and sets m's Time and nulls. For a
	// repartition topic it also sets the origins and the source.
	Decode(r *wire.Record, m *flow.Meta) error
	// Deliver emits what was decoded last.
	Deliver(m *flow.Meta) error
	// Foresee is as in [Traits].
	Foresee([]wire.Record)
}

// Forwarder is the [Reader] of a source whose records may be at other tasks than their keys' state.
// Its Decode sets m.Misplaced for such a record.
type Forwarder interface {
	// Forward writes what was decoded last, from r, to the task of its key.
	Forward(r *wire.Record, m *flow.Meta) error
	// TaskAmong returns that task among another number of them, or -1 if the record has no key.
	TaskAmong(r *wire.Record, tasks int32) (int32, error)
}

// Port is one of a node's typed outputs. Its address is its identity.
type Port[K, V any] struct {
	Node *Node
	// Side names any output but the node's main one.
	Side string
}

// consumers are a port's in one task. They are kept without their types, so that less is compiled for each.
type consumers struct{ all []consumer }

type consumer struct {
	wiring *Wiring
	// emit is a [flow.Emit] of the port's types.
	emit any
	Traits
}

// Traits is what a source can do with, to feed a consumer faster.
type Traits struct {
	// Blind says that it does the same whatever the values are.
	Blind bool
	// Forgetful says that it neither keeps a key nor shows it to the user's code, so that
	// the key may lie in memory that is used again.
	Forgetful bool
	// Writes, if set, says that it does nothing with a table's values but encode them.
	Writes *Writing
	// Foresee, if set, may be shown the records that are about to come, as they were read.
	// It has no effect but on speed.
	Foresee func([]wire.Record)
}

// Writing is how a consumer encodes values.
type Writing struct {
	Serde any
	// Encoded may be set to the next value's bytes, by whoever has them already.
	Encoded []byte
}

func (w *Wiring) consumers(port any) *consumers {
	c, _ := flow.Shared(w.Node, port, func() (*consumers, error) { return &consumers{}, nil })
	return c
}

func (w *Wiring) attach(port any, traits Traits, emit any) {
	c := w.consumers(port)
	c.all = append([]consumer{{w, emit, traits}}, c.all...)
}

// Attach makes emit a consumer of the port. Consumers get each record in the
// order in which they were added to the graph.
func (p *Port[K, V]) Attach(w *Wiring, emit flow.Emit[K, V]) { w.attach(p, Traits{}, emit) }

// AttachWith is Attach for a consumer that has traits.
func (p *Port[K, V]) AttachWith(w *Wiring, traits Traits, emit flow.Emit[K, V]) {
	w.attach(p, traits, emit)
}

// Traits returns those of all a [Port]'s consumers together.
func (w *Wiring) Traits(port any) Traits {
	all := w.consumers(port).all
	var writes *Writing
	if len(all) == 1 {
		writes = all[0].Writes
	}
	return Traits{
		Writes:    writes,
		Blind:     !slices.ContainsFunc(all, func(c consumer) bool { return !c.Blind }),
		Forgetful: !slices.ContainsFunc(all, func(c consumer) bool { return !c.Forgetful }),
		Foresee: func(records []wire.Record) {
			for _, c := range all {
				if c.Foresee != nil {
					c.Foresee(records)
				}
			}
		},
	}
}

// Emit returns the function that sends a record to the port's consumers.
func (p *Port[K, V]) Emit(w *Wiring) flow.Emit[K, V] { return sender(p, w, w.Node) }

// Tail is [Port.Emit] for a node that runs none of the user's code between sending a record
// and returning, and so can spare the cost of [flow.Node.Enter] afterwards.
func (p *Port[K, V]) Tail(w *Wiring) flow.Emit[K, V] { return sender(p, w, nil) }

type receiver[K, V any] struct {
	node   *flow.Node
	wiring *Wiring
	emit   flow.Emit[K, V]
}

// sender is not inlined, or its closure would be compiled anew for each operator.
//
//go:noinline
func sender[K, V any](p *Port[K, V], w *Wiring, returnTo *flow.Node) flow.Emit[K, V] {
	var all []receiver[K, V]
	for _, c := range w.consumers(p).all {
		all = append(all, receiver[K, V]{c.wiring.Node, c.wiring, c.emit.(flow.Emit[K, V])})
	}
	sent := &w.Node.Counts[flow.Sent]
	return func(k K, v V, m *flow.Meta) (err error) {
		to := all
		if m.Ahead || m.Bound {
			if m.Ahead {
				return sendAhead(all, k, v, m)
			}
			to, m = onItsWay(all, m)
		}
		*sent++
		for _, c := range to {
			c.node.Enter()
			c.node.Counts[flow.Received]++
			if m.NullValue && !c.wiring.Spec.PassesNulls {
				c.node.SetAside(flow.NullValues, errNullValue)
			} else {
				err = c.emit(k, v, m)
			}
			if c.node.Aside != nil && err == nil {
				err = c.wiring.setAside(p, k, v, m)
			}
			if err != nil {
				break
			}
		}
		if returnTo != nil && len(all) > 0 {
			returnTo.Enter()
		}
		return err
	}
}

// sendAhead passes on a record that is read ahead, towards the tables that want it.
func sendAhead[K, V any](all []receiver[K, V], k K, v V, m *flow.Meta) (err error) {
	for _, c := range all {
		if spec := c.wiring.Spec; err == nil && spec.ReadsAhead && (!m.NullValue || spec.PassesNulls) {
			c.node.Enter()
			// It is set aside when its turn comes.
			err, c.node.Aside = c.emit(k, v, m), nil
		}
	}
	return err
}

// onItsWay returns the consumer that leads a record to the step which it is bound for, if there is one, and what it gets.
func onItsWay[K, V any](all []receiver[K, V], m *flow.Meta) ([]receiver[K, V], *flow.Meta) {
	for i, c := range all {
		if c.node.Leads {
			next := *m
			next.Bound = !c.node.Awaits
			return all[i : i+1], &next
		}
	}
	return nil, m
}
