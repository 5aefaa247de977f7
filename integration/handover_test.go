package integration

import (
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kappa/kappa"
	"github.com/kappa/kappa/store"
	"github.com/kappa/kappa/store/badgerstore"
)

// awaitWarmUp waits until the instance is held up in restoring copies of n tasks.
func (r *rig) awaitWarmUp(in *instance, n int) {
	r.t.Helper()
	r.await("the warm-up has read its changelogs", func() bool {
		copies := in.Status().Standbys
		return len(copies) == n && !slices.ContainsFunc(copies, func(s kappa.StandbyStatus) bool {
			return !s.WarmingUp || s.Restore == nil || s.Restore.Total == 0 || s.Restore.Done < s.Restore.Total
		})
	})
}

// restored returns how many changelog records the instance has restored.
func (in *instance) restored() (records int64) {
	for _, e := range in.log.find("restored state") {
		records += e.Records
	}
	return records
}

func TestTasksMoveOnlyOnceTheNewcomerIsWarmAndLeaveNoStateBehind(t *testing.T) {
	t.Parallel()
	r := newRig(t, 4)
	r.feed(400, 100)
	cfg, disk := r.config(), &hooked{Backend: badgerstore.New(badgerstore.Config{})}
	cfg.Backend, cfg.ReclaimAfter = disk, 200*time.Millisecond
	old := r.start(countJob(r.id), cfg)
	r.awaitCounts()
	r.await("every task has local state", func() bool { return disk.shards() == 4 })

	cfg = r.config()
	slow, finish := slowDisk(t)
	cfg.Backend = slow
	newcomer := r.start(countJob(r.id), cfg)
	r.awaitWarmUp(newcomer, 2)
	r.feed(400, 100)
	r.awaitCounts()
	assert.Equal(t, 4, running(old.Status()))
	assert.Empty(t, newcomer.Status().Tasks)
	assert.Equal(t, r.changelog(), newcomer.Status().Standbys[0].Restore.Changelog)

	finish()
	r.awaitShares(2, old, newcomer)
	r.await("the state of the tasks that left is gone", func() bool { return disk.shards() == 2 && len(newcomer.Status().Standbys) == 0 })
	r.feed(400, 100)
	r.awaitCounts()
	assert.Equal(t, 2, disk.shards())
	assert.Empty(t, old.log.find("dropping uncommitted work"))
}

func TestStandbyTakesOverWithNothingToRestore(t *testing.T) {
	t.Parallel()
	r := newRig(t, 4)
	start := func() *instance {
		cfg := r.config()
		cfg.Standbys = 1
		return r.start(countJob(r.id), cfg)
	}
	a, b := start(), start()
	r.awaitShares(2, a, b)
	r.feed(2000, 1000)
	r.awaitCounts()
	// A standby that has not heard of the last commit yet thinks that it is at the end.
	r.feed(4, 4)
	r.awaitCounts()
	r.await("the standbys have caught up", func() bool {
		copies := b.Status().Standbys
		return len(copies) == 2 && !slices.ContainsFunc(copies, func(s kappa.StandbyStatus) bool { return !s.CaughtUp || s.Lag > 0 || s.WarmingUp })
	})
	before := b.restored()

	a.stop()
	r.awaitShares(4, b)
	assert.LessOrEqual(t, b.restored()-before, int64(4))
	r.feed(1000, 1000)
	r.awaitCounts()
	assert.Empty(t, b.Status().Standbys)
}

func TestDrainingInstanceWorksOnUntilAnotherIsWarm(t *testing.T) {
	t.Parallel()
	r := newRig(t, 2)
	r.feed(100, 100)
	cfg := r.config()
	cfg.DrainTimeout = time.Hour
	leaver := r.start(countJob(r.id), cfg)
	r.awaitCounts()
	cfg.StateDir = t.TempDir()
	slow, finish := slowDisk(t)
	cfg.Backend = slow
	stayer := r.start(countJob(r.id), cfg)
	r.awaitWarmUp(stayer, 1)

	leaver.cancel()
	r.awaitWarmUp(stayer, 2)
	r.feed(100, 100)
	r.awaitCounts()
	require.False(t, leaver.ended())

	finish()
	require.NoError(t, leaver.wait())
	r.feed(100, 100)
	r.awaitCounts()
	assert.EqualValues(t, 200, leaver.Status().Counts.Read)
	// With nobody to hand over to, it does not wait.
	stayer.stop()
}

func TestDrainEndsAtItsTimeout(t *testing.T) {
	t.Parallel()
	r := newRig(t, 2)
	r.feed(100, 100)
	cfg := r.config()
	cfg.DrainTimeout = 300 * time.Millisecond
	leaver := r.start(countJob(r.id), cfg)
	r.awaitCounts()
	cfg = r.config()
	slow, finish := slowDisk(t)
	cfg.Backend = slow
	stayer := r.start(countJob(r.id), cfg)
	r.awaitWarmUp(stayer, 1)

	leaver.stop()
	assert.NotEmpty(t, leaver.log.find("stopping before other instances are ready"))
	finish()
	r.feed(100, 100)
	r.awaitCounts()
}

func TestDamagedStateIsRebuiltWithoutAStop(t *testing.T) {
	t.Parallel()
	for name, failures := range map[string]int64{"once": 1, "always": 1 << 30} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, 1)
			var left atomic.Int64
			left.Store(failures)
			cfg := r.config()
			cfg.Backend = &hooked{Backend: store.Memory(), beforeWrite: func() error {
				if left.Add(-1) >= 0 {
					return fmt.Errorf("%w: a bad block", store.ErrDamaged)
				}
				return nil
			}}
			r.feed(100, 10)
			in := r.start(countJob(r.id), cfg)
			if failures > 1 {
				require.ErrorContains(t, in.wait(), "check the disk")
				return
			}
			r.await("the state is rebuilt", func() bool { return in.restored() > 0 })
			r.feed(100, 10)
			r.awaitCounts()
			in.stop()
		})
	}
}
