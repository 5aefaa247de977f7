package instance

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/kappa/kappa/internal/base/retry"
	"github.com/kappa/kappa/internal/graph/manifest"
	"github.com/kappa/kappa/internal/kafka"
	"github.com/kappa/kappa/internal/kafka/wire"
	"github.com/kappa/kappa/internal/runtime/control"
	"github.com/kappa/kappa/internal/runtime/reset"
	"github.com/kappa/kappa/internal/runtime/startup"
	"github.com/kappa/kappa/internal/runtime/survey"
	"github.com/kappa/kappa/internal/state/statedir"
	"github.com/kappa/kappa/internal/task/progress"
	"github.com/kappa/kappa/internal/task/succession"
)

// A backfill is a second application, of which each instance runs one beside itself. It reads the sources from where the
// first began, with copies of the steps before the new stores, and writes those stores' own changelogs. The two meet
// at offsets that both have read to, with nothing left in any repartition. State is then what the whole topology would have
// made of that input, whatever its steps, and the first goes on with all of them.

// extent is how far a run reads.
type extent struct {
	// bounds is nil unless the run is bounded. With endless, it waits there for a backfill's next stage.
	bounds  *progress.Bounds
	endless bool
	// backfill is the ID of the one that is under way, if any, and stage where that was when the run began.
	backfill string
	stage    control.BackfillStage
}

// backfillExtent returns what becomes of a run's extent during a backfill. It deletes the local state of any other.
func (in *Instance) backfillExtent(ctx context.Context, client *kafka.Client, dir *statedir.Dir, m *manifest.Manifest, reach extent) (extent, error) {
	if m.Backfill == nil {
		return reach, dir.KeepBackfill("")
	}
	log, err := control.Read(ctx, client, m.App)
	if err != nil {
		return reach, err
	}
	during := extent{endless: true, backfill: m.Backfill.ID}
	if during.stage, during.bounds, err = log.Backfill(during.backfill); during.stage == control.Filled {
		return reach, fmt.Errorf("%w: the backfill has ended", errRestart)
	}
	if during.bounds == nil && reach.bounds != nil {
		during.bounds = &progress.Bounds{Ends: reach.bounds.Ends}
	}
	return during, errors.Join(err, dir.KeepBackfill(during.backfill))
}

// backfiller runs this instance's part of a backfill, and moves that from stage to stage. Every instance does the second.
type backfiller struct {
	in *Instance
	*steward
	// progress is nil until there has been a look.
	progress atomic.Pointer[survey.Backfill]
	// ended says that this instance's part has.
	ended  atomic.Bool
	logged time.Time
}

func (b *backfiller) run(ctx context.Context) error {
	b.in.log.Info("filling from history", "names", b.described.Backfill.Names(), "backfill", b.reach.backfill)
	// Instances of an earlier topology would know nothing of the end.
	if err := b.until(ctx, func(view) (bool, error) {
		board, err := b.board(ctx)
		return all(board, b.app.Plan.InputPartitions(), func(m progress.Mark) bool { return m.Topology == b.app.Plan.Signature }), err
	}); err != nil {
		return err
	}
	g, ctx := errgroup.WithContext(ctx)
	g.Go(func() error { return b.fill(ctx) })
	g.Go(func() error { return b.until(ctx, func(v view) (bool, error) { return false, b.advance(ctx, v) }) })
	return g.Wait()
}

func all(board progress.Board, parts []wire.Partition, test func(progress.Mark) bool) bool {
	return !slices.ContainsFunc(parts, func(p wire.Partition) bool { m, ok := board[p]; return !ok || !test(m) })
}

// until calls done after each look at the control topic.
func (b *backfiller) until(ctx context.Context, done func(view) (bool, error)) error {
	for {
		v, err := b.refresh(ctx)
		if err == nil && b.superseded(v) {
			return startup.ErrSuperseded
		}
		if err == nil {
			var ok bool
			if ok, err = done(v); ok && err == nil {
				return nil
			}
		}
		if err = cmp.Or(err, retry.Sleep(ctx, hastyPause)); err != nil {
			return b.explain(ctx, err)
		}
	}
}

// explain prefers the news that the backfill is over to the errors which follow from that.
func (b *backfiller) explain(ctx context.Context, err error) error {
	if v, news := b.refresh(ctx); errors.Is(news, errRestart) {
		return news
	} else if news == nil && b.superseded(v) {
		return startup.ErrSuperseded
	}
	return err
}

// fill runs the backfill's instance.
func (b *backfiller) fill(ctx context.Context) error {
	p, err := succession.Plan(b.app.Plan, b.described)
	if err != nil {
		return err
	}
	cfg := b.in.cfg
	cfg.StateDir, cfg.Memory = b.dir.BackfillDir(p.App), cfg.Memory/2
	cfg.Snapshots, cfg.Standbys, cfg.Address, cfg.DrainTimeout, cfg.ResetOnRewind = Snapshots{}, 0, "", 0, false
	child, reach := New(p, cfg), b.reach
	reach.endless, child.fill = reach.stage < control.Ending, &reach
	finished, err := child.Run(ctx, nil)
	if finished || errors.Is(err, reset.ErrUnfinished) || errors.Is(err, startup.ErrBackfillOver) {
		b.ended.Store(true)
		return nil
	}
	if err != nil {
		return b.explain(ctx, fmt.Errorf("filling %q from history: %w", b.described.Backfill.Names(), err))
	}
	return nil
}

