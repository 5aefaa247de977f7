package storespec

import (
	"reflect"
	"sync/atomic"

	"github.com/kappa/kappa/internal/base/shape"
	"github.com/kappa/kappa/internal/base/span"
	"github.com/kappa/kappa/serde"
)

// Layout is how a store arranges its entries. docs/formats.md has the bytes.
type Layout int

// The layouts.
const (
	// KeyValues has each entry under the user's key.
	KeyValues Layout = iota
	// WindowResults is an aggregation's time windows, in order of their ends.
	WindowResults
	// WindowTimeline and SessionTimeline are a processor's stores, in order of their keys.
	WindowTimeline
	SessionTimeline
)

// The first bytes of the row keys that queries read.
const (
	TagResult        = "w"
	TagNewestSession = "n"
	TagOlderSession  = "s"
	TagTimeline      = "r"
	TagExpiry        = "x"
)

// Those of a store of members. All but the first are followed by a sized key.
const (
	// TagExtent is followed by a key, and has the size of its list or map.
	TagExtent = "n"
	// TagItem then has a list's index, TagField a map's field, and TagMember 8 bytes of its step's own and a member.
	TagItem   = "i"
	TagField  = "f"
	TagMember = "g"
)

// Entries is what a query needs to know of a store.
type Entries struct {
	Layout       Layout
	Keys, Values AnySerde
	// Versions is how many the values' type has had.
	Versions int
	// Declared says that the user has asked for queries of the store. No other is served.
	Declared atomic.Bool
	// Windows is set for WindowResults. Flagged says that its nulls are stored as no bytes,
	// and its other values after a byte of 1.
	Windows *span.Spec
	Flagged bool
	// Show, if set, turns a row of a topic into the bytes that Values reads, or into nil if it is no entry.
	Show func(topic string, rowKey, stored []byte) ([]byte, error)
}

// Order returns that of the store's keys.
func (e *Entries) Order() KeyOrder { return OrderOf(e.Keys.Typed().(Named), e.Keys.Type()) }

// ShowAs has queries see each stored value as its result.
func ShowAs[A, R any](e *Entries, stored serde.Serde[A], shown serde.Serde[R], result func(A) (R, error)) {
	e.Values = erased[R]{shown}
	e.Show = func(topic string, _, b []byte) ([]byte, error) {
		ctx := &serde.Context{Topic: topic, Internal: true}
		a, err := stored.Decode(ctx, b)
		if err != nil {
			return nil, err
		}
		r, err := result(a)
		if err != nil {
			return nil, err
		}
		return shown.Append(ctx, []byte{}, r)
	}
}

// Derive returns the entries of a table that is computed from those of a store, row by row.
func Derive[V any](from *Entries, values serde.Serde[V], compute func(topic string, rowKey, stored []byte) (serde.Optional[V], error)) *Entries {
	values, versions := Current(values), len(shape.Of(values))
	return &Entries{
		Layout: from.Layout, Keys: from.Keys, Values: erased[V]{values}, Versions: versions, Windows: from.Windows, Flagged: from.Flagged,
		Show: func(topic string, rowKey, stored []byte) ([]byte, error) {
			v, err := compute(topic, rowKey, stored)
			if aware, ok := values.(serde.NullAware[V]); err != nil || !v.Valid || ok && aware.IsNull(v.Value) {
				return nil, err
			}
			return values.Append(&serde.Context{Topic: topic, Internal: true}, []byte{}, v.Value)
		},
	}
}

// NewEntries describes a store's entries.
func NewEntries[K, V any](layout Layout, keys serde.Serde[K], values serde.Serde[V]) *Entries {
	e := &Entries{Layout: layout, Keys: erased[K]{keys}, Values: erased[V]{Current(values)}, Versions: len(shape.Of(values))}
	if e.Versions > 1 {
		e.Show = func(topic string, _, stored []byte) (shown []byte, _ error) {
			if e.Flagged {
				stored = stored[1:]
			}
			ctx := &serde.Context{Topic: topic, Internal: true}
			v, err := values.Decode(ctx, stored)
			if err != nil {
				return nil, err
			}
			return Current(values).Append(ctx, []byte{}, v)
		}
	}
	return e
}

// Current returns the serde in which queries get a store's values. That of a migrated type has its last version alone,
// so that a reader needs no other.
func Current[V any](values serde.Serde[V]) serde.Serde[V] {
	if versions := shape.Of(values); len(versions) > 1 {
		return current[V]{values, versions}
	}
	return values
}

type current[V any] struct {
	all      serde.Serde[V]
	versions shape.Shape
}

func (c current[V]) Name() string { return c.versions.Current().Serde }

func (c current[V]) Append(ctx *serde.Context, dst []byte, v V) ([]byte, error) {
	b, err := c.all.Append(ctx, nil, v)
	_, b = shape.CutVersion(b)
	return append(dst, b...), err
}

func (c current[V]) Decode(ctx *serde.Context, src []byte) (V, error) {
	if ctx.Internal {
		src = append(shape.AppendVersion(nil, len(c.versions)-1), src...)
	}
	return c.all.Decode(ctx, src)
}

// AnySerde is a serde whose type is known only at run time.
type AnySerde interface {
	serde.Serde[any]
	Type() reflect.Type
	// Typed returns the serde.Serde of that type.
	Typed() any
}

type erased[T any] struct{ inner serde.Serde[T] }

func (e erased[T]) Name() string       { return e.inner.Name() }
func (e erased[T]) Type() reflect.Type { return reflect.TypeFor[T]() }
func (e erased[T]) Typed() any         { return e.inner }

func (e erased[T]) Append(ctx *serde.Context, dst []byte, v any) ([]byte, error) {
	typed, _ := v.(T) // a nil interface is T's zero
	return e.inner.Append(ctx, dst, typed)
}

func (e erased[T]) Decode(ctx *serde.Context, src []byte) (any, error) {
	return e.inner.Decode(ctx, src)
}
