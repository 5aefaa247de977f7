package worker

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/kappa/kappa/internal/base/retry"
	"github.com/kappa/kappa/internal/base/wake"
	"github.com/kappa/kappa/internal/graph/plan"
	"github.com/kappa/kappa/internal/kafka/group"
	"github.com/kappa/kappa/internal/kafka/txn"
	"github.com/kappa/kappa/internal/task"
	"github.com/kappa/kappa/internal/task/progress"
)

// Worker runs the tasks that it is given. Its methods are safe for concurrent use.
type Worker struct {
	cfg  *Config
	id   string
	log  *slog.Logger
	wake wake.Signal
	news atomic.Pointer[progress.News]

	monitor monitor
	// These belong to the goroutine of Run. See maxOverruns.
	overruns int
	size     commitSize
	// careful says that the last run ended with a [task.ErrRedo].
	careful bool

	mu       sync.Mutex
	assigned assignment
	// held is the tasks that the current run has taken up and not let go of, and
	// heldUnder is that run's lease.
	held      map[plan.TaskID]bool
	heldUnder *group.Lease
	status    []TaskStatus
}

type assignment struct {
	lease *group.Lease
	tasks []plan.TaskID
	// number rises with each Assign.
	number int
}

// New returns a worker with no tasks. id is its transactional id.
func New(cfg *Config, id string) *Worker {
	return &Worker{
		size: newCommitSize(cfg.Limits.Commit, cfg.Producer.Timeout),
		cfg:  cfg, id: id, log: cfg.Logger.With("worker", id), wake: wake.New(), held: map[plan.TaskID]bool{},
		monitor: monitor{waits: map[plan.TaskID]Wait{}},
	}
}

// Assign sets the worker's tasks, and returns at once. A task that is left out is
// committed and closed, and stays among the Claims until then.
func (w *Worker) Assign(lease *group.Lease, tasks []plan.TaskID) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.assigned = assignment{lease, tasks, w.assigned.number + 1}
	w.wake.Raise()
}

// Claims returns the tasks that the worker may yet commit for under lease.
func (w *Worker) Claims(lease *group.Lease) []plan.TaskID {
	w.mu.Lock()
	defer w.mu.Unlock()
	var claims []plan.TaskID
	if w.assigned.lease == lease {
		claims = append(claims, w.assigned.tasks...)
	}
	if w.heldUnder == lease {
		claims = slices.AppendSeq(claims, maps.Keys(w.held))
	}
	return claims
}

// Tell passes on how far the other tasks are.
func (w *Worker) Tell(news *progress.News) {
	w.news.Store(news)
	w.wake.Raise()
}

// Wake makes the worker look at its tasks, as after a change to a global table.
func (w *Worker) Wake() { w.wake.Raise() }

// accept returns the latest assignment. If that is under lease, its tasks count as
// held from this moment, so that Claims never has a gap.
func (w *Worker) accept(lease *group.Lease, seen int) assignment {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.assigned.number != seen && w.assigned.lease == lease {
		if w.heldUnder != lease {
			// A run can end between accepting tasks and opening them, and then
			// never releases them.
			clear(w.held)
		}
		w.heldUnder = lease
		for _, id := range w.assigned.tasks {
			w.held[id] = true
		}
	}
	return w.assigned
}

// release is called once the tasks' last commit has settled.
func (w *Worker) release(ids []plan.TaskID) {
	w.mu.Lock()
	for _, id := range ids {
		delete(w.held, id)
	}
	w.mu.Unlock()
	w.cfg.Released()
}

// Run works until ctx ends, and then commits and closes its tasks. It returns nil
// unless it met an error that starting again would not cure. It calls committed with that
// error once it will commit no more, which is before it waits for abandoned calls. ctx must then end.
func (w *Worker) Run(ctx context.Context, committed func(error)) error {
	lastCalls, cancel := outlive(ctx, w.cfg.Producer.Timeout)
	defer cancel()
	err := w.runAll(ctx)
	committed(err)
	return errors.Join(err, w.awaitAbandoned(lastCalls))
}

func (w *Worker) runAll(ctx context.Context) error {
	// Opening the producer also ends what this instance's last run left open.
	settings := w.cfg.Producer
	settings.ID = w.id
	producer, err := txn.Open(ctx, w.cfg.Client, settings)
	if err != nil {
		return unlessStopped(ctx, err)
	}
	defer producer.Close()
	for {
		lease := w.awaitLease(ctx)
		if lease == nil {
			return nil
		}
		err := w.runOnce(ctx, producer, lease)
		if w.careful = errors.Is(err, task.ErrRedo); !w.careful && !errors.Is(err, txn.ErrInterrupted) {
			return err
		}
		w.log.Warn("dropping uncommitted work, which will be done again", "cause", err)
		if !w.careful && !errors.Is(err, errAbandoned) && !errors.Is(err, errIdleLeaseLost) {
			w.monitor.interrupted(err, w.failureMemory())
		}
		if err := producer.Reset(ctx); err != nil {
			return unlessStopped(ctx, err)
		}
	}
}

// awaitLease returns a lease that has not ended, or nil once ctx has.
func (w *Worker) awaitLease(ctx context.Context) *group.Lease {
	for ctx.Err() == nil {
		w.mu.Lock()
		lease := w.assigned.lease
		w.mu.Unlock()
		if lease != nil && !ended(lease) {
			return lease
		}
		select {
		case <-w.wake:
		case <-ctx.Done():
		}
	}
	return nil
}

func ended(lease *group.Lease) bool {
	select {
	case <-lease.Done():
		return true
	default:
		return false
	}
}

func unlessStopped(ctx context.Context, err error) error {
	if ctx.Err() == nil {
		return err
	}
	return nil
}

// outlive returns a context that ends d after ctx does, for work that has to be
// finished when the application stops.
func outlive(ctx context.Context, d time.Duration) (context.Context, context.CancelFunc) {
	longer, cancel := context.WithCancel(context.WithoutCancel(ctx))
	done := make(chan struct{})
	go func() {
		defer close(done)
		select {
		case <-ctx.Done():
			_ = retry.Sleep(longer, d) // either way it is over
			cancel()
		case <-longer.Done():
		}
	}()
	return longer, func() {
		cancel()
		<-done
	}
}
