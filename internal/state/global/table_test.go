package global_test

import (
	"fmt"
	"runtime"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kappa/kappa/internal/kafka/wire"
	"github.com/kappa/kappa/internal/state"
	"github.com/kappa/kappa/internal/state/backend"
	"github.com/kappa/kappa/internal/state/global"
	"github.com/kappa/kappa/store"
)

func newShard(t *testing.T) backend.Shard {
	t.Helper()
	db, err := store.Memory().Open(store.Environment{})
	require.NoError(t, err)
	shard, err := db.Shard("rules")
	require.NoError(t, err)
	return shard
}

// set gives each key a value, which readers find as the row's time.
func set(t *testing.T, table *global.Table, value int64, keys ...string) {
	t.Helper()
	var records []wire.Record
	for _, key := range keys {
		records = append(records, wire.Record{Key: []byte(key), Value: []byte{}, Time: value})
	}
	_, err := table.Apply(wire.Partition{Topic: "rules"}, records, []byte("checkpoint"))
	require.NoError(t, err)
}

func get(t *testing.T, table *global.Table, key string) int64 {
	t.Helper()
	row, err := table.Get([]byte(key))
	if err != nil {
		// Readers call this from their own goroutines, which must not end the test.
		t.Error(err)
		return 0
	}
	value, _ := state.Split(row)
	return value
}

// observed calls before and after around each write.
type observed struct {
	backend.Shard
	before, after func()
}

func (s *observed) Write(changes []backend.Change, checkpoint []byte) error {
	s.before()
	defer s.after()
	return s.Shard.Write(changes, checkpoint)
}

func TestTheCacheIsNeverBehindTheShard(t *testing.T) {
	shard := &observed{newShard(t), func() {}, func() {}}
	table := global.New(shard, 2, 1<<20)
	set(t, table, 1, "a")
	seen := []int64{get(t, table, "a")}
	shard.before = func() { seen = append(seen, get(t, table, "a")) }
	shard.after = shard.before
	set(t, table, 2, "a")
	assert.Equal(t, []int64{1, 1, 2, 2}, append(seen, get(t, table, "a")))
}

func TestConcurrentReadersNeverSeeARowGoBack(t *testing.T) {
	const last = 2000
	keys := []string{"a", "b", "c", "d"}
	// The cache has room for two rows.
	table := global.New(newShard(t), 2, 300)
	set(t, table, 0, keys...)
	var applied atomic.Int64
	var readers sync.WaitGroup
	for _, key := range append(keys, keys...) {
		readers.Go(func() {
			for seen := int64(0); seen < last && !t.Failed(); runtime.Gosched() {
				floor := max(seen, applied.Load())
				seen = get(t, table, key)
				assert.GreaterOrEqual(t, seen, floor)
			}
		})
	}
	for value := int64(1); value <= last; value++ {
		set(t, table, value, keys...)
		applied.Store(value)
		runtime.Gosched()
	}
	readers.Wait()
}

func TestSinceSaysWhenItHasForgottenChanges(t *testing.T) {
	table := global.New(newShard(t), 2, 0)
	_, start, complete := table.Since(0)
	assert.False(t, complete)
	set(t, table, 1, "b", "a", "b")
	keys, _, complete := table.Since(start)
	assert.True(t, complete)
	assert.Equal(t, []string{"a", "b"}, keys)
	for i := range 4096 {
		set(t, table, 1, strconv.Itoa(i))
	}
	_, now, complete := table.Since(start)
	assert.False(t, complete)
	keys, _, _ = table.Since(now - 1)
	assert.Equal(t, []string{"4095"}, keys)
}

func TestTrimDeletesTheRowsBeforeEachPartitionsStart(t *testing.T) {
	const rows, start = 3000, 2500
	table := global.New(newShard(t), 2, 1<<20)
	for partition := range int32(2) {
		var records []wire.Record
		for offset := range int64(rows) {
			records = append(records, wire.Record{Key: fmt.Appendf(nil, "%d/%d", partition, offset), Value: []byte("v"), Offset: offset})
		}
		_, err := table.Apply(wire.Partition{Topic: "rules", Index: partition}, records, []byte("checkpoint"))
		require.NoError(t, err)
	}
	has := func(key string) bool {
		row, err := table.Get([]byte(key))
		require.NoError(t, err)
		return row != nil
	}
	require.True(t, has("0/2499"))

	deleted, err := table.Trim([]int64{start, 0}, 0, []byte("checkpoint"))
	require.NoError(t, err)
	assert.Equal(t, start, deleted)
	assert.Equal(t, []bool{false, true, true}, []bool{has("0/2499"), has("0/2500"), has("1/0")})
	left := 0
	require.NoError(t, table.Scan(nil, nil, false, func(_, row []byte) bool {
		left++
		return assert.Equal(t, state.Join(0, []byte("v")), row)
	}))
	assert.Equal(t, 2*rows-start, left)
}
