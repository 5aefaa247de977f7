package manifest

import (
	"encoding/json"
	"fmt"
	"hash/crc32"
	"regexp"
	"slices"
	"strings"

	"github.com/kappa/kappa/internal/graph/storespec"
)

// A node's derivation is all that its output depends on and that can be seen from outside the user's functions: the
// kinds of step before it, their settings and their sources. Names are no part of it, nor are steps that change nothing.

// Derivation is that of a store or an output.
type Derivation struct {
	sum uint32
	// Steps has a phrase for each, in order.
	Steps []string
}

// Same reports whether both give the same results from the same input, as far as can be seen.
func (d Derivation) Same(other Derivation) bool { return d.sum == other.sum }

// Before returns the indexes of the nodes that one depends on directly, across a repartition too.
func (m *Manifest) Before(node int) []int {
	n := m.Nodes[node]
	if t, ok := m.Find(n.Reads); ok && t.Store == "" && m.Writer(n.Reads) >= 0 {
		return []int{m.Writer(n.Reads)}
	}
	return slices.Concat(n.Inputs, n.Tables)
}

// phrase is "" for a node that changes no record.
func (m *Manifest) phrase(node int, detailed bool) string {
	n := m.Nodes[node]
	text := n.Kind
	switch {
	case n.Pattern != "":
		text = "the topics that match " + n.Pattern
	case n.Reads != "" && len(m.Before(node)) == 0:
		text = "topic " + n.Reads
	case n.Kind == "source" || n.Kind == "repartition" || n.Kind == "peek" || n.Kind == "sink":
		text = ""
	}
	details := slices.Clone(n.Globals)
	for _, t := range m.Internal {
		if windows.MatchString(t.Store) && !t.Retired && slices.Contains(n.Stores, t.Name) {
			details = append(details, t.Store)
		}
	}
	if detailed {
		details = append(details, n.Settings...)
	}
	if len(details) == 0 {
		return text
	}
	return strings.TrimSpace(text + " (" + strings.Join(details, ", ") + ")")
}

// windows matches the kinds of store that say which records they put together.
var windows = regexp.MustCompile(`\d|^days in `)

// sums takes the changelogs of the stores whose own derivations are to make no difference.
func (m *Manifest) sums(detailed bool, given ...string) []uint32 {
	sums := make([]uint32, len(m.Nodes))
	for i, n := range m.Nodes {
		var inputs []uint32
		for _, in := range m.Before(i) {
			inputs = append(inputs, sums[in])
		}
		if n.Kind == "merge" {
			slices.Sort(inputs)
		}
		if phrase := m.phrase(i, detailed); phrase != "" || len(inputs) != 1 {
			sums[i] = crc32.ChecksumIEEE(fmt.Append(nil, phrase, inputs))
		} else {
			sums[i] = inputs[0]
		}
		for _, topic := range given {
			if t, _ := m.Find(topic); !t.Retired && slices.Contains(n.Stores, t.Name) {
				sums[i] = crc32.ChecksumIEEE([]byte(topic))
			}
		}
	}
	return sums
}

// Steps returns, for each node, a checksum of its kind and of the kinds before it.
func (m *Manifest) Steps() []uint32 {
	steps := m.sums(false)
	for i, n := range m.Nodes {
		steps[i] = crc32.ChecksumIEEE(fmt.Append(nil, n.Kind, " ", n.Writes, " ", steps[i]))
	}
	return steps
}

// Derivations returns those of the stores and the output tables, by their topics. Without detailed, they leave out
// what an early release did not describe. They begin at the stores whose changelogs are given.
func (m *Manifest) Derivations(detailed bool, given ...string) map[string]Derivation {
	nodes := map[string][]int{}
	for i, n := range m.Nodes {
		for _, t := range m.Internal {
			if t.Store != "" && !t.Retired && slices.Contains(n.Stores, t.Name) && !storespec.Auxiliary(t.Store, t.Layout) {
				nodes[t.Topic] = append(nodes[t.Topic], i)
			}
		}
		if slices.ContainsFunc(m.Outputs, func(o Output) bool { return o.Table && o.Topic == n.Writes }) {
			nodes[n.Writes] = append(nodes[n.Writes], i)
		}
	}
	sums, all := m.sums(detailed, given...), map[string]Derivation{}
	for topic, ends := range nodes {
		var own []uint32
		for _, i := range ends {
			own = append(own, sums[i])
		}
		slices.Sort(own)
		all[topic] = Derivation{crc32.ChecksumIEEE(fmt.Append(nil, own)), m.phrases(ends, detailed)}
	}
	return all
}

// phrases returns those of some nodes and of all before them.
func (m *Manifest) phrases(ends []int, detailed bool) (phrases []string) {
	reached := map[int]bool{}
	for i := range slices.Backward(m.Nodes) {
		if !reached[i] && !slices.Contains(ends, i) {
			continue
		}
		for _, in := range m.Before(i) {
			reached[in] = true
		}
		if phrase := m.phrase(i, detailed); phrase != "" {
			phrases = append(phrases, phrase)
		}
	}
	slices.Reverse(phrases)
	return phrases
}

func (m *Manifest) sign() uint32 {
	derivations, parts := m.Derivations(true), map[string]any{}
	for _, t := range m.Internal {
		if !t.Forward {
			parts[t.Topic] = []any{t.Name, t.Store, t.Mode, t.Serdes, t.Shapes, derivations[t.Topic].sum}
		}
	}
	for _, n := range m.Nodes {
		if d, table := derivations[n.Writes]; table {
			parts[n.Writes] = []any{n.Shapes, d.sum}
		}
	}
	if len(parts) == 0 {
		return 0
	}
	b, _ := json.Marshal(parts) // these types always encode, with the keys in order
	return max(crc32.ChecksumIEEE(b), 1)
}
