package process

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/kappa/kappa/internal/base/eventtime"
	"github.com/kappa/kappa/internal/base/usercode"
	"github.com/kappa/kappa/internal/graph/flow"
	"github.com/kappa/kappa/internal/operator"
	"github.com/kappa/kappa/internal/operator/custom"
	"github.com/kappa/kappa/processor"
	"github.com/kappa/kappa/serde"
)

// processorNode is a user's processor at work in one task.
type processorNode struct {
	custom.Processor
	ordered bool
	// watchers tell it of global tables' changes.
	watchers []func() (done bool, err error)
	out      flow.Meta
	// forwards counts the records sent downstream.
	forwards uint64
}

// handler returns the function that gives one input's records to the user's.
func handler[K, V any](p *processorNode, handle processor.Func[K, V]) flow.Emit[K, V] {
	call := func(r processor.Record[K, V]) (err error) {
		defer usercode.Recover(&err)
		return handle(r)
	}
	// attempt returns the fault of a call that has left the stores as they were.
	attempt := func(k K, v V, m *flow.Meta) (fault, err error) {
		writes, forwards := p.writes(), p.forwards
		fault = call(processor.Record[K, V]{Key: k, Value: v, NullKey: m.NullKey, Time: eventtime.Time(m.Time), Headers: m.Headers})
		switch ended := p.Node.Task.Err(); {
		case ended != nil || fault == nil:
			return nil, ended
		case p.writes() != writes && p.forwards == forwards:
			return nil, p.Node.Fail(m, flow.UpdateError{Err: fault})
		case p.writes() != writes:
			return nil, p.Node.Fail(m, fmt.Errorf("%w (it had changed a store and forwarded a record, so it can be neither skipped nor tried again)", fault))
		case p.forwards != forwards && errors.Is(fault, serde.ErrTryAgain):
			return nil, p.Node.Fail(m, fmt.Errorf("%w (it had forwarded a record, so it cannot be tried again; make such calls first)", fault))
		case p.forwards != forwards:
			return flow.PartialError{Err: fault}, nil
		}
		return fault, nil
	}
	if p.Node.Task.Careful() {
		attempt = undoing(p.Node, attempt)
	}
	return func(k K, v V, m *flow.Meta) error {
		if err := p.reach(m); err != nil {
			return err
		}
		for attempts := 0; ; attempts++ {
			fault, err := attempt(k, v, m)
			if fault == nil {
				return err
			}
			if err = flow.Retry(p.Node, attempts, fault); err != nil {
				return p.Node.Reject(m, err)
			}
		}
	}
}

// undoing has an attempt that fails after it has changed a store leave that as it was.
func undoing[K, V any](n *flow.Node, attempt func(K, V, *flow.Meta) (fault, err error)) func(K, V, *flow.Meta) (fault, err error) {
	return func(k K, v V, m *flow.Meta) (fault, _ error) {
		undone, err := n.Task.Try(n, func() (err error) {
			fault, err = attempt(k, v, m)
			return err
		})
		return cmp.Or(undone, fault), err
	}
}

// reach makes a record the current one.
func (p *processorNode) reach(m *flow.Meta) error {
	if p.Began == eventtime.Unknown {
		p.Began = m.Time
	}
	if p.ordered {
		// Ordered input is its own watermark, so timers take their exact place
		// among the records.
		p.Watermark = max(p.Watermark, m.Time)
		if _, err := p.Event.Run(m.Time, func() bool { return false }); err != nil {
			return p.Node.Fail(nil, err)
		}
	}
	p.Current = *m
	return nil
}

func (p *processorNode) writes() (n uint64) {
	for _, s := range p.Opened {
		n += s.Writes()
	}
	return n
}

// forwarder returns the user's function for one output.
func forwarder[K, V any](p *processorNode, emit flow.Emit[K, V]) processor.Forward[K, V] {
	return func(r processor.Record[K, V]) error {
		if err := p.Node.Task.Err(); err != nil {
			return err
		}
		if !p.Started {
			return p.Node.Fail(nil, errEarlyForward)
		}
		p.out = p.Current
		p.out.NullKey, p.out.Headers = r.NullKey, r.Headers
		if !operator.SameHeaders(r.Headers, p.Current.Headers) {
			// They are written at the commit, and the processor may reuse their memory.
			p.out.Headers = operator.CloneHeaders(r.Headers)
		}
		if !r.Time.IsZero() {
			t, err := eventtime.Millis("the forwarded record's time", r.Time)
			if err != nil {
				return p.Node.Reject(&p.Current, err)
			}
			p.out.SetTime(t)
		}
		p.forwards++
		return emit(r.Key, r.Value, &p.out)
	}
}

func (p *processorNode) advance(watermark int64) (out int64, done bool, err error) {
	if p.Watermark = max(p.Watermark, watermark); p.Began == eventtime.Unknown {
		p.Began = watermark
	}
	for _, catchUp := range p.watchers {
		if done, err := catchUp(); !done {
			return eventtime.Unknown, false, err
		}
	}
	next, err := p.Event.Run(p.Watermark, p.Node.Task.Full)
	p.Settled = min(watermark, next)
	p.Closing.Advance(p.Settled)
	return p.Settled, next == eventtime.End || next > p.Watermark, err
}

func (p *processorNode) tick(now int64) (int64, error) {
	return p.Wall.Run(now, p.Node.Task.Full)
}

var errEarlyForward = errors.New("its constructor forwarded a record; forward only while handling a record or a timer")
