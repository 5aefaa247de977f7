package query

import (
	"context"
	"errors"
	"reflect"

	"github.com/kappa/kappa/internal/base/hidden"
	"github.com/kappa/kappa/internal/graph/storespec"
	"github.com/kappa/kappa/internal/query/entries"
	"github.com/kappa/kappa/internal/query/route"
	"github.com/kappa/kappa/ktable"
	"github.com/kappa/kappa/serde"
	"github.com/kappa/kappa/store"
)

// KeyValues reads a store that has one value for each key. It is a declaration, which serves any [Client].
type KeyValues[K, V any] struct{ source source[K, V] }

// Table declares queries of an aggregate without windows, or of a table from ktable.From or
// kstream.ToTable. The latter gets a store by this, so call it before kappa.New. If that store is added to
// an existing application, queries fail with [ErrNotReady] until it has been filled from history.
//
// A table that is filtered or mapped from one of those takes no further store: its functions run when it is read, so they
// must be safe for concurrent use. It is served under the name that ktable.Table.Named has given it, or else under
// its store's and its steps', as in "totals-filter".
func Table[K, V any](table ktable.Table[K, V]) (KeyValues[K, V], error) {
	s, err := declareTable[K](table, storespec.KeyValues, "has windows; use query.WindowedTable")
	return KeyValues[K, V]{s}, err
}

// Global declares queries of a global table, under its topic's name. Call it before kappa.New. Each instance
// answers from its own copy, which may be a moment behind the topic, and behind another instance's.
func Global[K, V any](table ktable.Global[K, V]) (KeyValues[K, V], error) {
	g := hidden.Get(table)
	if g == nil {
		return KeyValues[K, V]{}, errors.New("the table is a zero value; make it with ktable.GlobalFrom")
	}
	view, err := g.Serve()
	if err != nil {
		return KeyValues[K, V]{}, err
	}
	return KeyValues[K, V]{sourceOf[K, V](view.Name, view.Entries)}, nil
}

// Store declares queries of a processor's store. An entry with a time to live is seen until its task's
// watermark has passed that.
func Store[K, V any](s store.KeyValue[K, V]) KeyValues[K, V] {
	return KeyValues[K, V]{declare[K, V](specOf(s))}
}

// Named stands for a key-value store that the application has declared, in a program that does not have
// the topology. A query fails if the store's serdes have other names.
func Named[K, V any](name string, keys serde.Serde[K], values serde.Serde[V]) KeyValues[K, V] {
	return KeyValues[K, V]{source[K, V]{name, keys, storespec.Current(values)}}
}

// Answer is what a store has for one key.
type Answer[V any] struct {
	Value V
	// Found is false if the key has no value.
	Found bool
	// Stale says that a standby answered, or an instance that may have lost its task. See [AllowStale].
	Stale bool
}

func plainKey[K any](key K, _ *entries.Row) K { return key }

// Get returns a key's value. If several partitions have the key, that is the lowest one's.
func (s KeyValues[K, V]) Get(ctx context.Context, c *Client, key K, options ...Option) (Answer[V], error) {
	page, err := read(ctx, c, s.source, false, options, func(r *route.Request, encode func(K) []byte) { r.Key = encode(key) }, plainKey)
	if len(page.Rows) == 0 {
		return Answer[V]{Stale: page.Stale}, err
	}
	return Answer[V]{Value: page.Rows[0].Value, Found: true, Stale: page.Stale}, nil
}

// Scan returns a page of a range of keys from all partitions, in order of the keys. Make the range
// with store.All, store.Between, store.Prefix or their like. One that the key serde cannot honour is an
// [ErrBadQuery]: see [store.Range].
func (s KeyValues[K, V]) Scan(ctx context.Context, c *Client, keys store.Range[K], options ...Option) (Page[K, V], error) {
	wanted := hidden.Get(keys)
	if wanted.Prefix.Valid && s.source.keys != nil {
		// A prefix travels as two bounds, so an instance cannot check it.
		if err := storespec.OrderOf(s.source.keys, reflect.TypeFor[K]()).CheckPrefix(); err != nil {
			return Page[K, V]{}, route.Bad("store %q: %w", s.source.name, err)
		}
	}
	return read(ctx, c, s.source, false, options, func(r *route.Request, encode func(K) []byte) {
		r.Reverse = r.Reverse || wanted.Reverse
		if wanted.From.Valid {
			r.From = encode(wanted.From.Value)
		}
		if wanted.To.Valid {
			r.To = encode(wanted.To.Value)
		}
		if wanted.Prefix.Valid {
			r.SetPrefix(encode(wanted.Prefix.Value))
		}
	}, plainKey)
}
