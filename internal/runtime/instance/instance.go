package instance

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/kappa/kappa/internal/graph/manifest"
	"github.com/kappa/kappa/internal/graph/plan"
	"github.com/kappa/kappa/internal/kafka"
	"github.com/kappa/kappa/internal/kafka/txn"
	"github.com/kappa/kappa/internal/runtime/startup"
	"github.com/kappa/kappa/internal/runtime/topics"
	"github.com/kappa/kappa/internal/state/backend"
	"github.com/kappa/kappa/internal/state/local"
	"github.com/kappa/kappa/internal/state/statedir"
	"github.com/kappa/kappa/internal/task"
	"github.com/kappa/kappa/processor"
)

// Config is an instance's settings, all filled in.
type Config struct {
	Kafka    kafka.Config
	Topics   topics.Settings
	StateDir string
	// OpenBackend opens local state in a directory, within a memory budget.
	OpenBackend func(dir string, memory int64, log *slog.Logger) (backend.Database, error)
	Workers     int
	Memory      int64
	MaxLead     int64
	Logger      *slog.Logger
	Trace       task.Trace

	Snapshots     Snapshots
	Standbys      int
	AtLeastOnce   bool
	ResetOnRewind bool
	Address       string
	// RateLimit is in records a second, or 0.
	RateLimit int

	DrainTimeout, ReclaimAfter time.Duration

	CommitInterval, SessionTimeout, TransactionTimeout time.Duration
}

// Instance runs a plan once.
type Instance struct {
	cfg      Config
	plan     *plan.Plan
	log      *slog.Logger
	totals   *totals
	phase    atomic.Int32
	watchdog *watchdog
	// strayJoins is group.Config's Strays.
	strayJoins int
	// fill is set in the instance of a backfill.
	fill *extent

	// mu guards what follows. The plan is sized only while running is nil.
	mu       sync.Mutex
	id       string
	client   *kafka.Client
	running  *running
	manifest *manifest.Manifest
}

// New returns an instance that has not started. It takes over the plan.
func New(p *plan.Plan, cfg Config) *Instance {
	log := cfg.Logger.With("app", p.App)
	cfg.Kafka.Logger, cfg.Kafka.AtLeastOnce = log, cfg.AtLeastOnce
	return &Instance{cfg: cfg, plan: p, log: log, totals: newTotals(p, log), watchdog: newWatchdog(&cfg)}
}

// errFinished stops the goroutines of a bounded run that is over.
var errFinished = errors.New("the bounded run is over")

// Run processes until ctx ends, an error occurs or, if there is a request, its
// bounds are reached. Nothing that it started outlives it, unless that is stuck: see watchdog.
func (in *Instance) Run(ctx context.Context, request *startup.Request) (finished bool, err error) {
	if !in.phase.CompareAndSwap(int32(Unstarted), int32(Started)) {
		return false, errors.New("this App has been run already; make another with kappa.New")
	}
	defer in.phase.Store(int32(Ended))
	return in.watchdog.run(ctx, func(alive context.Context) (bool, error) { return in.run(ctx, alive, request) })
}

// run loses its connections when alive ends, and keeps the state directory locked until it returns.
func (in *Instance) run(ctx, alive context.Context, request *startup.Request) (finished bool, err error) {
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
	defer context.AfterFunc(alive, func() { _ = client.Close() })()
	healthCtx, stopHealth := context.WithCancel(alive)
	var health sync.WaitGroup
	health.Go(func() { in.logHealth(healthCtx) })
	defer health.Wait()
	defer stopHealth()

	var damaged []time.Time
	for cause := error(nil); ; {
		finished, err := in.runOnce(ctx, dir, client, request, errors.Is(cause, backend.ErrDamaged))
		in.watchdog.stopped()
		switch cause = err; {
		case alive.Err() != nil:
			return false, err
		case (errors.Is(err, topics.ErrGrown) || errors.Is(err, errRestart) || errors.Is(err, local.ErrGlobalOutrun)) && ctx.Err() != nil:
			return false, nil
		case errors.Is(err, topics.ErrGrown):
			in.log.Info("starting again with other partitions", "cause", err)
			client.ForgetTopics()
		case errors.Is(err, errRestart):
			in.log.Info("starting again", "cause", err)
		case errors.Is(err, local.ErrGlobalOutrun):
			in.log.Warn("starting again to load a global table afresh", "cause", err)
		case errors.Is(err, backend.ErrDamaged) && ctx.Err() == nil:
			damaged = slices.DeleteFunc(append(damaged, time.Now()), func(t time.Time) bool { return time.Since(t) > time.Hour })
			if len(damaged) > maxRebuilds {
				return false, fmt.Errorf("local state has been found damaged %d times within an hour; check the disk under Config.StateDir: %w", len(damaged), err)
			}
			in.log.Warn("starting again to rebuild damaged local state", "cause", err)
		case errors.Is(err, kafka.ErrTopicRemade):
			return false, fmt.Errorf("%w; start the application again, under a new Config.ID if its state was built from that topic or kept in it", err)
		default:
			return finished, in.withWayOn(err)
		}
	}
}

