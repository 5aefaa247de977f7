package task

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kappa/kappa/internal/graph/envelope"
	"github.com/kappa/kappa/internal/graph/flow"
	"github.com/kappa/kappa/internal/graph/manifest"
	"github.com/kappa/kappa/internal/graph/plan"
	"github.com/kappa/kappa/internal/kafka/outbox"
	"github.com/kappa/kappa/internal/kafka/wire"
	"github.com/kappa/kappa/internal/task/request"
	"github.com/kappa/kappa/processor"
)

// maxCause bounds the error text in a header, in bytes.
const maxCause = 2000

func (t *Task) deadLetter(n *flow.Node, h *handled, failure *processor.RecordError) error {
	name := t.ws.plan.Graph.DeadLetters
	if name == "" {
		return errors.New("the handler asked for a dead letter, but the topology has no topic for them; call DeadLetterTo")
	}
	topic, err := t.ws.outbox.Topic(name)
	if err != nil || t.repeats(n) {
		return err
	}
	r, err := h.original()
	if err == nil {
		err = t.writeWithCause(topic, r, failure, t.wayBack(n, h, failure.Err))
	}
	if err != nil {
		return fmt.Errorf("writing the dead letter: %w", err)
	}
	return nil
}

// specOf returns a node's part in the plan.
func (t *Task) specOf(n *flow.Node) *plan.Node {
	return t.sub.Nodes[slices.IndexFunc(t.nodes, func(own *node) bool { return &own.Node == n })]
}

// repeats reports that a backfill runs the node, and that the application has kept what it could not use already.
func (t *Task) repeats(n *flow.Node) bool { return t.ws.plan.Repeats(t.specOf(n)) }

// wayBack says how a record that n could not use can be put back in.
func (t *Task) wayBack(n *flow.Node, h *handled, cause error) request.Way {
	p := t.ws.plan
	root := cmp.Or(p.Parent, p)
	way := request.Way{App: root.App, Skipped: errors.Is(cause, errSkipped)}
	if p != root {
		way.Backfill = p.App
	}
	// The application would give a backfill's letter to all the steps behind a node that both run.
	if h.in == nil || errors.As(cause, new(flow.PartialError)) || p != root && !root.Mutes(t.specOf(n)) {
		return way
	}
	way.Input, way.Partition, way.Time = root.InputTopic(h.in.spec), h.in.Partition.Index, h.meta.Time
	way.Combined = h.in.spec.Writer != nil && len(h.record.Value) > 1 && envelope.Combined(h.record.Value)
	if t.ws.steps == nil {
		t.ws.steps = manifest.Of(root).Steps()
	}
	way.Step = t.ws.steps[slices.Index(root.Graph.Nodes, t.specOf(n))]
	return way
}

// inputOffset is a record's place in one of a task's inputs.
type inputOffset struct {
	in     *Input
	offset int64
}

func (e *environment) SetAside(n *flow.Node, m *flow.Meta, cause error, encode flow.Encode) error {
	t := (*Task)(e)
	h := t.handling(m)
	switch {
	case h == nil && encode == nil:
		h = &handled{meta: m, encode: func() (_, _ []byte, _ error) { return nil, nil, errors.New("a timer or a global table gave it") }}
	case h == nil:
		h = &handled{meta: m, encode: encode}
	case h.in != nil:
		// A flat map may make thousands of records of one input, which is kept once.
		at := inputOffset{h.in, h.record.Offset}
		if t.lastAside[n] == at {
			return nil
		}
		t.lastAside[n] = at
	}
	if err := t.setAside(n, h, t.recordError(n, m, cause)); err != nil {
		return t.fail(n, m, fmt.Errorf("%w; and then, setting it aside: %w", cause, err))
	}
	n.Count(flow.SetAside)
	return nil
}

// setAside keeps at least a record's position and cause, if it cannot keep its value.
func (t *Task) setAside(n *flow.Node, h *handled, failure *processor.RecordError) error {
	topic, err := t.ws.outbox.Topic(t.ws.plan.SetAsideTopic())
	if err != nil || t.repeats(n) {
		return err
	}
	r, err := h.original()
	if err == nil {
		err = t.writeWithCause(topic, r, failure, t.wayBack(n, h, failure.Err))
	}
	if err == nil || t.err != nil || t.ws.spillErr != nil {
		return err
	}
	r.Value, failure.Err = nil, fmt.Errorf("%w (its value is left out: %w)", failure.Err, err)
	return t.writeWithCause(topic, r, failure, t.wayBack(n, &handled{}, nil))
}

func (t *Task) writeWithCause(topic *outbox.Topic, r wire.Record, failure *processor.RecordError, way request.Way) error {
	cause := failure.Err.Error()
	letter := request.Letter{Position: failure.Position, Node: failure.Node, Error: strings.ToValidUTF8(cause[:min(len(cause), maxCause)], ""), Timestamp: r.Time, Way: way}
	r.Headers, r.Time = letter.AppendHeaders(r.Headers), t.now
	return topic.Add(t.id.Partition%topic.Partitions, &r)
}
