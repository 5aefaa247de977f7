package source

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/kappa/kappa/internal/base/retry"
)

// State is what a source is doing.
type State string

// The states.
const (
	// Stopped is before and after [Source.Run].
	Stopped State = "stopped"
	// Running is copying records, or waiting for some, for splits or for the origin.
	Running State = "running"
)

// Status is a look at one instance of a source.
type Status struct {
	// Application is kappa.Config.ID, and Name is [Options.Name].
	Application, Name string
	State             State
	// Splits are those that it is reading, in order of name.
	Splits []SplitStatus
	// Unfinished counts its splits that had not ended when it last looked, those that it is reading too.
	Unfinished int
	// Written counts the records that it has committed. After a failure, Skipped may count one twice.
	Written, Skipped int64
	// Problem is the latest error of the call that has been retried for the longest, and Since is
	// when that first failed. Both are zero while no call is being retried.
	Problem string
	Since   time.Time
}

// SplitStatus says how far a split has been read, which may be a transaction or two beyond what is committed.
type SplitStatus struct {
	Name, Position string
	// Time is that of the last record, or zero before the instance has read one.
	Time time.Time
	// CaughtUp says that the split had nothing more at the last reading.
	CaughtUp bool
}

// Status may be called from any goroutine, before, during and after a run. It asks nothing of
// the brokers or the origin.
func (s *Source) Status() Status {
	in, b := s.instance, &s.instance.board
	status := Status{Application: in.application, Name: in.Name, Written: b.written.Load(), Skipped: b.skipped.Load()}
	status.Problem, status.Since = b.holdUps.Longest()
	b.change(func() {
		status.State, status.Unfinished = b.state, b.waiting
		for _, name := range slices.Sorted(maps.Keys(b.reading)) {
			status.Splits = append(status.Splits, *b.reading[name])
		}
	})
	return status
}

// board is what an instance's goroutines show of themselves.
type board struct {
	written, skipped atomic.Int64
	holdUps          retry.HoldUps

	mu      sync.Mutex
	state   State
	reading map[string]*SplitStatus
	waiting int
}

func (b *board) change(do func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	do()
}

const warnEvery = 10 * time.Second

// holdUp shows and logs the failures of a call that is repeated.
type holdUp struct {
	instance *instance
	// call is nil while all is well.
	call   *retry.HoldUp
	warned time.Time
}

func (h *holdUp) note(err error) {
	if h.call = h.instance.board.holdUps.Note(h.call, err); time.Since(h.warned) >= warnEvery {
		h.warned = time.Now()
		h.instance.log.Warn("the source is held up; retrying", "error", err)
	}
}

func (h *holdUp) end() {
	h.instance.board.holdUps.End(h.call)
	h.call = nil
}
