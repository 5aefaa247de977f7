package plan

import (
	"slices"

	"github.com/kappa/kappa/internal/graph/storespec"
)

// While a backfill runs, the application keeps all its tasks, topics and stores. It only leaves out the nodes that
// would need what is missing. The backfill is an application of its own, made of those nodes and of all before them.

// Mute leaves some stores and output tables to a backfill, in place of any that were.
func (p *Plan) Mute(stores, outputs []string) {
	p.filled, p.muted = map[string]bool{}, map[*Node]bool{}
	for _, name := range stores {
		p.filled[name] = true
	}
	consumers := map[*Node][]*Node{}
	for _, n := range p.Graph.Nodes {
		for _, in := range n.sources() {
			consumers[in] = append(consumers[in], n)
		}
	}
	for _, n := range p.Graph.Nodes {
		// A table can pass its records on without its rows.
		p.muted[n] = n.Kind != "table" && p.FillsAny(n) || n.SinksTable && slices.Contains(outputs, n.Sink) ||
			slices.ContainsFunc(n.needs, p.Fills) || slices.ContainsFunc(n.sources(), p.Mutes)
	}
	// A source goes on, since its offsets are where the backfill has to end.
	for _, n := range slices.Backward(p.Graph.Nodes) {
		if len(consumers[n]) > 0 && len(n.Stores) == 0 && len(n.sources()) > 0 {
			p.muted[n] = p.muted[n] || !slices.ContainsFunc(consumers[n], func(c *Node) bool { return !p.muted[c] })
		}
	}
}

// Fills reports whether a backfill has yet to fill a store.
func (p *Plan) Fills(store string) bool { return p.filled[store] }

// FillsAny is [Plan.Fills] for all of a node's.
func (p *Plan) FillsAny(n *Node) bool {
	return slices.ContainsFunc(n.Stores, func(s *storespec.Spec) bool { return p.filled[s.Name] })
}

// Mutes reports whether a node waits for a backfill.
func (p *Plan) Mutes(n *Node) bool { return p.muted[n] }

// Repeats reports whether the plan is a backfill's, and a node has met its records before.
func (p *Plan) Repeats(n *Node) bool { return p.repeated[n] }

// Ancestors returns the nodes and all that their output depends on, in the graph's order. That takes in the other
// users of their stores.
func (g *Graph) Ancestors(nodes ...*Node) []*Node {
	return g.AncestorsUpTo(func(*Node) bool { return false }, nodes...)
}

// AncestorsUpTo is [Graph.Ancestors] that goes no further than the nodes for which last is true.
func (g *Graph) AncestorsUpTo(last func(*Node) bool, nodes ...*Node) []*Node {
	all := closure(nodes, func(n *Node) []*Node {
		if last(n) {
			return nil
		}
		return append(n.sources(), slices.DeleteFunc(slices.Clone(g.Nodes), func(other *Node) bool {
			return !slices.ContainsFunc(other.Stores, func(s *storespec.Spec) bool { return slices.Contains(n.Stores, s) })
		})...)
	})
	return slices.DeleteFunc(slices.Clone(g.Nodes), func(n *Node) bool { return !slices.Contains(all, n) })
}

// Backfill returns the plan of an application that runs some of the nodes, which include their ancestors.
func (p *Plan) Backfill(app string, nodes []*Node, repeated map[*Node]bool) (*Plan, error) {
	g := p.Graph
	part := &Graph{Nodes: nodes, OnBadRecord: g.OnBadRecord, DeadLetters: g.DeadLetters, globals: g.globals}
	child, err := Compile(part, app)
	if err == nil {
		child.Parent, child.Version, child.repeated = p, p.Version, repeated
	}
	return child, err
}
