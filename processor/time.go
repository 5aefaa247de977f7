package processor

import (
	"time"

	"github.com/kappa/kappa/internal/core"
	"github.com/kappa/kappa/internal/span"
)

// Clock is a notion of time.
type Clock int

const (
	// EventTime is the watermark. It stands still while the input does, and a
	// replay gives it the same course.
	EventTime Clock = iota
	// ProcessingTime is the wall clock. What its timers forward has the watermark
	// as its event time, unless they give it another.
	ProcessingTime
)

// Now returns the wall clock as of the current batch of records. Under kappatest it
// is the driver's clock.
func (c Context) Now() time.Time { return core.Time(c.inner().Node.Task.Now()) }

// Watermark returns the event time that the processor has reached. It is the zero
// time until something has been read, and the end of the year 9999 once time has
// [Context.Ended]. How far it trails a record depends on batching, so results should
// not depend on it: use timers.
func (c Context) Watermark() time.Time {
	if w := c.inner().Watermark; w != core.Unknown {
		return core.Time(min(w, core.MaxTime))
	}
	return time.Time{}
}

// Ended reports that a bounded run has ended event time, so that every event-time
// timer is due. A timer that always sets another must stop doing so then.
func (c Context) Ended() bool { return c.inner().Watermark == core.End }

// Every calls fn when the clock passes a multiple of interval since the epoch. If it
// passes several at once, fn is called once, with the last. When event time ends, it
// is called a last time. Call Every in the processor's constructor.
//
// fn may use stores and forward records, and an error from it stops the application.
// The schedule is not durable, and a replay calls fn less often than live did. For
// what must happen exactly once for each time, use store.Timers.
func (c Context) Every(interval time.Duration, clock Clock, fn func(at time.Time) error) {
	p := c.inner()
	p.MustBeStarting("Every was called")
	ms, err := span.Millis("the interval given to Every", interval, time.Millisecond)
	if p.Check(err) == nil {
		wall := clock == ProcessingTime
		p.Schedule(wall, &punctuation{p: p, interval: ms, wall: wall, fn: fn, next: core.Unknown})
	}
}

type punctuation struct {
	p        *core.Processor
	interval int64
	wall     bool
	fn       func(time.Time) error
	next     int64
}

func (u *punctuation) floor(t int64) int64 { return t - (t%u.interval+u.interval)%u.interval }

func (u *punctuation) Next() (int64, error) {
	if u.next != core.Unknown {
		return u.next, nil
	}
	began := u.p.Began
	if u.wall {
		began = u.p.Node.Task.Now()
	}
	if began == core.Unknown || began == core.End {
		return core.End, nil
	}
	u.next = max(u.floor(began)+u.interval, 0)
	return u.next, nil
}

func (u *punctuation) Fire(now int64) error {
	at := u.next
	if u.next = core.End; now != core.End {
		at = u.floor(now)
		u.next = at + u.interval
	}
	return u.p.Callback(u.wall, at, at, func() error { return u.fn(core.Time(at)) })
}
