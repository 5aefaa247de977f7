package instance

import (
	"context"

	"github.com/kappa/kappa/internal/worker"
)

// Snapshots is the settings of snapshots, all filled in.
type Snapshots struct{}

// attach lets restores begin from a snapshot. It returns what takes snapshots of the
// workers' running tasks until its context ends.
func (Snapshots) attach(*worker.Env, []*worker.Worker) func(context.Context) error {
	return func(context.Context) error { return nil }
}
