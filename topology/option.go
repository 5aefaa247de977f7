package topology

import (
	"errors"
	"fmt"
	"time"

	"github.com/kappa/kappa/internal/plan"
	"github.com/kappa/kappa/internal/span"
	"github.com/kappa/kappa/partitioner"
)

// option is the part of a With method that does not depend on the topic's types, and so is
// compiled once.
type option func(*plan.Options) error

func (o option) apply(t *plan.Options, topic string) {
	if err := o(t); err != nil {
		t.Fault = errors.Join(t.Fault, fmt.Errorf("topic %s: %w", topic, err))
	}
}

func eventTimeOption(hasFunc bool) option {
	return func(t *plan.Options) error {
		if t.ProcessingTime = false; !hasFunc {
			return errors.New("the function given to WithEventTime is nil")
		}
		return nil
	}
}

func processingTimeOption(t *plan.Options) error {
	t.ProcessingTime = true
	return nil
}

func delayOption(d time.Duration) option {
	return func(t *plan.Options) (err error) {
		t.Delay, err = span.Millis("the delay", d, 0)
		return err
	}
}

func idleTimeoutOption(d time.Duration) option {
	return func(t *plan.Options) (err error) {
		t.Idle, err = span.Millis("the idle timeout", d, 0)
		return err
	}
}

func wallClockOption() option {
	return func(t *plan.Options) error {
		t.WallClock = true
		return nil
	}
}

func futureLimitOption(d time.Duration, beyond Future) option {
	return func(t *plan.Options) (err error) {
		t.ClampAhead = beyond == ClampFuture
		t.MaxAhead, err = span.Millis("the future limit", d, 0)
		return err
	}
}

func partitionerOption(p partitioner.Partitioner) option {
	return func(t *plan.Options) error {
		t.Partitioner = p
		return nil
	}
}

func writeTimestampsOption() option {
	return func(t *plan.Options) error {
		t.StampNow = true
		return nil
	}
}

func skipLostOption(t *plan.Options) error {
	t.SkipLost = true
	return nil
}
