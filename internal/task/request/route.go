package request

import (
	"slices"
	"strings"

	"github.com/kappa/kappa/internal/graph/flow"
	"github.com/kappa/kappa/internal/graph/manifest"
	"github.com/kappa/kappa/internal/kafka/wire"
)

// Router finds the way back in for the letters of an application, as it is deployed now.
type Router struct {
	m     *manifest.Manifest
	steps []uint32
}

// NewRouter returns one for a topology.
func NewRouter(m *manifest.Manifest) *Router { return &Router{m, m.Steps()} }

// Route is where a letter goes.
type Route struct {
	Input wire.Partition
	// Node is the index of the step that is to handle it.
	Node int
}

// Route returns a letter's, or why it has none.
func (r *Router) Route(l *Letter, key []byte) (_ Route, refusal string) {
	m := r.m
	switch {
	case l.Way.App == "":
		return Route{}, "an earlier release has written it"
	case l.Way.Input == "":
		return Route{}, "it is no whole record of an input, or has had some of its effects"
	}
	target := r.node(l)
	if target < 0 {
		return Route{}, "the topology no longer has its step"
	}
	sub := m.Subs[m.Nodes[target].Sub]
	i := slices.IndexFunc(sub.Inputs, func(in manifest.Input) bool { return in.Topic == l.Way.Input })
	if i < 0 || l.Way.Partition < 0 {
		return Route{}, "its step no longer reads its topic"
	}
	in := sub.Inputs[i]
	switch ways, blocked := r.ways(in.Node(), target); {
	case ways == 0:
		return Route{}, "its step no longer reads its topic"
	case ways > 1 || blocked:
		return Route{}, "it would have to pass a step again that keeps state or makes several records of one"
	}
	part := wire.Partition{Topic: in.Topic, Index: l.Way.Partition % max(in.Partitions, 1)}
	// A rescale may have moved its key.
	if t, own := m.Find(in.Topic); own && t.Hash != "" {
		if hash, known := flow.HashNamed(t.Hash); known {
			if hashed, ok := t.HashedKey(key); ok {
				part.Index = hash.Partition(hashed, in.Partitions)
			}
		}
	}
	return Route{part, target}, ""
}

// node finds a letter's step by what comes before it, or else by a name that is durable.
func (r *Router) node(l *Letter) int {
	var alike []int
	named := -1
	for i, n := range r.m.Nodes {
		if r.steps[i] == l.Way.Step {
			alike = append(alike, i)
		}
		if n.Name == l.Node {
			named = i
		}
	}
	switch {
	case slices.Contains(alike, named), named >= 0 && (len(r.m.Nodes[named].Stores) > 0 || r.m.Nodes[named].Reads != ""):
		return named
	case len(alike) == 1:
		return alike[0]
	}
	return -1
}

// ways counts the paths to a node from the one that reads an input, up to two.
func (r *Router) ways(reads string, target int) (ways int, blocked bool) {
	counts, stops := make([]int, target+1), make([]bool, target+1)
	for i, n := range r.m.Nodes[:target+1] {
		if n.Reads == reads {
			counts[i] = 1
		}
		for _, from := range n.Inputs {
			if before := r.m.Nodes[from]; from < i && counts[from] > 0 {
				counts[i] = min(counts[i]+counts[from], 2)
				stops[i] = stops[i] || stops[from] || len(before.Stores) > 0 || strings.HasPrefix(before.Kind, "flat-map") || strings.HasPrefix(before.Kind, "process")
			}
		}
	}
	return counts[target], stops[target]
}

// Behind returns the indexes of a node and of all that its records reach.
func (r *Router) Behind(node int) []int {
	reached := []int{node}
	for i := node + 1; i < len(r.m.Nodes); i++ {
		// A step that only looks rows up gets no records from their table.
		from := slices.DeleteFunc(slices.Clone(r.m.Before(i)), func(before int) bool { return slices.Contains(r.m.Nodes[i].Tables, before) })
		if slices.ContainsFunc(from, func(before int) bool { return slices.Contains(reached, before) }) {
			reached = append(reached, i)
		}
	}
	return reached
}

// LateAt returns the index of the first step at which a letter would be late, if its input has the given watermark, or -1.
func (r *Router) LateAt(node int, time, watermark int64) int {
	for _, i := range r.Behind(node) {
		if d := r.m.Nodes[i].Deadline; d != nil && watermark > d.Of(time) {
			return i
		}
	}
	return -1
}

// Request returns the record that has the letter's step handle it. rest is the letter without its own headers.
func (r *Router) Request(l *Letter, to Route, rest wire.Record, now int64) wire.Record {
	return Request{
		Kind: Redrive, Node: r.m.Nodes[to.Node].Name, Time: l.Way.Time, Written: l.Timestamp, Combined: l.Way.Combined,
		Source: flow.Position{Topic: flow.TopicID(l.Topic), Partition: l.Partition, Offset: l.Offset},
	}.Record(rest.Key, rest.Value, rest.Headers, now)
}
