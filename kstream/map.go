package kstream

import (
	"context"
	"iter"

	"github.com/kappa/kappa/internal/graph/flow"
	"github.com/kappa/kappa/internal/graph/plan"
	"github.com/kappa/kappa/internal/operator/stateless"
	"github.com/kappa/kappa/processor"
	"github.com/kappa/kappa/serde"
)

// Pair is a key and its value.
type Pair[K, V any] struct {
	Key   K
	Value V
}

// MapValues replaces each record's value. Keys stay, so nothing needs
// repartitioning. A tombstone stays one, and fn is not called for it.
func MapValues[K, V, V2 any](s Stream[K, V], fn func(K, V) V2) Stream[K, V2] {
	return mapValues(s, fn != nil, infallible(fn))
}

// TryMapValues is [MapValues] for a function that can fail or block. Its context
// ends when the application stops. An error makes the record bad, unless it wraps
// serde.ErrTryAgain, which has the call repeated.
func TryMapValues[K, V, V2 any](s Stream[K, V], fn func(context.Context, K, V) (V2, error)) Stream[K, V2] {
	return mapValues(s, fn != nil, fn)
}

func mapValues[K, V, V2 any](s Stream[K, V], hasFunc bool, fn stateless.Mapper[K, V, V2]) Stream[K, V2] {
	out := stateless.Map(s.inner(), "map-values", hasFunc, fn, func(emit flow.Emit[K, V2], k K, _ V, v V2, m *flow.Meta) error {
		return emit(k, v, m)
	})
	out.Port.Node.PassesNulls = true
	return mapped(s, out)
}

// MapRecords is [MapValues] for a function that also sees each record's time and headers.
func MapRecords[K, V, V2 any](s Stream[K, V], fn func(processor.Record[K, V]) V2) Stream[K, V2] {
	return mapped(s, stateless.MapRecords(s.inner(), fn))
}

// FlatMapValues replaces each record by one for each value that fn returns.
func FlatMapValues[K, V, V2 any](s Stream[K, V], fn func(K, V) []V2) Stream[K, V2] {
	out := stateless.Map(s.inner(), "flat-map-values", fn != nil, infallible(fn), func(emit flow.Emit[K, V2], k K, _ V, values []V2, m *flow.Meta) error {
		for _, v := range values {
			if err := emit(k, v, m); err != nil {
				return err
			}
		}
		return nil
	})
	return mapped(s, out)
}

// FlatMapValuesSeq is [FlatMapValues] for more values than should be in memory at once. Each
// goes downstream before the next is made. If the sequence panics, the record is bad, and
// skipping it keeps the values that came before.
func FlatMapValuesSeq[K, V, V2 any](s Stream[K, V], fn func(K, V) iter.Seq[V2]) Stream[K, V2] {
	out := stateless.Expand(s.inner(), "flat-map-values", fn != nil, false, func(k K, v V, yield func(K, V2) bool) {
		fn(k, v)(func(v V2) bool { return yield(k, v) })
	})
	return mapped(s, out)
}

// Map replaces each record's key and value. A record without a key reaches fn with the zero key,
// and still has none if fn hands that back. To tell this from a zero key that fn found in the value,
// kappa calls it once more with a key that is not zero.
func Map[K, V, K2, V2 any](s Stream[K, V], fn func(K, V) (K2, V2)) Stream[K2, V2] {
	return mapPairs(s, fn != nil, true, func(_ context.Context, k K, v V) (p Pair[K2, V2], _ error) {
		p.Key, p.Value = fn(k, v)
		return p, nil
	})
}

// TryMap is [Map] for a function that can fail or block, as in [TryMapValues]. It is never called
// with a made-up key: a record without a key still has none if fn returns the zero key of the same type.
func TryMap[K, V, K2, V2 any](s Stream[K, V], fn func(context.Context, K, V) (K2, V2, error)) Stream[K2, V2] {
	return mapPairs(s, fn != nil, false, func(ctx context.Context, k K, v V) (p Pair[K2, V2], err error) {
		p.Key, p.Value, err = fn(ctx, k, v)
		return p, err
	})
}

func mapPairs[K, V, K2, V2 any](s Stream[K, V], hasFunc, pure bool, fn stateless.Mapper[K, V, Pair[K2, V2]]) Stream[K2, V2] {
	return mapped(s, stateless.Rekey(s.inner(), "map", hasFunc, fn, stateless.Results[V, Pair[K2, V2], K2, V2]{
		At:   func(_ V, p Pair[K2, V2], _ int) (K2, V2) { return p.Key, p.Value },
		Pure: pure,
	}))
}

// FlatMap replaces each record by one for each pair that fn returns.
func FlatMap[K, V, K2, V2 any](s Stream[K, V], fn func(K, V) []Pair[K2, V2]) Stream[K2, V2] {
	return mapped(s, stateless.Rekey(s.inner(), "flat-map", fn != nil, infallible(fn), stateless.Results[V, []Pair[K2, V2], K2, V2]{
		Len:  func(pairs []Pair[K2, V2]) int { return len(pairs) },
		At:   func(_ V, pairs []Pair[K2, V2], i int) (K2, V2) { return pairs[i].Key, pairs[i].Value },
		Pure: true,
	}))
}

// FlatMapSeq is [FlatMap] for more pairs than should be in memory at once, as in
// [FlatMapValuesSeq].
func FlatMapSeq[K, V, K2, V2 any](s Stream[K, V], fn func(K, V) iter.Seq2[K2, V2]) Stream[K2, V2] {
	return mapped(s, stateless.Expand(s.inner(), "flat-map", fn != nil, true, func(k K, v V, yield func(K2, V2) bool) { fn(k, v)(yield) }))
}

// KeyBy gives each record the key that fn returns. For records that may have
// none, return a serde.Optional and pass a serde.Nullable.
func KeyBy[K, V, K2 any](s Stream[K, V], keys serde.Serde[K2], fn func(K, V) K2) Stream[K2, V] {
	out := stateless.Rekey(s.inner(), "key-by", fn != nil, infallible(fn), stateless.Results[V, K2, K2, V]{
		At:   func(v V, k K2, _ int) (K2, V) { return k, v },
		Pure: true,
	})
	out.Keys, out.Values = keys, s.inner().Values
	out.Port.Node.Makes(keys)
	return wrap(out)
}

// mapped gives a map's output the serdes of its input, for each type that has stayed the same.
func mapped[K, V, K2, V2 any](in Stream[K, V], out *plan.Stream[K2, V2]) Stream[K2, V2] {
	out.Keys, out.Values = plan.Kept[K2](in.inner().Keys), plan.Kept[V2](in.inner().Values)
	if out.Port.Node.Makes(out.Values); out.Port.Node.Rekeys {
		out.Port.Node.Makes(out.Keys)
	}
	return wrap(out)
}

func infallible[K, V, R any](fn func(K, V) R) stateless.Mapper[K, V, R] {
	return func(_ context.Context, k K, v V) (R, error) { return fn(k, v), nil }
}
