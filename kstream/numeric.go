package kstream

import (
	"github.com/kappa/kappa/internal/operator/aggregate"
	"github.com/kappa/kappa/internal/operator/numeric"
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
	if numeric.IsFloat[N]() {
		return wrapTable(aggregate.Conclude(foldTable(g, name, numeric.SumFloats(of)), numeric.Serde[N](), numeric.FloatSum[N]))
	}
	return wrapTable(aggregate.Conclude(foldTable(g, name, numeric.SumInts(of)), numeric.Serde[N](), numeric.IntSum[N]))
}

// Min keeps the lowest number taken from a group's values, in a store of the given name.
func Min[K, V, R any, N Number](g Groups[K, V, R], name string, of func(V) N) ktable.Table[R, N] {
	return fold(g, name, numeric.Min(of))
}

// Max keeps the highest number taken from a group's values, in a store of the given name.
func Max[K, V, R any, N Number](g Groups[K, V, R], name string, of func(V) N) ktable.Table[R, N] {
	return fold(g, name, numeric.Max(of))
}

// Mean averages a number taken from each of a group's values, in a store of the given name. It
// keeps their sum exactly, however large that is.
func Mean[K, V, R any, N Number](g Groups[K, V, R], name string, of func(V) N) ktable.Table[R, float64] {
	return ktable.MapValues(fold(g, name, numeric.Mean(of)), func(_ R, t numeric.Total) float64 { return t.Mean() }).WithValueSerde(serde.Float64()).Named(name)
}
