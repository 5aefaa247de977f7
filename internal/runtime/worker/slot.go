package worker

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/kappa/kappa/internal/graph/plan"
	"github.com/kappa/kappa/internal/kafka"
	"github.com/kappa/kappa/internal/runtime/startup"
	"github.com/kappa/kappa/internal/state/backend"
	"github.com/kappa/kappa/internal/state/changelog"
	"github.com/kappa/kappa/internal/state/local"
	"github.com/kappa/kappa/internal/task"
	"github.com/kappa/kappa/internal/task/progress"
)

// slot is a task's place in a run. It is opening until task is set, and running
// from then until it is closed.
type slot struct {
	id  plan.TaskID
	sub *plan.Sub

	state *local.Copy
	// start may be read once state has opened.
	start startup.Start

	task *task.Task
	// chunks has what each input was last fed, until it is recycled.
	chunks    []kafka.Packed
	allowance allowance
	wait      Wait
	// needsFirstCommit says that the task must commit its marks before it takes a record. Without
	// transactions, its changelog could otherwise come to hold state that has no offsets.
	needsFirstCommit bool
}

// startSlot begins to open a task in the background.
func (s *run) startSlot(id plan.TaskID) *slot {
	sl := &slot{id: id, sub: s.cfg.Plan.Sub(id.Sub)}
	sl.state = s.cfg.State.Open(s.ctx, id, local.Active, s.wake, func(ctx context.Context) (_ []changelog.Target, _ bool, err error) {
		sl.start, err = s.cfg.Start(ctx, id)
		return sl.start.Changelogs, true, err
	})
	return sl
}

// activate makes a slot's task if its opening has finished.
func (s *run) activate(sl *slot, now time.Time) error {
	ready, err := sl.state.Opened()
	if !ready {
		return nil
	}
	if err == nil {
		cfg := task.Config{ID: sl.id, Marks: sl.start.Marks, Fresh: sl.start.Fresh, Careful: s.careful, MaxRow: backend.MaxValueSize, Bounds: s.cfg.Bounds}
		for _, r := range sl.state.Replicas {
			cfg.Sources = append(cfg.Sources, s.call.watch(r.Source()))
		}
		var opened *task.Task
		s.call.begin(time.Now())
		opened, err = s.workspace.Open(cfg, now.UnixMilli())
		s.call.end()
		sl.task = opened
	}
	if err != nil {
		return fmt.Errorf("opening task %s: %w", sl.id, err)
	}
	sl.chunks = make([]kafka.Packed, len(sl.task.Inputs()))
	sl.allowance = newAllowance(s.cfg.Throttle, sl.sub)
	sl.needsFirstCommit = s.cfg.Producer.AtLeastOnce && sl.start.Fresh
	for _, in := range sl.task.Inputs() {
		if !in.Done() {
			s.fetcher.Add(in.Partition, in.Position())
		}
	}
	sl.state.Serve(s.lease.Certain)
	s.log.Debug("task is running", "task", sl.id.String())
	return nil
}

// feed gives each hungry input what has been fetched for it.
func (s *run) feed(sl *slot) (fed bool, err error) {
	for i, in := range sl.task.Inputs() {
		if !sl.chunks[i].Empty() && finished(in) {
			// The fetcher counts the last chunk's memory for as long as it has the partition.
			sl.chunks[i].Recycle()
			s.fetcher.Remove(in.Partition)
		}
		if !in.Hungry() {
			continue
		}
		sl.chunks[i].Recycle()
		chunk, ok := s.fetcher.TakePacked(in.Partition)
		if !ok {
			continue
		}
		if chunk.Err != nil && chunk.Next <= in.Position() {
			if err := s.recoverInput(in, chunk.Err); err != nil {
				return false, err
			}
			fed = true
			continue
		}
		sl.chunks[i], fed = chunk, true
		in.Feed(&sl.chunks[i], chunk.Next, chunk.Stable, chunk.High)
		if in.Done() && chunk.Empty() {
			s.fetcher.Remove(in.Partition)
		} else if chunk.Err != nil {
			// The error comes again once the records before it are done.
			s.fetcher.Add(in.Partition, in.Position())
		}
	}
	return fed, nil
}

// attend sees to what a task's turn has asked for: news, or records from another position.
func (s *run) attend(sl *slot, now time.Time) {
	if sl.task.Asks() {
		s.show(now)
		s.cfg.Asked()
	}
	for _, in := range sl.task.Inputs() {
		if in.Moved() {
			s.fetcher.Add(in.Partition, in.Position())
		}
	}
}

func (s *run) takeTurn(sl *slot, began time.Time) (int, error) {
	limit := sl.allowance.limit(began, stepSize)
	s.call.begin(began)
	taken, err := sl.task.Step(began.UnixMilli(), limit)
	s.call.end()
	sl.allowance.spend(taken)
	s.noteWait(sl, taken, began)
	return taken, err
}

// drained reports that an input has used up its chunk, and may have another waiting.
func (sl *slot) drained() bool {
	for i, in := range sl.task.Inputs() {
		if !sl.chunks[i].Empty() && (in.Hungry() || finished(in)) {
			return true
		}
	}
	return false
}

// finished reports that an input has handled all its records up to its bound.
func finished(in *task.Input) bool { return in.Done() && in.Mark().Next >= in.Position() }

// starved reports that an input has nothing to read, and might.
func (sl *slot) starved() bool {
	return sl.task != nil && slices.ContainsFunc(sl.task.Inputs(), (*task.Input).Hungry)
}

// behind reports that the task could go on at once if its records had arrived.
func (sl *slot) behind() bool {
	return sl.task != nil && !sl.needsFirstCommit && !sl.task.Paused() && sl.task.Awaits() == nil &&
		slices.ContainsFunc(sl.task.Inputs(), func(in *task.Input) bool { return in.Mark().Behind && in.Mark().Pause == progress.Running })
}

// closeSlots ends tasks, of which no commit may be in flight.
func (s *run) closeSlots(slots []*slot) {
	for _, sl := range slots {
		if sl.task != nil {
			s.call.begin(time.Now())
			err := sl.task.Close()
			s.call.end()
			s.noteClosed(err)
		}
	}
	s.dropSlots(slots)
}

func (w *Worker) noteClosed(err error) {
	if err != nil {
		w.log.Error("a processor failed to close", "cause", err)
	}
}

// dropSlots lets go of tasks, which are free to move at once. Their committed state is written
// out in the background.
func (s *run) dropSlots(slots []*slot) {
	closed := make(map[*slot]bool, len(slots))
	var ids []plan.TaskID
	for _, sl := range slots {
		sl.state.Release()
		s.setWait(sl, Wait{})
		if sl.task != nil {
			for _, in := range sl.task.Inputs() {
				s.fetcher.Remove(in.Partition)
			}
		}
		closed[sl], ids = true, append(ids, sl.id)
	}
	s.slots = slices.DeleteFunc(s.slots, func(sl *slot) bool { return closed[sl] })
	s.show(time.Now())
	s.release(ids)
}
