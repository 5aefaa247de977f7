package kstream

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"reflect"

	"github.com/kappa/kappa/internal/operator/aggregate"
	"github.com/kappa/kappa/internal/operator/exact"
	"github.com/kappa/kappa/ktable"
	"github.com/kappa/kappa/serde"
)

// Number is what [Sum], [Min], [Max] and [Mean] work on. Their results are written to stores and
// given to queries as by a serde.Int64 or a serde.Float64.
//
// None of them depends on the order of the numbers. As in IEEE 754, a NaN makes the result NaN,
// and so do opposite infinities in a sum or a mean.
type Number interface {
	~int | ~int8 | ~int16 | ~int32 | ~int64 | ~uint | ~uint8 | ~uint16 | ~uint32 | ~uint64 | ~float32 | ~float64
}

// Sum adds up a number taken from each of a group's values, in a store of the given name. The sum
// is kept exactly, and one of floats is rounded only in the result.
//
// A result that N cannot hold stops the application. It goes on with its state once the function
// returns a wider type of the same kind, such as int64 for int32.
func Sum[K, V, R any, N Number](g Groups[K, V, R], name string, of func(V) N) ktable.Table[R, N] {
	if isFloat[N]() {
		f := aggregate.Fold[V, exact.Float]{
			Kind: "sum", Serde: floatSumSerde{}, Fault: missing(of),
			First: func(v V) (sum exact.Float) { sum.Add(float64(of(v))); return sum },
			Add:   func(sum exact.Float, v V) exact.Float { sum.Add(float64(of(v))); return sum },
			Merge: func(a, b exact.Float) exact.Float { a.Merge(b); return a },
		}
		return wrapTable(aggregate.Conclude(foldTable(g, name, f), numberSerde[N](), floatSum[N]))
	}
	f := aggregate.Fold[V, exact.Int]{
		Kind: "sum", Serde: intSumSerde{isSigned[N]()}, Fault: missing(of), Merge: exact.Int.Plus,
		First: func(v V) exact.Int { return exactInt(of(v)) },
		Add:   func(sum exact.Int, v V) exact.Int { return sum.Plus(exactInt(of(v))) },
	}
	return wrapTable(aggregate.Conclude(foldTable(g, name, f), numberSerde[N](), intSum[N]))
}

// Min keeps the lowest number taken from a group's values, in a store of the given name.
func Min[K, V, R any, N Number](g Groups[K, V, R], name string, of func(V) N) ktable.Table[R, N] {
	return fold(g, name, choosing("min", of, func(a, b N) N { return min(a, b) }))
}

// Max keeps the highest number taken from a group's values, in a store of the given name.
func Max[K, V, R any, N Number](g Groups[K, V, R], name string, of func(V) N) ktable.Table[R, N] {
	return fold(g, name, choosing("max", of, func(a, b N) N { return max(a, b) }))
}

// Mean averages a number taken from each of a group's values, in a store of the given name. It
// keeps their sum exactly, however large that is.
func Mean[K, V, R any, N Number](g Groups[K, V, R], name string, of func(V) N) ktable.Table[R, float64] {
	integers := !isFloat[N]()
	add := func(t total, v V) total {
		n := of(v)
		if integers && math.Abs(float64(n)) >= 1<<53 {
			// A float64 holds either part of such an integer, but not the whole.
			low := N(uint16(n))
			t.sum.Add(float64(low))
			n -= low
		}
		t.sum.Add(float64(n))
		t.count++
		return t
	}
	totals := foldTable(g, name, aggregate.Fold[V, total]{
		Kind: "mean", Serde: totalSerde{}, Fault: missing(of), Add: add,
		First: func(v V) total { return add(total{}, v) },
		Merge: func(a, b total) total { a.sum.Merge(b.sum); return total{a.sum, a.count + b.count} },
	})
	return ktable.MapValues(wrapTable(totals), func(_ R, t total) float64 { return t.sum.Over(t.count) }).WithValueSerde(serde.Float64()).Named(name)
}

