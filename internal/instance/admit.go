package instance

import (
	"context"

	"github.com/kappa/kappa/internal/worker"
)

// admit is called first at each start, before any topic is looked at or made.
func (in *Instance) admit(context.Context, *worker.Env) error { return nil }

// readmit is called each time the instance has gained a new lease, before it runs any task
// under that. No heartbeats are sent meanwhile.
func (in *Instance) readmit(context.Context, *worker.Env) error { return nil }
