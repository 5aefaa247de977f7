package state_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/kappa/kappa/internal/state"
	"github.com/kappa/kappa/internal/state/backend"
	"github.com/kappa/kappa/store"
)

const maxRow = 1000

// fixture is a store with its owner's duties done by hand.
type fixture struct {
	t     *testing.T
	limit int64
	shard backend.Shard
	cache *state.Cache
	store *state.Store
	seq   uint64
	// unwritten has the last commits, which the shard does not hold yet.
	unwritten [][]state.Change
}

func newFixture(t *testing.T, limit int64) *fixture {
	t.Helper()
	db, err := store.Memory().Open(store.Environment{})
	require.NoError(t, err)
	shard, err := db.Shard("test")
	require.NoError(t, err)
	cache := state.NewCache(limit)
	return &fixture{t: t, limit: limit, shard: shard, cache: cache, store: state.NewStore(shard, cache, maxRow)}
}

func (f *fixture) section(prefix string) *state.Section[string] {
	s, err := state.NewSection(f.store, prefix, state.Text{})
	require.NoError(f.t, err)
	return s
}

func (f *fixture) seal() []state.Change {
	f.seq++
	changes, err := f.store.Seal(f.seq)
	require.NoError(f.t, err)
	f.unwritten = append(f.unwritten, changes)
	return changes
}

func (f *fixture) writeBack(commits int) {
	for _, changes := range f.unwritten[:commits] {
		for _, c := range changes {
			require.NoError(f.t, f.shard.Write([]backend.Change{{Key: c.Key, Value: c.Row}}, nil))
		}
	}
	f.unwritten = f.unwritten[commits:]
	f.store.Release(f.seq, f.seq-uint64(len(f.unwritten)))
}

// reopen also checks that a closed store leaves nothing in the cache.
func (f *fixture) reopen() {
	f.writeBack(len(f.unwritten))
	f.store.Close()
	require.Equal(f.t, [3]int64{}, [3]int64{f.cache.Size(), f.cache.Pinned(), f.cache.Dirty()})
	f.store = state.NewStore(f.shard, f.cache, maxRow)
}

func keysOf(t *testing.T, s *state.Section[string], from, to string, reverse bool) (keys []string) {
	t.Helper()
	for row, err := range s.Scan(from, to, reverse) {
		require.NoError(t, err)
		keys = append(keys, row.Key())
	}
	return keys
}

func TestScanHidesCachedTombstones(t *testing.T) {
	for _, limit := range []int64{0, 1 << 20} {
		f := newFixture(t, limit)
		s := f.section("")
		for _, key := range []string{"a", "b", "c"} {
			s.Put([]byte(key), 0, key)
		}
		f.seal()
		f.writeBack(1)
		for _, step := range []func(){func() { s.Delete("b"); s.Delete("c") }, func() { f.seal() }, func() { f.writeBack(1) }} {
			step()
			require.Equal(t, []string{"a"}, keysOf(t, s, "", "", false))
			require.Equal(t, []string{"a"}, keysOf(t, s, "", "", true))
		}
	}
}

func TestARowThatComesAndGoesWithinACommitLeavesNoTrace(t *testing.T) {
	f := newFixture(t, 1<<20)
	s := f.section("")
	s.Put([]byte("a"), 0, "1")
	s.Delete("a")
	require.Empty(t, f.seal())
	require.Zero(t, f.cache.Size())
}

func TestRowsArePinnedUntilTheirLastCommitIsReleased(t *testing.T) {
	f := newFixture(t, 0)
	s := f.section("")
	for _, value := range []string{"1", strings.Repeat("2", 500)} {
		s.Put([]byte("a"), 0, value)
		require.Positive(t, f.cache.Dirty())
		f.seal()
	}
	f.writeBack(1)
	require.Greater(t, f.cache.Pinned(), int64(500))
	f.writeBack(1)
	require.Zero(t, f.cache.Size())
}

func TestOversizedRows(t *testing.T) {
	f := newFixture(t, 1<<20)
	s := f.section("")
	require.ErrorContains(t, s.PutBytes([]byte("a"), 0, slices.Repeat([]byte("x"), maxRow)), "spread the value over several keys")
	require.Zero(t, f.store.Writes())
	require.NoError(t, s.PutBytes([]byte("a"), 0, slices.Repeat([]byte("x"), maxRow-1)))

	s.Put([]byte("b"), 0, strings.Repeat("x", maxRow))
	_, err := f.store.Seal(1)
	require.ErrorContains(t, err, `key "b" and its value take 1001 bytes`)
}

func TestDamagedRowIsReported(t *testing.T) {
	f := newFixture(t, 1<<20)
	require.NoError(t, f.shard.Write([]backend.Change{{Key: "a", Value: []byte("short")}}, nil))
	_, err := state.NewSection(f.store, "", state.Text{})
	require.ErrorContains(t, err, "delete the state directory")
}

func TestNewRowsCountAsLargeAsTheLastOnesBeforeTheyAreEncoded(t *testing.T) {
	f := newFixture(t, 1<<30)
	rows := f.section("")
	for _, size := range []int{900, 10} {
		value := strings.Repeat("x", size)
		rows.Put([]byte("a"+value[:size/100]), 0, value)
		f.seal()
		rows.Put([]byte("b"+value[:size/100]), 0, value)
		require.InDelta(t, 2*size, f.cache.Dirty(), 300)
		f.seal()
	}
}
