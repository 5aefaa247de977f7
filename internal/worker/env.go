package worker

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/kappa/kappa/internal/changelog"
	"github.com/kappa/kappa/internal/global"
	"github.com/kappa/kappa/internal/kafka"
	"github.com/kappa/kappa/internal/plan"
	"github.com/kappa/kappa/internal/progress"
	"github.com/kappa/kappa/internal/task"
	"github.com/kappa/kappa/internal/topics"
)

// Env is what an instance's workers share. None of it changes once they run.
type Env struct {
	Plan     *plan.Plan
	Client   *kafka.Client
	Topics   *topics.Catalog
	Restorer *changelog.Restorer
	// Globals has the global tables, by topic.
	Globals map[string]*global.Table
	// Bounds is nil unless the run is bounded.
	Bounds *progress.Bounds
	Logger *slog.Logger

	// Limits and FetchBytes are for each worker.
	Limits                             task.Limits
	FetchBytes                         int
	CommitInterval, TransactionTimeout time.Duration
	AtLeastOnce                        bool

	// Committed is called after each commit, and Released after a worker has let
	// go of tasks. Neither may block.
	Committed func(*task.Commit)
	Released  func()
	// Dropped is told of a global table's records that have no key.
	Dropped func(topic string, records int)

	Gate Gate
}

// Restores is how many tasks an instance opens at a time.
const Restores = 4

// Gate keeps two workers from having one task open, as they would share its local
// state, and bounds how many tasks are being opened.
type Gate struct {
	mu      sync.Mutex
	tasks   map[plan.TaskID]chan struct{}
	opening chan struct{}
}

func (g *Gate) channels(id plan.TaskID) (task, opening chan struct{}) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.tasks == nil {
		g.tasks, g.opening = map[plan.TaskID]chan struct{}{}, make(chan struct{}, Restores)
	}
	if g.tasks[id] == nil {
		g.tasks[id] = make(chan struct{}, 1)
	}
	return g.tasks[id], g.opening
}

// acquire takes a place in a semaphore.
func acquire(ctx context.Context, semaphore chan struct{}) (release func(), err error) {
	select {
	case semaphore <- struct{}{}:
		return func() { <-semaphore }, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// signal wakes whoever waits on c, which has room for one.
func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
