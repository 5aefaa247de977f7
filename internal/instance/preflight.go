package instance

import (
	"context"
	"fmt"

	"github.com/kappa/kappa/internal/core"
	"github.com/kappa/kappa/internal/kafka"
	"github.com/kappa/kappa/internal/plan"
	"github.com/kappa/kappa/internal/progress"
	"github.com/kappa/kappa/internal/wire"
	"github.com/kappa/kappa/internal/worker"
)

func allInputs(p *plan.Plan) []wire.Partition {
	var parts []wire.Partition
	for _, part := range p.AllInputs(p.Subs) {
		parts = append(parts, part)
	}
	return parts
}

// checkOffsets refuses to go on from offsets that were moved under existing state,
// and returns the committed marks.
//
// Each task checks its own state when it opens. But a stateless task that was
// rewound would count twice into the state of others, behind a repartition.
func checkOffsets(ctx context.Context, client *kafka.Client, p *plan.Plan) (progress.Board, error) {
	offsets, err := client.CommittedOffsets(ctx, p.App, allInputs(p), false)
	if err != nil {
		return nil, err
	}
	board, err := progress.NewBoard(offsets)
	if err != nil {
		return nil, err
	}
	for _, sub := range p.Subs {
		for _, part := range p.AllInputs([]*plan.Sub{sub}) {
			_, committed := offsets[part]
			if _, ours := board[part]; ours || !committed {
				continue
			}
			used, err := usedChangelog(ctx, client, p, sub.Flow)
			if err != nil {
				return nil, err
			}
			if used != nil {
				return nil, worker.Mismatch(p.App, "the offset of %s was set by another tool while %s holds state, so input could be counted twice", part, used)
			}
			break
		}
	}
	return board, nil
}

// usedChangelog returns one of the flow's changelog partitions that is not empty.
func usedChangelog(ctx context.Context, client *kafka.Client, p *plan.Plan, flow *plan.Flow) (*wire.Partition, error) {
	var changelogs []wire.Partition
	for _, sub := range flow.Subs {
		for i := range sub.Tasks {
			changelogs = append(changelogs, p.Changelogs(sub, i)...)
		}
	}
	starts, err := client.StartOffsets(ctx, changelogs)
	if err != nil {
		return nil, err
	}
	ends, err := client.HighWatermarks(ctx, changelogs)
	for _, part := range changelogs {
		if ends[part] > starts[part] {
			return &part, nil
		}
	}
	return nil, err
}

// checkNotClosed refuses to read on after time has been ended, when every record
// would be late.
func checkNotClosed(p *plan.Plan, board progress.Board) error {
	for _, sub := range p.Subs {
		for in, part := range p.AllInputs([]*plan.Sub{sub}) {
			if sub.Flow.Timed && in.Writer == nil && board.Mark(part).Watermark == core.End {
				return fmt.Errorf("a bounded run closed all of application %q's windows, so any further record would be late; start over under a new Config.ID", p.App)
			}
		}
	}
	return nil
}
