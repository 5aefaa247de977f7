package instance

import (
	"slices"

	"github.com/kappa/kappa/internal/core"
	"github.com/kappa/kappa/internal/plan"
	"github.com/kappa/kappa/internal/worker"
)

// Status is a look at an instance.
type Status struct {
	// ID is empty until the instance has started its workers.
	ID     string
	Tasks  []worker.TaskStatus
	Counts map[*plan.Node]core.Counts
}

// Status may be called at any time, from any goroutine.
func (in *Instance) Status() Status {
	in.mu.Lock()
	s, workers := Status{ID: in.id}, in.workers
	in.mu.Unlock()
	s.Counts = in.ledger.snapshot()
	for _, w := range workers {
		s.Tasks = append(s.Tasks, w.Status()...)
	}
	slices.SortFunc(s.Tasks, func(a, b worker.TaskStatus) int { return a.ID.Compare(b.ID) })
	return s
}
