package plan

import (
	"fmt"
	"strings"
)

// Describe returns the graph as text: one line for each node, with its inputs,
// topics and stores, and the reason if the replay promise does not cover it.
func (p *Plan) Describe() string {
	caveats := p.Caveats()
	var b strings.Builder
	for i, sub := range p.Subs {
		fmt.Fprintf(&b, "sub-topology %d\n", i+1)
		for _, n := range sub.Nodes {
			fmt.Fprintf(&b, "  %s: %s\n", n.Name, strings.Join(facts(n), "; "))
			if caveats[n] != "" {
				fmt.Fprintf(&b, "    replay may differ: %s\n", caveats[n])
			}
		}
	}
	return b.String()
}

func facts(n *Node) []string {
	var inputs []string
	for _, in := range n.Inputs {
		inputs = append(inputs, in.Name)
	}
	list := []string{n.Kind}
	if len(inputs) > 0 {
		list[0] += " of " + strings.Join(inputs, ", ")
	}
	switch {
	case n.Source != nil && n.Source.Repartition != nil:
		list = append(list, "reads repartition "+n.Source.Repartition.Name)
	case n.Source != nil && n.Source.Pattern != nil:
		list = append(list, "reads the topics that match "+n.Source.Pattern.String())
	case n.Source != nil:
		list = append(list, "reads topic "+n.Source.Topic)
	case n.Repartition != nil:
		list = append(list, "writes repartition "+n.Repartition.Name)
	case n.Sink != "":
		list = append(list, "writes topic "+n.Sink)
	}
	for _, table := range n.Reads {
		list = append(list, "reads table "+table.Name)
	}
	for _, topic := range n.Globals {
		list = append(list, "reads global table "+topic)
	}
	for _, s := range n.Stores {
		list = append(list, fmt.Sprintf("store %s (%s)", s.Name, s.Kind))
	}
	return list
}

// Caveats says, for each node that the replay promise does not cover, why not.
func (p *Plan) Caveats() map[*Node]string {
	// cause is the first node upstream, or the node itself, that has a caveat.
	cause, caveats := map[*Node]*Node{}, map[*Node]string{}
	for _, n := range p.Graph.Nodes {
		for _, up := range n.sources() {
			if cause[n] == nil && cause[up] != nil {
				cause[n], caveats[n] = cause[up], "it follows "+cause[up].Name
			}
		}
		if cause[n] == nil && n.Caveat != "" {
			cause[n], caveats[n] = n, n.Caveat
		}
	}
	return caveats
}
