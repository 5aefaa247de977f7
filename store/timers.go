package store

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/kappa/kappa/internal/base/eventtime"
	"github.com/kappa/kappa/internal/graph/flow"
	"github.com/kappa/kappa/internal/graph/rowkey"
	"github.com/kappa/kappa/internal/operator/custom"
	"github.com/kappa/kappa/internal/state"
	"github.com/kappa/kappa/processor"
	"github.com/kappa/kappa/serde"
)

// Timers declares a set of durable timers, each for a key and a time. A timer commits
// with the state and output around it, so it fires exactly once, on whichever instance
// then has its task.
type Timers[K any] struct {
	declaration[K, struct{}]
	clock processor.Clock
}

// NewTimers declares timers on the given clock. One processor may open them.
//
// An event-time timer fires when the watermark reaches its time. Behind
// kstream.OrderByTime, that is exactly between the records before that time and
// those at or after it. Timers fire in order of time, then of encoded key.
func NewTimers[K any](name string, keys serde.Serde[K], clock processor.Clock) Timers[K] {
	d := Timers[K]{declare(name, "event-time timers", rowkey.Tagged, keys, serde.Unit()), clock}
	if clock == processor.ProcessingTime {
		d.spec.Kind, d.spec.Caveat = "processing-time timers", "it has timers on processing time"
	}
	return d
}

// ID implements [processor.Resource].
func (d Timers[K]) ID() processor.ID { return d.id() }

// Open returns the task's timers. Call it in the processor's constructor. fire may use
// stores, set timers and forward records, and an error from it stops the application.
func (d Timers[K]) Open(ctx processor.Context, fire func(key K, at time.Time) error) *TimerSet[K] {
	p := custom.Of(ctx)
	s := &TimerSet[K]{p: p, wall: d.clock == processor.ProcessingTime, fire: fire}
	if s != openShared(p, d.spec, func(store *state.Store, changelog string) (_ *TimerSet[K], err error) {
		s.keys = flow.NewCodec(p.Node, d.keys, changelog, true)
		s.queue, err = state.NewQueue(store, tagTimer, state.Text{})
		return s, err
	}) {
		_ = p.Check(fmt.Errorf("timers %q were opened twice; declare a set for each callback", d.spec.Name))
	}
	p.Schedule(s.wall, timerAlarm[K]{s})
	return s
}

// tagTimer is followed by a timer's time and its key. The row's time is the origin of
// what set it. Its value is empty, or in decimal the number of timers that led to it
// after time had ended.
const tagTimer = "t"

// maxAfterEnd bounds a chain of timers that set each other after time has ended.
const maxAfterEnd = 100_000

// TimerSet is one task's part of [Timers].
type TimerSet[K any] struct {
	p          *custom.Processor
	wall       bool
	fire       func(K, time.Time) error
	keys       *flow.Codec[K]
	queue      *state.Queue[string]
	key, other []byte
	// chain is the value for the timers that the one now firing sets.
	chain string
}

func (s *TimerSet[K]) locate(key K, at time.Time) ([]byte, error) {
	t, err := eventtime.Millis("the timer's time", at)
	if err == nil {
		s.key, err = flow.AppendKey(s.keys, s.key[:0], key)
	}
	return s.queue.Key(t, s.key), err
}

// Set makes a timer for the key at that time, unless there is one. A key may have many.
// One whose time has passed fires after the current batch of records.
func (s *TimerSet[K]) Set(key K, at time.Time) error {
	rowKey, err := s.locate(key, at)
	if err == nil && s.p.KeepsKeys {
		err = s.checkKey()
	}
	if err == nil {
		s.queue.Put(rowKey, s.p.Current.Origin, s.chain)
	}
	return err
}

// checkKey refuses the key that has just been located, unless it is the one being handled. Another's timer
// would forward records from the wrong task.
func (s *TimerSet[K]) checkKey() (err error) {
	current, ok := s.p.Key.(*K)
	if ok {
		s.other, err = flow.AppendKey(s.keys, s.other[:0], *current)
	}
	if err == nil && (!ok || !bytes.Equal(s.key, s.other)) {
		err = s.p.Check(errors.New("it keeps keys, so it can set a timer only for the key being handled; use kstream.Process"))
	}
	return err
}

// Cancel removes the key's timer at that time, if there is one.
func (s *TimerSet[K]) Cancel(key K, at time.Time) error {
	rowKey, err := s.locate(key, at)
	if err == nil {
		s.queue.Delete(string(rowKey))
	}
	return err
}

type timerAlarm[K any] struct{ *TimerSet[K] }

func (a timerAlarm[K]) Next() (int64, error) { return a.queue.Next() }

func (a timerAlarm[K]) Fire(now int64) error {
	head, err := a.queue.Head()
	if err == nil {
		err = a.queue.Rows.Load(head)
	}
	if err != nil {
		return err
	}
	origin := head.Time
	if now == eventtime.End {
		n, _ := strconv.Atoi(head.Value) // empty is 0
		if n >= maxAfterEnd {
			return fmt.Errorf("timers have set each other %d times over since event time ended; stop setting them once Context.Ended is true", n)
		}
		a.chain = strconv.Itoa(n + 1)
	}
	at, encoded := a.queue.Pop()
	key, err := a.keys.Decode([]byte(encoded))
	if err != nil {
		return err
	}
	if a.p.KeepsKeys {
		a.p.Key = new(key)
	}
	return a.p.Callback(a.wall, at, origin, func() error { return a.fire(key, eventtime.Time(at)) })
}
