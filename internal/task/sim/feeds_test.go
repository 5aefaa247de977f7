package sim_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/kappa/kappa/internal/kafka/wire"
	"github.com/kappa/kappa/internal/task"
	"github.com/kappa/kappa/internal/task/sim"
	"github.com/kappa/kappa/kstream"
	"github.com/kappa/kappa/ktable"
	"github.com/kappa/kappa/partitioner"
	"github.com/kappa/kappa/serde"
	"github.com/kappa/kappa/topology"
)

// feed is one input topic of a join trial. A record's value is its key, the key that it refers
// to, and a serial number: "ab7". The empty value is a null.
type feed struct {
	name       string
	partitions int32
	delay      int64
	// scattered says that records go to any partition, and have no key.
	scattered bool
	records   []entry
}

type entry struct {
	key, value   string
	time, origin int64
	partition    int32
}

// joinTrial is one seed's feeds, topology and cluster.
type joinTrial struct {
	*trial
	feeds []*feed
	// first is the feeds that are written whole before anything runs.
	first []*feed
	// anywhere says that records with keys go to any partition too, of topics of any size.
	anywhere bool
}

// TestJoinsAreAFunctionOfTheLog is [TestReplayEqualsLive] for tables and joins.
func TestJoinsAreAFunctionOfTheLog(t *testing.T) {
	jobs := []func(*joinTrial) func(){streamJoinJob, asOfJob, tableJoinJob, foreignKeyJob, lookupJob, latestJob, cogroupJob}
	for seed := *firstSeed; seed < *firstSeed+*seeds && !t.Failed(); seed++ {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			rng := rand.New(rand.NewPCG(seed, 2))
			tr := &joinTrial{trial: &trial{T: t, rng: rng, partitions: 1 + rng.Int32N(4), top: topology.New(), steady: rng.IntN(2) == 0}, anywhere: rng.IntN(2) == 0}
			check := jobs[seed%uint64(len(jobs))](tr)
			tr.run()
			check()
			counts := task.Counts(tr.cluster.Total())
			require.Zero(t, counts.LateOffLog+counts.LookupsOffLog, "%+v", counts)
			if tr.steady && !tr.anywhere {
				require.Zero(t, counts.Misplaced)
			}
		})
	}
}

func (tr *joinTrial) run() {
	sizes := map[string]int32{}
	for _, f := range tr.feeds {
		sizes[f.name] = f.partitions
	}
	tr.cluster = newCluster(tr.T, tr.top, sim.Config{
		Partitions: sizes, Workers: 1 + tr.rng.IntN(3), Now: 1_000_000,
		Limits: task.Limits{Cache: pick[int64](tr.rng, 1, 2000, 0), Commit: pick[int64](tr.rng, 1, 900, 0, 0), Lead: tr.rng.Int64N(4)},
	})
	written := map[*feed]int{}
	write := func(f *feed) {
		e := f.records[written[f]]
		r := wire.Record{Time: e.time}
		if !f.scattered {
			r.Key = []byte(e.key)
		}
		if e.value != "" {
			r.Value = []byte(e.value)
		}
		tr.cluster.Append(wire.Partition{Topic: f.name, Index: e.partition}, r)
		written[f]++
	}
	for _, f := range tr.first {
		for range f.records {
			write(f)
		}
	}
	require.NoError(tr, tr.cluster.FollowGlobals())
	for {
		left := slices.DeleteFunc(slices.Clone(tr.feeds), func(f *feed) bool { return written[f] == len(f.records) })
		if len(left) == 0 {
			break
		}
		// One feed may run far ahead of another.
		for f, n := pick(tr.rng, left...), pick(tr.rng, 1, 1, 3, 20); n > 0 && written[f] < len(f.records); n-- {
			write(f)
			tr.perhapsRescale()
			shuffle(tr.T, tr.cluster, tr.rng, tr.rng.IntN(pick(tr.rng, 1, 12, 40)))
		}
	}
	tr.cluster.Bound(true)
	shuffle(tr.T, tr.cluster, tr.rng, tr.rng.IntN(400))
	require.NoError(tr, tr.cluster.Settle())
	finished, err := tr.cluster.Finished()
	require.NoError(tr, err)
	require.True(tr, finished)
}

