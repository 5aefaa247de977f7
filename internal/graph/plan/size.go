package plan

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/kappa/kappa/internal/kafka/wire"
	"github.com/kappa/kappa/internal/state"
)

// TaskID names one sub-topology on one partition.
type TaskID = state.TaskID

// Size sets the number of tasks and of internal partitions. counts has the partitions of the user's
// topics, and of the internal ones that exist.
//
// A sub-topology without state has a task for each partition. One with state keeps the tasks that it
// began with, whatever becomes of its input. It begins with as many as the user gave its repartition, or
// as its largest source has partitions, or else as there are tasks that write to it.
func (p *Plan) Size(counts map[string]int32) error {
	p.Partitions = map[string]int32{}
	fixed := map[*Sub]bool{}
	var errs []error
	for _, sub := range p.Subs {
		sub.Tasks = 0
		for _, in := range sub.Inputs {
			p.Partitions[in.Topic] = cmp.Or(in.Stated(), counts[in.Topic])
			sub.Tasks = max(sub.Tasks, p.Partitions[in.Topic])
		}
		if len(sub.Stores) > 0 {
			errs = append(errs, p.sizeState(sub, counts))
			fixed[sub] = sub.Tasks > 0
		}
	}
	for grew := true; grew; {
		grew = false
		for _, sub := range p.Subs {
			for _, in := range sub.Inputs {
				if !fixed[sub] && p.Partitions[in.Topic] == 0 && in.Writer != nil && in.Writer.Tasks > sub.Tasks {
					sub.Tasks, grew = in.Writer.Tasks, true
				}
			}
		}
	}
	for _, sub := range p.Subs {
		for _, topic := range p.internalTopics(sub) {
			if len(sub.Stores) > 0 || p.Partitions[topic] == 0 {
				p.Partitions[topic] = sub.Tasks
			}
		}
	}
	for _, topic := range p.GlobalTopics() {
		p.Partitions[topic] = counts[topic]
	}
	return errors.Join(errs...)
}

// Stated returns the number of partitions that the user gave a repartition, or 0.
func (in Input) Stated() int32 {
	if r := in.Node.Source.Repartition; r != nil {
		return r.Partitions
	}
	return 0
}

// sizeState sets the tasks of a sub-topology with stores, if anything but its writers decides them.
func (p *Plan) sizeState(sub *Sub, counts map[string]int32) error {
	var existing, stated int32
	for _, topic := range p.internalTopics(sub) {
		existing = cmp.Or(existing, counts[topic])
	}
	for _, in := range sub.Inputs {
		if n := in.Stated(); n != 0 && stated != 0 && n != stated {
			return fmt.Errorf("store %q is fed by repartitions of %d and of %d partitions; give them the same number, or give one of them 0", sub.Stores[0].Name, stated, n)
		}
		stated = cmp.Or(stated, in.Stated())
	}
	widest := sub.Tasks
	sub.Tasks = cmp.Or(stated, existing, widest)
	for _, in := range sub.Inputs {
		if n := counts[in.Topic]; p.Assumes(in) && n != sub.Tasks {
			return fmt.Errorf("topic %s has %d partitions and store %q has %d tasks, so its records cannot all be where AssumePartitioned promises; take that call out, and they are sent to their keys' tasks",
				in.Topic, n, sub.Stores[0].Name, sub.Tasks)
		}
	}
	if widest < sub.Tasks && !slices.ContainsFunc(sub.Inputs, func(in Input) bool { return in.Writer != nil }) {
		return fmt.Errorf("store %q has %d tasks, and its input has partitions for only %d; reset the application", sub.Stores[0].Name, sub.Tasks, widest)
	}
	return nil
}

// Tasks yields every task.
func (p *Plan) Tasks() iter.Seq2[*Sub, TaskID] {
	return func(yield func(*Sub, TaskID) bool) {
		for _, sub := range p.Subs {
			for i := range sub.Tasks {
				if !yield(sub, TaskID{Sub: sub.ID, Partition: i}) {
					return
				}
			}
		}
	}
}

// Inputs yields the partitions that one task reads. There is at least one. A topic's partitions are
// dealt to the tasks in turn.
func (p *Plan) Inputs(sub *Sub, task int32) iter.Seq2[Input, wire.Partition] {
	return func(yield func(Input, wire.Partition) bool) {
		for _, in := range sub.Inputs {
			for i := task; i < p.Partitions[in.Topic]; i += sub.Tasks {
				if !yield(in, wire.Partition{Topic: in.Topic, Index: i}) {
					return
				}
			}
		}
	}
}

// AllInputs yields the partitions that the tasks of subs read.
func (p *Plan) AllInputs(subs []*Sub) iter.Seq2[Input, wire.Partition] {
	return func(yield func(Input, wire.Partition) bool) {
		for _, sub := range subs {
			for _, in := range sub.Inputs {
				for i := range p.Partitions[in.Topic] {
					if !yield(in, wire.Partition{Topic: in.Topic, Index: i}) {
						return
					}
				}
			}
		}
	}
}

// Changelogs returns the changelog partitions of one task, in the order of
// sub.Stores.
func (p *Plan) Changelogs(sub *Sub, partition int32) []wire.Partition {
	parts := make([]wire.Partition, len(sub.Stores))
	for i, s := range sub.Stores {
		parts[i] = wire.Partition{Topic: p.ChangelogTopic(s.Name), Index: partition}
	}
	return parts
}

// InputPartitions returns every partition that a task reads.
func (p *Plan) InputPartitions() (parts []wire.Partition) {
	for _, part := range p.AllInputs(p.Subs) {
		parts = append(parts, part)
	}
	return parts
}
