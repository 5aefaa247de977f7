package store

import (
	"fmt"
	"iter"
	"time"

	"github.com/kappa/kappa/internal/base/eventtime"
	"github.com/kappa/kappa/internal/base/span"
	"github.com/kappa/kappa/internal/graph/rowkey"
	"github.com/kappa/kappa/internal/graph/storespec"
	"github.com/kappa/kappa/internal/operator/custom"
	"github.com/kappa/kappa/internal/state"
	"github.com/kappa/kappa/processor"
	"github.com/kappa/kappa/serde"
)

// Session declares a store with a value for each key and stretch of time. Old entries
// remove themselves.
type Session[K, V any] struct {
	declaration[K, V]
	retention int64
}

// NewSession declares a session store. An entry is gone once event time has passed its
// end by retention; putting one that old does nothing, and counts as late.
func NewSession[K, V any](name string, keys serde.Serde[K], values serde.Serde[V], retention time.Duration) Session[K, V] {
	ms, err := span.Millis("the retention of store "+name, retention, time.Millisecond)
	d := declare(name, "session", rowkey.Timeline, keys, values, err)
	d.spec.Lifetime = ms
	d.spec.Entries = storespec.NewEntries(storespec.SessionTimeline, keys, values)
	d.spec.Rows = &storespec.RowFormat[SessionKey[K], V]{Prefix: tagRow, Decode: func(changelog string, rowKey, value []byte) (SessionKey[K], V, error) {
		key, end := splitRowKey(rowKey)
		start := state.TimeAt(string(rowKey), len(rowKey)-8)
		k, v, err := d.decode(changelog, key, value)
		return SessionKey[K]{k, Span{eventtime.Time(start), eventtime.Time(end)}}, v, err
	}}
	return Session[K, V]{d, ms}
}

// SessionKey names an entry of a [Session] store.
type SessionKey[K any] struct {
	Key K
	Span
}

// ID implements [processor.Resource].
func (d Session[K, V]) ID() processor.ID { return d.id() }

// Open returns the task's part of the store. Call it in the processor's constructor.
func (d Session[K, V]) Open(ctx processor.Context) *Sessions[K, V] {
	p := custom.Of(ctx)
	return &Sessions[K, V]{p, openTimeline(p, d.declaration, d.retention)}
}

// Span is a stretch of time, with both ends inclusive.
type Span struct{ Start, End time.Time }

func (s Span) millis() (start, end int64, err error) {
	if start, err = eventtime.Millis("the session's start", s.Start); err == nil {
		end, err = eventtime.Millis("the session's end", s.End)
	}
	if err == nil && end < start {
		err = fmt.Errorf("the session ends at %s, before its start at %s", s.End, s.Start)
	}
	return start, end, err
}

// Sessions is one task's part of a [Session] store.
type Sessions[K, V any] struct {
	p    *custom.Processor
	rows *timeline[K, V]
}

// Get returns the value of the key's session with exactly that span, if there is one.
func (s *Sessions[K, V]) Get(key K, at Span) (value V, ok bool, err error) {
	start, end, err := at.millis()
	if err != nil {
		return value, false, err
	}
	return s.rows.get(s.p, key, end, start)
}

// Put sets the value of the key's session with that span. It merges nothing.
func (s *Sessions[K, V]) Put(key K, at Span, value V) error {
	start, end, err := at.millis()
	if err != nil {
		return err
	}
	return s.rows.put(s.p, key, end, start, value)
}

// Delete removes the key's session with exactly that span, if there is one.
func (s *Sessions[K, V]) Delete(key K, at Span) error {
	start, end, err := at.millis()
	if err != nil {
		return err
	}
	return s.rows.delete(key, end, start)
}

// Overlapping yields the key's sessions that share an instant with within, in order of
// their ends. It looks at all of the key's sessions that end at within.Start or later.
func (s *Sessions[K, V]) Overlapping(key K, within Span) iter.Seq2[Span, V] {
	return func(yield func(Span, V) bool) {
		last := within.End.UnixMilli()
		s.rows.ofKey(s.p, key, clamp(within.Start), eventtime.Max+1, false)(func(m moment[K, V]) bool {
			return m.second > last || yield(Span{eventtime.Time(m.second), eventtime.Time(m.time)}, m.value)
		})
	}
}
