package kstream

import (
	"encoding/binary"
	"errors"
	"fmt"
	"reflect"

	"github.com/kappa/kappa/internal/op"
	"github.com/kappa/kappa/ktable"
	"github.com/kappa/kappa/serde"
)

// Number is what [Sum], [Min], [Max] and [Mean] work on. Their stores hold it as a
// serde.Int64 or a serde.Float64 does.
type Number interface {
	~int | ~int8 | ~int16 | ~int32 | ~int64 | ~uint | ~uint8 | ~uint16 | ~uint32 | ~uint64 | ~float32 | ~float64
}

// Sum adds up a number taken from each of a group's values, in a store of the given
// name. Integers wrap around as Go's do. A sum of floats depends on their order in its
// last bits, so a replay may differ there: count cents, not dollars.
func Sum[K, V, R any, N Number](g Groups[K, V, R], name string, of func(V) N) ktable.Table[R, N] {
	return fold(g, name, combining("sum", numberSerde[N](), of, func(a, b N) N { return a + b }))
}

// Min keeps the lowest number taken from a group's values, in a store of the given name.
func Min[K, V, R any, N Number](g Groups[K, V, R], name string, of func(V) N) ktable.Table[R, N] {
	return fold(g, name, combining("min", numberSerde[N](), of, func(a, b N) N { return min(a, b) }))
}

// Max keeps the highest number taken from a group's values, in a store of the given name.
func Max[K, V, R any, N Number](g Groups[K, V, R], name string, of func(V) N) ktable.Table[R, N] {
	return fold(g, name, combining("max", numberSerde[N](), of, func(a, b N) N { return max(a, b) }))
}

// Mean averages a number taken from each of a group's values, in a store of the given
// name. It sums in a float64, which is exact for integers while the sum is below 2^53.
func Mean[K, V, R any, N Number](g Groups[K, V, R], name string, of func(V) N) ktable.Table[R, float64] {
	var one func(V) total
	if of != nil {
		one = func(v V) total { return total{float64(of(v)), 1} }
	}
	totals := fold(g, name, combining("mean", serde.Serde[total](totalSerde{}), one, func(a, b total) total { return total{a.Sum + b.Sum, a.Count + b.Count} }))
	return ktable.MapValues(totals, func(_ R, t total) float64 { return t.Sum / float64(t.Count) }).WithValueSerde(serde.Float64())
}

func combining[V, A any](kind string, s serde.Serde[A], of func(V) A, combine func(A, A) A) op.Fold[V, A] {
	f := op.Fold[V, A]{Kind: kind, Serde: s, First: of, Add: func(a A, v V) A { return combine(a, of(v)) }, Merge: combine}
	if of == nil {
		f.Fault = errors.New("its function is nil")
	}
	return f
}

func numberSerde[N Number]() serde.Serde[N] {
	if kind := reflect.TypeFor[N]().Kind(); kind == reflect.Float32 || kind == reflect.Float64 {
		return widened[N, float64]{serde.Float64()}
	}
	return widened[N, int64]{serde.Int64()}
}

// widened stores an N as the wider W.
type widened[N Number, W int64 | float64] struct{ wide serde.Serde[W] }

func (s widened[N, W]) Name() string { return s.wide.Name() }

func (s widened[N, W]) Append(ctx *serde.Context, dst []byte, n N) ([]byte, error) {
	return s.wide.Append(ctx, dst, W(n))
}

func (s widened[N, W]) Decode(ctx *serde.Context, src []byte) (N, error) {
	w, err := s.wide.Decode(ctx, src)
	return N(w), err
}

// total is a mean's aggregate. It is stored big-endian.
type total struct {
	Sum   float64
	Count int64
}

type totalSerde struct{}

func (totalSerde) Name() string { return "sum-and-count" }

func (totalSerde) Append(_ *serde.Context, dst []byte, t total) ([]byte, error) {
	return binary.Append(dst, binary.BigEndian, t)
}

func (totalSerde) Decode(_ *serde.Context, src []byte) (t total, err error) {
	if n, err := binary.Decode(src, binary.BigEndian, &t); err != nil || n != len(src) {
		return t, fmt.Errorf("a sum and count take 16 bytes, and this has %d", len(src))
	}
	return t, nil
}
