package sim_test

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/kappa/kappa/internal/graph/manifest"
	"github.com/kappa/kappa/internal/kafka/wire"
	"github.com/kappa/kappa/internal/task"
	"github.com/kappa/kappa/internal/task/rescale"
	"github.com/kappa/kappa/internal/task/sim"
	"github.com/kappa/kappa/kstream"
	"github.com/kappa/kappa/serde"
	"github.com/kappa/kappa/topology"
)

var (
	seeds     = flag.Uint64("seeds", 950, "how many seeds the replay simulation tries")
	firstSeed = flag.Uint64("seed", 0, "the first of them")
)

// event is an input record. Its value is its key and its id.
type event struct {
	id        byte
	key       string
	time      int64
	partition int32
}

// trial is one seed's log, topology and cluster.
type trial struct {
	*testing.T
	rng        *rand.Rand
	partitions int32
	delay      int64
	log        []event
	top        *topology.Topology
	// keyed is the input. Unless its records have keys, it is re-keyed, and every stateful step is behind a repartition.
	hasKeys bool
	keyed   kstream.Stream[string, []byte]
	cluster *sim.Cluster
	// steady says that the number of tasks never changes.
	steady bool
	// The input has only initial partitions until the event with the index growsAt, if that is not 0.
	initial int32
	growsAt int
}

// job adds operators to a trial. Its checks compare their output with a reference:
// midway with the input read but time still open, and at last with time ended.
type job func(*trial) (midway, atLast func())

// TestReplayEqualsLive runs each seed's job while the log is still being written, with
// random interleavings, commit points, aborts, crashes, growth, rescales and memory limits. Whatever
// happened, the results must be those that a plain loop gets from the log alone.
func TestReplayEqualsLive(t *testing.T) {
	jobs := []job{windowJob, windowJob, windowJob, chainJob, chainJob, topKJob, orderedJob, patternJob, membersJob, summaryJob, rankingJob}
	for seed := *firstSeed; seed < *firstSeed+*seeds && !t.Failed(); seed++ {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			tr := newTrial(t, seed)
			midway, atLast := jobs[seed%uint64(len(jobs))](tr)
			tr.start()
			for i, e := range tr.log {
				if i == tr.growsAt && i > 0 {
					require.NoError(t, tr.cluster.Grow("in", tr.partitions))
				}
				r := wire.Record{Value: append([]byte(e.key), e.id), Time: e.time}
				if tr.hasKeys {
					r.Key = []byte(e.key)
				}
				tr.cluster.Append(wire.Partition{Topic: "in", Index: e.partition}, r)
				tr.perhapsRescale()
				tr.cluster.Advance(tr.rng.Int64N(5))
				shuffle(t, tr.cluster, tr.rng, tr.rng.IntN(pick(tr.rng, 1, 12, 40)))
			}
			if midway != nil && tr.growsAt == 0 && tr.rng.IntN(2) == 0 {
				require.NoError(t, tr.cluster.Settle())
				midway()
			}
			tr.cluster.Bound(true)
			shuffle(t, tr.cluster, tr.rng, tr.rng.IntN(400))
			tr.perhapsRescale()
			require.NoError(t, tr.cluster.Settle())
			finished, err := tr.cluster.Finished()
			require.NoError(t, err)
			require.True(t, finished)
			atLast()
			counts := task.Counts(tr.cluster.Total())
			require.EqualValues(t, len(tr.log), counts.Read)
			require.Zero(t, counts.LateOffLog, "a window closed on a record that was not late")
		})
	}
}

func pick[T any](rng *rand.Rand, choices ...T) T { return choices[rng.IntN(len(choices))] }

func ms(n int64) time.Duration { return time.Duration(n) * time.Millisecond }

