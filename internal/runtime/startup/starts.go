package startup

import (
	"context"
	"fmt"
	"slices"

	"github.com/kappa/kappa/internal/graph/plan"
	"github.com/kappa/kappa/internal/kafka/wire"
	"github.com/kappa/kappa/internal/runtime/control"
	"github.com/kappa/kappa/internal/runtime/reset"
	"github.com/kappa/kappa/internal/task/progress"
)

// A log's ends move, so a start that was looked up anew after each abort would pass over records.
// It is looked up once and kept in the control topic. That topic also says which partitions have
// had an offset, and the start is never used for those again.

// FixStarts settles where the application begins in each input that is wanted, unless that is
// settled already. It refuses an input that has lost its offsets.
func (a *App) FixStarts(ctx context.Context, wanted func(plan.Start) bool) error {
	var parts []wire.Partition
	starts, byTopic := map[string]plan.Start{}, map[string][]wire.Partition{}
	for in, p := range a.Plan.AllInputs(a.Plan.Subs) {
		if wanted(in.Start()) {
			parts, starts[p.Topic], byTopic[p.Topic] = append(parts, p), in.Start(), append(byTopic[p.Topic], p)
		}
	}
	if len(parts) == 0 {
		return nil
	}
	log, err := control.Read(ctx, a.Client, a.Plan.App)
	if err != nil {
		return err
	}
	offsets, err := a.Client.CommittedOffsets(ctx, a.Plan.App, parts, false)
	if err != nil {
		return err
	}
	var records []control.Record
	for topic, start := range starts {
		news, err := a.fixStart(ctx, log, start, byTopic[topic], offsets)
		if err != nil {
			return err
		}
		records = append(records, news...)
	}
	if len(records) == 0 {
		return nil
	}
	return control.Write(ctx, a.Client, a.Plan.App, records...)
}

// fixStart returns what the log lacks about one topic.
func (a *App) fixStart(ctx context.Context, log control.Log, start plan.Start, parts []wire.Partition, offsets map[wire.Partition]wire.Offset) ([]control.Record, error) {
	topic := parts[0].Topic
	fixed, remade, err := log.Start(topic, a.Topics.Fingerprint(topic))
	if err != nil {
		return nil, err
	}
	var marked, uncommitted []wire.Partition
	width := int32(len(parts))
	for _, p := range parts {
		offset, committed := offsets[p]
		switch mark, err := progress.Parse(offset); {
		case !committed:
			uncommitted = append(uncommitted, p)
		case err != nil:
		case a.outdated(p, mark):
			remade = remade || fixed == nil
		default:
			marked, width = append(marked, p), min(width, mark.Width)
		}
	}
	var records []control.Record
	if remade {
		// All that a topic made anew holds is news.
		records, log, start = log.Forget(topic), nil, plan.Earliest
	}
	if err := a.checkNeverRead(ctx, log, uncommitted); err != nil {
		return nil, err
	}
	if fixed == nil {
		if fixed, err = a.lookUpStart(ctx, start, parts, width); err != nil {
			return nil, err
		}
		records = append(records, fixed.Record(topic))
	}
	// An instance may have died between a first commit and its note.
	_, unnoted := log.SplitRead(marked)
	return append(records, control.MarkRead(unnoted)...), nil
}

// lookUpStart returns where start is now. Partitions from width on were added since the
// application first read the topic, and have only records that are news.
func (a *App) lookUpStart(ctx context.Context, start plan.Start, parts []wire.Partition, width int32) (*control.Start, error) {
	if p := a.Plan; p.Parent != nil && slices.Contains(p.InputTopics(), parts[0].Topic) {
		return a.parentStart(ctx, parts[0].Topic)
	}
	first, err := a.Client.StartOffsets(ctx, parts)
	at := first
	switch {
	case err != nil || start == plan.Earliest:
	case start == plan.Latest:
		at, err = a.Client.StableOffsets(ctx, parts)
	default:
		at, err = a.Client.OffsetsAt(ctx, parts, int64(start))
	}
	s := &control.Start{Topic: a.Topics.Fingerprint(parts[0].Topic), First: make([]int64, len(parts)), At: make([]int64, len(parts))}
	for _, p := range parts {
		if s.First[p.Index], s.At[p.Index] = first[p], at[p]; p.Index >= width {
			s.At[p.Index] = first[p]
		}
	}
	return s, err
}

// checkNeverRead refuses partitions that have no offset and have had one. It asks for the offsets
// itself, after log was read, since that tells of commits only once they are made.
func (a *App) checkNeverRead(ctx context.Context, log control.Log, parts []wire.Partition) error {
	read, _ := log.SplitRead(parts)
	offsets, err := a.Client.CommittedOffsets(ctx, a.Plan.App, read, true)
	gone := slices.DeleteFunc(read, func(p wire.Partition) bool { _, ok := offsets[p]; return ok })
	if err != nil || len(gone) == 0 {
		return err
	}
	return fmt.Errorf("%w: the offset of %s has expired or was deleted, so records would be repeated or passed over. "+
		"Stop every instance and say where to go on: with `%s`, whose --to also takes latest, a time or offsets, and which discards any state; "+
		"or, where the topic feeds no state, with kafka-consumer-groups --reset-offsets. Or start over under a new Config.ID",
		ErrStateMismatch, gone[0], reset.Command(a.Plan.App, reset.Earliest))
}

// startOffset returns where to begin in a partition that has no offset. With earliest, that is
// its beginning whatever the source chose.
func (a *App) startOffset(ctx context.Context, log control.Log, p wire.Partition, earliest bool) (int64, error) {
	fixed, _, err := log.Start(p.Topic, a.Topics.Fingerprint(p.Topic))
	switch {
	case err != nil:
		return 0, err
	case fixed == nil:
		// The application was reset while this instance was no member.
		parts := []wire.Partition{p}
		starts, err := a.Client.StartOffsets(ctx, parts)
		return starts[p], err
	case int(p.Index) >= min(len(fixed.First), len(fixed.At)):
		// The partition was added later.
		return 0, nil
	case earliest:
		return fixed.First[p.Index], nil
	}
	return fixed.At[p.Index], nil
}
