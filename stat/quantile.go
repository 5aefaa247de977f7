package stat

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"math"
	"slices"

	"github.com/DataDog/sketches-go/ddsketch"
	"github.com/DataDog/sketches-go/ddsketch/mapping"
	"github.com/DataDog/sketches-go/ddsketch/store"

	"github.com/kappa/kappa/internal/graph/flow"
	"github.com/kappa/kappa/internal/operator"
	"github.com/kappa/kappa/internal/operator/aggregate"
	"github.com/kappa/kappa/internal/operator/numeric"
	"github.com/kappa/kappa/kstream"
	"github.com/kappa/kappa/serde"
)

// quantileError is the sketch's relative accuracy. Stored sketches depend on it.
const quantileError = 0.01

// Quantile estimates the lowest number that is at least as high as the share q of a group's numbers: 0.5 gives the median, and
// 0.95 the 95th percentile. The estimate is always within 1% of that number, and never outside the lowest and the highest.
// A NaN makes it NaN.
//
// Its summary is a DDSketch, which has a count for each step of 2% that holds a number: under 1 KB for latencies from a millisecond to a minute.
func Quantile[V any, N kstream.Number](q float64, of func(V) N) kstream.Stat[V, float64] {
	return sketching(of, []float64{q}, serde.Float64(), func(s *sketch[V]) float64 { return s.quantile(q) })
}

// Quantiles is [Quantile] for several shares, from one summary.
func Quantiles[V any, N kstream.Number](qs []float64, of func(V) N) kstream.Stat[V, []float64] {
	qs = slices.Clone(qs)
	return sketching(of, qs, serde.JSON[[]float64](), func(s *sketch[V]) []float64 {
		values := make([]float64, len(qs))
		for i, q := range qs {
			values[i] = s.quantile(q)
		}
		return values
	})
}

func sketching[V, R any, N kstream.Number](of func(V) N, qs []float64, results serde.Serde[R], result func(*sketch[V]) R) kstream.Stat[V, R] {
	steps, err := mapping.NewLogarithmicMapping(quantileError)
	if slices.ContainsFunc(qs, func(q float64) bool { return !(q >= 0 && q <= 1) }) {
		err = fmt.Errorf("a quantile is a share from 0 to 1, such as 0.95, and it was given %v", qs)
	}
	number := func(v V) float64 { return float64(of(v)) }
	return wrap(aggregate.Stat[V, R]{
		Name: fmt.Sprint("quantiles", qs), Results: results, Fault: cmp.Or(err, numeric.Missing(of)),
		New: func() aggregate.Summary[V] {
			return &sketch[V]{of: number, counts: ddsketch.NewDDSketchFromStoreProvider(steps, store.DefaultProvider), low: math.Inf(1), high: math.Inf(-1)}
		},
		Result: func(s aggregate.Summary[V]) (R, error) { return result(s.(*sketch[V])), nil },
	})
}

type sketch[V any] struct {
	of     func(V) float64
	counts *ddsketch.DDSketch
	// low and high are NaN once a number was.
	low, high float64
	// below and above count the numbers that are too large for the sketch. They are taken for infinities.
	below, above int64
}

func (s *sketch[V]) Add(v V, _ *flow.Meta) {
	x := s.of(v)
	s.low, s.high = min(s.low, x), max(s.high, x)
	switch refused := s.counts.Add(x) != nil; {
	case refused && x < 0:
		s.below++
	case refused:
		s.above++
	}
}

func (s *sketch[V]) Merge(other aggregate.Summary[V]) {
	o := other.(*sketch[V])
	s.low, s.high, s.below, s.above = min(s.low, o.low), max(s.high, o.high), s.below+o.below, s.above+o.above
	_ = s.counts.MergeWith(o.counts) // it fails only for sketches of different accuracy
}

// quantile goes by whole ranks, where the sketch's own method would round those of negative numbers the other way.
func (s *sketch[V]) quantile(q float64) float64 {
	negative, positive := s.counts.GetNegativeValueStore(), s.counts.GetPositiveValueStore()
	negatives, inside := negative.TotalCount(), s.counts.GetCount()
	count := inside + float64(s.below+s.above)
	// A product such as 0.07 * 100 is a hair above the whole number that it stands for.
	rank := max(math.Ceil(q*count*(1-0x1p-50)), 1)
	var x float64
	switch at := rank - 1 - float64(s.below); {
	case rank == 1 || at < 0:
		x = s.low
	case rank == count || at >= inside:
		x = s.high
	case at < negatives:
		x = -s.counts.Value(negative.KeyAtRank(negatives - 1 - at))
	case at >= negatives+s.counts.GetZeroCount():
		x = s.counts.Value(positive.KeyAtRank(at - negatives - s.counts.GetZeroCount()))
	}
	return min(max(x, s.low), s.high)
}

func (s *sketch[V]) Append(_ *serde.Context, dst []byte) ([]byte, error) {
	dst = binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(dst, math.Float64bits(s.low)), math.Float64bits(s.high))
	dst = operator.AppendNumber(operator.AppendNumber(dst, s.below), s.above)
	s.counts.Encode(&dst, true)
	return dst, nil
}

func (s *sketch[V]) Parse(_ *serde.Context, src []byte) error {
	if len(src) < 16 {
		return operator.ErrFields
	}
	s.low, s.high = math.Float64frombits(binary.BigEndian.Uint64(src)), math.Float64frombits(binary.BigEndian.Uint64(src[8:]))
	f := operator.Fields{Rest: src[16:]}
	s.below, s.above = f.Number(), f.Number()
	return cmp.Or(f.Err, s.counts.DecodeAndMergeWith(f.Rest))
}
