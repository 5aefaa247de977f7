package plan

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"regexp"
	"slices"

	"github.com/kappa/kappa/internal/kafka/outbox"
)

// HasPatterns reports whether any source chooses its topics by a pattern.
func (p *Plan) HasPatterns() bool {
	return slices.ContainsFunc(p.Graph.Nodes, func(n *Node) bool { return n.Source != nil && n.Source.Pattern != nil })
}

// reserved matches the names of Kafka's own topics, and of those that kappa makes for any application.
var reserved = regexp.MustCompile(`^__|-(changelog|repartition|forward|rescale|control|kappa-requests|set-aside|sink-positions|source-positions)$`)

// Matching returns, in order, those of a cluster's topics that some pattern takes. It takes no
// internal topic, and none that the topology writes.
func (p *Plan) Matching(topics iter.Seq[string]) (matched []string) {
	written := cmp.Or(p.Parent, p).OutputTopics()
	for _, topic := range written {
		written = append(written, p.OutputTopic(topic))
	}
	for topic := range topics {
		if slices.ContainsFunc(p.Graph.Nodes, func(n *Node) bool { return n.matches(topic) }) && !reserved.MatchString(topic) && !slices.Contains(written, topic) {
			matched = append(matched, topic)
		}
	}
	return sortedSet(matched)
}

func (n *Node) matches(topic string) bool {
	return n.Source != nil && n.Source.Pattern != nil && n.Source.Pattern.MatchString(topic)
}

// Match gives each source with a pattern its topics, from a result of [Plan.Matching]. It comes
// before [Plan.Size]. Each such source must have at least one.
func (p *Plan) Match(topics []string) error {
	p.topics = map[uint32]string{}
	var errs []error
	for _, sub := range p.Subs {
		var inputs []Input
		for _, in := range sub.Inputs {
			switch {
			case in.Forward || in.Node.Source.Pattern == nil:
				inputs = append(inputs, in)
			case !slices.ContainsFunc(inputs, func(other Input) bool { return other.Node == in.Node && !other.Forward }):
				matched := slices.DeleteFunc(slices.Clone(topics), func(topic string) bool { return !in.Node.matches(topic) })
				if len(matched) == 0 {
					return fmt.Errorf("%w: none matches %s, the pattern of source %q; create one first", outbox.ErrMissing, in.Node.Source.Pattern, in.Node.Source.Topic)
				}
				for _, in.Topic = range matched {
					inputs = append(inputs, in)
				}
			}
		}
		sub.Inputs = inputs
		sub.sortInputs()
		for _, in := range inputs {
			errs = append(errs, p.noteInput(in.Topic))
		}
	}
	return errors.Join(errs...)
}