func newTrial(t *testing.T, seed uint64) *trial {
	rng := rand.New(rand.NewPCG(seed, 1))
	tr := &trial{T: t, rng: rng, partitions: 1 + rng.Int32N(4), delay: pick[int64](rng, 0, 0, 3, 15), top: topology.New(), steady: rng.IntN(2) == 0}
	keys, disorder, now := 1+rng.IntN(5), pick[int64](rng, 1, 6, 30), pick[int64](rng, 0, 1000)
	for id := range 5 + rng.IntN(45) {
		// Now and then time jumps over many windows.
		now += pick[int64](rng, 0, 0, 1, 1, 2, 3, 5, 8, rng.Int64N(80))
		tr.log = append(tr.log, event{byte(id), string(rune('a' + rng.IntN(keys))), now + rng.Int64N(disorder), rng.Int32N(tr.partitions)})
	}
	tr.planGrowth(disorder)
	in := topology.NewTopic("in", serde.String(), serde.Bytes()).WithDelay(ms(tr.delay)).WithIdleTimeout(0)
	if tr.keyed, tr.hasKeys = kstream.From(tr.top, in), rng.IntN(2) == 0; !tr.hasKeys {
		tr.keyed = kstream.KeyBy(tr.keyed, serde.String(), func(_ string, v []byte) string { return string(v[:1]) })
	}
	return tr
}

// planGrowth has one log in three begin with fewer partitions. What comes after the growth is later than all
// before it, since a new partition's first record could otherwise find its window closed.
func (tr *trial) planGrowth(disorder int64) {
	if tr.initial = tr.partitions; tr.partitions == 1 || tr.rng.IntN(3) > 0 {
		return
	}
	tr.initial, tr.growsAt = 1+tr.rng.Int32N(tr.partitions-1), 1+tr.rng.IntN(len(tr.log)-1)
	for i := range tr.log {
		if e := &tr.log[i]; i < tr.growsAt {
			e.partition %= tr.initial
		} else {
			e.time += disorder
		}
	}
}

// perhapsRescale now and then stops every worker wherever it is, and changes the number of tasks.
func (tr *trial) perhapsRescale() {
	if tr.steady || tr.rng.IntN(12) > 0 {
		return
	}
	opts := rescale.Options{Tasks: 1 + tr.rng.Int32N(6)}
	for _, t := range manifest.Of(tr.cluster.Plan()).Internal {
		if t.OwnKeys {
			opts.ByKey = append(opts.ByKey, t.Name)
		}
	}
	if err := tr.cluster.Rescale(opts); !errors.Is(err, rescale.ErrUnsettled) {
		require.NoError(tr, err)
	}
}

func (tr *trial) start() {
	tr.cluster = newCluster(tr.T, tr.top, sim.Config{
		Partitions: map[string]int32{"in": tr.initial}, Workers: 1 + tr.rng.IntN(3), Now: 1_000_000,
		Limits: task.Limits{Cache: pick[int64](tr.rng, 1, 2000, 0), Commit: pick[int64](tr.rng, 1, 900, 0, 0), Lead: tr.rng.Int64N(4)},
	})
}

// output returns the values in a topic of one partition.
func (tr *trial) output(topic string) (values [][]byte) {
	for _, r := range tr.cluster.Log(wire.Partition{Topic: topic}) {
		values = append(values, r.Value)
	}
	return values
}

func bytesTopic[K any](name string) topology.Topic[K, []byte] {
	return topology.NewTopic(name, serde.JSON[K](), serde.Bytes())
}

// requireLate checks that the late topic has each of the events once, unchanged.
func (tr *trial) requireLate(late []event) {
	var want, got []string
	for _, e := range late {
		want = append(want, fmt.Sprintf("%q %d", append([]byte(e.key), e.id), e.time))
	}
	for _, r := range tr.cluster.Log(wire.Partition{Topic: "late"}) {
		got = append(got, fmt.Sprintf("%q %d", r.Value, r.Time))
	}
	slices.Sort(want)
	slices.Sort(got)
	require.Equal(tr, want, got, "the late records")
	require.EqualValues(tr, len(late), task.Counts(tr.cluster.Total()).Late)
}

// requireNoState checks that the stores have nothing left but the rows under the given
// tags.
func (tr *trial) requireNoState(kept ...byte) {
	for _, sub := range tr.cluster.Plan().Subs {
		for _, store := range sub.Stores {
			for _, row := range tr.cluster.Rows(store.Name, "") {
				require.Contains(tr, kept, row.Key[0], "store %s still has row %q", store.Name, row.Key)
			}
		}
	}
}
