package worker

import (
	"context"
	"errors"
	"fmt"

	"github.com/kappa/kappa/internal/plan"
	"github.com/kappa/kappa/internal/progress"
	"github.com/kappa/kappa/internal/wire"
)

// readMarks fills in the task's marks. If it has committed before, resumed is true
// and last is one of the marks of that commit.
func (e *Env) readMarks(ctx context.Context, sl *slot) (last progress.Mark, resumed bool, err error) {
	offsets, err := e.Client.CommittedOffsets(ctx, e.Plan.App, e.inputs(sl.id), true)
	if err != nil {
		return last, false, err
	}
	for in, p := range e.Plan.Inputs(sl.sub, sl.id.Partition) {
		offset, committed := offsets[p]
		mark, err := progress.Parse(offset)
		topic, start := e.Topics.Fingerprint(p.Topic), in.Node.Source.Start
		switch {
		case err != nil && !errors.Is(err, progress.ErrForeign):
			return last, false, fmt.Errorf("%s: %w", p, err)
		case mark.Topic != 0 && topic != 0 && mark.Topic != topic:
			// Kafka forgets a deleted topic's offsets, but a commit may have been on its way.
			e.Logger.Warn("ignoring an offset in an earlier topic of the same name", "partition", p.String())
			committed, start = false, plan.Earliest
		case err == nil:
			last, resumed, sl.config.Marks[p] = mark, true, mark
			continue
		case progress.Earliest(offset):
			committed, start = false, plan.Earliest
		}
		if !committed {
			if offset.Next, err = e.startOffset(ctx, p, start); err != nil {
				return last, false, err
			}
		}
		mark = progress.Start(offset.Next)
		mark.Topic, mark.Width = topic, e.Plan.Partitions[p.Topic]
		sl.config.Marks[p], sl.config.Fresh = mark, true
	}
	return last, resumed, nil
}

// startOffset returns where to begin in a partition that has no offset. One that was added
// since the application first read its topic has only records that are news.
func (e *Env) startOffset(ctx context.Context, p wire.Partition, start plan.Start) (int64, error) {
	if first := (wire.Partition{Topic: p.Topic}); start != plan.Earliest && p != first {
		committed, err := e.Client.CommittedOffsets(ctx, e.Plan.App, []wire.Partition{first}, false)
		if err != nil {
			return 0, err
		}
		if mark, err := progress.Parse(committed[first]); err == nil && p.Index >= mark.Width {
			start = plan.Earliest
		}
	}
	var offsets map[wire.Partition]int64
	var err error
	switch parts := []wire.Partition{p}; start {
	case plan.Earliest:
		offsets, err = e.Client.StartOffsets(ctx, parts)
	case plan.Latest:
		offsets, err = e.Client.StableOffsets(ctx, parts)
	default:
		offsets, err = e.Client.OffsetsAt(ctx, parts, int64(start))
	}
	return offsets[p], err
}
