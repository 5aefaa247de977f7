package instance

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/kappa/kappa/internal/changelog"
	"github.com/kappa/kappa/internal/group"
	"github.com/kappa/kappa/internal/kafka"
	"github.com/kappa/kappa/internal/plan"
	"github.com/kappa/kappa/internal/statedir"
	"github.com/kappa/kappa/internal/task"
	"github.com/kappa/kappa/internal/topics"
	"github.com/kappa/kappa/internal/worker"
	"github.com/kappa/kappa/store"
)

// Config is an instance's settings, all filled in.
type Config struct {
	Kafka    kafka.Config
	Topics   topics.Settings
	StateDir string
	Backend  store.Backend
	Workers  int
	Memory   int64
	MaxLead  int64
	Logger   *slog.Logger

	Snapshots   Snapshots
	Standbys    int
	AtLeastOnce bool

	DrainTimeout, ReclaimAfter time.Duration

	CommitInterval, SessionTimeout, TransactionTimeout time.Duration
}

// Instance runs a plan once.
type Instance struct {
	cfg    Config
	plan   *plan.Plan
	log    *slog.Logger
	ledger *ledger

	// These are set before any goroutine starts, and published by mu.
	mu      sync.Mutex
	id      string
	workers []*worker.Worker
	watcher *watcher
}

// New returns an instance that has not started. It takes over the plan.
func New(p *plan.Plan, cfg Config) *Instance {
	log := cfg.Logger.With("app", p.App)
	cfg.Kafka.Logger = log
	return &Instance{cfg: cfg, plan: p, log: log, ledger: newLedger(p, log)}
}

// errFinished stops the goroutines of a bounded run that is over.
var errFinished = errors.New("the bounded run is over")

// Run processes until ctx ends, an error occurs or, if there is a request, its
// bounds are reached. Nothing that it started outlives it.
func (in *Instance) Run(ctx context.Context, request *Request) (finished bool, err error) {
	dir, err := statedir.Open(in.cfg.StateDir)
	if err != nil {
		return false, err
	}
	defer func() { err = errors.Join(err, dir.Close()) }()
	client, err := kafka.Connect(ctx, in.cfg.Kafka)
	if err != nil {
		return false, err
	}
	defer func() { err = errors.Join(err, client.Close()) }()
	db, err := in.cfg.Backend.Open(store.Environment{Dir: dir.StoreDir(), Memory: in.cfg.Memory / 4, Logger: in.log})
	if err != nil {
		return false, fmt.Errorf("opening the state backend: %w", err)
	}
	defer func() { err = errors.Join(err, db.Close()) }()

	env := in.newEnv(client, db)
	if err := env.Topics.Prepare(ctx, in.plan, in.cfg.Topics, request != nil, in.log); err != nil {
		return false, err
	}
	board, err := checkOffsets(ctx, client, in.plan)
	if err != nil {
		return false, err
	}
	var run *boundedRun
	if request != nil {
		if run, err = agreeOnRun(ctx, env, request, dir.Instance()); err != nil {
			return false, err
		}
		env.Bounds = &run.bounds
	} else if err := checkNotClosed(in.plan, board); err != nil {
		return false, err
	}

	followers, err := loadGlobals(ctx, env, int(in.cfg.Memory/16))
	if err != nil {
		return false, err
	}
	if err = in.serve(ctx, env, dir.Instance(), followers); errors.Is(err, errFinished) {
		return true, run.finish(ctx)
	}
	return false, err
}

// newEnv divides the memory budget. A quarter is the backend's. Fetched records and
// commits are each held twice: one being worked on, and one on its way.
func (in *Instance) newEnv(client *kafka.Client, db store.Database) *worker.Env {
	share := in.cfg.Memory / int64(in.cfg.Workers)
	return &worker.Env{
		Plan: in.plan, Client: client, Topics: topics.NewCatalog(client), Logger: in.log, Dropped: in.ledger.dropped,
		Restorer:       &changelog.Restorer{Client: client, Database: db, Logger: in.log, Batch: int(in.cfg.Memory / 8 / worker.Restores)},
		Limits:         task.Limits{Cache: share * 3 / 8, Commit: share / 16, Lead: in.cfg.MaxLead},
		FetchBytes:     int(share / 16),
		AtLeastOnce:    in.cfg.AtLeastOnce,
		CommitInterval: in.cfg.CommitInterval, TransactionTimeout: in.cfg.TransactionTimeout,
	}
}

func transactionalID(app, instance string, worker int) string {
	return fmt.Sprintf("%s-%s-%d", app, instance, worker)
}

func (in *Instance) serve(ctx context.Context, env *worker.Env, id string, followers []*follower) error {
	workers := make([]*worker.Worker, in.cfg.Workers)
	for i := range workers {
		workers[i] = worker.New(env, transactionalID(in.plan.App, id, i))
	}
	m := newMembership(env, workers)
	var inputs []string
	for _, sub := range in.plan.Subs {
		for _, input := range sub.Inputs {
			inputs = append(inputs, input.Topic)
		}
	}
	m.member = group.New(env.Client, group.Config{
		Group: in.plan.App, InstanceID: id, Topics: inputs, SessionTimeout: in.cfg.SessionTimeout, Logger: in.log,
	}, m)
	watcher := newWatcher(env, workers)
	chores := newChores(env)
	snapshots := in.cfg.Snapshots.attach(env, workers)
	env.Released = m.released
	env.Committed = func(c *task.Commit) {
		in.ledger.add(c)
		chores.committed(c)
		watcher.poke()
	}
	in.mu.Lock()
	in.id, in.workers, in.watcher = id, workers, watcher
	in.mu.Unlock()

	// The member stays in the group until the workers have made their last commits.
	memberCtx, leave := context.WithCancel(context.WithoutCancel(ctx))
	defer leave()
	g, workCtx := errgroup.WithContext(ctx)
	var working sync.WaitGroup
	for _, w := range workers {
		working.Add(1)
		g.Go(func() error {
			defer working.Done()
			return w.Run(workCtx)
		})
	}
	g.Go(func() error {
		working.Wait()
		leave()
		return nil
	})
	g.Go(func() error { return m.member.Run(memberCtx) })
	background := []func(context.Context) error{m.fenceDeparted, watcher.run, chores.run, snapshots}
	for _, f := range followers {
		background = append(background, func(ctx context.Context) error {
			return f.follow(ctx, false, func() {
				for _, w := range workers {
					w.Wake()
				}
			})
		})
	}
	for _, run := range background {
		g.Go(func() error {
			if err := run(workCtx); workCtx.Err() == nil {
				return err
			}
			return nil
		})
	}
	err := g.Wait()
	chores.finish(ctx)
	return err
}
