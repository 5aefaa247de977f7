package instance

import (
	"context"
	"fmt"
	"slices"

	"github.com/kappa/kappa/internal/changelog"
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
func (in *Instance) checkOffsets(ctx context.Context, env *worker.Env) (progress.Board, error) {
	client, p := env.Client, in.plan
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
	return board, checkOrphans(ctx, client, p, board)
}

// usedChangelog returns one of the flow's changelog partitions that holds state.
func usedChangelog(ctx context.Context, client *kafka.Client, p *plan.Plan, flow *plan.Flow) (*wire.Partition, error) {
	var changelogs []wire.Partition
	for _, sub := range flow.Subs {
		for i := range sub.Tasks {
			changelogs = append(changelogs, p.Changelogs(sub, i)...)
		}
	}
	return changelog.FirstUsed(ctx, client, changelogs)
}

// checkOrphans refuses state whose task has no offsets. The task would refuse it too,
// but by then those before it would have begun to repartition their input again.
func checkOrphans(ctx context.Context, client *kafka.Client, p *plan.Plan, board progress.Board) error {
	unmarked := func(board progress.Board) (changelogs []wire.Partition) {
		for sub, id := range p.Tasks() {
			marked := false
			for _, part := range p.Inputs(sub, id.Partition) {
				_, ok := board[part]
				marked = marked || ok
			}
			if !marked {
				changelogs = append(changelogs, p.Changelogs(sub, id.Partition)...)
			}
		}
		return changelogs
	}
	used, err := changelog.FirstUsed(ctx, client, unmarked(board))
	if used == nil {
		return err
	}
	// Another instance may have made the task's first commit since the board was read.
	if board, err = readBoard(ctx, client, p, true); err != nil {
		return err
	}
	if slices.Contains(unmarked(board), *used) {
		return worker.Orphaned(p.App, *used)
	}
	return nil
}

// readBoard returns the committed marks. stable is as for CommittedOffsets.
func readBoard(ctx context.Context, client *kafka.Client, p *plan.Plan, stable bool) (progress.Board, error) {
	offsets, err := client.CommittedOffsets(ctx, p.App, allInputs(p), stable)
	if err != nil {
		return nil, err
	}
	return progress.NewBoard(offsets)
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
