package task

import (
	"slices"

	"github.com/kappa/kappa/internal/base/eventtime"
	"github.com/kappa/kappa/internal/graph/flow"
	"github.com/kappa/kappa/internal/graph/plan"
	"github.com/kappa/kappa/internal/kafka/wire"
)

// A record whose key's state is at another task goes there through its source's forward topic. That is done in
// its turn, unless lookups may be waiting for it. Tasks would then wait for each other, so one that cannot
// go on reads its tables ahead, and passes over what it has forwarded when that comes again.

// forward writes the decoded record, which is misplaced, to the task of its key.
func (in *Input) forward(r *wire.Record) error {
	err := in.reader.(plan.Forwarder).Forward(r, &in.meta)
	if err == nil {
		in.mark.Forwarded++
	}
	return err
}

// sentBeforeRescale reports that the decoded record was forwarded ahead while there were other tasks.
func (in *Input) sentBeforeRescale(r *wire.Record) bool {
	sent := in.mark.Rescaled
	if r.Offset >= sent.Until {
		return false
	}
	// A record that could not be placed was not forwarded.
	task, err := in.reader.(plan.Forwarder).TaskAmong(r, sent.Tasks)
	return err == nil && task >= 0 && task != in.Partition.Index%sent.Tasks
}

// forwardAhead begins to read a table ahead, if the task is held up and has records of it that others may be waiting for.
func (t *Task) forwardAhead() {
	if !t.leading && !slices.ContainsFunc(t.inputs, func(in *Input) bool { return in.spec.Forward && in.backlog.Pending() }) {
		return
	}
	for _, in := range t.inputs {
		if end := min(in.high, in.bound); in.awaitedAhead && !in.paused() && len(in.records) > 0 && in.mark.Ahead < end {
			in.beginAhead(end, false)
			return
		}
	}
}

// selfContained reports that the node's records in this task have all come from the task's own
// partitions, and none has gone to another. First results need not wait for other tasks then.
func (t *Task) selfContained(n *node) bool {
	return len(n.sources) == 2 && !slices.ContainsFunc(n.sources, func(in *Input) bool {
		return t.ws.plan.Partitions[in.Partition.Topic] != t.sub.Tasks || in.mark.Forwarded > 0 || in.spec.Forward && max(in.high, in.mark.Next) > 0
	})
}

// sourceProgress returns how far time has come in the partitions that a node reads, and its early watermark. A
// source with fewer partitions than there are tasks holds nothing back.
func (t *Task) sourceProgress(n *node) (all flow.Progress, early int64) {
	all, early = flow.Progress{Watermark: eventtime.End, LogWatermark: eventtime.End, Idle: n.idleCheck == nil || n.idleCheck.passed}, eventtime.End
	for _, in := range n.sources {
		p := in.progress()
		if all = lowest(all, p); !in.spec.Forward || !t.selfContained(n) {
			early = min(early, max(in.early, p.Watermark))
		}
	}
	return all, early
}

func lowest(a, b flow.Progress) flow.Progress {
	return flow.Progress{Watermark: min(a.Watermark, b.Watermark), LogWatermark: min(a.LogWatermark, b.LogWatermark), Idle: a.Idle && b.Idle}
}

// beginForwarding starts the forward topic of a task that has state from before it had one at the watermarks
// which that state has seen. What they closed then stays closed.
func (t *Task) beginForwarding() {
	for _, in := range t.inputs {
		if !in.spec.Forward || in.mark.Changelog > 0 {
			continue
		}
		// A task commits all its marks together, so any that tells of changelogs is older than this topic.
		for _, source := range in.node.sources {
			if m := &source.mark; m.Changelog > 0 {
				in.mark.Watermark, in.mark.LogWatermark = max(in.mark.Watermark, m.Watermark), max(in.mark.LogWatermark, m.LogWatermark)
			}
		}
	}
}
