package worker

import (
	"context"
	"log/slog"
	"time"

	"github.com/kappa/kappa/internal/graph/plan"
	"github.com/kappa/kappa/internal/kafka"
	"github.com/kappa/kappa/internal/kafka/outbox"
	"github.com/kappa/kappa/internal/kafka/txn"
	"github.com/kappa/kappa/internal/runtime/startup"
	"github.com/kappa/kappa/internal/state/global"
	"github.com/kappa/kappa/internal/state/local"
	"github.com/kappa/kappa/internal/task"
	"github.com/kappa/kappa/internal/task/progress"
	"github.com/kappa/kappa/internal/task/request"
)

// Config is what an instance's workers share.
type Config struct {
	Plan   *plan.Plan
	Client *kafka.Client
	Logger *slog.Logger
	Trace  task.Trace
	State  *local.Owner
	// Globals has the global tables, by topic.
	Globals map[string]*global.Table
	// Bounds is nil unless the run is bounded.
	Bounds   *progress.Bounds
	Throttle *Throttle
	// Producer lacks only the worker's own id.
	Producer txn.Config

	// Limits, StateBytes and FetchBytes are for each worker. Its replicas get what its cache leaves of StateBytes.
	StateBytes     int64
	Limits         task.Limits
	FetchBytes     int
	CommitInterval time.Duration
	// Patience is how long a call may hold up its worker's other tasks.
	Patience time.Duration

	// Start finds where a task goes on from, and Output describes a topic that it writes.
	Start  func(context.Context, plan.TaskID) (startup.Start, error)
	Output func(ctx context.Context, topic string) (outbox.Info, error)
	// Steering returns what operators ask. It is no older than the last call of Start.
	Steering func() *request.Steering
	// Committed is called after each commit, Released after a worker has let go of tasks, and
	// Asked when a task has begun to wait for news. None may block.
	Committed       func(*task.Commit)
	Released, Asked func()
}
