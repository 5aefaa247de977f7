package manifest

import "slices"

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
