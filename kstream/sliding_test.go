package kstream_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/kappa/kappa/internal/testing/topotest"
	"github.com/kappa/kappa/kappatest"
	"github.com/kappa/kappa/kstream"
	"github.com/kappa/kappa/serde"
	"github.com/kappa/kappa/topology"
	"github.com/kappa/kappa/window"
)

// A busy key's windows are worked out together when its records come in one run, and one by one when each has a commit.
func TestSlidingWindowsOfABusyKeyAreThoseOfSingleRecords(t *testing.T) {
	type ids = map[string]int
	merges := 0
	spec := window.Sliding(40 * time.Second).WithGrace(10 * time.Second)
	results := topology.NewTopic("results", window.KeySerde(spec, serde.String()), serde.JSON[ids]())
	finals := func(records []string, run int) []kappatest.Output[window.Key[string], ids] {
		d := topotest.Start(t, build(func(s stream) {
			kstream.Aggregate(kstream.GroupByKey(s).Window(spec).EmitFinal(), "ids", kstream.Aggregator[string, ids]{
				Serde: serde.JSON[ids](), Init: func() ids { return ids{} },
				Add: func(all ids, id string) ids { merges++; all[id]++; return all },
				Merge: func(all, others ids) ids {
					merges++
					for id, n := range others {
						all[id] += n
					}
					return all
				},
			}).To(results)
		}), nil)
		for some := range slices.Chunk(records, run) {
			require.NoError(t, d.Batch(func() error { return kappatest.Pipe(d, in, topotest.Records(some...)...) }))
		}
		require.NoError(t, d.Finish())
		all, err := kappatest.Read(d, results)
		require.NoError(t, err)
		return all
	}
	for seed := range uint64(6) {
		rng := rand.New(rand.NewPCG(seed, 0))
		var records []string
		for i, now := 0, 10*int(seed); i < 200; i, now = i+1, now+rng.IntN(2)+rng.IntN(60)/59*45 {
			records = append(records, fmt.Sprintf("%d=%d@%d", rng.IntN(8)/7, i%5, now+rng.IntN(10)))
		}
		merges = 0
		want := finals(records, 1)
		singly := merges
		require.Equal(t, want, finals(records, 30), "seed %d", seed)
		merges = 0
		require.Equal(t, want, finals(records, 200), "seed %d", seed)
		require.Less(t, 2*merges, singly)
	}
}
