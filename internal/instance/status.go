package instance

import (
	"slices"

	"github.com/kappa/kappa/internal/core"
	"github.com/kappa/kappa/internal/plan"
	"github.com/kappa/kappa/internal/progress"
	"github.com/kappa/kappa/internal/worker"
)

// Status is a look at an instance.
type Status struct {
	// ID is empty until the instance has started its workers.
	ID     string
	Tasks  []worker.TaskStatus
	Counts map[*plan.Node]core.Counts
	Holds  []Hold
}

// Hold is the watermark of a node that acts on time.
type Hold struct {
	Node string
	progress.Hold
}

// Status may be called at any time, from any goroutine.
func (in *Instance) Status() Status {
	in.mu.Lock()
	s, workers, watcher := Status{ID: in.id}, in.workers, in.watcher
	in.mu.Unlock()
	s.Counts = in.ledger.snapshot()
	for _, w := range workers {
		s.Tasks = append(s.Tasks, w.Status()...)
	}
	slices.SortFunc(s.Tasks, func(a, b worker.TaskStatus) int { return a.ID.Compare(b.ID) })
	if watcher == nil {
		return s
	}
	if board := watcher.board.Load(); board != nil {
		for _, n := range in.plan.Graph.Nodes {
			if n.Timed {
				s.Holds = append(s.Holds, Hold{n.Name, board.Hold(in.plan, n)})
			}
		}
	}
	return s
}
