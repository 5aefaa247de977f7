package startup

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/kappa/kappa/internal/base/eventtime"
	"github.com/kappa/kappa/internal/graph/manifest"
	"github.com/kappa/kappa/internal/graph/plan"
	"github.com/kappa/kappa/internal/graph/storespec"
	"github.com/kappa/kappa/internal/kafka"
	"github.com/kappa/kappa/internal/kafka/wire"
	"github.com/kappa/kappa/internal/runtime/control"
	"github.com/kappa/kappa/internal/runtime/reset"
	"github.com/kappa/kappa/internal/task/progress"
)

// checkOffsets refuses to go on from offsets that were moved or deleted under existing state,
// and returns the committed marks. locked says that the caller holds the lock.
//
// Each task checks its own state when it opens. But a stateless task that was
// rewound would count twice into the state of others, behind a repartition.
func (a *App) checkOffsets(ctx context.Context, locked bool) (progress.Board, error) {
	client, p, m, inputs := a.Client, a.Plan, manifest.Of(a.Plan), a.Plan.InputPartitions()
	// The log comes first, since it tells of commits after they are made.
	log, err := readControl(ctx, client, p.App)
	if err != nil {
		return nil, err
	}
	offsets, err := client.CommittedOffsets(ctx, p.App, inputs, false)
	if err != nil {
		return nil, err
	}
	board, err := progress.NewBoard(offsets)
	if err != nil {
		return nil, err
	}
	if len(reset.Moved(m, offsets)) > 0 {
		accept := func(ctx context.Context, log control.Log) error { return acceptPresets(ctx, client, m, inputs, log) }
		if locked {
			err = accept(ctx, log)
		} else {
			err = control.Locked(ctx, client, p.App, accept)
		}
		if err != nil {
			return nil, err
		}
	}
	if err := checkImported(m, log, board); err != nil {
		return nil, err
	}
	if err := checkOrphans(ctx, client, p, board); err != nil {
		return nil, err
	}
	uncommitted := slices.DeleteFunc(inputs, func(part wire.Partition) bool { _, ok := offsets[part]; return ok })
	return board, checkVanished(ctx, client, m, log, uncommitted)
}

// acceptPresets marks offsets that another tool has set before there is any state. Unmarked,
// those of tasks that have yet to commit would look like a rewind once others have state.
//
// It runs under the lock, so that no instance has joined and committed since the offsets were read.
func acceptPresets(ctx context.Context, client *kafka.Client, m *manifest.Manifest, inputs []wire.Partition, log control.Log) error {
	if err := checkIntent(m.App, log); err != nil {
		return err
	}
	offsets, err := client.CommittedOffsets(ctx, m.App, inputs, false)
	if err != nil {
		return err
	}
	presets := map[wire.Partition]wire.Offset{}
	for _, p := range reset.Moved(m, offsets) {
		presets[p] = progress.Preset(offsets[p].Next)
	}
	if err := checkRewind(ctx, client, m, offsets); err != nil {
		return err
	}
	// During a deployment the group has members, and the offsets stay as they are.
	if err := client.CommitOffsets(ctx, m.App, presets); !kafka.Superseded(err) {
		return err
	}
	return nil
}

func checkRewind(ctx context.Context, client *kafka.Client, m *manifest.Manifest, offsets map[wire.Partition]wire.Offset) error {
	rewind, err := reset.Rewound(ctx, client, m, offsets)
	if rewind == nil {
		return err
	}
	return fmt.Errorf("%w: the offset of %s was set by another tool while %s holds state, so input could be counted twice. "+
		"Either discard the state with `%s`, as Config.ResetOnRewind would at a start, or start over under a new Config.ID",
		ErrStateMismatch, rewind.Input, rewind.State, reset.Command(m.App, reset.Current))
}

// checkImported refuses a first start that would leave imported rows unread.
func checkImported(m *manifest.Manifest, log control.Log, board progress.Board) error {
	imported, err := log.Imported()
	if imported == nil || len(board) > 0 {
		return err
	}
	for _, topic := range slices.Sorted(maps.Keys(imported.Ends)) {
		if !slices.ContainsFunc(m.Internal, func(t manifest.Internal) bool { return t.Topic == topic && t.Store == storespec.KeyValueKind }) {
			return mismatch(m.App, "rows were imported into %s, which belongs to no key-value store of this topology; "+
				"give the store the name that it was imported under, or import again after `kappa delete %s`", topic, m.App)
		}
	}
	return nil
}

// checkVanished refuses a source partition that has fed state and lost its offset. In front of a
// repartition, nothing else tells that from one that has yet to be read.
func checkVanished(ctx context.Context, client *kafka.Client, m *manifest.Manifest, log control.Log, uncommitted []wire.Partition) error {
	gone, _ := log.SplitRead(uncommitted)
	if len(gone) == 0 {
		return nil
	}
	// The first commit may only just be ending.
	stable, err := client.CommittedOffsets(ctx, m.App, gone, true)
	if err != nil {
		return err
	}
	harmless := map[string]bool{}
	for _, p := range gone {
		if _, ok := stable[p]; ok || harmless[p.Topic] {
			continue
		}
		switch state, err := reset.StateBehind(ctx, client, m, p.Topic); {
		case err != nil:
			return err
		case state != nil:
			return mismatch(m.App, "%s holds state, but the offset of %s is gone, so that partition would be counted again on top", state, p)
		}
		harmless[p.Topic] = true
	}
	return nil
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
	used, err := reset.FirstWritten(ctx, client, p.App, unmarked(board))
	if used == nil {
		return err
	}
	// Another instance may have made the task's first commit since the board was read.
	if board, err = readBoard(ctx, client, p, true); err != nil {
		return err
	}
	if slices.Contains(unmarked(board), *used) {
		return orphaned(p.App, *used)
	}
	return nil
}

// readBoard returns the committed marks. stable is as for CommittedOffsets.
func readBoard(ctx context.Context, client *kafka.Client, p *plan.Plan, stable bool) (progress.Board, error) {
	offsets, err := client.CommittedOffsets(ctx, p.App, p.InputPartitions(), stable)
	if err != nil {
		return nil, err
	}
	return progress.NewBoard(offsets)
}

// CheckNotClosed refuses to read on after time has been ended, when every record
// would be late.
func CheckNotClosed(p *plan.Plan, board progress.Board) error {
	for _, sub := range p.Subs {
		for in, part := range p.AllInputs([]*plan.Sub{sub}) {
			if sub.Flow.Timed && in.Writer == nil && board.Mark(part).Watermark == eventtime.End {
				return fmt.Errorf("a bounded run closed all of application %q's windows, so any further record would be late; run `%s`, or start over under a new Config.ID",
					p.App, reset.Command(p.App, reset.Earliest))
			}
		}
	}
	return nil
}
