package window_test

import (
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/kappa/kappa/serde"
	"github.com/kappa/kappa/window"
)

func TestKeyRoundTrip(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 0))
	for range 500 {
		size := 1 + rng.Int64N(1e7)
		start := rng.Int64N(1e6) * size
		want := window.Key[string]{Key: strings.Repeat("k", rng.IntN(3)), Start: time.UnixMilli(start).UTC(), End: time.UnixMilli(start + size).UTC()}
		keys := window.KeySerde(window.Tumbling(time.Duration(size)*time.Millisecond), serde.String())
		b, err := keys.Append(new(serde.Context), []byte("kept"), want)
		require.NoError(t, err)
		got, err := keys.Decode(new(serde.Context), b[len("kept"):])
		require.NoError(t, err)
		require.Equal(t, map[window.Key[string]]bool{want: true}, map[window.Key[string]]bool{got: true})
	}
}

func TestKeyIsTheInnerKeyAndTheStart(t *testing.T) {
	b, err := window.KeySerde(window.Tumbling(time.Second), serde.String()).
		Append(new(serde.Context), nil, window.Key[string]{Key: "a", Start: time.UnixMilli(1000)})
	require.NoError(t, err)
	require.Equal(t, []byte{'a', 0, 0, 0, 0, 0, 0, 0x03, 0xE8}, b)
}

func TestKeySerdeNameHasTheSizeButNotTheGrace(t *testing.T) {
	name := func(spec window.Spec) string { return window.KeySerde(spec, serde.String()).Name() }
	minute := window.Tumbling(time.Minute)
	require.Equal(t, name(minute), name(minute.WithGrace(time.Hour)))
	require.NotEqual(t, name(minute), name(window.Tumbling(time.Hour)))
}

func TestDamagedKeys(t *testing.T) {
	ctx := new(serde.Context)
	keys := window.KeySerde(window.Tumbling(time.Second), serde.Int32())
	_, err := keys.Decode(ctx, make([]byte, 7))
	require.ErrorContains(t, err, "has at least 8 bytes, and this one has 7")
	_, err = keys.Decode(ctx, make([]byte, 11))
	require.Error(t, err, "the inner key is a byte short")
	for _, spec := range []window.Spec{{}, window.Tumbling(0)} {
		_, err = window.KeySerde(spec, serde.Int32()).Decode(ctx, make([]byte, 12))
		require.ErrorContains(t, err, "window.Spec is not valid")
	}
}
