package query

import (
	"context"
	"time"

	"github.com/kappa/kappa/internal/base/eventtime"
	"github.com/kappa/kappa/internal/graph/storespec"
	"github.com/kappa/kappa/internal/query/entries"
	"github.com/kappa/kappa/internal/query/route"
	"github.com/kappa/kappa/ktable"
	"github.com/kappa/kappa/serde"
	"github.com/kappa/kappa/store"
	"github.com/kappa/kappa/window"
)

// Windows reads a store that has a value for each window or session of a key. It is a declaration, which
// serves any [Client].
type Windows[K, V any] struct{ source source[K, V] }

// WindowedTable declares queries of an aggregate over time windows or sessions. They see the open
// windows, with what has been added so far, whether or not that has been emitted. A window is deleted when
// it closes, unless the aggregation has Retain. It may be filtered or mapped, as for [Table].
func WindowedTable[K, V any](table ktable.Table[window.Key[K], V]) (Windows[K, V], error) {
	s, err := declareTable[K](table, storespec.WindowResults, "keeps its windows as plain keys; use query.Table")
	return Windows[K, V]{s}, err
}

// WindowStore declares queries of a processor's window store. An entry's Start and End are both its time.
// It is seen until its task's watermark has passed the retention.
func WindowStore[K, V any](s store.Window[K, V]) Windows[K, V] {
	return Windows[K, V]{declare[K, V](specOf(s))}
}

// SessionStore is [WindowStore] for a session store.
func SessionStore[K, V any](s store.Session[K, V]) Windows[K, V] {
	return Windows[K, V]{declare[K, V](specOf(s))}
}

// NamedWindows is [Named] for a store of windows or sessions. keys is the serde of the key without its window.
func NamedWindows[K, V any](name string, keys serde.Serde[K], values serde.Serde[V]) Windows[K, V] {
	return Windows[K, V]{source[K, V]{name, keys, storespec.Current(values)}}
}

// Get returns a page of one key's windows that have an instant in [since, until), oldest first. A zero
// time leaves that side open.
//
// It reads only that key's rows, but for sliding windows, where it passes over every key's in that time.
func (s Windows[K, V]) Get(ctx context.Context, c *Client, key K, since, until time.Time, options ...Option) (Page[window.Key[K], V], error) {
	return read(ctx, c, s.source, true, options, func(r *route.Request, encode func(K) []byte) {
		r.Key = encode(key)
		during(r, since, until)
	}, windowKey)
}

// Scan is [Windows.Get] for every key, from all partitions, in order of the windows' ends.
func (s Windows[K, V]) Scan(ctx context.Context, c *Client, since, until time.Time, options ...Option) (Page[window.Key[K], V], error) {
	return read(ctx, c, s.source, true, options, func(r *route.Request, _ func(K) []byte) { during(r, since, until) }, windowKey)
}

func during(r *route.Request, since, until time.Time) {
	if !since.IsZero() {
		r.Since = route.Millis(since)
	}
	if !until.IsZero() {
		r.Until = route.Millis(until)
	}
}

func windowKey[K any](key K, row *entries.Row) window.Key[K] {
	return window.Key[K]{Key: key, Start: eventtime.Time(row.Start), End: eventtime.Time(row.End)}
}
