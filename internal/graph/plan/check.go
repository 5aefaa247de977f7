package plan

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/kappa/kappa/internal/graph/flow"
	"github.com/kappa/kappa/internal/graph/storespec"
)

// faults returns all that is wrong with the graph, and notes its input topics.
func (p *Plan) faults() []error {
	g := p.Graph
	if len(g.Nodes) == 0 {
		return []error{errors.New("the topology is empty; start it with kstream.From")}
	}
	var errs []error
	report := func(n *Node, err error) {
		if err != nil {
			errs = append(errs, fmt.Errorf("node %q: %w", n.Name, err))
		}
	}
	for _, f := range g.faults {
		report(f.node, f.check())
	}
	if g.DeadLetters != "" {
		errs = append(errs, CheckName("the dead-letter topic", g.DeadLetters))
	}
	errs = append(errs, g.checkChanges())
	stores := map[string]*storespec.Spec{}
	for _, n := range g.Nodes {
		if n.Source != nil {
			report(n, p.checkInput(n.Source))
		}
		if n.Repartition != nil {
			report(n, n.checkSerdes(n.Repartition.Serdes, false))
		}
		for _, s := range n.Stores {
			switch other := stores[s.Name]; {
			case other == nil:
				stores[s.Name] = s
				report(n, errors.Join(s.Faults...))
				report(n, n.checkSerdes(s.Holds, s.OwnKeys))
				report(n, cmp.Or(CheckName("store", s.Name), CheckName("its changelog", p.ChangelogTopic(s.Name))))
			case other != s:
				report(n, fmt.Errorf("another store is also named %q; give each its own name", s.Name))
			}
		}
	}
	return errs
}

func (p *Plan) checkInput(s *Source) error {
	topic := s.Topic
	if r := s.Repartition; r != nil {
		topic = p.RepartitionTopic(r.Name)
		if err := cmp.Or(CheckName("repartition", r.Name), CheckName("its topic", topic)); err != nil {
			return err
		}
	}
	if s.Repartition != nil && p.TopicName(flow.TopicID(topic)) == topic {
		return fmt.Errorf("another repartition is also named %q; give each its own name", s.Repartition.Name)
	}
	err := p.noteInput(topic)
	if err == nil && topic != "" && topic == p.Graph.DeadLetters {
		err = fmt.Errorf("topic %s is both an input and the dead-letter topic, so a bad record would come back for ever; use another topic", topic)
	}
	return err
}

func (p *Plan) noteInput(topic string) error {
	id := flow.TopicID(topic)
	other, taken := p.topics[id]
	switch p.topics[id] = topic; {
	case !taken:
		return nil
	case other != topic:
		return fmt.Errorf("topics %s and %s have the same checksum, by which stored records refer to them; rename one", other, topic)
	default:
		return fmt.Errorf("topic %s is read twice; read it once and use that stream in both places", topic)
	}
}
