package task

import (
	"errors"
	"fmt"
	"slices"

	"github.com/kappa/kappa/internal/base/eventtime"
	"github.com/kappa/kappa/internal/base/usercode"
	"github.com/kappa/kappa/internal/graph/flow"
	"github.com/kappa/kappa/internal/graph/plan"
	"github.com/kappa/kappa/internal/kafka/wire"
	"github.com/kappa/kappa/internal/state"
	"github.com/kappa/kappa/internal/task/progress"
	"github.com/kappa/kappa/internal/task/request"
	"github.com/kappa/kappa/serde"
)

// changelogSlack is the room left in a changelog record for its header.
const changelogSlack = 64

// Config is a task's committed past.
type Config struct {
	ID plan.TaskID
	// Marks has an entry for each input partition.
	Marks map[wire.Partition]progress.Mark
	// Fresh says that some of Marks have never been committed.
	Fresh bool
	// Sources has the restored contents of each of the sub-topology's stores.
	Sources []state.Source
	// Careful is set after an [ErrRedo].
	Careful bool
	// MaxRow is the backend's limit on a stored value.
	MaxRow int
	// Bounds is nil unless the run is bounded.
	Bounds *progress.Bounds
}

// Open adds a task to the workspace.
func (w *Workspace) Open(cfg Config, now int64) (*Task, error) {
	defer w.leave()
	sub := w.plan.Sub(cfg.ID.Sub)
	t := &Task{ws: w, id: cfg.ID, sub: sub, bounds: cfg.Bounds, now: now, steering: &request.Steering{}, changed: cfg.Fresh, busy: true, lead: lead{slowest: eventtime.Unknown}, lastAside: map[*flow.Node]inputOffset{}}
	if cfg.Careful {
		t.carefulUntil = now + carefulFor
	}
	if err := t.open(cfg); err != nil {
		return nil, errors.Join(err, t.Close())
	}
	w.tasks = append(w.tasks, t)
	return t, nil
}

func (t *Task) open(cfg Config) error {
	p := t.ws.plan
	for i, spec := range t.sub.Stores {
		info, err := t.ws.host.Describe(p.ChangelogTopic(spec.Name))
		if err != nil {
			return err
		}
		room := info.MaxBatch - wire.BatchOverhead - new(wire.Record).Size() - changelogSlack
		t.stores = append(t.stores, state.NewStore(cfg.Sources[i], t.ws.cache, min(room, cfg.MaxRow)))
	}

	nodes := map[*plan.Node]*node{}
	var shared []*flow.Node
	users := map[string]int{}
	for _, spec := range t.sub.Nodes {
		n := &node{watermark: eventtime.Unknown, early: eventtime.Unknown, Node: flow.Node{
			Name: spec.Name, Task: (*environment)(t), Strict: spec.Strict, Running: &t.ws.running, Inputs: make([]flow.Progress, len(spec.Inputs)),
		}}
		for _, in := range spec.Inputs {
			n.inputs = append(n.inputs, nodes[in])
		}
		for _, s := range spec.Stores {
			n.stores = append(n.stores, t.stores[slices.Index(t.sub.Stores, s)])
		}
		if spec.Repartition != nil {
			topic := p.RepartitionTopic(spec.Repartition.Name)
			n.watermarkID, n.earlyID = progress.WatermarkID(topic), progress.EarlyID(topic)
			n.watermark = committedTime(cfg, n.watermarkID).Value
		}
		if spec.Closes {
			store := spec.Stores[0].Name
			n.closedID = progress.ClosedID(p.ChangelogTopic(store), users[store])
			n.Closed = committedTime(cfg, n.closedID)
			users[store]++
		}
		nodes[spec], t.nodes, shared = n, append(t.nodes, n), append(shared, &n.Node)
	}
	flow.Share(shared)

	wirings := map[*plan.Node]*plan.Wiring{}
	for _, spec := range slices.Backward(t.sub.Nodes) {
		if p.Mutes(spec) {
			mute(&nodes[spec].Node, spec)
			continue
		}
		w := &plan.Wiring{Node: &nodes[spec].Node, Spec: spec, Plan: p, Sub: t.sub, Outbox: t.ws.outbox}
		w.Node.Enter()
		if err := usercode.Do(func() error { return spec.Wire(w) }); err != nil {
			return fmt.Errorf("starting node %q: %w", spec.Name, err)
		}
		if t.err != nil {
			return t.err
		}
		wirings[spec] = w
	}

	for spec, part := range p.Inputs(t.sub, t.id.Partition) {
		in := newInput(t, spec, part, cfg)
		if in.node, in.reader = nodes[spec.Node], (mutedReader{}); !p.Mutes(spec.Node) {
			var err error
			if in.reader, err = wirings[spec.Node].NewReader(spec); err != nil {
				return fmt.Errorf("starting node %q: %w", spec.Node.Name, err)
			}
		}
		in.node.sources, t.inputs = append(in.node.sources, in), append(t.inputs, in)
		t.changed = t.changed || in.mark.Busy || in.mark.Topology != p.Signature
		in.mark.Topology = p.Signature
	}
	t.linkInputs()
	t.beginForwarding()
	// A processor's constructor may have changed a store.
	t.changed = t.changed || slices.ContainsFunc(t.stores, func(s *state.Store) bool { return s.Writes() > 0 })
	return nil
}

// linkInputs tells each input which others it has to wait for.
func (t *Task) linkInputs() {
	for _, in := range t.inputs {
		in.linkVersions()
		for _, other := range in.node.sources {
			if other != in && other.mark.First > other.mark.Next {
				in.after = other
			}
		}
		for _, table := range t.inputs {
			if !slices.Contains(in.spec.Tables, table.spec.Node) {
				continue
			}
			in.lookups = append(in.lookups, lookup{table: table})
			table.awaitedAhead = table.spec.Writer == nil && t.sub.Forwards(table.spec.Node)
			if table.table = true; table.spec.Node.ReadsAhead {
				table.readers = append(table.readers, in)
			}
		}
	}
}

// committedTime returns one of the times of the task's last commit. Its Value is Unknown if there is none.
func committedTime(cfg Config, id uint32) serde.Optional[int64] {
	committed := serde.Optional[int64]{Value: eventtime.Unknown}
	for _, m := range cfg.Marks {
		if t, ok := m.Time(id); ok {
			committed = serde.Some(max(committed.Value, t))
		}
	}
	return committed
}

// Close takes the task out of its workspace. Whatever it has not sealed is lost,
// so unless the workspace is being dropped, seal first. It cancels asynchronous calls,
// and waits for them to return. An error is a panic in a node, and the task is closed all the same.
func (t *Task) Close() (err error) {
	defer t.ws.leave()
	// Output from here on would be committed without the task's offsets.
	t.err = errClosed
	for _, n := range t.nodes {
		if end := n.Close; end != nil {
			n.Close = nil
			n.Enter()
			if failure := usercode.Do(func() error { end(); return nil }); failure != nil {
				err = errors.Join(err, fmt.Errorf("closing node %q: %w", n.Name, failure))
			}
		}
	}
	for _, s := range t.stores {
		s.Close()
	}
	t.ws.tasks = slices.DeleteFunc(t.ws.tasks, func(other *Task) bool { return other == t })
	return err
}

var errClosed = errors.New("the task has been closed")
