package task

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/kappa/kappa/internal/base/usercode"
	"github.com/kappa/kappa/internal/graph/flow"
	"github.com/kappa/kappa/processor"
)

// fail ends the task, and with it the workspace. The first error is the one
// that stands: the rest are that one on its way up.
func (t *Task) fail(n *flow.Node, m *flow.Meta, cause error) error {
	if t.err == nil && t.trying == n && errors.As(cause, new(flow.UpdateError)) {
		return cause
	}
	if t.err == nil {
		if t.ws.spillErr != nil {
			m = t.culprit(m)
		}
		t.err, t.ws.broken = cmp.Or[error](t.redo(cause), t.recordError(n, m, cause)), true
	}
	t.ws.broken = t.ws.broken || t.current == nil
	return t.err
}

// culprit returns the input record that is being handled, or else m. When there are too many results,
// that is the one to name: each result may have the source of another, which waited in a join.
func (t *Task) culprit(m *flow.Meta) *flow.Meta {
	if t.current != nil {
		return t.current.meta
	}
	return m
}

// interrupt ends the task because the host would not wait any longer. That says
// nothing about the record, so neither the policy nor a processor that ignores the
// error may pass over it.
func (t *Task) interrupt(node string, cause error) {
	if t.err == nil {
		t.err = t.recordError(&flow.Node{Name: node}, t.culprit(nil), cause)
	}
	t.ws.broken = t.ws.broken || t.current == nil
}

// reject applies the topology's policy to a record that n could not handle.
func (t *Task) reject(n *flow.Node, m *flow.Meta, cause error) error {
	if m != nil && m.Ahead && t.err == nil && t.ws.host.Context().Err() == nil {
		return nil
	}
	h := t.handling(m)
	if t.err != nil || h == nil || n.Strict || t.ws.spillErr != nil {
		// With no input record there is nothing to skip or to dead-letter, and a failed
		// spill is not the record's fault.
		return t.fail(n, m, cause)
	}
	failure := t.recordError(n, m, cause)
	action, err := t.decide(failure)
	if err == nil && action == processor.DeadLetter {
		err = t.deadLetter(n, h, failure)
	}
	switch {
	case err == nil && action == processor.Stop && t.ws.host.Context().Err() == nil && (t.redriving || t.steering.Skips[h.meta.Source]):
		// A skip finds here a record that has waited in a store.
		return (*environment)(t).SetAside(n, m, cause, nil)
	case err != nil:
		failure.Err = fmt.Errorf("%w; and then %w", cause, err)
	case action == processor.Skip:
		n.Count(flow.Skipped)
		return nil
	case action == processor.DeadLetter:
		n.Count(flow.DeadLettered)
		return nil
	}
	t.err = failure
	return failure
}

func (t *Task) decide(failure *processor.RecordError) (action processor.Action, err error) {
	g := t.ws.plan.Graph
	switch {
	case t.ws.host.Context().Err() != nil:
		// A call that was cut short by the stop says nothing about the record.
		return processor.Stop, nil
	case g.OnBadRecord != nil:
		defer usercode.Recover(&err)
		return g.OnBadRecord(failure), nil
	case g.DeadLetters != "":
		return processor.DeadLetter, nil
	default:
		return processor.Stop, nil
	}
}

func (t *Task) recordError(n *flow.Node, m *flow.Meta, cause error) *processor.RecordError {
	e := &processor.RecordError{Node: n.Name, Err: cause}
	if m != nil {
		if topic := t.ws.plan.TopicName(m.Source.Topic); topic != "" {
			e.Position = processor.Position{Topic: topic, Partition: m.Source.Partition, Offset: m.Source.Offset}
		}
	}
	if c := t.current; e.Topic == "" && c != nil && c.in != nil && (m == nil || !m.Made) {
		e.Position = processor.Position{Topic: c.in.Partition.Topic, Partition: c.in.Partition.Index, Offset: c.record.Offset}
	}
	return e
}
