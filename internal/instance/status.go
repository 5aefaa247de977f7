package instance

import (
	"slices"
	"time"

	"github.com/kappa/kappa/internal/changelog"
	"github.com/kappa/kappa/internal/core"
	"github.com/kappa/kappa/internal/plan"
	"github.com/kappa/kappa/internal/progress"
	"github.com/kappa/kappa/internal/standby"
	"github.com/kappa/kappa/internal/worker"
)

// Status is a look at an instance.
type Status struct {
	// ID is empty until the instance has started its workers.
	ID      string
	Tasks   []worker.TaskStatus
	Counts  map[*plan.Node]core.Counts
	Commits int64
	Holds   []Hold

	Standbys []standby.Status
	// Restores has an entry for each task or standby that is reading a changelog.
	Restores map[plan.TaskID]Restoring
	Problems []Problem
}

// Restoring is the changelog that a task has come to.
type Restoring struct {
	Changelog string
	changelog.Progress
}

// Hold is the watermark of a node that acts on time.
type Hold struct {
	Node string
	progress.Hold
}

// Status may be called at any time, from any goroutine.
func (in *Instance) Status() Status {
	in.mu.Lock()
	defer in.mu.Unlock()
	s := Status{ID: in.id, Problems: in.problems(time.Now())}
	s.Counts, s.Commits = in.ledger.snapshot()
	if in.crew == nil {
		return s
	}
	for _, w := range in.crew.workers {
		s.Tasks = append(s.Tasks, w.Status()...)
	}
	slices.SortFunc(s.Tasks, func(a, b worker.TaskStatus) int { return a.ID.Compare(b.ID) })
	m := in.crew.membership
	s.Standbys, s.Restores = m.keeper.Status(), map[plan.TaskID]Restoring{}
	for part, p := range m.env.Restorer.Progress() {
		s.Restores[m.shards[changelog.ShardName(part)]] = Restoring{part.Topic, p}
	}
	if board := in.crew.watcher.board.Load(); board != nil {
		for _, n := range in.plan.Graph.Nodes {
			if n.Timed {
				s.Holds = append(s.Holds, Hold{n.Name, board.Hold(in.plan, n)})
			}
		}
	}
	return s
}

// Counts returns what each node has counted in the instance's commits.
func (in *Instance) Counts() map[*plan.Node]core.Counts {
	counts, _ := in.ledger.snapshot()
	return counts
}
