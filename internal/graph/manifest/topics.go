package manifest

import (
	"slices"
	"strings"

	"github.com/kappa/kappa/internal/kafka/wire"
)

// Sources returns the user's topics that tasks read.
func (m *Manifest) Sources() (topics []string) {
	for _, sub := range m.Subs {
		for _, in := range sub.Inputs {
			if !in.Repartition {
				topics = append(topics, in.Topic)
			}
		}
	}
	return topics
}

// InputTopics returns the sources and the repartitions.
func (m *Manifest) InputTopics() (topics []string) {
	for _, sub := range m.Subs {
		for _, in := range sub.Inputs {
			topics = append(topics, in.Topic)
		}
	}
	return topics
}

// InternalTopics returns the changelogs and repartitions, retired ones too.
func (m *Manifest) InternalTopics() (topics []string) {
	for _, in := range m.Internal {
		topics = append(topics, in.Topic)
	}
	return topics
}

// OutputTopics returns the names of the outputs.
func (m *Manifest) OutputTopics() (topics []string) {
	for _, out := range m.Outputs {
		topics = append(topics, out.Topic)
	}
	return topics
}

// Task returns the number of the task that reads a partition of one of the sub-topology's inputs.
func (s Sub) Task(partition int32) int32 { return partition % max(s.Tasks, 1) }

// Writer returns the index of the node that writes a topic, or -1.
func (m *Manifest) Writer(topic string) int {
	return slices.IndexFunc(m.Nodes, func(n Node) bool { return n.Writes == topic })
}

// ForwardOf returns the forward topic of the source that reads an input, if that has one.
func (m *Manifest) ForwardOf(in Input) (Internal, bool) {
	if i := slices.IndexFunc(m.Internal, func(t Internal) bool { return t.Forward && t.Name == in.Node() && !t.Retired }); i >= 0 {
		return m.Internal[i], true
	}
	return Internal{}, false
}

// LetterTopics returns those of the dead letters and of the records that are set aside.
func (m *Manifest) LetterTopics() (topics []string) {
	for _, out := range m.Outputs {
		if out.DeadLetters {
			topics = append(topics, out.Topic)
		}
	}
	if m.SetAside != "" {
		topics = append(topics, m.SetAside)
	}
	return topics
}

// Durable returns the name after which a store's changelog is named.
func (m *Manifest) Durable(t Internal) string {
	return strings.TrimSuffix(strings.TrimPrefix(t.Topic, m.App+"-"), "-changelog")
}

// InputPartitions returns every partition that a task reads.
func (m *Manifest) InputPartitions() (parts []wire.Partition) {
	for _, sub := range m.Subs {
		for _, in := range sub.Inputs {
			parts = append(parts, wire.Partitions(in.Topic, in.Partitions)...)
		}
	}
	return parts
}

// SourcePartitions returns those of the user's topics.
func (m *Manifest) SourcePartitions() []wire.Partition {
	sources := m.Sources()
	return slices.DeleteFunc(m.InputPartitions(), func(p wire.Partition) bool { return !slices.Contains(sources, p.Topic) })
}
