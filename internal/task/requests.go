package task

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/kappa/kappa/internal/graph/envelope"
	"github.com/kappa/kappa/internal/graph/flow"
	"github.com/kappa/kappa/internal/graph/plan"
	"github.com/kappa/kappa/internal/graph/rowkey"
	"github.com/kappa/kappa/internal/graph/storespec"
	"github.com/kappa/kappa/internal/kafka/wire"
	"github.com/kappa/kappa/internal/task/request"
	"github.com/kappa/kappa/processor"
)

// Requested returns the next requests to hand to [Task.Apply], and the input that they are for, which is nil if
// there are none. The task takes no record while there are.
func (t *Task) Requested() (in *Input, from, to int64) {
	if len(t.steering.Requests) == 0 {
		return nil, 0, 0
	}
	for _, candidate := range t.inputs {
		for _, r := range t.steering.Requests[candidate.Partition] {
			if done := candidate.mark.Requests; done < r.To && (in == nil || r.From < from) {
				in, from, to = candidate, max(r.From, done), r.To
			}
		}
	}
	return in, from, to
}

// Apply carries out one request. Without applied, it has to come again after a step.
func (t *Task) Apply(in *Input, r wire.Record, now int64) (applied bool, err error) {
	q, err := request.Cut(&r)
	if err = cmp.Or(t.err, err); err != nil || t.ws.Full() || q.Kind == request.Redrive && t.busy {
		return false, err
	}
	defer t.ws.leave()
	t.now = now
	if q.Kind == request.Redrive {
		err = t.redrive(in, &q, r)
	} else if q.Kind != request.Commit {
		err = t.edit(&q, &r)
	}
	if err != nil {
		t.ws.broken = true
		return false, fmt.Errorf("carrying out a request, which `kappa state cancel %s` takes back: %w", t.ws.plan.App, err)
	}
	in.mark.Requests, t.changed = r.Offset+1, true
	return true, nil
}

func (t *Task) edit(q *request.Request, r *wire.Record) error {
	i := slices.IndexFunc(t.sub.Stores, func(s *storespec.Spec) bool { return s.Name == q.Store })
	if i < 0 {
		return t.refuse(&t.nodes[0].Node, r, fmt.Errorf("the task no longer has store %q", q.Store))
	}
	n := t.owner(t.sub.Stores[i])
	n.Enter()
	if q.Kind == request.Delete {
		return t.deleteKey(i, q, r.Key)
	}
	if q.Replaces {
		if live, err := t.stores[i].Has(string(r.Key)); err != nil {
			return err
		} else if !live {
			return t.refuse(&n.Node, r, errors.New("the row has gone since the command read it"))
		}
	}
	if r.Value != nil {
		if err := t.stores[i].Check(string(r.Key), r.Value); t.err != nil {
			return t.err
		} else if err != nil {
			return t.refuse(&n.Node, r, err)
		}
	}
	return t.putRow(i, r.Key, r.Value, q.Time)
}

// refuse sets aside a request that cannot be carried out, where its command finds it.
func (t *Task) refuse(n *flow.Node, r *wire.Record, cause error) error {
	h := &handled{meta: &flow.Meta{Time: r.Time}, encode: func() ([]byte, []byte, error) { return r.Key, r.Value, nil }}
	n.Count(flow.SetAside)
	return t.setAside(n, h, &processor.RecordError{Position: processor.Position{Topic: request.Topic(t.ws.plan.App), Offset: r.Offset}, Node: n.Name, Err: cause})
}

func (t *Task) putRow(store int, rowKey, value []byte, time int64) error {
	if n := t.owner(t.sub.Stores[store]); n.Put != nil && n.stores[0] == t.stores[store] {
		if handled, err := n.Put(rowKey, value, time); handled || err != nil {
			return err
		}
	}
	return t.stores[store].Set(string(rowKey), time, value)
}

func (t *Task) deleteKey(store int, q *request.Request, key []byte) (err error) {
	spec, s, forgotten := t.sub.Stores[store], t.stores[store], flow.Forgotten{Key: key, Suffix: q.Suffix}
	if n := t.owner(spec); n.Forget != nil {
		if err := n.Forget(forgotten, q.Time); err != nil {
			return err
		}
	}
	rows := map[string]bool{string(key): true}
	if spec.KeyLayout != rowkey.Plain || q.Suffix > 0 {
		rows, err = s.Select(func(row []byte) bool {
			own, ok := spec.KeyLayout.Key(row)
			return ok && forgotten.Is(own)
		})
	}
	for _, row := range slices.Sorted(maps.Keys(rows)) {
		var live bool
		if err == nil {
			live, err = s.Has(row)
		}
		if live {
			err = t.putRow(store, []byte(row), nil, q.Time)
		}
	}
	if err != nil {
		return err
	}
	// The deletes reach the stores behind this one before a request for those does.
	return t.advance(true)
}

var errMoved = errors.New("the record cannot be put back at its step, since its key has moved to another task")

// redrive reads a letter as if from its input, without moving that on.
func (t *Task) redrive(in *Input, q *request.Request, r wire.Record) error {
	target := slices.IndexFunc(t.nodes, func(n *node) bool { return n.Name == q.Node })
	if target < 0 || !t.markWay(t.nodes[target], in.node) {
		return t.refuse(&in.node.Node, &r, fmt.Errorf("the records of %s no longer reach node %q", in.Partition.Topic, q.Node))
	}
	m := flow.Meta{Time: q.Time, Written: q.Written, Source: q.Source, Headers: r.Headers}
	if r.Time, r.Offset = q.Written, -1-r.Offset; in.spec.Writer != nil {
		m.Origin = max(m.Time, in.mark.Watermark)
		m.LogOrigin = m.Origin
		r.Value = append(envelope.Append(nil, &m, envelope.Content{Null: r.Value == nil, Combined: q.Combined, Written: true}), r.Value...)
	}
	in.decoded, t.current, t.redriving = false, &handled{in: in, meta: &m, record: &r}, true
	defer func() { t.current, t.redriving = nil, false }()
	for _, l := range in.versions {
		l.check.reset()
	}
	if t.steering.Skips[q.Source] {
		return (*environment)(t).SetAside(&t.nodes[target].Node, &m, errSkipped, nil)
	}
	if err := in.reader.Decode(&r, &m); err != nil {
		return in.node.Reject(&m, err)
	}
	if in.spec.Writer == nil {
		m.Origin, m.LogOrigin = max(m.Time, in.mark.Watermark), max(m.Time, in.mark.LogWatermark)
	}
	switch m.Redriven, m.Bound = true, t.nodes[target] != in.node; {
	case !m.Misplaced:
		if err := in.reader.Deliver(&m); err != nil {
			return err
		}
	case m.Bound:
		return (*environment)(t).SetAside(&t.nodes[target].Node, &m, errMoved, nil)
	default:
		return in.reader.(plan.Forwarder).Forward(&r, &m)
	}
	if t.current = nil; m.Bound {
		// An asynchronous map on its way has to let it go while the way is marked.
		return t.advance(true)
	}
	return nil
}

// markWay marks the nodes that lead to target, and reports whether from is among them.
func (t *Task) markWay(target, from *node) bool {
	for _, n := range t.nodes {
		n.Leads, n.Awaits = n == target, n == target
	}
	for _, n := range slices.Backward(t.nodes) {
		for _, in := range n.inputs {
			in.Leads = in.Leads || n.Leads
		}
	}
	return from.Leads
}
