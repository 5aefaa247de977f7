package sink

import (
	"cmp"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/kappa/kappa/internal/base/retry"
	"github.com/kappa/kappa/processor"
)

// State is what a sink is doing.
type State string

// The states.
const (
	// Stopped is before and after [Sink.Run].
	Stopped State = "stopped"
	// Running is copying records, or waiting for some, for partitions or for the target.
	Running State = "running"
	// Off is doing nothing, because its version is not enabled or has been replaced by another.
	Off State = "off"
)

// Status is a look at one instance of a sink.
type Status struct {
	// Application is kappa.Config.ID with any Version, and Name is [Options.Name].
	Application, Name string
	State             State
	// Partitions are those that it has now and has found its position in, in order.
	Partitions []PartitionStatus
	// Written and Skipped count this instance's records. After a failure, some may be counted twice.
	Written, Skipped int64
	// Problem is the latest error of the call that has been retried for the longest, and Since is
	// when that first failed. Both are zero while no call is being retried.
	Problem string
	Since   time.Time
}

// PartitionStatus says how far a partition has been copied.
type PartitionStatus struct {
	// Position is the next record to be written.
	processor.Position
	// Lag is the number of offsets from there to the last readable one, as of the latest fetch,
	// or -1 before the first.
	Lag int64
}

// Status may be called from any goroutine, before, during and after a run. It asks nothing of
// the brokers or the target.
func (s *Sink) Status() Status {
	in, b := s.instance, s.instance.board
	b.mu.Lock()
	defer b.mu.Unlock()
	status := Status{Application: in.application, Name: in.Name, State: b.state, Written: b.written.Load(), Skipped: b.skipped.Load()}
	for c, at := range b.places {
		p := PartitionStatus{Position: processor.Position{Topic: in.topic, Partition: c.part.Index, Offset: at}, Lag: -1}
		if end := c.end.Load(); end != nil {
			p.Lag = max(*end-at, 0)
		}
		status.Partitions = append(status.Partitions, p)
	}
	slices.SortFunc(status.Partitions, func(a, b PartitionStatus) int { return cmp.Compare(a.Partition, b.Partition) })
	status.Problem, status.Since = b.holdUps.Longest()
	return status
}

// board is what an instance's goroutines show of themselves.
type board struct {
	written, skipped atomic.Int64
	holdUps          retry.HoldUps

	mu     sync.Mutex
	state  State
	places map[*claim]int64
}

func newBoard() *board {
	return &board{state: Stopped, places: map[*claim]int64{}}
}

func (b *board) change(do func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	do()
}

func (b *board) enter(s State)              { b.change(func() { b.state = s }) }
func (b *board) reach(c *claim, next int64) { b.change(func() { b.places[c] = next }) }
func (b *board) leave(c *claim)             { b.change(func() { delete(b.places, c) }) }
