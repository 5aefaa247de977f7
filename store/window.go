package store

import (
	"iter"
	"time"

	"github.com/kappa/kappa/internal/base/eventtime"
	"github.com/kappa/kappa/internal/base/span"
	"github.com/kappa/kappa/internal/graph/rowkey"
	"github.com/kappa/kappa/internal/graph/storespec"
	"github.com/kappa/kappa/internal/operator/custom"
	"github.com/kappa/kappa/processor"
	"github.com/kappa/kappa/serde"
)

// Window declares a store with a value for each key and time, such as a window's
// start or an event's own time. Old entries remove themselves.
type Window[K, V any] struct {
	declaration[K, V]
	retention int64
}

// NewWindow declares a window store. An entry is gone once event time has passed
// its time by retention; putting one that old does nothing, and counts as late.
func NewWindow[K, V any](name string, keys serde.Serde[K], values serde.Serde[V], retention time.Duration) Window[K, V] {
	ms, err := span.Millis("the retention of store "+name, retention, time.Millisecond)
	d := declare(name, "window", rowkey.Timeline, keys, values, err)
	d.spec.Lifetime = ms
	d.spec.Entries = storespec.NewEntries(storespec.WindowTimeline, keys, values)
	d.spec.Rows = &storespec.RowFormat[WindowKey[K], V]{Prefix: tagRow, Decode: func(changelog string, rowKey, value []byte) (WindowKey[K], V, error) {
		key, at := splitRowKey(rowKey)
		k, v, err := d.decode(changelog, key, value)
		return WindowKey[K]{k, eventtime.Time(at)}, v, err
	}}
	return Window[K, V]{d, ms}
}

// ID implements [processor.Resource].
func (d Window[K, V]) ID() processor.ID { return d.id() }

// Open returns the task's part of the store. Call it in the processor's
// constructor.
func (d Window[K, V]) Open(ctx processor.Context) *Windows[K, V] {
	p := custom.Of(ctx)
	return &Windows[K, V]{p, openTimeline(p, d.declaration, d.retention)}
}

// Windows is one task's part of a [Window] store.
type Windows[K, V any] struct {
	p    *custom.Processor
	rows *timeline[K, V]
}

// WindowKey names an entry of a [Window] store.
type WindowKey[K any] struct {
	Key  K
	Time time.Time
}

// Get returns the key's value at exactly that time, if it has one.
func (s *Windows[K, V]) Get(key K, at time.Time) (value V, ok bool, err error) {
	t, err := eventtime.Millis("the entry's time", at)
	if err != nil {
		return value, false, err
	}
	return s.rows.get(s.p, key, t, 0)
}

// Put sets the key's value at that time.
func (s *Windows[K, V]) Put(key K, at time.Time, value V) error {
	t, err := eventtime.Millis("the entry's time", at)
	if err != nil {
		return err
	}
	return s.rows.put(s.p, key, t, 0, value)
}

// Delete removes the key's value at that time, if it has one.
func (s *Windows[K, V]) Delete(key K, at time.Time) error {
	t, err := eventtime.Millis("the entry's time", at)
	if err != nil {
		return err
	}
	return s.rows.delete(key, t, 0)
}

// Scan yields one key's entries with from <= time < to, oldest first.
func (s *Windows[K, V]) Scan(key K, from, to time.Time) iter.Seq2[time.Time, V] {
	return s.scan(key, from, to, false)
}

// ScanReverse is [Windows.Scan], newest first.
func (s *Windows[K, V]) ScanReverse(key K, from, to time.Time) iter.Seq2[time.Time, V] {
	return s.scan(key, from, to, true)
}

func (s *Windows[K, V]) scan(key K, from, to time.Time, reverse bool) iter.Seq2[time.Time, V] {
	return func(yield func(time.Time, V) bool) {
		s.rows.ofKey(s.p, key, clamp(from), clamp(to), reverse)(func(m moment[K, V]) bool {
			return yield(eventtime.Time(m.time), m.value)
		})
	}
}

// ScanAll yields every key's entries with from <= time < to, oldest first.
func (s *Windows[K, V]) ScanAll(from, to time.Time) iter.Seq2[WindowKey[K], V] {
	return func(yield func(WindowKey[K], V) bool) {
		s.rows.all(s.p, clamp(from), clamp(to))(func(m moment[K, V]) bool {
			return yield(WindowKey[K]{m.key, eventtime.Time(m.time)}, m.value)
		})
	}
}