// newFeed makes a topic's records. A table's have nulls among them.
func (tr *joinTrial) newFeed(name string, table, scattered bool, partitions int32) *feed {
	if tr.anywhere {
		partitions = 1 + tr.rng.Int32N(5)
	}
	f := &feed{name: name, partitions: partitions, delay: pick[int64](tr.rng, 0, 0, 3, 15), scattered: scattered}
	disorder, now, highest := pick[int64](tr.rng, 1, 6, 30), int64(0), map[int32]int64{}
	for i := range 3 + tr.rng.IntN(25) {
		now += pick[int64](tr.rng, 0, 0, 1, 2, 3, 5, 8, tr.rng.Int64N(40))
		e := entry{key: string(rune('a' + tr.rng.IntN(4))), time: now + tr.rng.Int64N(disorder), partition: tr.rng.Int32N(partitions)}
		if !table || tr.rng.IntN(4) > 0 {
			e.value = fmt.Sprintf("%s%c%d", e.key, 'a'+tr.rng.IntN(6), i)
		}
		if !scattered && !tr.anywhere {
			e.partition = partitioner.Murmur2().Partition([]byte(e.key), partitions)
		}
		if table && tr.anywhere {
			// A key's records in several partitions have only their times to put them in order.
			now++
			e.time = now
		}
		e.origin = max(e.time, highest[e.partition]-f.delay)
		highest[e.partition] = max(highest[e.partition], e.time)
		f.records = append(f.records, e)
	}
	tr.feeds = append(tr.feeds, f)
	return f
}

func (f *feed) topic() topology.Topic[string, string] {
	return textTopic(f.name).WithDelay(ms(f.delay)).WithIdleTimeout(0)
}

func textTopic(name string) topology.Topic[string, string] {
	return topology.NewTopic(name, serde.String(), serde.String())
}

// stream adds a stream that is keyed already, or that has to be re-keyed and has partitions of its own.
func (tr *joinTrial) stream(name string) (*feed, kstream.Stream[string, string]) {
	if tr.rng.IntN(2) == 0 {
		f := tr.newFeed(name, false, false, tr.partitions)
		return f, kstream.From(tr.top, f.topic())
	}
	f := tr.newFeed(name, false, true, 1+tr.rng.Int32N(4))
	return f, kstream.KeyBy(kstream.From(tr.top, f.topic()), serde.String(), func(_, v string) string { return v[:1] })
}

// table adds a table, and returns its rows once all is read.
func (tr *joinTrial) table(name string, partitions int32) (map[string]string, ktable.Table[string, string]) {
	f := tr.newFeed(name, true, false, partitions)
	rows, t := f.rows(), ktable.From(tr.top, f.topic(), name)
	if tr.rng.IntN(3) == 0 {
		keep := func(_, v string) bool { return v[len(v)-1]%3 != 0 }
		maps.DeleteFunc(rows, func(k, v string) bool { return !keep(k, v) })
		t = t.Filter(keep)
	}
	return rows, t
}

func (f *feed) rows() map[string]string {
	rows := map[string]string{}
	for _, e := range f.records {
		if rows[e.key] = e.value; e.value == "" {
			delete(rows, e.key)
		}
	}
	return rows
}

// inTime returns the records that are at most grace behind.
func (f *feed) inTime(grace int64) []entry {
	return slices.DeleteFunc(slices.Clone(f.records), func(e entry) bool { return e.origin > e.time+grace })
}

func both(_, l, r string) string { return l + "+" + r }

func leftOf(k, l string, r serde.Optional[string]) string { return both(k, l, r.Value) }

func either(k string, l, r serde.Optional[string]) string { return both(k, l.Value, r.Value) }

// requireRecords checks the output topic's values and times, in any order.
func (tr *joinTrial) requireRecords(want []string) {
	var got []string
	for _, r := range tr.cluster.Log(wire.Partition{Topic: "out"}) {
		got = append(got, fmt.Sprintf("%s@%d", r.Value, r.Time))
	}
	slices.Sort(want)
	slices.Sort(got)
	require.Equal(tr, want, got)
}

// watch writes a table's changes out. The function that it returns replays them, requiring that each
// starts from the one before.
func watch[V comparable](tr *joinTrial, topic string, t ktable.Table[string, V]) func() map[string]V {
	kstream.Changes(t).To(topology.NewTopic(topic, serde.String(), serde.JSON[ktable.Change[V]]()))
	return func() map[string]V {
		rows := map[string]V{}
		for _, r := range tr.cluster.Log(wire.Partition{Topic: topic}) {
			var c ktable.Change[V]
			require.NoError(tr, json.Unmarshal(r.Value, &c))
			old, had := rows[string(r.Key)]
			require.Equal(tr, serde.Optional[V]{Value: old, Valid: had}, c.Old, "%s: the old value of %s", topic, r.Key)
			if rows[string(r.Key)] = c.New.Value; !c.New.Valid {
				require.True(tr, had, "%s: a tombstone for %s, which has no row", topic, r.Key)
				delete(rows, string(r.Key))
			}
		}
		return rows
	}
}
