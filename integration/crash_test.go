//go:build unix

package integration

import (
	"math/rand/v2"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kappa/kappa/internal/testing/kafkatest"
)

// awaitProgress waits until input written by now is consumed, and more has come out.
func (r *rig) awaitProgress() {
	r.t.Helper()
	r.awaitConsumed()
	before := len(r.read(r.out))
	r.await("more results are out", func() bool { return len(r.read(r.out)) > before })
}

// killRepeatedly runs a job on three processes, and kills and replaces one after
// another at seeded moments, until there have been enough kills. Input must be flowing.
// It returns the survivors.
func (r *rig) killRepeatedly(job string, seed uint64, enough func(kills int) bool) []*process {
	t := r.t
	random := rand.New(rand.NewPCG(seed, 1))
	fleet := make([]*process, 3)
	for i := range fleet {
		fleet[i] = r.spawn(job, t.TempDir())
	}
	var kills, open, wiped int
	for ; !enough(kills); kills++ {
		r.awaitProgress()
		victim := random.IntN(len(fleet))
		// This picks the moment; nothing is being waited for.
		time.Sleep(time.Duration(random.IntN(300)) * time.Millisecond)
		if kills%2 == 0 {
			fleet[victim].freezeInTransaction()
		}
		fleet[victim].kill()
		if fleet[victim].inTransaction() {
			open++
		}
		wipe := kills%3 == 2
		if wipe {
			wiped++
		}
		fleet[victim] = fleet[victim].respawn(!wipe)
	}
	r.awaitProgress()
	t.Logf("%d kills: %d left a transaction open, %d lost the state directory", kills, open, wiped)
	require.Positive(t, open, "no kill hit an open transaction")
	return fleet
}

func TestKillsLeaveEachWindowOnceAndRight(t *testing.T) {
	t.Parallel()
	const seed = 1
	r := newRig(t, 4)
	events := r.events(seed)
	stopFlow := events.flow()
	fleet := r.killRepeatedly("tumbling", seed, func(kills int) bool { return kills == 20 || kills == 6 && !kafkatest.Real() })
	stopFlow()
	events.conclude()

	want := events.tumbling()
	r.awaitWindows(want)
	for _, p := range fleet {
		p.stop()
	}
	require.Equal(t, want, r.windows())
	t.Logf("%d events in %d windows", len(events.made), len(want))
}

func TestFrozenInstanceCommitsNothingStaleAndRejoins(t *testing.T) {
	t.Parallel()
	const tasks = 8
	r := newRig(t, tasks/2)
	events := r.events(2)
	stopFlow := events.flow()
	frozen, other := r.spawn("tumbling", t.TempDir()), r.spawn("tumbling", t.TempDir())
	shared := func() bool { return frozen.status().Tasks == tasks/2 && other.status().Tasks == tasks/2 }
	r.await("the tasks are shared", shared)
	r.awaitProgress()

	frozen.freezeInTransaction()
	r.await("the other instance has every task", func() bool { return other.status().Tasks == tasks })
	r.awaitProgress()
	if !kafkatest.Offers(t, r.brokers, kmsg.DescribeTransactions, 0) {
		r.await("its transaction has timed out, as nobody can tell that it is safe to abort", func() bool { return !frozen.inTransaction() })
	}
	assert.False(t, frozen.inTransaction(), "its transaction has been aborted")

	// What it still holds is now stale, and would take the offsets backwards.
	reached := r.committed(r.in)
	lost := len(frozen.log.find("lost all tasks"))
	frozen.signal(syscall.SIGCONT)
	r.await("it has rejoined", func() bool {
		for p, offset := range r.committed(r.in) {
			require.GreaterOrEqual(t, offset, reached[p], "partition %d", p)
			reached[p] = offset
		}
		return len(frozen.log.find("lost all tasks")) > lost && shared()
	})
	before := frozen.status()
	r.await("it commits again", func() bool {
		now := frozen.status()
		return now.Read > before.Read && now.Written > before.Written
	})

	stopFlow()
	events.conclude()
	want := events.tumbling()
	r.awaitWindows(want)
	frozen.stop()
	other.stop()
	require.Equal(t, want, r.windows())
	t.Logf("%d events in %d windows", len(events.made), len(want))
}

func TestRestartAfterKillReadsOnlyTheTail(t *testing.T) {
	t.Parallel()
	const old, recent = 20_000, 200
	r := newRig(t, 1)
	restored := func(p *process) entry {
		r.await("state is restored", func() bool { return len(p.log.find("restored state")) > 0 })
		return p.log.find("restored state")[0]
	}
	r.feed(old, old)
	p := r.spawn("count", t.TempDir())
	r.await("the old rows are on disk", func() bool {
		var rows int64
		for _, e := range p.log.find(wroteMessage) {
			rows += e.Rows
		}
		return rows >= old
	})
	r.feedKeys(recent, func(i int) int { return old + i })
	r.awaitCounts()
	p.kill()

	p = p.respawn(true)
	tail := restored(p)
	assert.GreaterOrEqual(t, tail.From, int64(old))
	assert.LessOrEqual(t, tail.Records, int64(recent))
	r.feedKeys(2*recent, func(i int) int { return old - recent + i })
	r.awaitCounts()
	p.kill()

	p = p.respawn(false)
	whole := restored(p)
	assert.Zero(t, whole.From)
	assert.EqualValues(t, len(r.read(r.changelog())), whole.Records)
	r.feedKeys(2*recent, func(i int) int { return old - recent + i })
	r.awaitCounts()
	p.stop()
	t.Logf("with the disk, %d records from offset %d to %d; without, %d from %d to %d",
		tail.Records, tail.From, tail.To, whole.Records, whole.From, whole.To)
}

func TestKillHalfwayLosesAndRepeatsNothing(t *testing.T) {
	t.Parallel()
	const half, keys = 150_000, 1000
	r := newRig(t, 4)
	r.feed(half, keys)
	p := r.spawn("count", t.TempDir())
	r.await("a third is counted", func() bool { return p.status().Read >= 2*half/3 })
	r.feed(half/3, keys)
	p.kill()
	t.Logf("killed with %d records committed", sum(r.committed(r.in)))
	r.feed(2*half/3, keys)

	p = p.respawn(true)
	r.awaitConsumed()
	p.stop()
	r.awaitCounts()
	require.EqualValues(t, 300_000, sum(r.counts()))
}
