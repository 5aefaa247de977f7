package startup

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/kappa/kappa/internal/graph/plan"
	"github.com/kappa/kappa/internal/kafka/wire"
	"github.com/kappa/kappa/internal/runtime/control"
	"github.com/kappa/kappa/internal/task/progress"
)

// readMarks fills in the task's marks. If it has committed before, resumed is true
// and last is one of the marks of that commit.
func (a *App) readMarks(ctx context.Context, id plan.TaskID, s *Start) (last progress.Mark, resumed bool, err error) {
	inputs := a.inputs(id)
	offsets, err := a.offsets.Ask(ctx, inputs, func(ctx context.Context, parts []wire.Partition) (map[wire.Partition]wire.Offset, error) {
		return a.Client.CommittedOffsets(ctx, a.Plan.App, parts, true)
	})
	if err != nil {
		return last, false, err
	}
	readLog := sync.OnceValues(func() (control.Log, error) {
		return a.logs.Ask(ctx, nil, func(ctx context.Context, _ []struct{}) (control.Log, error) {
			return control.Read(ctx, a.Client, a.Plan.App)
		})
	})
	for _, p := range inputs {
		offset, committed := offsets[p]
		mark, err := progress.Parse(offset)
		earliest := progress.Earliest(offset)
		switch {
		case err != nil && !errors.Is(err, progress.ErrForeign):
			return last, false, fmt.Errorf("%s: %w", p, err)
		case a.outdated(p, mark):
			a.Logger.Warn("ignoring an offset in an earlier topic of the same name", "partition", p.String())
			earliest = true
		case err == nil:
			last, resumed, s.Marks[p] = mark, true, mark
			continue
		}
		if !committed || earliest {
			log, err := readLog()
			if err == nil && !committed {
				err = a.checkNeverRead(ctx, log, []wire.Partition{p})
			}
			if err == nil {
				offset.Next, err = a.startOffset(ctx, log, p, earliest)
			}
			if err != nil {
				return last, false, err
			}
		}
		mark = progress.Start(offset.Next)
		mark.Topic, mark.Width = a.Topics.Fingerprint(p.Topic), a.Plan.Partitions[p.Topic]
		s.Marks[p], s.Fresh = mark, true
	}
	return last, resumed, nil
}

// outdated reports that a mark is from an earlier topic of the same name. Kafka forgets a
// deleted topic's offsets, but a commit may have been on its way.
func (a *App) outdated(p wire.Partition, mark progress.Mark) bool {
	topic := a.Topics.Fingerprint(p.Topic)
	return mark.Topic != 0 && topic != 0 && mark.Topic != topic
}
