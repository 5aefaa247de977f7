package plan

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Changes is what the user has said of the topology's differences from an earlier one. Each map is by the name of a
// step or of an output topic.
type Changes struct {
	// Renamed has the earlier names.
	Renamed map[string]string
	// Accepted has the reasons given.
	Accepted map[string]string
	Empty    map[string]bool
}

// suffixes end the names of the stores and repartitions that are named after a step.
var suffixes = []string{"", "-first", "-partitions", "-expiry", "-times", "-times-partitions", "-left", "-right", "-local", "-requests", "-answers", "-order", "-timers", "-members"}

// Lookup returns what a map by the names of steps has for a store, a repartition or an output, and the rest of its name.
func Lookup[T any](bySteps map[string]T, name string) (v T, suffix string, ok bool) {
	for _, suffix := range suffixes {
		if step, has := strings.CutSuffix(name, suffix); has {
			if v, ok = bySteps[step]; ok {
				return v, suffix, true
			}
		}
	}
	return v, "", false
}

// Durable returns the name that a store or a repartition had first, after which its topic is named.
func (c *Changes) Durable(name string) string {
	for range len(c.Renamed) {
		earlier, suffix, ok := Lookup(c.Renamed, name)
		if !ok {
			break
		}
		name = earlier + suffix
	}
	return name
}

// checkChanges finds names that stand for nothing, since a slip in one would lose a store's rows or block a deployment.
func (g *Graph) checkChanges() error {
	var steps []string
	owners := map[string]string{}
	var errs []error
	for _, n := range g.Nodes {
		if n.Repartition != nil {
			steps = append(steps, n.Repartition.Name)
		}
		if n.Kind == "table" {
			// It may have no store yet.
			steps = append(steps, n.Name)
		}
		for _, s := range n.Stores {
			durable := g.Durable(s.Name)
			if other := cmp.Or(owners[durable], s.Name); other != s.Name {
				errs = append(errs, fmt.Errorf("stores %q and %q would both keep the rows of %q; give one another name", other, s.Name, durable))
			}
			steps, owners[durable] = append(steps, s.Name), s.Name
		}
	}
	known := func(name string) bool {
		return slices.ContainsFunc(suffixes, func(suffix string) bool { return slices.Contains(steps, name+suffix) })
	}
	for _, name := range slices.Sorted(maps.Keys(g.Renamed)) {
		if !known(name) && !slices.Contains(slices.Collect(maps.Values(g.Renamed)), name) {
			errs = append(errs, fmt.Errorf("Rename names %q, and no store or repartition is called that", name)) //nolint:staticcheck // it begins with a method's name
		}
	}
	for _, name := range sortedSet(slices.AppendSeq(slices.Collect(maps.Keys(g.Accepted)), maps.Keys(g.Empty))) {
		if !known(name) && !slices.ContainsFunc(g.Nodes, func(n *Node) bool { return n.Sink == name }) {
			errs = append(errs, fmt.Errorf("Accept or StartEmpty names %q, and no store or output is called that", name)) //nolint:staticcheck // as above
		}
	}
	return errors.Join(errs...)
}
