package worker

import (
	"time"

	"github.com/kappa/kappa/internal/graph/plan"
	"github.com/kappa/kappa/internal/kafka/wire"
)

// Wait is a task that has records, and may take none until other tasks have come further.
type Wait struct {
	Task  plan.TaskID
	Since time.Time
	// Table is the repartition or forward topic that its lookups wait for. It is zero if the task is paused.
	Table wire.Partition
}

// noteWait follows a task's turn.
func (s *run) noteWait(sl *slot, taken int, now time.Time) {
	wait := Wait{Task: sl.id, Since: sl.wait.Since}
	switch table := sl.task.Awaits(); {
	case taken > 0:
		wait = Wait{}
	case table != nil:
		wait.Table = table.Partition
	case !sl.task.Paused() || !sl.task.HasRecords():
		wait = Wait{}
	}
	if wait != (Wait{}) && wait.Since.IsZero() {
		wait.Since = now
	}
	s.setWait(sl, wait)
}

func (s *run) setWait(sl *slot, wait Wait) {
	if wait == sl.wait {
		return
	}
	p := &s.monitor
	p.mu.Lock()
	defer p.mu.Unlock()
	if sl.wait = wait; wait == (Wait{}) {
		delete(p.waits, sl.id)
	} else {
		p.waits[sl.id] = wait
	}
}
