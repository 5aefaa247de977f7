package store

import (
	"github.com/kappa/kappa/internal/core"
	"github.com/kappa/kappa/internal/state"
	"github.com/kappa/kappa/serde"
)

// Range selects keys by their encoded bytes, and a direction. That order is the
// natural one for strings and for integers that are not negative.
type Range[K any] struct {
	from, to, prefix serde.Optional[K]
	reverse          bool
}

// All selects every key.
func All[K any]() Range[K] { return Range[K]{} }

// Between selects the keys from from, inclusive, to to, exclusive.
func Between[K any](from, to K) Range[K] { return Range[K]{from: serde.Some(from), to: serde.Some(to)} }

// From selects key and those above it.
func From[K any](key K) Range[K] { return Range[K]{from: serde.Some(key)} }

// Before selects the keys below key.
func Before[K any](key K) Range[K] { return Range[K]{to: serde.Some(key)} }

// Prefix selects the keys whose bytes start with those of prefix.
func Prefix[K any](prefix K) Range[K] { return Range[K]{prefix: serde.Some(prefix)} }

// Reverse returns the same keys, highest first.
func (r Range[K]) Reverse() Range[K] {
	r.reverse = true
	return r
}

// bounds returns the range as a section's scan takes it.
func (r Range[K]) bounds(keys *core.Codec[K]) (from, to string, empty bool, err error) {
	encode := func(key serde.Optional[K]) string {
		var b []byte
		if key.Valid && err == nil {
			b, err = keys.Append(nil, key.Value)
		}
		return string(b)
	}
	if r.prefix.Valid {
		from = encode(r.prefix)
		return from, state.After(from), false, err
	}
	from, to = encode(r.from), encode(r.to)
	return from, to, r.to.Valid && to == "", err
}
