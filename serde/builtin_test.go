package serde_test

import (
	"encoding/hex"
	"encoding/json"
	"math"
	"math/big"
	"math/rand"
	"testing"
	"testing/quick"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kappa/kappa/serde"
)

var anywhere = &serde.Context{Topic: "test"}

// hasBytes checks that v and the bytes map to each other, that Append keeps
// what dst held, and that the decoded value survives the reuse of its source.
func hasBytes[T any](t *testing.T, s serde.Serde[T], v T, wantHex string) {
	t.Helper()
	out, err := s.Append(anywhere, []byte{0xAB}, v)
	require.NoError(t, err)
	require.Equal(t, "ab"+wantHex, hex.EncodeToString(out))
	got, err := s.Decode(anywhere, out[1:])
	require.NoError(t, err)
	clear(out)
	require.Equal(t, v, got)
}

func TestBytesAreThoseOfJavasSerializers(t *testing.T) {
	hasBytes(t, serde.String(), "é😀", "c3a9f09f9880")
	hasBytes(t, serde.String(), "", "")
	hasBytes(t, serde.Bytes(), []byte{0, 0xFF}, "00ff")
	hasBytes(t, serde.Bytes(), []byte{}, "")
	hasBytes(t, serde.Int16(), -2, "fffe")
	hasBytes(t, serde.Int32(), 0x01020304, "01020304")
	hasBytes(t, serde.Int64(), math.MinInt64+1, "8000000000000001")
	hasBytes(t, serde.Float32(), -1.5, "bfc00000")
	hasBytes(t, serde.Float64(), math.Pi, "400921fb54442d18")
	hasBytes(t, serde.Bool(), true, "01")
	hasBytes(t, serde.Bool(), false, "00")
}

// roundTrips also pins the name, which is recorded beside stored data.
func roundTrips[T any](t *testing.T, name string, s serde.Serde[T]) {
	t.Helper()
	assert.Equal(t, name, s.Name())
	require.NoError(t, quick.Check(func(v T) bool {
		out, err := s.Append(anywhere, nil, v)
		require.NoError(t, err)
		got, err := s.Decode(anywhere, out)
		require.NoError(t, err)
		return assert.Equal(t, v, got)
	}, &quick.Config{Rand: rand.New(rand.NewSource(1))}), name)
}

func TestRoundTrips(t *testing.T) {
	roundTrips(t, "string", serde.String())
	roundTrips(t, "bytes", serde.Bytes())
	roundTrips(t, "int16", serde.Int16())
	roundTrips(t, "int32", serde.Int32())
	roundTrips(t, "int64", serde.Int64())
	roundTrips(t, "float32", serde.Float32())
	roundTrips(t, "float64", serde.Float64())
	roundTrips(t, "bool", serde.Bool())
	roundTrips(t, "unit", serde.Unit())
	roundTrips(t, "json", serde.JSON[struct {
		Name   string
		Counts map[string]int64
	}]())
}

func decodeError[T any](s serde.Serde[T], src string) error {
	_, err := s.Decode(anywhere, []byte(src))
	return err
}

func TestBadBytes(t *testing.T) {
	for want, err := range map[string]error{
		"int16: got 0 bytes, want 2":   decodeError(serde.Int16(), ""),
		"int32: got 8 bytes, want 4":   decodeError(serde.Int32(), "12345678"),
		"int64: got 2 bytes, want 8":   decodeError(serde.Int64(), "42"),
		"float32: got 3 bytes, want 4": decodeError(serde.Float32(), "1.5"),
		"float64: got 4 bytes, want 8": decodeError(serde.Float64(), "1.25"),
		"bool: got 4 bytes, want 1":    decodeError(serde.Bool(), "true"),
		"bool: got the byte 0x31":      decodeError(serde.Bool(), "1"),
		"decode JSON as int":           decodeError(serde.JSON[int](), "1 2"),
		"decode JSON as []string":      decodeError(serde.JSON[[]string](), ""),
	} {
		require.ErrorContains(t, err, want)
	}
}

func TestUnitReadsAnything(t *testing.T) {
	hasBytes(t, serde.Unit(), struct{}{}, "")
	require.NoError(t, decodeError(serde.Unit(), "anything"))
}

func TestJSON(t *testing.T) {
	text := func(s string) string { return hex.EncodeToString([]byte(s)) }
	hasBytes(t, serde.JSON[string](), "<a&b>", text(`"<a&b>"`))
	hasBytes(t, serde.JSON[map[string]int](), map[string]int{"b": 1, "a": 2}, text(`{"a":2,"b":1}`))
	hasBytes(t, serde.JSON[json.RawMessage](), json.RawMessage(`[1]`), text(`[1]`))
	hasBytes(t, serde.JSON[big.Int](), *big.NewInt(7), text(`7`)) // Its MarshalJSON has a pointer receiver.

	out, err := serde.JSON[float64]().Append(anywhere, []byte("kept"), math.NaN())
	require.ErrorContains(t, err, "encode float64 as JSON")
	assert.Equal(t, "kept", string(out))
}
