package custom

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/kappa/kappa/internal/base/eventtime"
	"github.com/kappa/kappa/internal/base/usercode"
	"github.com/kappa/kappa/internal/graph/flow"
	"github.com/kappa/kappa/internal/graph/storespec"
	"github.com/kappa/kappa/internal/state"
)

// Processor is the state behind a custom processor's context.
type Processor struct {
	Node *flow.Node
	// Stores are those that the processor declared.
	Stores []*storespec.Spec
	// Resources has the task's part of whatever else it declared.
	Resources map[any]any
	// Opened are those that it opened.
	Opened []*state.Store
	// Current is the metadata of the record or timer being handled.
	Current flow.Meta
	// Closing says when the entries of its stores expire.
	Closing flow.Closing
	// Watermark is the event time that the processor has reached.
	Watermark int64
	// Began is the first event time that it saw since its task opened.
	Began int64
	// Settled is the time up to which its event-time alarms have run.
	Settled int64
	// Event and Wall are what is waiting for each clock.
	Event, Wall Alarms
	// Started is set once the user's constructor has returned.
	Started bool
	// Counters has the names of those that it declared.
	Counters []string
	// KeepsKeys says that what it forwards has the key of the record or timer being handled. Key then points
	// to that, and is nil at any other time.
	KeepsKeys bool
	Key       any

	ctx     context.Context
	closers []func()
}

// Now is the event time at which the record or timer being handled finds the entries that expire.
// It goes by the origin, as lateness does, so that the answer does not depend on how soon the
// watermark got round to removing an entry.
func (p *Processor) Now() int64 {
	return max(p.Current.Time, p.Current.Origin-p.Closing.Grace, p.Node.Closed.Value)
}

// Wait is how long after it has expired an entry may still be asked for.
func (p *Processor) Wait() int64 { return p.Closing.Grace + p.Closing.Lag }

// Store returns a declared store. Like everything that a constructor calls, it
// panics on misuse, which the task reports as the node's error.
func (p *Processor) Store(spec *storespec.Spec) (store *state.Store, changelog string) {
	p.MustBeStarting(fmt.Sprintf("store %q was opened", spec.Name))
	if !slices.Contains(p.Stores, spec) {
		panic(fmt.Sprintf("store %q was opened but not declared; pass it to kstream.Process after the constructor", spec.Name))
	}
	store, changelog = p.Node.Task.Store(spec.Name)
	p.Opened = append(p.Opened, store)
	return store, changelog
}

// Resource returns the task's part of something that the processor declared.
func Resource[T any](p *Processor, id any) T {
	p.MustBeStarting("a table, input or output was opened")
	part, ok := p.Resources[id].(T)
	if !ok {
		panic("a table, input or output was opened but not declared; pass it to kstream.Process after the constructor")
	}
	return part
}

// MustBeStarting panics unless the user's constructor is running.
func (p *Processor) MustBeStarting(what string) {
	if p.Started {
		panic(what + " while handling a record or timer; do that once, in the processor's constructor")
	}
}

// Check ends the task if err is not nil: state that cannot be read or changed
// is never the record's fault.
func (p *Processor) Check(err error) error {
	if err == nil {
		return nil
	}
	return p.Node.Fail(&p.Current, err)
}

// Schedule adds an alarm on the wall clock or on event time.
func (p *Processor) Schedule(wall bool, a Alarm) {
	if wall {
		p.Wall = append(p.Wall, a)
	} else {
		p.Event = append(p.Event, a)
	}
}

// Callback runs the user's code for an alarm that was due at a time, and that was
// set by a record of the given origin. An error from it ends the task.
func (p *Processor) Callback(wall bool, at, origin int64, fn func() error) error {
	if wall {
		// The wall clock's time as an origin would make a replay's records late.
		p.Current = flow.At(min(max(p.Watermark, 0), eventtime.Max))
	} else {
		p.Current = flow.At(max(at, origin))
		p.Current.Time = at
	}
	err := usercode.Do(fn)
	if p.Key = nil; err != nil {
		return p.Check(fmt.Errorf("the timer due at %s failed, and a timer is never skipped: %w", eventtime.Time(at).Format(time.RFC3339Nano), err))
	}
	return cmp.Or(p.Node.Task.Err(), p.Node.WriteAside(&p.Current, nil))
}
