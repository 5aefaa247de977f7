package instance

import (
	"cmp"
	"slices"
	"time"

	"github.com/kappa/kappa/internal/graph/flow"
	"github.com/kappa/kappa/internal/graph/manifest"
	"github.com/kappa/kappa/internal/graph/plan"
	"github.com/kappa/kappa/internal/runtime/standby"
	"github.com/kappa/kappa/internal/runtime/survey"
	"github.com/kappa/kappa/internal/runtime/worker"
	"github.com/kappa/kappa/internal/state/local"
)

// Status is a look at an instance.
type Status struct {
	// ID is empty until the instance has started its workers.
	ID      string
	Tasks   []worker.TaskStatus
	Counts  map[*plan.Node]flow.Counts
	Commits int64
	// Finding has its holds even without a look, though not their causes.
	Finding

	Standbys []standby.Status
	// Restores has an entry for each task or standby that is reading a changelog.
	Restores map[plan.TaskID]local.Restore
	Problems []Problem
	// Backfill is nil unless one is under way. Filled is zero until it has been looked at.
	Backfill *manifest.Backfill
	Filled   survey.Backfill
}

// Status may be called at any time, from any goroutine.
func (in *Instance) Status() Status {
	in.mu.Lock()
	defer in.mu.Unlock()
	s := Status{ID: in.id, Problems: in.problems(time.Now())}
	s.Counts, s.Commits = in.totals.snapshot()
	if in.running == nil {
		return s
	}
	for _, w := range in.running.workers {
		s.Tasks = append(s.Tasks, w.Status()...)
	}
	slices.SortFunc(s.Tasks, func(a, b worker.TaskStatus) int { return a.ID.Compare(b.ID) })
	s.Standbys, s.Restores = in.running.membership.keeper.Status(), in.running.state.Restores()
	if b := in.running.backfiller; b != nil {
		s.Backfill, s.Filled = in.manifest.Backfill, *cmp.Or(b.progress.Load(), &survey.Backfill{})
	}
	s.Finding = *in.running.surveyor.finding.Load()
	if board := in.running.watcher.board.Load(); board != nil && s.Look == nil {
		s.Holds = (&survey.Look{Manifest: in.manifest, Board: *board}).Holds()
	}
	return s
}

// Finding returns the instance's latest look at its application.
func (in *Instance) Finding() Finding {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.running == nil {
		return Finding{Unknown: "this instance is not running"}
	}
	return *in.running.surveyor.finding.Load()
}

// Counts returns what each node has counted in the instance's commits.
func (in *Instance) Counts() map[*plan.Node]flow.Counts {
	counts, _ := in.totals.snapshot()
	return counts
}