const (
	// nearLag is the offsets by which a backfill may be behind when the application pauses for it, besides
	// those that it has read in the last nearTime.
	nearLag  = 1000
	nearTime = 500 * time.Millisecond
	logEvery = 10 * time.Second
)

// advance begins the next stage, if its time has come.
func (b *backfiller) advance(ctx context.Context, v view) error {
	var ends map[wire.Partition]int64
	if b.reach.bounds != nil {
		ends = b.reach.bounds.Ends
	}
	look, err := survey.LookAtBackfill(ctx, b.app.Client, b.reach.backfill, ends)
	if look.Manifest == nil || err != nil {
		return err
	}
	last := b.progress.Swap(&look)
	if time.Since(b.logged) >= logEvery {
		b.logged = time.Now()
		b.in.log.Info("the backfill goes on", "offsets_read", look.Done, "of", look.Total)
	}
	switch v.stage {
	case control.Filling:
		if last == nil || len(look.Board) == 0 || len(v.log.Paused()) > 0 || look.Lag > nearLag+(look.Done-last.Done)*int64(nearTime/hastyPause) {
			return nil
		}
		return control.Write(ctx, b.app.Client, b.app.Plan.App, control.BackfillPausing(b.reach.backfill))
	case control.Pausing:
		return b.chooseEnd(ctx, look, ends)
	default:
		return b.finish(ctx, look)
	}
}

// chooseEnd does so once neither application reads on. It is the present end of each source, so that every lookup
// finds what had been written before it.
func (b *backfiller) chooseEnd(ctx context.Context, look survey.Backfill, ends map[wire.Partition]int64) error {
	board, err := b.board(ctx)
	parts, paused := b.described.SourcePartitions(), func(m progress.Mark) bool { return m.Pause == progress.Switching }
	if err != nil || !all(board, parts, paused) || !all(look.Board, look.Manifest.SourcePartitions(), paused) {
		return err
	}
	cut := &progress.Bounds{Ends: maps.Clone(ends), Watermarks: map[wire.Partition]int64{}}
	if ends == nil {
		if cut.Ends, err = b.app.Client.HighWatermarks(ctx, parts); err != nil {
			return err
		}
	}
	for _, p := range parts {
		own, theirs := board[p], look.Board[p]
		cut.Ends[p], cut.Watermarks[p] = max(cut.Ends[p], own.Next, own.Ahead, theirs.Next, theirs.Ahead), own.Watermark
	}
	return control.Write(ctx, b.app.Client, b.app.Plan.App, control.BackfillEnding(b.reach.backfill, cut))
}

// finish hands the stores over, once both applications are at the end and the backfill can commit no more.
func (b *backfiller) finish(ctx context.Context, look survey.Backfill) error {
	client, p := b.app.Client, b.app.Plan
	board, err := b.board(ctx)
	if err != nil || !b.ended.Load() || !board.Finished(p, b.reach.bounds, nil) {
		return err
	}
	highs, err := client.HighWatermarks(ctx, p.InputPartitions())
	if err != nil || !board.Finished(p, b.reach.bounds, highs) {
		return err
	}
	err = control.Locked(ctx, client, p.App, func(ctx context.Context, log control.Log) error {
		if stage, _, err := log.Backfill(b.reach.backfill); stage == control.Filled || err != nil {
			return err
		}
		job := &reset.Job{
			Client: client, Logger: b.in.log, Manifest: look.Manifest, Report: func(string, int64, int64) {},
			Intent: &control.Intent{Operation: control.Delete, Command: "kappa wait " + p.App},
		}
		if err := job.Begin(ctx); err != nil {
			return err
		}
		done, err := b.finished(ctx)
		if err != nil {
			return err
		}
		b.in.log.Info("filled from history", "names", b.described.Backfill.Names())
		return control.Write(ctx, client, p.App, done.Record())
	})
	if errors.Is(err, reset.ErrRunning) {
		return nil
	}
	return err
}

func (b *backfiller) finished(ctx context.Context) (*control.Finished, error) {
	p, done, letters := b.app.Plan, &control.Finished{ID: b.reach.backfill}, map[wire.Partition]int64{}
	for _, store := range b.described.Backfill.Stores {
		done.Topics = append(done.Topics, p.ChangelogTopic(store))
	}
	for _, topic := range b.described.Backfill.Outputs {
		done.Topics = append(done.Topics, p.OutputTopic(topic))
	}
	ends, err := reset.LetterEnds(ctx, b.app.Client, b.described)
	for _, end := range ends {
		letters[end.Partition()] = end.Next
	}
	done.Letters = control.Nest(letters)
	return done, err
}
