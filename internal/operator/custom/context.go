package custom

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/kappa/kappa/internal/base/eventtime"
	"github.com/kappa/kappa/internal/base/hidden"
	"github.com/kappa/kappa/internal/base/span"
	"github.com/kappa/kappa/internal/graph/flow"
	"github.com/kappa/kappa/processor"
)

// Open begins the processor's life in its task.
func (p *Processor) Open() {
	var cancel context.CancelFunc
	p.ctx, cancel = context.WithCancel(p.Node.Task.Context())
	p.Node.Close = func() {
		cancel()
		for _, fn := range p.closers {
			defer fn()
		}
	}
}

// Context is that of processor.Context, as are the other methods in this file.
func (p *Processor) Context() context.Context { return p.ctx }

// Partition returns the task's partition.
func (p *Processor) Partition() int32 { return p.Node.Task.Partition() }

// Source returns where the current record entered the topology. The topic is "" if it did not.
func (p *Processor) Source() (topic string, partition int32, offset int64) {
	at := p.Current.Source
	return p.Node.Task.TopicName(at.Topic), at.Partition, at.Offset
}

// OnClose has fn called when the task closes, before those that were given earlier.
func (p *Processor) OnClose(fn func()) {
	p.MustBeStarting("OnClose was called")
	p.closers = append(p.closers, fn)
}

// Count raises one of the counters that the processor has declared.
func (p *Processor) Count(name string, by int64) {
	switch i := slices.Index(p.Counters, name); {
	case i < 0:
		panic(fmt.Sprintf("counter %q was not declared; pass it to kstream.Process after the constructor", name))
	case by < 0:
		panic(fmt.Sprintf("counter %q was given %d, and can only rise", name, by))
	default:
		p.Node.Task.Count(&p.Node.Counts[int(flow.Own)+i], by)
	}
}

// WallClock returns the time at which the task's step began.
func (p *Processor) WallClock() time.Time { return eventtime.Time(p.Node.Task.Now()) }

// Reached returns the watermark, or the zero time if that is unknown.
func (p *Processor) Reached() time.Time {
	if p.Watermark == eventtime.Unknown {
		return time.Time{}
	}
	return eventtime.Time(min(p.Watermark, eventtime.Max))
}

// Ended reports that event time is over.
func (p *Processor) Ended() bool { return p.Watermark == eventtime.End }

// Every schedules fn for the multiples of interval, on the wall clock or on event time.
func (p *Processor) Every(interval time.Duration, wall bool, fn func(at time.Time) error) {
	p.MustBeStarting("Every was called")
	ms, err := span.Millis("the interval given to Every", interval, time.Millisecond)
	if p.Check(err) == nil {
		p.Schedule(wall, &punctuation{p: p, interval: ms, wall: wall, fn: fn, next: eventtime.Unknown})
	}
}

type punctuation struct {
	p        *Processor
	interval int64
	wall     bool
	fn       func(time.Time) error
	next     int64
}

func (u *punctuation) floor(t int64) int64 { return t - (t%u.interval+u.interval)%u.interval }

func (u *punctuation) Next() (int64, error) {
	if u.next != eventtime.Unknown {
		return u.next, nil
	}
	began := u.p.Began
	if u.wall {
		began = u.p.Node.Task.Now()
	}
	if began == eventtime.Unknown || began == eventtime.End {
		return eventtime.End, nil
	}
	u.next = max(u.floor(began)+u.interval, 0)
	return u.next, nil
}

func (u *punctuation) Fire(now int64) error {
	at := u.next
	if u.next = eventtime.End; now != eventtime.End {
		at = u.floor(now)
		u.next = at + u.interval
	}
	return u.p.Callback(u.wall, at, at, func() error { return u.fn(eventtime.Time(at)) })
}

// Public returns the processor as the user's code sees it.
func (p *Processor) Public() (ctx processor.Context) {
	*hidden.Field(&ctx) = p
	return ctx
}

// Of is the inverse of [Processor.Public].
func Of(ctx processor.Context) *Processor { return hidden.Get(ctx).(*Processor) }
