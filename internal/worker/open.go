package worker

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/kappa/kappa/internal/changelog"
	"github.com/kappa/kappa/internal/plan"
	"github.com/kappa/kappa/internal/progress"
	"github.com/kappa/kappa/internal/task"
	"github.com/kappa/kappa/internal/wire"
	"github.com/kappa/kappa/store"
)

// ErrStateMismatch says that an application's offsets and its changelogs do not
// belong together.
var ErrStateMismatch = errors.New("offsets and state do not match")

// Mismatch returns an [ErrStateMismatch] that says what was found, and the ways out.
func Mismatch(app, format string, args ...any) error {
	return fmt.Errorf("%w: %s. Either start over under a new Config.ID, or stop every instance and delete the consumer group %q "+
		"and the topics %s-*-changelog and %s-*-repartition", ErrStateMismatch, fmt.Sprintf(format, args...), app, app, app)
}

// Orphaned returns the [ErrStateMismatch] for a changelog whose task has no offsets.
func Orphaned(app string, changelog wire.Partition) error {
	return Mismatch(app, "%s holds state, but the task has no offsets of its own, so its input would be counted again on top", changelog)
}

// startSlot begins to open a task in the background.
func (s *shift) startSlot(id plan.TaskID) *slot {
	ctx, cancel := context.WithCancel(s.ctx)
	sl := &slot{id: id, sub: s.env.Plan.Sub(id.Sub), cancel: cancel, opened: make(chan struct{})}
	go func() {
		defer signal(s.wake)
		defer close(sl.opened)
		sl.openErr = s.env.open(ctx, sl)
	}()
	return sl
}

// open finds where a task left off and restores its state. The order matters: once
// the offsets are stable the last owner can commit no more, and only then is a
// changelog's end the end of the task's state.
func (e *Env) open(ctx context.Context, sl *slot) (err error) {
	lock, opening := e.Gate.channels(sl.id)
	if sl.unlock, err = acquire(ctx, lock); err != nil {
		return err
	}
	done, err := acquire(ctx, opening)
	if err != nil {
		return err
	}
	defer done()

	sl.config = task.Config{ID: sl.id, Marks: map[wire.Partition]progress.Mark{}, MaxRow: store.MaxValueSize, Bounds: e.Bounds}
	last, resumed, err := e.readMarks(ctx, sl)
	if err != nil {
		return err
	}
	if sl.lineage = last.Lineage; !resumed {
		sl.lineage = rand.Uint64() //nolint:gosec // it only has to differ
	}
	if len(sl.sub.Stores) == 0 {
		return nil
	}

	changelogs := e.Plan.Changelogs(sl.sub, sl.id.Partition)
	if !resumed {
		used, err := changelog.FirstUsed(ctx, e.Client, changelogs)
		if err != nil {
			return err
		}
		if used != nil {
			return Orphaned(e.Plan.App, *used)
		}
	}
	starts, err := e.Client.StartOffsets(ctx, changelogs)
	if err != nil {
		return err
	}
	ends, err := e.Client.HighWatermarks(ctx, changelogs)
	if err != nil {
		return err
	}
	var sum int64
	for _, p := range changelogs {
		sum += ends[p]
	}
	if last.Stores == storesChecksum(sl.sub) && sum < last.Changelog {
		return Mismatch(e.Plan.App, "the changelogs %v had reached offset %d in all and now end at %d, so state has been deleted", changelogs, last.Changelog, sum)
	}
	for _, p := range changelogs {
		r, err := e.Restorer.Restore(ctx, changelog.Target{
			Partition: p, Start: starts[p], End: ends[p], Lineage: sl.lineage,
			Tombstones: e.Topics.TombstoneRetention(p.Topic),
		})
		if err != nil {
			return err
		}
		sl.replicas, sl.config.Sources = append(sl.replicas, r), append(sl.config.Sources, r.Source())
	}
	return nil
}

// readMarks fills in the task's marks. If it has committed before, resumed is true
// and last is one of the marks of that commit.
func (e *Env) readMarks(ctx context.Context, sl *slot) (last progress.Mark, resumed bool, err error) {
	var parts []wire.Partition
	for _, p := range e.Plan.Inputs(sl.sub, sl.id.Partition) {
		parts = append(parts, p)
	}
	offsets, err := e.Client.CommittedOffsets(ctx, e.Plan.App, parts, true)
	if err != nil {
		return last, false, err
	}
	for in, p := range e.Plan.Inputs(sl.sub, sl.id.Partition) {
		offset, committed := offsets[p]
		if !committed {
			if offset.Next, err = e.startOffset(ctx, p, in.Node.Source.Start); err != nil {
				return last, false, err
			}
		}
		mark, err := progress.Parse(offset)
		switch {
		case err == nil:
			last, resumed = mark, true
		case errors.Is(err, progress.ErrForeign):
			sl.config.Fresh = true
		default:
			return last, false, fmt.Errorf("%s: %w", p, err)
		}
		sl.config.Marks[p] = mark
	}
	return last, resumed, nil
}

func (e *Env) startOffset(ctx context.Context, p wire.Partition, start plan.Start) (int64, error) {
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

func storesChecksum(sub *plan.Sub) uint32 {
	var names []string
	for _, s := range sub.Stores {
		names = append(names, s.Name)
	}
	slices.Sort(names)
	return crc32.ChecksumIEEE([]byte(strings.Join(names, " ")))
}
