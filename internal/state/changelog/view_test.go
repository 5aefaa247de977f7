package changelog

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"runtime"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kappa/kappa/internal/kafka/wire"
	"github.com/kappa/kappa/internal/state"
	"github.com/kappa/kappa/internal/state/backend"
	"github.com/kappa/kappa/store"
)

// piecemeal is a shard that writes one change at a time, and calls between before each.
type piecemeal struct {
	backend.Shard
	between func() error
}

func (s *piecemeal) Write(changes []backend.Change, checkpoint []byte) error {
	for i := range changes {
		if err := s.between(); err != nil {
			return err
		}
		if err := s.Shard.Write(changes[i:i+1], checkpoint); err != nil {
			return err
		}
	}
	return nil
}

func emptyReplica(t testing.TB) (*Replica, *piecemeal) {
	t.Helper()
	db, err := store.Memory().Open(store.Environment{})
	require.NoError(t, err)
	inner, err := db.Shard("s")
	require.NoError(t, err)
	shard := &piecemeal{inner, func() error { return nil }}
	return newReplica(wire.Partition{}, shard, checkpoint{}), shard
}

// history is random commits, and the state after each. Every commit sets counterKey, and each key that it
// does not delete, to its number.
type history struct {
	commits [][]state.Change
	states  []map[string]string
}

const counterKey = "k20!"

func someKey(random *rand.Rand) string {
	// Enough for a tree of several nodes, and the empty key.
	if n := random.IntN(120); n > 0 {
		return fmt.Sprint("k", n)
	}
	return ""
}

func newHistory(random *rand.Rand, commits int) *history {
	h := &history{commits: make([][]state.Change, 1), states: []map[string]string{{}}}
	for n := 1; n <= commits; n++ {
		before := h.states[n-1]
		after, keys := maps.Clone(before), []string{counterKey}
		for range random.IntN(40) {
			keys = append(keys, someKey(random))
		}
		slices.Sort(keys)
		var changes []state.Change
		for _, key := range slices.Compact(keys) {
			_, had := before[key]
			c := state.Change{Key: key, Created: !had}
			if delete(after, key); key == counterKey || random.IntN(3) > 0 {
				after[key] = strconv.Itoa(n)
				c.Row = []byte(after[key])
			}
			changes = append(changes, c)
		}
		h.commits, h.states = append(h.commits, changes), append(h.states, after)
	}
	return h
}

func (h *history) apply(r *Replica, n int) { r.Apply(h.commits[n], int64(n), uint64(n), 0) }

// differs returns how a random scan and get of source differ from the state after commit n.
func (h *history) differs(random *rand.Rand, source state.Source, n int) error {
	var from, to []byte
	if random.IntN(2) == 0 {
		from = []byte(someKey(random))
	}
	if random.IntN(2) == 0 {
		to = []byte(someKey(random))
	}
	reverse, limit := random.IntN(2) == 0, 1+random.IntN(150)
	var want, got []string
	for _, key := range slices.Sorted(maps.Keys(h.states[n])) {
		if key >= string(from) && (to == nil || key < string(to)) {
			want = append(want, key+"="+h.states[n][key])
		}
	}
	if reverse {
		slices.Reverse(want)
	}
	want = want[:min(limit, len(want))]
	err := source.Scan(from, to, reverse, func(key, value []byte) bool {
		got = append(got, string(key)+"="+string(value))
		return len(got) < limit
	})
	if err != nil || !slices.Equal(want, got) {
		return fmt.Errorf("commit %d, [%q, %q), reverse %t: want %v, got %v and error %w", n, from, to, reverse, want, got, err)
	}
	key := someKey(random)
	if row, err := source.Get([]byte(key)); err != nil || string(row) != h.states[n][key] {
		return fmt.Errorf("commit %d, key %q: want %q, got %q and error %w", n, key, h.states[n][key], row, err)
	}
	return nil
}

func TestReadsMatchAModelAtEveryStepOfAFlush(t *testing.T) {
	for seed := range uint64(60) {
		random := rand.New(rand.NewPCG(seed, 0))
		h := newHistory(random, 100)
		r, shard := emptyReplica(t)
		n := 0
		step := func() {
			switch random.IntN(3) {
			case 0:
				n = min(n+1, 100)
				if r.Next() < int64(n) {
					h.apply(r, n)
				}
			case 1:
				require.NoError(t, r.View(func(v state.Source) error { return h.differs(random, v, n) }), "seed %d", seed)
			default:
				key := someKey(random)
				// A task's reads have rows kept, which are then evicted.
				row, err := r.get([]byte(key), seed%2 == 1)
				require.NoError(t, err)
				require.Equal(t, h.states[n][key], string(row), "seed %d, key %q", seed, key)
				if random.IntN(4) == 0 {
					Trim(slices.Values([]*Replica{r}), 0, 0)
				}
			}
		}
		shard.between = func() error {
			if random.IntN(8) == 0 {
				step()
			}
			return nil
		}
		for n < 100 {
			if step(); random.IntN(20) == 0 {
				flushed := n
				require.NoError(t, r.Flush())
				for range 3 {
					require.NoError(t, h.differs(random, shard, flushed), "seed %d, the shard", seed)
				}
			}
		}
	}
}

