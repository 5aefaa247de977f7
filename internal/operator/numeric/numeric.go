// Package numeric has the folds of numbers. None depends on their order.
package numeric

import (
	"errors"
	"fmt"
	"math"
	"reflect"

	"github.com/kappa/kappa/internal/operator/aggregate"
	"github.com/kappa/kappa/internal/operator/exact"
	"github.com/kappa/kappa/serde"
)

// Number is kstream.Number.
type Number interface {
	~int | ~int8 | ~int16 | ~int32 | ~int64 | ~uint | ~uint8 | ~uint16 | ~uint32 | ~uint64 | ~float32 | ~float64
}

// Count counts values.
func Count[V any]() aggregate.Fold[V, int64] {
	return aggregate.Fold[V, int64]{
		Kind: "count", Serde: serde.Int64(), Blind: true,
		First: func(V) int64 { return 1 },
		Add:   func(n int64, _ V) int64 { return n + 1 },
		Merge: func(a, b int64) int64 { return a + b },
	}
}

// SumFloats adds up floats exactly. [FloatSum] gives its result.
func SumFloats[V any, N Number](of func(V) N) aggregate.Fold[V, exact.Float] {
	return aggregate.Fold[V, exact.Float]{
		Kind: "sum", Serde: floatSumSerde{}, Fault: Missing(of),
		First: func(v V) (sum exact.Float) { sum.Add(float64(of(v))); return sum },
		Add:   func(sum exact.Float, v V) exact.Float { sum.Add(float64(of(v))); return sum },
		Merge: func(a, b exact.Float) exact.Float { a.Merge(b); return a },
	}
}

// SumInts adds up integers. [IntSum] gives its result.
func SumInts[V any, N Number](of func(V) N) aggregate.Fold[V, exact.Int] {
	return aggregate.Fold[V, exact.Int]{
		Kind: "sum", Serde: intSumSerde{isSigned[N]()}, Fault: Missing(of), Merge: exact.Int.Plus,
		First: func(v V) exact.Int { return exactInt(of(v)) },
		Add:   func(sum exact.Int, v V) exact.Int { return sum.Plus(exactInt(of(v))) },
	}
}

// Min keeps the lowest number.
func Min[V any, N Number](of func(V) N) aggregate.Fold[V, N] {
	return choosing("min", of, func(a, b N) N { return min(a, b) })
}

// Max keeps the highest number.
func Max[V any, N Number](of func(V) N) aggregate.Fold[V, N] {
	return choosing("max", of, func(a, b N) N { return max(a, b) })
}

// Mean keeps a sum and a count.
func Mean[V any, N Number](of func(V) N) aggregate.Fold[V, Total] {
	integers := !IsFloat[N]()
	add := func(t Total, v V) Total {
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
	return aggregate.Fold[V, Total]{
		Kind: "mean", Serde: totalSerde{}, Fault: Missing(of), Add: add,
		First: func(v V) Total { return add(Total{}, v) },
		Merge: func(a, b Total) Total { a.sum.Merge(b.sum); return Total{a.sum, a.count + b.count} },
	}
}

// Descending returns a number that sorts lower for a higher n, and highest for a NaN.
func Descending[N Number](n N) uint64 {
	switch f := float64(n); {
	case math.IsNaN(f):
		return math.MaxUint64
	case IsFloat[N]() && f < 0:
		return math.Float64bits(f)
	case IsFloat[N]():
		return math.MaxInt64 - math.Float64bits(math.Abs(f))
	case isSigned[N]():
		return ^uint64(int64(n)) ^ 1<<63
	default:
		return ^uint64(n)
	}
}

func choosing[V any, N Number](kind string, of func(V) N, choose func(N, N) N) aggregate.Fold[V, N] {
	return aggregate.Fold[V, N]{Kind: kind, Serde: Serde[N](), Fault: Missing(of), First: of, Add: func(a N, v V) N { return choose(a, of(v)) }, Merge: choose}
}

// Missing is the fault of a nil function.
func Missing[V, N any](of func(V) N) error {
	if of == nil {
		return errors.New("its function is nil")
	}
	return nil
}

// IsFloat reports whether N is a type of float.
func IsFloat[N Number]() bool { return N(1)/2 != 0 }

func isSigned[N Number]() bool { return N(0)-1 < 0 }

func exactInt[N Number](n N) exact.Int {
	if n < 0 {
		return exact.Signed(int64(n))
	}
	return exact.Unsigned(uint64(n))
}

// IntSum returns a sum as an N, if that can hold it.
func IntSum[N Number](sum exact.Int) (N, error) {
	n := N(sum.Low())
	if exactInt(n) != sum {
		return 0, overflow[N](sum.String())
	}
	return n, nil
}

// FloatSum returns a sum as an N, if that can hold it.
func FloatSum[N Number](sum exact.Float) (N, error) {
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
