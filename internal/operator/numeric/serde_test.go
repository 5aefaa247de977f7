package numeric

import (
	"encoding/hex"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/kappa/kappa/serde"
)

func decodeHex[T any](t *testing.T, s serde.Serde[T], name, stored string) T {
	t.Helper()
	require.Equal(t, name, s.Name())
	b, err := hex.DecodeString(stored)
	require.NoError(t, err)
	v, err := s.Decode(&serde.Context{}, b)
	require.NoError(t, err)
	again, err := s.Append(&serde.Context{}, nil, v)
	require.NoError(t, err)
	require.Equal(t, b, again)
	return v
}

func TestSumsAndMeansStoredAsPlainNumbersAreRead(t *testing.T) {
	require.Equal(t, "-2", decodeHex(t, intSumSerde{signed: true}, "int64", "fffffffffffffffe").String())
	require.Equal(t, "18446744073709551614", decodeHex(t, intSumSerde{}, "int64", "fffffffffffffffe").String())
	sum := decodeHex(t, floatSumSerde{}, "float64", "4004000000000000")
	require.InDelta(t, 2.5, sum.Over(1), 0)
	mean := decodeHex(t, totalSerde{}, "sum-and-count", "4004000000000000"+"0000000000000002")
	require.InDelta(t, 1.25, mean.sum.Over(mean.count), 0)
}

func TestAStoredNumberIsNotCutDownToANarrowerType(t *testing.T) {
	_, err := Serde[int8]().Decode(&serde.Context{}, []byte{0, 0, 0, 0, 0, 0, 1, 0})
	require.ErrorContains(t, err, "the stored number is 256, which int8 cannot hold")
}
