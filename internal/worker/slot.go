package worker

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/kappa/kappa/internal/changelog"
	"github.com/kappa/kappa/internal/kafka"
	"github.com/kappa/kappa/internal/plan"
	"github.com/kappa/kappa/internal/task"
	"github.com/kappa/kappa/internal/wire"
)

// slot is a task's place in a shift. It is opening until task is set, and running
// from then until it is closed.
type slot struct {
	id  plan.TaskID
	sub *plan.Sub

	cancel context.CancelFunc
	// opened is closed once the opening goroutine has set the fields below it.
	opened   chan struct{}
	openErr  error
	config   task.Config
	replicas []*changelog.Replica
	lineage  uint64
	unlock   func()

	task *task.Task
	// chunks has what each input was last fed, until it is recycled.
	chunks [][]wire.Record
	// pace is how many records fit in one turn.
	pace int
}

// activate makes a slot's task if its opening has finished.
func (s *shift) activate(sl *slot, now time.Time) error {
	select {
	case <-sl.opened:
	default:
		return nil
	}
	err := sl.openErr
	if err == nil {
		sl.task, err = s.workspace.Open(sl.config, now.UnixMilli())
	}
	if err != nil {
		return fmt.Errorf("opening task %s: %w", sl.id, err)
	}
	sl.chunks, sl.pace = make([][]wire.Record, len(sl.task.Inputs())), 1
	for _, in := range sl.task.Inputs() {
		if !in.Done() {
			s.fetcher.Add(in.Partition, in.Position())
		}
	}
	s.writeback.add(sl.replicas)
	s.log.Debug("task is running", "task", sl.id.String())
	return nil
}

// feed gives each hungry input what has been fetched for it.
func (s *shift) feed(sl *slot) (fed bool, err error) {
	for i, in := range sl.task.Inputs() {
		if !in.Hungry() {
			continue
		}
		if sl.chunks[i] != nil {
			s.fetcher.Recycle(sl.chunks[i])
			sl.chunks[i] = nil
		}
		chunk, ok := s.fetcher.Take(in.Partition)
		if !ok {
			continue
		}
		if chunk.Err != nil {
			return false, inputError(in, chunk.Err)
		}
		in.Feed(chunk.Records, chunk.Next, chunk.Stable)
		sl.chunks[i], fed = chunk.Records, true
		if in.Done() {
			s.fetcher.Remove(in.Partition)
		}
	}
	return fed, nil
}

func inputError(in *task.Input, err error) error {
	if errors.Is(err, kafka.ErrOffsetOutOfRange) {
		return fmt.Errorf("%s no longer has offset %d, where the application left off: retention removed unread records, or the topic was made anew; "+
			"go on under a new Config.ID, or reset this one: %w", in.Partition, in.Position(), err)
	}
	return fmt.Errorf("reading %s at offset %d: %w", in.Partition, in.Position(), err)
}

// turnTime is how long a task's turn should take at most. A slow function gets
// fewer records a turn, so that commits, rebalances and stops stay prompt.
const turnTime = 10 * time.Millisecond

func (sl *slot) step(now time.Time) (int, error) {
	began := time.Now()
	taken, err := sl.task.Step(now.UnixMilli(), sl.pace)
	if taken > 0 {
		fit := int64(taken) * int64(turnTime) / max(int64(time.Since(began)), 1)
		sl.pace = int(max(1, min(fit, int64(sl.pace)*4, stepSize)))
	}
	return taken, err
}

// drained reports that an input has used up its chunk, and may have another waiting.
func (sl *slot) drained() bool {
	for i, in := range sl.task.Inputs() {
		if sl.chunks[i] != nil && in.Hungry() {
			return true
		}
	}
	return false
}

// behind reports that the task could go on at once if its records had arrived.
func (sl *slot) behind() bool {
	return sl.task != nil && !sl.task.Paused() &&
		slices.ContainsFunc(sl.task.Inputs(), func(in *task.Input) bool { return in.Mark().Behind })
}

// closeSlots ends tasks, of which no commit may be in flight. Their committed
// state is written out first, so that it serves whoever opens them here next.
func (s *shift) closeSlots(slots []*slot) error {
	for _, sl := range slots {
		sl.cancel()
	}
	var errs []error
	var ids []plan.TaskID
	for _, sl := range slots {
		<-sl.opened
		if sl.task != nil {
			for _, in := range sl.task.Inputs() {
				s.fetcher.Remove(in.Partition)
			}
			sl.task.Close()
			s.writeback.remove(sl.replicas)
			for _, r := range sl.replicas {
				errs = append(errs, r.Flush())
			}
		}
		if sl.unlock != nil {
			sl.unlock()
		}
		ids = append(ids, sl.id)
	}
	s.slots = slices.DeleteFunc(s.slots, func(sl *slot) bool { return slices.Contains(slots, sl) })
	s.show(time.Now())
	s.release(ids)
	return errors.Join(errs...)
}