func choosing[V any, N Number](kind string, of func(V) N, choose func(N, N) N) aggregate.Fold[V, N] {
	return aggregate.Fold[V, N]{Kind: kind, Serde: numberSerde[N](), Fault: missing(of), First: of, Add: func(a N, v V) N { return choose(a, of(v)) }, Merge: choose}
}

func missing[V, N any](of func(V) N) error {
	if of == nil {
		return errors.New("its function is nil")
	}
	return nil
}

func isFloat[N Number]() bool  { return N(1)/2 != 0 }
func isSigned[N Number]() bool { return N(0)-1 < 0 }

func exactInt[N Number](n N) exact.Int {
	if n < 0 {
		return exact.Signed(int64(n))
	}
	return exact.Unsigned(uint64(n))
}

func intSum[N Number](sum exact.Int) (N, error) {
	n := N(sum.Low())
	if exactInt(n) != sum {
		return 0, overflow[N](sum.String())
	}
	return n, nil
}

func floatSum[N Number](sum exact.Float) (N, error) {
	n := N(sum.Over(1))
	if sum.Finite() && math.IsInf(float64(n), 0) {
		return 0, overflow[N](fmt.Sprintf("more than %.2g in size", min(math.Abs(sum.Over(1)), math.MaxFloat64)))
	}
	return n, nil
}

func overflow[N Number](sum string) error {
	t := reflect.TypeFor[N]()
	remedy := "have its function return a type of 64 bits, and the application goes on with its state"
	if t.Bits() == 64 {
		remedy = "sum in larger units, and reset the application"
	}
	return fmt.Errorf("the sum is %s, which %v cannot hold; %s", sum, t, remedy)
}

func numberSerde[N Number]() serde.Serde[N] {
	if isFloat[N]() {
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
	if W(N(w)) != w && !math.IsNaN(float64(w)) {
		return 0, fmt.Errorf("the stored number is %v, which %v cannot hold; go back to the type that it was stored as", w, reflect.TypeFor[N]())
	}
	return N(w), err
}

// intSumSerde and floatSumSerde are named after the serdes that write the same bytes for any sum
// which those can hold.
type intSumSerde struct{ signed bool }

func (intSumSerde) Name() string { return serde.Int64().Name() }

func (s intSumSerde) Append(_ *serde.Context, dst []byte, sum exact.Int) ([]byte, error) {
	return sum.Append(dst, s.signed), nil
}

func (s intSumSerde) Decode(_ *serde.Context, src []byte) (exact.Int, error) {
	return exact.ParseInt(src, s.signed)
}

type floatSumSerde struct{}

func (floatSumSerde) Name() string { return serde.Float64().Name() }

func (floatSumSerde) Append(_ *serde.Context, dst []byte, sum exact.Float) ([]byte, error) {
	return sum.Append(dst), nil
}

func (floatSumSerde) Decode(_ *serde.Context, src []byte) (exact.Float, error) {
	return exact.ParseFloat(src)
}

// total is a mean's aggregate. It is stored as its sum, and then its count in 8 bytes, big-endian.
type total struct {
	sum   exact.Float
	count int64
}

type totalSerde struct{}

func (totalSerde) Name() string { return "sum-and-count" }

func (totalSerde) Append(_ *serde.Context, dst []byte, t total) ([]byte, error) {
	return binary.BigEndian.AppendUint64(t.sum.Append(dst), uint64(t.count)), nil
}

func (totalSerde) Decode(_ *serde.Context, src []byte) (t total, err error) {
	split := len(src) - 8
	if split < 8 {
		return t, fmt.Errorf("a sum and count take at least 16 bytes, and this has %d", len(src))
	}
	t.count = int64(binary.BigEndian.Uint64(src[split:]))
	t.sum, err = exact.ParseFloat(src[:split])
	return t, err
}
