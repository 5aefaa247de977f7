package numeric

import (
	"encoding/binary"
	"fmt"
	"math"
	"reflect"

	"github.com/kappa/kappa/internal/operator/exact"
	"github.com/kappa/kappa/serde"
)

// Serde writes an N as a serde.Int64 or a serde.Float64 does.
func Serde[N Number]() serde.Serde[N] {
	if IsFloat[N]() {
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

// Total is a mean's aggregate. It is stored as its sum, and then its count in 8 bytes, big-endian.
type Total struct {
	sum   exact.Float
	count int64
}

// Mean returns the sum over the count.
func (t Total) Mean() float64 { return t.sum.Over(t.count) }

type totalSerde struct{}

func (totalSerde) Name() string { return "sum-and-count" }

func (totalSerde) Append(_ *serde.Context, dst []byte, t Total) ([]byte, error) {
	return binary.BigEndian.AppendUint64(t.sum.Append(dst), uint64(t.count)), nil
}

func (totalSerde) Decode(_ *serde.Context, src []byte) (t Total, err error) {
	split := len(src) - 8
	if split < 8 {
		return t, fmt.Errorf("a sum and count take at least 16 bytes, and this has %d", len(src))
	}
	t.count = int64(binary.BigEndian.Uint64(src[split:]))
	t.sum, err = exact.ParseFloat(src[:split])
	return t, err
}
