package rowmap

import (
	"bytes"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// The model is a backend, and the map must show it together with what has been put since.
func TestAMapAndItsBackendHaveEveryRow(t *testing.T) {
	for seed := range uint64(12) {
		rng := rand.New(rand.NewPCG(seed, 0))
		var m Map
		want, written := map[string][]byte{}, map[string][]byte{}
		keys, longest := 1<<(4+rng.IntN(11)), []int{20, 400, 3000}[seed%3]
		for step := range 30_000 {
			key := strings.TrimPrefix(strconv.Itoa(rng.IntN(keys)), "0")
			switch op := rng.IntN(1000); {
			case op < 600:
				var value []byte
				if op == 0 && step%4 == 0 {
					value = bytes.Repeat([]byte{byte(step)}, 1+rng.IntN(1_001_000))
				} else if op > 150 {
					value = bytes.Repeat([]byte{byte(step)}, 1+rng.IntN(longest))
				}
				m.Put(key, Hash(key), value, want[key] == nil)
				want[key] = value
			case op < 990:
				m.Foresee([]uint32{Hash(key)})
				value, known := m.Get(key)
				if !known {
					value = written[key]
					m.Keep(key, value)
				}
				require.True(t, bytes.Equal(want[key], value), "seed %d, step %d", seed, step)
			case op < 999:
				m.Evict()
			default:
				rows, _ := m.Unwritten()
				require.Len(t, m.Changes(false), rows)
				for _, c := range m.Changes(true) {
					written[c.Key] = c.Value
				}
				for key, value := range want {
					require.True(t, bytes.Equal(value, written[key]), "seed %d, step %d", seed, step)
				}
			}
		}
		for m.Changes(true); m.Evictable(); {
			m.Evict()
		}
		require.Less(t, m.Size(), 2<<20)
	}
}

func TestRowsThatComeAndGoLeaveNothing(t *testing.T) {
	var m Map
	for i := range 200_000 {
		key, old := strconv.Itoa(i), strconv.Itoa(i-100)
		m.Put(key, Hash(key), []byte("some value"), true)
		m.Put(old, Hash(old), nil, i < 100)
	}
	assert.Len(t, m.Changes(true), 100)
	assert.Less(t, m.Size(), 4*maxChunk)
}

func TestRowsThatAreReadOutlastThoseThatAreNot(t *testing.T) {
	var m Map
	for i := range 100_000 {
		m.Keep(strconv.Itoa(i), make([]byte, 100))
		_, known := m.Get("0")
		require.True(t, known)
		if m.Size() > 2<<20 {
			m.Evict()
		}
	}
	_, known := m.Get("1")
	assert.False(t, known)
}
