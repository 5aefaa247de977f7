package sim_test

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/kappa/kappa/internal/kafka/wire"
	"github.com/kappa/kappa/internal/task"
	"github.com/kappa/kappa/internal/task/sim"
	"github.com/kappa/kappa/internal/testing/topotest"
	"github.com/kappa/kappa/kstream"
	"github.com/kappa/kappa/ktable"
	"github.com/kappa/kappa/serde"
	"github.com/kappa/kappa/topology"
)

// The table falls idle and wakes again and again, while workers lag and crash. Times rise in the order of writing.
func TestAnIdleTableGivesEveryVersionWrittenBeforeTheRecord(t *testing.T) {
	for seed := range uint64(400) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			rng := rand.New(rand.NewPCG(seed, 7))
			partitions := map[string]int32{"events": 1 + rng.Int32N(3), "versions": 1 + rng.Int32N(3)}
			top := topology.New()
			events := kstream.From(top, topotest.Text("events"))
			if rng.IntN(4) == 0 {
				events = events.Repartition("again", partitions["versions"])
			}
			kstream.LeftJoinAsOf(events, ktable.VersionedFrom(top, topotest.Text("versions"), time.Hour), "join",
				func(_, event string, version serde.Optional[string]) string { return event + "+" + version.Value }).To(topotest.Text("out"))
			c := newCluster(t, top, sim.Config{
				Partitions: partitions, Workers: 1 + rng.IntN(3), Now: 1 << 40,
				Limits: task.Limits{Commit: pick[int64](rng, 1, 900, 0), Lead: pick[int64](rng, 0, 1)},
			})

			var want []string
			newest := map[string]string{}
			for at := range int64(40) {
				topic, key, value := pick(rng, "events", "events", "versions"), pick(rng, "a", "b", "c"), fmt.Sprint(at)
				c.Append(wire.Partition{Topic: topic, Index: rng.Int32N(partitions[topic])}, wire.Record{Key: []byte(key), Value: []byte(value), Time: at})
				if topic == "versions" {
					newest[key] = value
				} else {
					want = append(want, value+"+"+newest[key])
				}
				shuffle(t, c, rng, rng.IntN(30))
				if rng.IntN(3) == 0 {
					require.NoError(t, c.Settle())
				}
				if rng.IntN(3) == 0 {
					c.Advance(11_000)
					shuffle(t, c, rng, rng.IntN(150))
				}
			}
			require.NoError(t, c.Settle())
			c.Advance(11_000)
			require.NoError(t, c.Settle())

			var got []string
			for _, r := range c.Log(wire.Partition{Topic: "out"}) {
				got = append(got, string(r.Value))
			}
			require.ElementsMatch(t, want, got)
		})
	}
}
