package task

import (
	"context"
	"time"

	"github.com/kappa/kappa/internal/base/retry"
	"github.com/kappa/kappa/internal/graph/flow"
)

// Pacer is a [Host] that has a say in how asynchronous calls back off. Under any other host
// they wait for as long as they ask.
type Pacer interface {
	// Pause is called, on the call's own goroutine, after an attempt that will be repeated. It
	// returns how long to wait instead of d. An error ends the task.
	Pause(node string, attempt int, d time.Duration, cause error) (time.Duration, error)
}

func (e *environment) Pause(ctx context.Context, node string, attempt int, d time.Duration, cause error) (err error) {
	if pacer, ok := e.ws.host.(Pacer); ok {
		if d, err = pacer.Pause(node, attempt, d, cause); err != nil {
			return err
		}
	}
	return retry.Sleep(ctx, d)
}

func (e *environment) Hold() { e.deferrals++ }

func (e *environment) Defer(m *flow.Meta) flow.Resume {
	kept := (*Task)(e).handling(m)
	if kept != nil {
		kept = kept.clone()
	}
	e.deferrals++
	return func(fn func() error) error {
		outer, recalled := e.current, e.recalled
		e.current, e.recalled = kept, nil
		e.deferrals++
		err := fn()
		e.current, e.recalled, e.ws.broken = outer, recalled, e.ws.broken || err != nil
		return err
	}
}
