package instance

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/kappa/kappa/internal/base/retry"
	"github.com/kappa/kappa/internal/base/usercode"
	"github.com/kappa/kappa/internal/base/wake"
	"github.com/kappa/kappa/internal/graph/manifest"
	"github.com/kappa/kappa/internal/kafka/group"
	"github.com/kappa/kappa/internal/kafka/txn"
	"github.com/kappa/kappa/internal/kafka/wire"
	"github.com/kappa/kappa/internal/runtime/control"
	"github.com/kappa/kappa/internal/runtime/reset"
	"github.com/kappa/kappa/internal/runtime/standby"
	"github.com/kappa/kappa/internal/runtime/startup"
	"github.com/kappa/kappa/internal/runtime/worker"
	"github.com/kappa/kappa/internal/state/backend"
	"github.com/kappa/kappa/internal/state/global"
	"github.com/kappa/kappa/internal/state/local"
	"github.com/kappa/kappa/internal/state/statedir"
	"github.com/kappa/kappa/internal/task"
	"github.com/kappa/kappa/processor"
)

// lastWritesTimeout bounds the courtesy writes that follow the last commit.
const lastWritesTimeout = time.Second

// running is the goroutines of an instance that has started.
type running struct {
	state      *local.Owner
	globals    map[string]*global.Table
	workers    []*worker.Worker
	membership *membership
	watcher    *watcher
	surveyor   *surveyor
	purger     *purger
	readMarker *readMarker
	steward    *steward
	backfiller *backfiller
	// background runs for as long as the workers do.
	background []func(context.Context) error
	admit      func(context.Context) error
	// stopping is told why the workers begin to stop.
	stopping func(cause error)
}

// newRunning puts the parts together.
func (in *Instance) newRunning(app *startup.App, described *manifest.Manifest, dir *statedir.Dir, db backend.Database, globals map[string]*local.Global, reach extent) *running {
	cfg, client, budget, bounds := &in.cfg, app.Client, in.budget(), reach.bounds
	c := &running{
		state: in.newOwner(client, db), workers: make([]*worker.Worker, cfg.Workers), admit: app.Readmit, stopping: in.watchdog.stopping,
		readMarker: newReadMarker(client, in.plan), purger: newPurger(client, in.plan, in.log),
	}
	c.steward = &steward{app: app, dir: dir, described: described, reach: reach, wake: c.wakeWorkers, turn: make(chan struct{}, 1)}
	producers := txn.Config{Group: in.plan.App, Timeout: cfg.TransactionTimeout, Dir: dir.CommitDir(), AtLeastOnce: cfg.AtLeastOnce}
	m := &membership{
		cfg: cfg, plan: in.plan, log: in.log, state: c.state, workers: c.workers, shapes: shapes(in.plan), changed: wake.New(), view: groupView{outside: time.Now()},
		fencer: &fencer{client: client, log: in.log, producers: producers, woken: wake.New()},
	}
	var inputs []string
	for _, sub := range in.plan.Subs {
		for _, input := range sub.Inputs {
			inputs = append(inputs, input.Topic)
		}
	}
	m.member = group.New(client, group.Config{
		Group: in.plan.App, InstanceID: dir.Instance(), Topics: inputs, SessionTimeout: cfg.SessionTimeout, Strays: &in.strayJoins, Logger: in.log,
	}, m)
	m.keeper = standby.New(standby.Config{Client: client, State: c.state, Find: app.Standby, Budget: budget.following, CaughtUp: m.member.Rejoin})
	c.membership, c.surveyor = m, newSurveyor(in, c)
	c.watcher = &watcher{
		client: client, plan: in.plan, bounds: bounds, endless: reach.endless, commitInterval: cfg.CommitInterval, workers: c.workers,
		checkInputs: app.Topics.CheckInputs, members: func() int { return m.standing().members }, poked: wake.New(),
	}
	shared := &worker.Config{
		Plan: in.plan, Client: client, Logger: in.log, State: c.state, Globals: map[string]*global.Table{}, Bounds: bounds, Producer: producers,
		Throttle: worker.NewThrottle(cfg.RateLimit), Limits: budget.limits, StateBytes: budget.state, FetchBytes: budget.fetch, CommitInterval: cfg.CommitInterval, Patience: cfg.SessionTimeout,
		Trace: cfg.Trace, Start: c.steward.start, Steering: c.steward.steering.Load, Output: app.Topics.Output, Released: m.released, Asked: c.watcher.poked.Raise,
		Committed: func(commit *task.Commit) {
			in.totals.add(commit)
			c.purger.committed(commit)
			c.readMarker.committed(commit)
			c.watcher.poked.Raise()
		},
	}
	for i := range c.workers {
		c.workers[i] = worker.New(shared, transactionalID(in.plan.App, dir.Instance(), i))
	}

	c.background = []func(context.Context) error{
		c.state.AwaitFailure, m.keeper.Run, m.fencer.run, c.watcher.run, c.readMarker.run, c.surveyor.run, c.steward.run,
		func(ctx context.Context) error {
			return c.state.Reclaim(ctx, cfg.ReclaimAfter, func() bool { return m.standing().outside.IsZero() })
		},
		func(ctx context.Context) (err error) {
			for err == nil && retry.Sleep(ctx, min(checkInterval, cfg.SessionTimeout)) == nil {
				if c.purger.purge(ctx); bounds == nil {
					err = app.Topics.Check(ctx)
				}
			}
			return err
		},
	}
	if described.Backfill != nil {
		c.backfiller = &backfiller{in: in, steward: c.steward}
		c.background = append(c.background, c.backfiller.run)
	}
	if described.Backfills > 0 {
		c.background = append(c.background, func(ctx context.Context) error {
			if err := reset.DeleteBackfills(ctx, client, in.plan.App, true); err != nil && ctx.Err() == nil {
				in.log.Warn("cannot delete the topics of a backfill that is over; the next start tries again", "cause", err)
			}
			return nil
		})
	}
	if cfg.Snapshots.Bucket != nil {
		c.background = append(c.background, func(ctx context.Context) error { return c.state.TakeSnapshots(ctx, cfg.Snapshots.Interval) })
	}
	c.globals = shared.Globals
	for topic, g := range globals {
		shared.Globals[topic] = g.Table
		c.background = append(c.background, func(ctx context.Context) error { return g.Follow(ctx, c.wakeWorkers) })
	}
	return c
}