// withWayOn adds to the failure of one record how to get past it.
func (in *Instance) withWayOn(err error) error {
	if e, ok := errors.AsType[*processor.RecordError](err); ok && e.Topic != "" && in.fill == nil {
		return fmt.Errorf("%w\nFix the code, or set the record aside with `kappa skip %s %s:%d@%d`", err, in.plan.App, e.Topic, e.Partition, e.Offset)
	}
	return err
}

// maxRebuilds is how often in an hour damaged state is rebuilt, before the disk is blamed.
const maxRebuilds = 3

// runOnce is a run with one opening of the backend, and one size of each topic.
func (in *Instance) runOnce(ctx context.Context, dir *statedir.Dir, client *kafka.Client, request *startup.Request, damaged bool) (finished bool, err error) {
	// This comes before all else, since the brokers' timeout may be about to abort them.
	if err := txn.FinishCommits(ctx, client, dir.CommitDir()); err != nil {
		return false, err
	}
	if damaged {
		if err := dir.AwaitQuiet(ctx); err != nil {
			return false, err
		}
	}
	if err := dir.Mend(); err != nil {
		return false, err
	}
	if err := in.scrub(ctx, dir, client); err != nil {
		return false, err
	}
	db, err := in.cfg.OpenBackend(dir.StoreDir(), in.budget().backend, in.log)
	if err != nil {
		return false, fmt.Errorf("opening the state backend: %w", err)
	}
	defer func() {
		in.watchdog.stopping(err)
		err = errors.Join(err, db.Close())
	}()

	in.publish(func() { in.client, in.running = client, nil })
	defer in.publish(func() { in.client = nil })

	app := &startup.App{Plan: in.plan, Client: client, Topics: topics.NewCatalog(client), Logger: in.log, TopicSettings: in.cfg.Topics, ResetOnRewind: in.cfg.ResetOnRewind, Deployed: in.manifest}
	if err := app.Admit(ctx); err != nil {
		return false, err
	}
	board, described, err := app.Deploy(ctx, dir.Instance())
	if err != nil {
		return false, err
	}
	var run *startup.BoundedRun
	var reach extent
	switch {
	case request != nil:
		if run, err = app.AgreeOnRun(ctx, request, dir.Instance()); err == nil {
			reach.bounds = &run.Bounds
		}
	case in.fill != nil:
		reach = *in.fill
	default:
		err = startup.CheckNotClosed(in.plan, board)
	}
	if err == nil {
		reach, err = in.backfillExtent(ctx, client, dir, described, reach)
	}
	if err != nil {
		return false, err
	}
	// Global tables can take long to load. What arrives meanwhile comes after the start, but
	// retention must not overtake a start at the beginning before it can be read.
	if err := app.FixStarts(ctx, func(s plan.Start) bool { return s != plan.Earliest }); err != nil {
		return false, err
	}
	globals, err := in.loadGlobals(ctx, app, db)
	if err != nil {
		return false, err
	}
	if err := app.FixStarts(ctx, func(s plan.Start) bool { return s == plan.Earliest }); err != nil {
		return false, err
	}
	running := in.newRunning(app, described, dir, db, globals, reach)
	in.publish(func() { in.id, in.running, in.manifest = dir.Instance(), running, described })
	if err = running.run(ctx); errors.Is(err, errFinished) {
		if in.watchdog.stopped(); run == nil {
			return true, nil
		}
		return true, run.Finish(ctx)
	}
	return false, app.Topics.Explain(ctx, err)
}

func (in *Instance) publish(change func()) {
	in.mu.Lock()
	defer in.mu.Unlock()
	change()
}
