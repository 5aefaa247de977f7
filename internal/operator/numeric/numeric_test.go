package numeric

import (
	"math"
	"testing"

	"github.com/stretchr/testify/require"
)

func requireDescending[N Number](t *testing.T, highestFirst ...N) {
	t.Helper()
	for i := range highestFirst[1:] {
		require.Less(t, Descending(highestFirst[i]), Descending(highestFirst[i+1]), highestFirst[i])
	}
}

func TestDescendingSortsEveryKindOfNumber(t *testing.T) {
	requireDescending(t, math.Inf(1), 2, 1, 1e-300, 0, -1e-300, -1, math.Inf(-1), math.NaN())
	requireDescending[int64](t, math.MaxInt64, math.MaxInt64-1, 1, 0, -1, math.MinInt64)
	requireDescending[uint64](t, math.MaxUint64, 1<<63, 1, 0)
	requireDescending[int8](t, 127, 0, -128)
	require.Equal(t, Descending(0.0), Descending(math.Copysign(0, -1)))
}
