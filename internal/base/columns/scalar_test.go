package columns

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func assigned[T any](value any) (v T, err error) {
	err = new(Assigner).Assign(&v, value)
	return v, err
}

func TestAFloatTakesTheDigitsThatItGivesBack(t *testing.T) {
	for value, want := range map[any]float64{
		Number("0.1"): 0.1, Number("-12.500000000000000000000"): -12.5, Number("0.000"): 0, Number("1E+3"): 1000,
		Int(1 << 53): 1 << 53, Int(math.MinInt64): math.MinInt64, float32(0.1): 0.1, math.Inf(-1): math.Inf(-1),
		// Java before 19 writes some doubles with more digits than they need.
		Number("1.9999999999999998E23"): 2e23,
		// Here the shortest form is not the nearest of its length.
		math.Ldexp(1, -44): math.Ldexp(1, -44),
	} {
		got, err := assigned[float64](value)
		require.NoError(t, err, value)
		assert.Equal(t, math.Float64bits(want), math.Float64bits(got), value)
	}
	got, err := assigned[float64](math.NaN())
	require.NoError(t, err)
	assert.True(t, math.IsNaN(got))

	random := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		_, err := assigned[float64](math.Float64frombits(random.Uint64()))
		require.NoError(t, err)
		_, err = assigned[float32](math.Float32frombits(random.Uint32()))
		require.NoError(t, err)
	}
}

func TestAFloatRefusesToRound(t *testing.T) {
	for _, value := range []any{Int(1<<53 + 1), Number("0.33333333333333333333"), Number("1e-400"), Untyped("12345678901234567.89")} {
		_, err := assigned[float64](value)
		require.ErrorContains(t, err, "more digits than a float64 holds; make the field a json.Number", value)
	}
	for _, value := range []any{Int(1<<24 + 1), 0.123456789012} {
		_, err := assigned[float32](value)
		require.ErrorContains(t, err, "more digits than a float32 holds", value)
	}
}