func TestConcurrentReadsSeeWholeCommitsAndNeverGoBack(t *testing.T) {
	const commits = 1500
	h := newHistory(rand.New(rand.NewPCG(1, 0)), commits)
	r, shard := emptyReplica(t)
	shard.between = func() error {
		runtime.Gosched()
		return nil
	}
	var begun, applied atomic.Int64
	var all sync.WaitGroup
	reads := make(chan struct{}, 1)
	all.Go(func() {
		for n := 1; n <= commits; n++ {
			<-reads
			begun.Store(int64(n))
			h.apply(r, n)
			applied.Store(int64(n))
		}
	})
	all.Go(func() {
		for applied.Load() < commits {
			if err := r.Flush(); err != nil {
				t.Error(err)
				return
			}
			runtime.Gosched()
		}
	})
	for seed := range uint64(3) {
		all.Go(func() {
			random, seen := rand.New(rand.NewPCG(seed, 1)), 0
			counter := func(get func([]byte) ([]byte, error), floor int) error {
				row, err := get([]byte(counterKey))
				if seen, _ = strconv.Atoi(string(row)); seen < floor || seen > int(begun.Load()) {
					return fmt.Errorf("saw commit %d after %d, with %d begun", seen, floor, begun.Load())
				}
				return err
			}
			for failed := false; applied.Load() < commits; runtime.Gosched() {
				select {
				case reads <- struct{}{}:
				default:
				}
				if failed {
					continue
				}
				floor := max(seen, int(applied.Load()))
				failed = !assert.NoError(t, counter(r.Get, floor)) || !assert.NoError(t, r.View(func(v state.Source) error {
					if err := counter(v.Get, seen); err != nil {
						return err
					}
					runtime.Gosched()
					return h.differs(random, v, seen)
				}))
			}
		})
	}
	all.Wait()
}

func TestAViewHoldsUpNoCommit(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 0))
	h := newHistory(random, 3)
	r, _ := emptyReplica(t)
	h.apply(r, 1)
	require.NoError(t, r.View(func(old state.Source) error {
		h.apply(r, 2)
		require.NoError(t, r.View(func(v state.Source) error { return h.differs(random, v, 2) }))
		h.apply(r, 3)
		return h.differs(random, old, 1)
	}))
}

// A wait for a mutex would keep the fake clock from moving, here as in the simulation of whole applications.
func TestAFlushWaitsForAViewThatIsStuck(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, _ := emptyReplica(t)
		began := time.Now()
		go func() { assert.NoError(t, r.View(func(state.Source) error { time.Sleep(time.Hour); return nil })) }()
		synctest.Wait()
		require.NoError(t, r.Flush())
		assert.Equal(t, time.Hour, time.Since(began))
	})
}

func TestADeleteThatIsBeingWrittenOutlastsARowThatComesAndGoes(t *testing.T) {
	r, shard := emptyReplica(t)
	key := []byte("a")
	r.Apply([]state.Change{{Key: "a", Row: []byte("1"), Created: true}}, 1, 1, 0)
	_, err := r.Source().Get(key)
	require.NoError(t, errors.Join(err, r.Flush()))
	r.Apply([]state.Change{{Key: "a"}}, 2, 2, 0)
	shard.between = func() error {
		r.Apply([]state.Change{{Key: "a", Row: []byte("2"), Created: true}}, 3, 3, 0)
		r.Apply([]state.Change{{Key: "a"}}, 4, 4, 0)
		row, err := r.Source().Get(key)
		assert.Nil(t, row)
		return err
	}
	require.NoError(t, r.Flush())
}

func TestABatchThatCouldNotBeWrittenIsStillRead(t *testing.T) {
	r, shard := emptyReplica(t)
	shard.between = func() error { return assert.AnError }
	r.Apply([]state.Change{{Key: "a", Row: []byte("1"), Created: true}}, 1, 1, 0)
	require.ErrorIs(t, r.Flush(), assert.AnError)
	row, err := r.Get([]byte("a"))
	require.NoError(t, err)
	assert.Equal(t, "1", string(row))
}

func TestARowMadeAndDeletedAroundAViewIsNotWritten(t *testing.T) {
	r, shard := emptyReplica(t)
	shard.between = func() error { return assert.AnError }
	r.Apply([]state.Change{{Key: "a", Row: []byte("1"), Created: true}}, 1, 1, 0)
	require.NoError(t, r.View(func(state.Source) error { return nil }))
	r.Apply([]state.Change{{Key: "a"}}, 2, 2, 0)
	require.NoError(t, r.Flush())
}
