package store

import (
	"github.com/kappa/kappa/internal/core"
	"github.com/kappa/kappa/serde"
)

// Range selects keys by their encoded bytes, and a direction. That order is the
// natural one for strings and for integers that are not negative.
type Range[K any] core.Handle[core.Range[K]]

func selecting[K any](r core.Range[K]) Range[K] { return Range[K](core.Hide(r)) }

func (r Range[K]) inner() core.Range[K] { return core.Handle[core.Range[K]](r).Get() }

// All selects every key.
func All[K any]() Range[K] { return Range[K]{} }

// Between selects the keys from from, inclusive, to to, exclusive.
func Between[K any](from, to K) Range[K] {
	return selecting(core.Range[K]{From: serde.Some(from), To: serde.Some(to)})
}

// From selects key and those above it.
func From[K any](key K) Range[K] { return selecting(core.Range[K]{From: serde.Some(key)}) }

// Before selects the keys below key.
func Before[K any](key K) Range[K] { return selecting(core.Range[K]{To: serde.Some(key)}) }

// Prefix selects the keys whose bytes start with those of prefix.
func Prefix[K any](prefix K) Range[K] { return selecting(core.Range[K]{Prefix: serde.Some(prefix)}) }

// Reverse returns the same keys, highest first.
func (r Range[K]) Reverse() Range[K] {
	inner := r.inner()
	inner.Reverse = true
	return selecting(inner)
}
