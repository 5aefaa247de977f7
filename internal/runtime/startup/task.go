package startup

import (
	"context"
	"hash/crc32"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/kappa/kappa/internal/graph/plan"
	"github.com/kappa/kappa/internal/kafka/wire"
	"github.com/kappa/kappa/internal/runtime/reset"
	"github.com/kappa/kappa/internal/state/changelog"
	"github.com/kappa/kappa/internal/task/progress"
)

// Start is where a task goes on from.
type Start struct {
	Marks map[wire.Partition]progress.Mark
	// Fresh says that some of the marks have not been committed.
	Fresh bool
	// Lineage and Stores go into each mark that it commits.
	Lineage    uint64
	Stores     uint32
	Changelogs []changelog.Target
}

// Task finds where a task left off. The order matters: once the offsets are stable the last owner
// can commit no more, and only then is a changelog's end the end of the task's state.
func (a *App) Task(ctx context.Context, id plan.TaskID) (s Start, err error) {
	sub := a.Plan.Sub(id.Sub)
	changelogs := a.Plan.Changelogs(sub, id.Partition)
	s = Start{Marks: map[wire.Partition]progress.Mark{}, Stores: storesChecksum(sub)}
	last, resumed, err := a.readMarks(ctx, id, &s)
	if err != nil {
		return s, err
	}
	if s.Lineage = last.Lineage; !resumed {
		s.Lineage = rand.Uint64() //nolint:gosec // it only has to differ
	}
	if s.Changelogs, err = a.targets(ctx, changelogs, s.Lineage); err != nil {
		return s, err
	}
	var sum int64
	for _, t := range s.Changelogs {
		sum += t.End
	}
	if !resumed && sum > 0 {
		used, err := reset.FirstWritten(ctx, a.Client, a.Plan.App, changelogs)
		if err != nil {
			return s, err
		}
		if used != nil {
			return s, orphaned(a.Plan.App, *used)
		}
	}
	if last.Stores == s.Stores && sum < last.Changelog {
		err = mismatch(a.Plan.App, "the changelogs %v had reached offset %d in all and now end at %d, so state has been deleted", changelogs, last.Changelog, sum)
	}
	return s, err
}

// Standby returns the changelogs of a task that runs elsewhere. Before its first commit, a task has
// no lineage, and they are not ready.
func (a *App) Standby(ctx context.Context, id plan.TaskID) (changelogs []changelog.Target, ready bool, err error) {
	offsets, err := a.Client.CommittedOffsets(ctx, a.Plan.App, a.inputs(id), false)
	if err != nil {
		return nil, false, err
	}
	for _, offset := range offsets {
		if mark, err := progress.Parse(offset); err == nil {
			changelogs, err = a.targets(ctx, a.Plan.Changelogs(a.Plan.Sub(id.Sub), id.Partition), mark.Lineage)
			return changelogs, true, err
		}
	}
	return nil, false, nil
}

func (a *App) inputs(id plan.TaskID) (parts []wire.Partition) {
	for _, p := range a.Plan.Inputs(a.Plan.Sub(id.Sub), id.Partition) {
		parts = append(parts, p)
	}
	return parts
}

// targets returns a task's changelogs as they are now.
func (a *App) targets(ctx context.Context, changelogs []wire.Partition, lineage uint64) ([]changelog.Target, error) {
	if len(changelogs) == 0 {
		return nil, nil
	}
	starts, err := a.starts.Ask(ctx, changelogs, a.Client.StartOffsets)
	if err != nil {
		return nil, err
	}
	ends, err := a.ends.Ask(ctx, changelogs, a.Client.HighWatermarks)
	targets := make([]changelog.Target, len(changelogs))
	for i, p := range changelogs {
		targets[i] = changelog.Target{Partition: p, Start: starts[p], End: ends[p], Lineage: lineage, Tombstones: a.Topics.TombstoneRetention(p.Topic)}
	}
	return targets, err
}

func storesChecksum(sub *plan.Sub) uint32 {
	var names []string
	for _, s := range sub.Stores {
		names = append(names, s.Name)
	}
	return StoresChecksum(names)
}

// StoresChecksum returns what a mark has for the names of its task's stores.
func StoresChecksum(names []string) uint32 {
	return crc32.ChecksumIEEE([]byte(strings.Join(slices.Sorted(slices.Values(names)), " ")))
}
