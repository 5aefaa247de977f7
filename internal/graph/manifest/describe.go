package manifest

import (
	"fmt"
	"slices"
	"time"

	"github.com/kappa/kappa/internal/base/shape"
	"github.com/kappa/kappa/internal/graph/plan"
	"github.com/kappa/kappa/internal/graph/rowkey"
	"github.com/kappa/kappa/internal/graph/storespec"
)

// Of describes a plan that has been sized.
func Of(p *plan.Plan) *Manifest {
	m := &Manifest{Version: version, App: p.App, SetAside: p.SetAsideTopic(), Detailed: true, Accepted: p.Graph.Accepted}
	if p.Parent != nil {
		m.Parent = p.Parent.App
	}
	var flows []*plan.Flow
	for _, sub := range p.Subs {
		if !slices.Contains(flows, sub.Flow) {
			flows = append(flows, sub.Flow)
		}
		m.addSub(p, sub, slices.Index(flows, sub.Flow))
	}
	index, caveats := map[*plan.Node]int{}, p.Caveats()
	for i, n := range p.Graph.Nodes {
		index[n] = i
		node := Node{Name: n.Name, Kind: n.Kind, Sub: slices.Index(p.Subs, p.SubOf(n)), Globals: n.Globals, Timed: n.Timed, Caveat: caveats[n]}
		node.Settings, node.Deadline, node.Shapes = settingsOf(n), n.Deadline, shapesOf(n.SinkSerdes)
		switch {
		case n.Source != nil && n.Source.Repartition != nil:
			node.Reads = p.RepartitionTopic(n.Source.Repartition.Name)
		case n.Source != nil:
			if node.Reads = n.Source.Topic; n.Source.Pattern != nil {
				node.Pattern = n.Source.Pattern.String()
			}
		case n.Repartition != nil:
			node.Writes = p.RepartitionTopic(n.Repartition.Name)
		case n.Sink != "":
			node.Writes = p.OutputTopic(n.Sink)
			m.addOutput(Output{Topic: node.Writes, Table: n.SinksTable, Owned: p.Version != ""})
		}
		for _, s := range n.Stores {
			node.Stores = append(node.Stores, s.Name)
		}
		m.Nodes = append(m.Nodes, node)
	}
	for i, n := range p.Graph.Nodes {
		for _, in := range n.Inputs {
			m.Nodes[i].Inputs = append(m.Nodes[i].Inputs, index[in])
		}
		for _, table := range n.Reads {
			m.Nodes[i].Tables = append(m.Nodes[i].Tables, index[table])
		}
	}
	if topic := p.Graph.DeadLetters; topic != "" {
		m.addOutput(Output{Topic: p.OutputTopic(topic), DeadLetters: true, Owned: p.Version != ""})
	}
	m.Signature = m.sign()
	return m
}

// settingsOf adds to a node's own how the sources before it tell the time, if it acts on that.
func settingsOf(n *plan.Node) []string {
	var timing []string
	n.Upstream(func(up *plan.Node) bool {
		switch s := up.Source; {
		case s == nil || !n.Timed:
		case s.ProcessingTime:
			timing = append(timing, "on the processing time of "+s.Topic)
		case s.Extracted:
			timing = append(timing, "on the event times in the values of "+s.Topic)
		}
		if s := up.Source; s != nil && n.Closes && s.DelayStated {
			timing = append(timing, fmt.Sprintf("%s delayed by %s", s.Topic, time.Duration(s.Delay)*time.Millisecond))
		}
		return false
	})
	slices.Sort(timing)
	return slices.Concat(n.Settings, timing)
}

func shapesOf(serdes []storespec.Named) (shapes []shape.Shape) {
	for _, s := range serdes {
		shapes = append(shapes, shape.Of(s))
	}
	return shapes
}

func (m *Manifest) addSub(p *plan.Plan, sub *plan.Sub, flow int) {
	s := Sub{ID: sub.ID, Tasks: sub.Tasks, Flow: flow, Fixed: fixedBy(p, sub)}
	for _, in := range sub.Inputs {
		input := Input{Topic: in.Topic, Partitions: p.Partitions[in.Topic], Repartition: in.Writer != nil, Forward: in.Forward, Stated: in.Stated() != 0, Timed: in.Timed, Patient: in.Patient}
		if name := in.Node.Source.Topic; name != in.Topic {
			input.Source = name
		}
		if s.Inputs = append(s.Inputs, input); in.Writer != nil {
			m.Internal = append(m.Internal, carrier(p, sub, in))
		}
	}
	for _, store := range sub.Stores {
		m.Internal = append(m.Internal, changelog(p, sub, store))
	}
	m.Subs = append(m.Subs, s)
}

func fixedBy(p *plan.Plan, sub *plan.Sub) string {
	if len(sub.Stores) == 0 {
		return ""
	}
	for _, in := range sub.Inputs {
		switch {
		case in.Stated() != 0:
			return fmt.Sprintf("the topology states the partitions of repartition %q", in.Node.Source.Repartition.Name)
		case p.Assumes(in):
			return fmt.Sprintf("the topology assumes that topic %s is partitioned", in.Topic)
		}
	}
	if len(sub.Placements) == 0 {
		return "nothing is kept by key"
	}
	return ""
}

// carrier describes a repartition or forward topic.
func carrier(p *plan.Plan, sub *plan.Sub, in plan.Input) Internal {
	source := in.Node.Source
	t := Internal{Topic: in.Topic, Name: source.Topic, Forward: in.Forward, Partitions: p.Partitions[in.Topic], Serdes: []string{}, Sub: sub.ID}
	if r := source.Repartition; r != nil {
		t.Name, t.Serdes, t.Shapes, t.Partitioner = r.Name, storespec.Names(r.Serdes...), shapesOf(r.Serdes), r.Partitioner
	}
	t.Hash, t.Suffix = p.Partitioner(in.Node).Name(), plan.WindowSuffix(source.Keys[0])
	if pl := p.PlacementOf(in.Node); pl != nil {
		t.Placement, t.Suffix = pl.Stores[0].Name, plan.WindowSuffix(pl.Keys(in.Node))
	}
	return t
}

func changelog(p *plan.Plan, sub *plan.Sub, store *storespec.Spec) Internal {
	t := Internal{
		Topic: p.ChangelogTopic(store.Name), Name: store.Name, Store: store.Kind, Format: rowFormat, Partitions: sub.Tasks, Serdes: store.Serdes, Sub: sub.ID,
		Shapes: shapesOf(store.Holds), Mode: store.Mode, Placed: Placed{Layout: store.KeyLayout},
	}
	if pl := sub.PlacementOfStore(store); pl != nil && store.KeyLayout != rowkey.EveryTask {
		suffix, same := pl.Suffix(store)
		t.Hash, t.Placement, t.Suffix = pl.Hash.Name(), pl.Stores[0].Name, suffix
		t.OwnKeys, t.OtherSerde = store.OwnKeys || pl.Assumed(store) || !same, !same
	}
	return t
}

func (m *Manifest) addOutput(o Output) {
	if i := slices.IndexFunc(m.Outputs, func(other Output) bool { return other.Topic == o.Topic }); i >= 0 {
		m.Outputs[i].Table = m.Outputs[i].Table && o.Table
	} else {
		m.Outputs = append(m.Outputs, o)
	}
}