func (c *running) wakeWorkers() {
	for _, w := range c.workers {
		w.Wake()
	}
}

// run returns once ctx has ended and the tasks are handed over, or after an error.
func (c *running) run(ctx context.Context) error {
	stopCtx, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	g, workCtx := errgroup.WithContext(stopCtx)
	c.membership.admit = func() error {
		if err := c.admit(workCtx); workCtx.Err() == nil {
			return err
		}
		// The workers are stopping, and take up no more tasks.
		return nil
	}
	g.Go(func() error {
		select {
		case <-ctx.Done():
			c.drain(workCtx)
			stop()
		case <-workCtx.Done():
			c.stopping(context.Cause(workCtx))
		}
		return nil
	})

	// The member stays in the group until the workers have made their last commits.
	memberCtx, leave := context.WithCancel(context.WithoutCancel(ctx))
	defer leave()
	var committing sync.WaitGroup
	var atRecord atomic.Bool
	for _, w := range c.workers {
		committing.Add(1)
		g.Go(func() error {
			return w.Run(workCtx, func(err error) {
				if errors.As(err, new(*processor.RecordError)) {
					atRecord.Store(true)
				}
				// An error stops the others before this one has waited for its abandoned calls.
				g.Go(func() error { return err })
				committing.Done()
			})
		})
	}
	g.Go(func() error {
		if committing.Wait(); atRecord.Load() {
			c.keepOffsets(memberCtx)
		}
		leave()
		return nil
	})
	g.Go(func() error { return c.membership.member.Run(memberCtx) })
	// What fails during a stop is only its echo, unless it is a write, which Close reports.
	for _, run := range c.background {
		goOrFail(g, func() error {
			if err := run(workCtx); workCtx.Err() == nil {
				return err
			}
			return nil
		})
	}
	err := g.Wait()
	err = cmp.Or(err, c.state.Close())
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lastWritesTimeout)
	defer cancel()
	_ = c.readMarker.write(ctx) // the next run would do it too
	c.purger.purge(ctx)
	return err
}

// keepOffsets leaves a copy of the offsets of this instance's tasks: see [control.Stopped]. That is only a courtesy.
func (c *running) keepOffsets(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, 2*lastWritesTimeout)
	defer cancel()
	m, client, p := c.membership, c.steward.app.Client, c.membership.plan
	m.mu.Lock()
	lease, tasks := m.lease, slices.Collect(maps.Keys(m.owner))
	m.mu.Unlock()
	var parts []wire.Partition
	for _, id := range tasks {
		for _, part := range p.Inputs(p.Sub(id.Sub), id.Partition) {
			parts = append(parts, part)
		}
	}
	offsets, err := client.CommittedOffsets(ctx, p.App, parts, true)
	if err != nil || lease == nil || !lease.Certain() {
		return
	}
	var copies, deletes []control.Record
	for part, offset := range offsets {
		copies, deletes = append(copies, control.Stopped(part, offset)), append(deletes, control.Record{Key: control.StoppedKey(part)})
	}
	// A task that has moved meanwhile may have been opened before its copy was there to delete.
	if len(copies) > 0 && (control.Write(ctx, client, p.App, copies...) != nil || !lease.Certain() || !m.owns(tasks)) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lastWritesTimeout)
		defer cancel()
		_ = control.Write(ctx, client, p.App, deletes...) // there is nothing more to try
	}
}

// goOrFail is g.Go, and fails the group if f ends its goroutine.
func goOrFail(g *errgroup.Group, f func() error) {
	g.Go(func() error {
		err := usercode.ErrExited
		defer func() { g.Go(func() error { return err }) }()
		err = f()
		return nil
	})
}

func (c *running) drain(ctx context.Context) {
	log, timeout := c.membership.log, c.membership.cfg.DrainTimeout
	if timeout == 0 {
		return
	}
	log.Info("stopping once other instances are ready for the tasks", "at_most", timeout)
	limited, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	if !c.membership.drain(limited) && ctx.Err() == nil {
		log.Warn("stopping before other instances are ready, so some tasks will pause while they restore; raise Config.DrainTimeout")
	}
}
