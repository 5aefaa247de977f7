package plan

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/kappa/kappa/internal/graph/flow"
)

// RepartitionTopic returns the topic of the named repartition.
func (p *Plan) RepartitionTopic(name string) string {
	return p.App + "-" + p.Graph.Durable(name) + "-repartition"
}

// ForwardTopic returns the topic that takes a source's records to the tasks of their keys.
func (p *Plan) ForwardTopic(source string) string {
	if name := p.App + "-" + source + "-forward"; len(name) <= maxTopicName {
		return name
	}
	return fmt.Sprintf("%s-%08x-forward", p.App, flow.TopicID(source))
}

// ChangelogTopic returns the topic that mirrors the named store.
func (p *Plan) ChangelogTopic(store string) string {
	if p.Parent != nil && p.Parent.Fills(store) {
		p = p.Parent
	}
	return p.App + "-" + p.Graph.Durable(store) + "-changelog"
}

// InputTopic returns the name that an input has in this plan. It may be that of a backfill's.
func (p *Plan) InputTopic(in Input) string {
	switch source := in.Node.Source; {
	case in.Forward:
		return p.ForwardTopic(source.Topic)
	case source.Repartition != nil:
		return p.RepartitionTopic(source.Repartition.Name)
	default:
		return in.Topic
	}
}

// SetAsideTopic returns the topic that keeps the records which could have no effect.
func (p *Plan) SetAsideTopic() string { return cmp.Or(p.Parent, p).App + "-set-aside" }

// OutputTopic returns where records go that the topology writes to one of the user's topics.
func (p *Plan) OutputTopic(topic string) string {
	if p.Version == "" {
		return topic
	}
	return topic + "-" + p.Version
}

// TopicName returns the input topic with the given [flow.TopicID], or "".
func (p *Plan) TopicName(id uint32) string { return p.topics[id] }

// GlobalTopics lists the topics of the global tables that some node or query reads.
func (p *Plan) GlobalTopics() []string {
	var topics []string
	for _, n := range p.Graph.Nodes {
		topics = append(topics, n.Globals...)
	}
	for _, v := range p.Graph.Views {
		if v.Global != "" && p.Parent == nil {
			topics = append(topics, v.Global)
		}
	}
	slices.Sort(topics)
	return slices.Compact(topics)
}

// InputTopics lists the user's topics that the topology reads.
func (p *Plan) InputTopics() []string {
	topics := p.GlobalTopics()
	for _, sub := range p.Subs {
		for _, in := range sub.Inputs {
			if in.Writer == nil {
				topics = append(topics, in.Topic)
			}
		}
	}
	return sortedSet(topics)
}

// InternalTopics lists its changelog, repartition and forward topics.
func (p *Plan) InternalTopics() (topics []string) {
	for _, sub := range p.Subs {
		topics = append(topics, p.internalTopics(sub)...)
	}
	return topics
}

// internalTopics lists those that a sub-topology reads, its changelogs first.
func (p *Plan) internalTopics(sub *Sub) (topics []string) {
	for _, s := range sub.Stores {
		topics = append(topics, p.ChangelogTopic(s.Name))
	}
	for _, in := range sub.Inputs {
		if in.Writer != nil {
			topics = append(topics, in.Topic)
		}
	}
	return topics
}

// OutputTopics lists the user's topics that it writes, as far as the graph names them.
func (p *Plan) OutputTopics() []string {
	topics := []string{p.Graph.DeadLetters}
	for _, n := range p.Graph.Nodes {
		topics = append(topics, n.Sink)
	}
	return sortedSet(topics)
}

// UserTopics lists both.
func (p *Plan) UserTopics() []string { return sortedSet(append(p.InputTopics(), p.OutputTopics()...)) }

func sortedSet(topics []string) []string {
	slices.Sort(topics)
	return slices.DeleteFunc(slices.Compact(topics), func(t string) bool { return t == "" })
}

// SetVersion makes the plan that of a side-by-side run. It refuses one that reads what it
// writes, as there is no telling whether the version or the original should be read.
func (p *Plan) SetVersion(version string) error {
	p.Version = version
	for _, topic := range p.InputTopics() {
		if version != "" && slices.Contains(p.OutputTopics(), topic) {
			return fmt.Errorf("the topology both writes and reads topic %s, so it cannot run side by side; use Stream.Repartition in its place, or leave Config.Version empty and name the new topics yourself", topic)
		}
	}
	return nil
}
