package plan

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/kappa/kappa/internal/graph/storespec"
)

// MaxTimes is how many times fit in an offset's metadata. A sub-topology has one for each
// repartition topic that it writes, and for each node that closes.
const MaxTimes = 240

// Plan is a checked graph, cut into sub-topologies and named for an application.
type Plan struct {
	App string
	// Version is set for a side-by-side run, and then ends App.
	Version string
	Graph   *Graph
	Subs    []*Sub
	// Partitions has the count of every input, global and internal topic,
	// once [Plan.Size] has run.
	Partitions map[string]int32

	// Signature is equal for plans that may take turns on a task. It is set before any opens.
	Signature uint32
	// Parent is set for a backfill, and is the plan whose stores it fills.
	Parent *Plan

	// filled has the stores that a backfill has yet to fill, and muted the nodes that wait for it.
	filled map[string]bool
	muted  map[*Node]bool
	// repeated has, in a backfill, the nodes that have met its records before.
	repeated map[*Node]bool

	subOf  map[*Node]*Sub
	topics map[uint32]string
	shared sync.Map
}

// Sub is a sub-topology: nodes that pass records without Kafka, or share a store.
type Sub struct {
	// ID is the first of its sources and repartitions in alphabetical order.
	ID    string
	Nodes []*Node
	// Inputs are in alphabetical order.
	Inputs []Input
	Stores []*storespec.Spec
	// Placements are its stores, grouped by the inputs that have to meet them.
	Placements []*Placement
	// Tasks is set by [Plan.Size].
	Tasks int32
	Flow  *Flow
	// Unpaused says that a task which holds time back may be waiting for this one's records.
	Unpaused bool
}

// Input is a topic that a sub-topology reads.
type Input struct {
	Topic string
	Node  *Node
	// Writer is the sub-topology that writes a repartition or forward topic, else nil.
	Writer *Sub
	// Forward says that the topic has the records of Node's source which other tasks have read.
	Forward bool
	// Timed says that its watermark reaches a node that acts on it.
	Timed bool
	// Patient says that, while the partition is idle, it holds back the closing of windows
	// for [Disorder] of silence, although not their first results.
	Patient bool
	// Tables are the sub-topology's other sources whose tables its records look rows up in.
	Tables []*Node
	// Versions are the nodes that feed the versioned tables which its records are joined with.
	Versions []*Node
	// Upstream is set for a repartition on either side of a lookup, and for a forward topic on the
	// table's side of that or of an as-of join. It has the stages through which records reach it, in order.
	Upstream []Stage
}

// Start returns where to read a partition that has no committed offset.
func (in Input) Start() Start {
	if in.Forward {
		return Earliest
	}
	return in.Node.Source.Start
}

// Flow is a set of sub-topologies linked by repartition topics. Its source
// partitions share one idea of time.
type Flow struct {
	Subs []*Sub
	// Timed says that some node acts on watermarks.
	Timed bool
}

// Compile checks g and reports all its faults together.
func Compile(g *Graph, app string) (*Plan, error) {
	p := &Plan{App: app, Graph: g, subOf: map[*Node]*Sub{}, topics: map[uint32]string{}}
	if err := errors.Join(p.faults()...); err != nil {
		return nil, err
	}
	g.compiled.Store(true)
	for _, nodes := range components(g.Nodes, (*Node).neighbours) {
		sub := &Sub{Nodes: nodes}
		p.Subs = append(p.Subs, sub)
		for _, n := range nodes {
			p.subOf[n] = sub
		}
	}
	timed, patient := g.reaching(func(n *Node) bool { return n.Timed }), g.reaching(func(n *Node) bool { return n.DefaultGrace })
	for _, sub := range p.Subs {
		if err := p.fill(sub, timed, patient); err != nil {
			return nil, err
		}
	}
	for _, sub := range p.Subs {
		if err := p.place(sub); err != nil {
			return nil, err
		}
	}
	for _, sub := range p.Subs {
		sub.findLookups()
		sub.findVersions()
	}
	for _, nodes := range components(g.Nodes, (*Node).sources) {
		flow := &Flow{}
		for _, n := range nodes {
			flow.Timed = flow.Timed || n.Timed
			if sub := p.subOf[n]; sub.Flow == nil {
				sub.Flow = flow
				flow.Subs = append(flow.Subs, sub)
			}
		}
	}
	return p, nil
}

// reaching returns the nodes for which test holds, and those whose records reach one.
func (g *Graph) reaching(test func(*Node) bool) map[*Node]bool {
	found := map[*Node]bool{}
	for _, n := range slices.Backward(g.Nodes) {
		found[n] = found[n] || test(n)
		for _, up := range n.upstream() {
			found[up] = found[up] || found[n]
		}
	}
	return found
}

func (p *Plan) fill(sub *Sub, timed, patient map[*Node]bool) error {
	times := 0
	for _, n := range sub.Nodes {
		if n.Source != nil {
			in := Input{Topic: n.Source.Topic, Node: n, Timed: timed[n], Patient: patient[n] && !n.Source.IdleStated && !n.Source.WallClock}
			if r := n.Source.Repartition; r != nil {
				in.Topic, in.Writer = p.RepartitionTopic(r.Name), p.subOf[r.Writer]
			}
			sub.Inputs = append(sub.Inputs, in)
		}
		if n.Repartition != nil || n.Closes {
			times++
		}
		for _, s := range n.Stores {
			if !slices.Contains(sub.Stores, s) {
				sub.Stores = append(sub.Stores, s)
			}
		}
	}
	sub.sortInputs()
	sub.ID = sub.Inputs[0].Topic
	if times > MaxTimes {
		return fmt.Errorf("the records of topic %s go to %d repartition topics and steps that keep state by time, and the limit is %d; repartition once and share the result, or put some steps behind a repartition",
			sub.ID, times, MaxTimes)
	}
	return nil
}

func (sub *Sub) sortInputs() {
	slices.SortFunc(sub.Inputs, func(a, b Input) int { return strings.Compare(a.Topic, b.Topic) })
}

// components groups nodes that are linked or share a store, keeping their order.
func components(nodes []*Node, links func(*Node) []*Node) [][]*Node {
	parent := map[*Node]*Node{}
	root := func(n *Node) *Node {
		for parent[n] != nil {
			n = parent[n]
		}
		return n
	}
	join := func(a, b *Node) {
		if a, b = root(a), root(b); a != b {
			parent[b] = a
		}
	}
	users := map[*storespec.Spec]*Node{}
	for _, n := range nodes {
		for _, other := range links(n) {
			join(other, n)
		}
		for _, s := range n.Stores {
			if users[s] != nil {
				join(users[s], n)
			}
			users[s] = n
		}
	}
	var groups [][]*Node
	index := map[*Node]int{}
	for _, n := range nodes {
		i, ok := index[root(n)]
		if !ok {
			i, index[root(n)] = len(groups), len(groups)
			groups = append(groups, nil)
		}
		groups[i] = append(groups[i], n)
	}
	return groups
}

// Sub returns the sub-topology with the given ID, or nil.
func (p *Plan) Sub(id string) *Sub {
	for _, sub := range p.Subs {
		if sub.ID == id {
			return sub
		}
	}
	return nil
}

// SubOf returns the sub-topology that a node is in.
func (p *Plan) SubOf(n *Node) *Sub { return p.subOf[n] }

// Shared returns the one value that all of a node's tasks in this instance have in common,
// which is the first that any of them offers.
func Shared[T any](p *Plan, n *Node, offer *T) *T {
	v, _ := p.shared.LoadOrStore(n, offer)
	return v.(*T)
}
