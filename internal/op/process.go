package op

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/kappa/kappa/internal/core"
	"github.com/kappa/kappa/internal/plan"
	"github.com/kappa/kappa/processor"
	"github.com/kappa/kappa/serde"
)

// Process adds a custom processor. With stores, its input is partitioned by key.
func Process[K, V, K2, V2 any](in *plan.Stream[K, V], name string,
	build func(processor.Context, processor.Forward[K2, V2]) processor.Func[K, V], stores []*core.StoreSpec,
) *plan.Stream[K2, V2] {
	if len(stores) > 0 {
		in = ByKey(in, name)
	}
	n := in.Next("process")
	n.Name = name
	n.Require(build != nil, "its constructor")
	// The constructor may ask for punctuation, which nothing declares beforehand.
	n.Timed = true
	for _, s := range stores {
		if s == nil {
			n.Faultf("one of its stores is the zero value; make it with a function of package store")
			continue
		}
		n.Stores, n.Caveat = append(n.Stores, s), cmp.Or(n.Caveat, s.Caveat)
		if s.Index != nil {
			n.Stores = append(n.Stores, s.Index)
		}
	}
	if len(stores) > 0 && !in.Ordered && n.Caveat == "" {
		n.Caveat = "its state may depend on the order of arrival; put OrderByTime before it"
	}
	out := plan.Derive[K2, V2](in, n)
	out.Rekeyed, out.Ordered = true, false
	n.Wire = func(w *plan.Wiring) error {
		p := &custom[K, V, K2, V2]{
			Processor: core.Processor{Node: w.Node, Stores: n.Stores, Lag: in.Lag, Watermark: core.Unknown, Began: core.Unknown, Settled: core.Unknown},
			emit:      out.Port.Emit(w), ordered: in.Ordered,
		}
		p.handle = build(processor.Context(core.Hide(&p.Processor)), p.forward)
		if p.Started = true; p.handle == nil {
			return errNoHandler
		}
		w.Node.Advance = p.advance
		if len(p.Wall) > 0 {
			w.Node.Tick = p.tick
		}
		in.Port.Attach(w, p.process)
		return nil
	}
	return out
}

type custom[K, V, K2, V2 any] struct {
	core.Processor
	handle  processor.Func[K, V]
	emit    core.Emit[K2, V2]
	ordered bool
	out     core.Meta
	// forwards counts the records sent downstream.
	forwards uint64
}

func (p *custom[K, V, K2, V2]) process(k K, v V, m *core.Meta) error {
	if p.Began == core.Unknown {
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
	writes, forwards := p.writes(), p.forwards
	for attempt := 0; ; attempt++ {
		err := p.call(processor.Record[K, V]{Key: k, Value: v, NullKey: m.NullKey, Time: core.Time(m.Time), Headers: m.Headers})
		switch ended := p.Node.Task.Err(); {
		case ended != nil:
			return ended
		case err == nil:
			return nil
		case p.writes() != writes:
			return p.Node.Fail(m, fmt.Errorf("%w (it had changed a store, so the record can be neither skipped nor tried again)", err))
		case p.forwards != forwards && errors.Is(err, serde.ErrTryAgain):
			return p.Node.Fail(m, fmt.Errorf("%w (it had forwarded a record, so it cannot be tried again; make such calls first)", err))
		}
		if err = core.Retry(p.Node, attempt, err); err != nil {
			return p.Node.Reject(m, err)
		}
	}
}

func (p *custom[K, V, K2, V2]) call(r processor.Record[K, V]) (err error) {
	defer core.Recover(&err)
	return p.handle(r)
}

func (p *custom[K, V, K2, V2]) writes() (n uint64) {
	for _, s := range p.Opened {
		n += s.Writes()
	}
	return n
}

func (p *custom[K, V, K2, V2]) forward(r processor.Record[K2, V2]) error {
	if err := p.Node.Task.Err(); err != nil {
		return err
	}
	if !p.Started {
		return p.Node.Fail(nil, errEarlyForward)
	}
	p.out = p.Current
	p.out.NullKey, p.out.Headers = r.NullKey, r.Headers
	if !sameHeaders(r.Headers, p.Current.Headers) {
		// They are written at the commit, and the processor may reuse their memory.
		p.out.Headers = cloneHeaders(r.Headers)
	}
	if !r.Time.IsZero() {
		t, err := core.Millis("the forwarded record's time", r.Time)
		if err != nil {
			return p.Node.Reject(&p.Current, err)
		}
		p.out.SetTime(t)
	}
	p.forwards++
	return p.emit(r.Key, r.Value, &p.out)
}

func (p *custom[K, V, K2, V2]) advance(watermark int64) (out int64, done bool, err error) {
	if p.Watermark = max(p.Watermark, watermark); p.Began == core.Unknown {
		p.Began = watermark
	}
	next, err := p.Event.Run(p.Watermark, p.Node.Task.Full)
	p.Settled = min(watermark, next)
	return p.Settled, next == core.End || next > p.Watermark, err
}

func (p *custom[K, V, K2, V2]) tick(now int64) (int64, error) {
	return p.Wall.Run(now, p.Node.Task.Full)
}

var (
	errNoHandler    = errors.New("its constructor returned a nil function")
	errEarlyForward = errors.New("its constructor forwarded a record; forward only while handling a record or a timer")
)

func sameHeaders(a, b []serde.Header) bool {
	return len(a) == len(b) && (len(a) == 0 || &a[0] == &b[0])
}

func cloneHeaders(headers []serde.Header) []serde.Header {
	headers = slices.Clone(headers)
	for i := range headers {
		headers[i].Value = bytes.Clone(headers[i].Value)
	}
	return headers
}
