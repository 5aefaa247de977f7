package instance

import (
	"cmp"
	"context"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/kappa/kappa/internal/base/retry"
	"github.com/kappa/kappa/internal/base/usercode"
	"github.com/kappa/kappa/internal/base/wake"
	"github.com/kappa/kappa/internal/kafka/group"
	"github.com/kappa/kappa/internal/kafka/txn"
	"github.com/kappa/kappa/internal/runtime/standby"
	"github.com/kappa/kappa/internal/runtime/startup"
	"github.com/kappa/kappa/internal/runtime/worker"
	"github.com/kappa/kappa/internal/state/backend"
	"github.com/kappa/kappa/internal/state/global"
	"github.com/kappa/kappa/internal/state/local"
	"github.com/kappa/kappa/internal/state/statedir"
	"github.com/kappa/kappa/internal/task"
	"github.com/kappa/kappa/internal/task/progress"
)

// lastWritesTimeout bounds the courtesy writes that follow the last commit.
const lastWritesTimeout = time.Second

// running is the goroutines of an instance that has started.
type running struct {
	state      *local.Owner
	workers    []*worker.Worker
	membership *membership
	watcher    *watcher
	surveyor   *surveyor
	purger     *purger
	readMarker *readMarker
	// background runs for as long as the workers do.
	background []func(context.Context) error
	admit      func(context.Context) error
	// stopping is told why the workers begin to stop.
	stopping func(cause error)
}

// newRunning puts the parts together. bounds is nil unless the run is bounded.
func (in *Instance) newRunning(app *startup.App, dir *statedir.Dir, db backend.Database, globals map[string]*local.Global, bounds *progress.Bounds) *running {
	cfg, client, budget := &in.cfg, app.Client, in.budget()
	c := &running{
		state: in.newOwner(client, db), workers: make([]*worker.Worker, cfg.Workers), admit: app.Readmit, stopping: in.watchdog.stopping,
		readMarker: newReadMarker(client, in.plan), purger: newPurger(client, in.plan, in.log),
	}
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
		client: client, plan: in.plan, bounds: bounds, commitInterval: cfg.CommitInterval, workers: c.workers,
		checkInputs: app.Topics.CheckInputs, members: func() int { return m.standing().members }, poked: wake.New(),
	}
	shared := &worker.Config{
		Plan: in.plan, Client: client, Logger: in.log, State: c.state, Globals: map[string]*global.Table{}, Bounds: bounds, Producer: producers,
		Throttle: worker.NewThrottle(cfg.RateLimit), Limits: budget.limits, FetchBytes: budget.fetch, CommitInterval: cfg.CommitInterval, Patience: cfg.SessionTimeout,
		Start: app.Task, Output: app.Topics.Output, Released: m.released, Asked: c.watcher.poked.Raise,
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
		c.state.AwaitFailure, m.keeper.Run, m.fencer.run, c.watcher.run, c.readMarker.run, c.surveyor.run,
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
	if cfg.Snapshots.Bucket != nil {
		c.background = append(c.background, func(ctx context.Context) error { return c.state.TakeSnapshots(ctx, cfg.Snapshots.Interval) })
	}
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
	for _, w := range c.workers {
		committing.Add(1)
		g.Go(func() error {
			return w.Run(workCtx, func(err error) {
				// An error stops the others before this one has waited for its abandoned calls.
				g.Go(func() error { return err })
				committing.Done()
			})
		})
	}
	g.Go(func() error {
		committing.Wait()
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
