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

	"github.com/kappa/kappa/internal/base/gather"
	"github.com/kappa/kappa/internal/base/retry"
	"github.com/kappa/kappa/internal/graph/manifest"
	"github.com/kappa/kappa/internal/graph/plan"
	"github.com/kappa/kappa/internal/kafka/wire"
	"github.com/kappa/kappa/internal/runtime/control"
	"github.com/kappa/kappa/internal/runtime/startup"
	"github.com/kappa/kappa/internal/state/statedir"
	"github.com/kappa/kappa/internal/task/progress"
	"github.com/kappa/kappa/internal/task/request"
)

// errRestart ends a run that has to begin again, from what the control topic says now.
var errRestart = errors.New("the application has moved on")

// stewardPause is the time between two looks at the control topic, and hastyPause that during a backfill.
const (
	stewardPause = 500 * time.Millisecond
	hastyPause   = 100 * time.Millisecond
)

// steward follows the control topic, and passes on what operators ask there. That of a backfill follows its parent's.
type steward struct {
	app       *startup.App
	dir       *statedir.Dir
	described *manifest.Manifest
	reach     extent
	wake      func()
	steering  atomic.Pointer[request.Steering]

	// turn is held during a refresh. It is no mutex, since a wait for one behind the brokers would stop a simulation's clock.
	turn     chan struct{}
	starting gather.Asker[struct{}, view]
	follower control.Follower
	view     view
	// exports has when each record that pauses for one was first seen.
	exports map[[2]string]time.Time
}

// view is the control topic, digested.
type view struct {
	log control.Log
	// stored is the latest deployment's description, and stage that of this run's backfill.
	stored *manifest.Manifest
	stage  control.BackfillStage
	// err is why this run has to end.
	err error
}

func (s *steward) root() *plan.Plan { return cmp.Or(s.app.Plan.Parent, s.app.Plan) }

// refresh returns an [errRestart] if this run is out of date.
func (s *steward) refresh(ctx context.Context) (view, error) {
	select {
	case s.turn <- struct{}{}:
		defer func() { <-s.turn }()
	case <-ctx.Done():
		return view{}, ctx.Err()
	}
	log, news, err := s.follower.Read(ctx, s.app.Client, s.root().App)
	if err != nil {
		return view{}, err
	}
	if news || s.steering.Load() == nil {
		s.view = view{log: log}
		s.view.err = s.digest(&s.view)
	}
	return s.view, s.view.err
}

func (s *steward) digest(v *view) (err error) {
	steering, err := v.log.Steering()
	if err == nil {
		v.stored, err = v.log.Manifest()
	}
	if err == nil && s.reach.backfill != "" {
		v.stage, _, err = v.log.Backfill(s.reach.backfill)
	}
	if err != nil {
		return err
	}
	steering.Switching = v.stage >= control.Pausing && s.reach.stage < control.Ending
	if last := s.steering.Swap(steering); len(steering.Paused) > 0 && (last == nil || !maps.Equal(last.Paused, steering.Paused)) {
		s.app.Logger.Warn("sources are paused until `kappa resume`", "sources", v.log.Paused())
	}
	if s.wake(); s.app.Plan.Parent != nil {
		return nil
	}
	erased, err := unscrubbed(v.log, s.dir)
	switch {
	case len(erased) > 0:
		return fmt.Errorf("%w: a key has been erased", errRestart)
	case v.stage >= control.Ending && v.stage != s.reach.stage:
		return fmt.Errorf("%w: the backfill has come to its next stage", errRestart)
	}
	return err
}

// start is startup.App.Task. Once a task's offsets are stable, the control topic has all that its last owner had heard.
func (s *steward) start(ctx context.Context, id plan.TaskID) (startup.Start, error) {
	start, err := s.app.Task(ctx, id)
	if err != nil {
		return start, err
	}
	v, err := s.starting.Ask(ctx, nil, func(ctx context.Context, _ []struct{}) (view, error) { return s.refresh(ctx) })
	if err != nil || s.app.Plan.Parent != nil {
		return start, err
	}
	for _, m := range start.Marks {
		if m.Topology != 0 && m.Topology != s.app.Plan.Signature && s.superseded(v) {
			return start, startup.ErrSuperseded
		}
	}
	if deletes := v.log.ForgetStopped(slices.Collect(maps.Keys(start.Marks))); len(deletes) > 0 {
		err = control.Write(ctx, s.app.Client, s.root().App, deletes...)
	}
	return start, err
}

// superseded reports that the last deployment was of another topology.
func (s *steward) superseded(v view) bool {
	return v.stored != nil && v.stored.Signature != s.described.Signature
}

func (s *steward) run(ctx context.Context) error {
	pause := stewardPause
	if s.reach.backfill != "" {
		pause = hastyPause
	}
	for retry.Sleep(ctx, pause) == nil {
		v, err := s.refresh(ctx)
		if err == nil && s.app.Plan.Parent == nil {
			err = cmp.Or(s.endDeadExports(ctx, v.log), s.followUp(ctx, v.log))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// endDeadExports lifts the pauses of commands that have been killed.
func (s *steward) endDeadExports(ctx context.Context, log control.Log) error {
	seen := map[[2]string]time.Time{}
	var dead []control.Record
	for _, r := range log.Deletes(control.ExportPrefix) {
		beat := [2]string{r.Key, string(log.Get(r.Key))}
		if seen[beat] = cmp.Or(s.exports[beat], time.Now()); time.Since(seen[beat]) > control.ExportLease {
			dead = append(dead, r)
		}
	}
	if s.exports = seen; len(dead) == 0 {
		return nil
	}
	return control.Write(ctx, s.app.Client, s.root().App, dead...)
}

// followUp does what is left once a batch of requests has been carried out. Several instances may, to the same effect.
func (s *steward) followUp(ctx context.Context, log control.Log) error {
	batches, err := log.Batches()
	batches = slices.DeleteFunc(batches, func(b *control.Batch) bool {
		return !b.Left && (b.Erase == nil || log.Get(control.ErasedKey(b.Erase.Token)) != nil)
	})
	if len(batches) == 0 {
		return err
	}
	client, app := s.app.Client, s.root().App
	board, err := s.board(ctx)
	for _, b := range batches {
		switch {
		case err != nil || !b.Done(board):
		case b.Erase != nil && log.Get(control.ErasedKey(b.Erase.Token)) == nil:
			var ends map[wire.Partition]int64
			if ends, err = client.HighWatermarks(ctx, slices.Collect(maps.Keys(b.Erase.Changelogs.Flat()))); err == nil {
				err = control.Write(ctx, client, app, (&control.Erased{Token: b.Erase.Token, Ends: control.Nest(ends)}).Record())
			}
		default:
			if failure := control.Retire(ctx, client, app, b); failure != nil && ctx.Err() == nil {
				s.app.Logger.Warn("cannot delete requests that have been carried out", "cause", failure)
			}
		}
	}
	return err
}

func (s *steward) board(ctx context.Context) (progress.Board, error) {
	offsets, err := s.app.Client.CommittedOffsets(ctx, s.app.Plan.App, s.app.Plan.InputPartitions(), false)
	if err != nil {
		return nil, err
	}
	return progress.NewBoard(offsets)
}
