package kstream_test

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kappa/kappa/kappatest"
	"github.com/kappa/kappa/kstream"
	"github.com/kappa/kappa/processor"
	"github.com/kappa/kappa/serde"
	"github.com/kappa/kappa/topology"
	"github.com/kappa/kappa/window"
)

// A window whose late records are read takes each record on its own, and so is the reference.
func TestCombiningChangesNoResultAndNoLateness(t *testing.T) {
	specs := map[string]window.Spec{
		"tumbling": window.Tumbling(10 * time.Second).WithGrace(2 * time.Second),
		"hopping":  window.Hopping(10*time.Second, 4*time.Second).WithGrace(2 * time.Second),
		"session":  window.Session(150*time.Millisecond, 2*time.Second),
	}
	random := rand.New(rand.NewPCG(5, 0))
	var records []processor.Record[string, string]
	for i := range int64(3000) {
		at := 100_000 + 20*i - random.Int64N(2)*random.Int64N(6000)
		records = append(records, processor.Record[string, string]{Key: fmt.Sprint(i), Value: fmt.Sprint("ad-", i%2*random.Int64N(50)), Time: time.UnixMilli(at)})
	}
	for name, spec := range specs {
		t.Run(name, func(t *testing.T) {
			count := func(alone bool) (_ map[string]int64, _ processor.Counts, merges int) {
				top := topology.New()
				clicks := topology.NewTopic("clicks", serde.String(), serde.String()).WithDelay(0)
				counts := topology.NewTopic("counts", window.KeySerde(spec, serde.String()), serde.Int64())
				ads := kstream.GroupBy(kstream.From(top, clicks), "ads", serde.String(), func(_, ad string) string { return ad })
				windows := ads.Window(spec).EmitFinal()
				if alone {
					windows.Late().To(clicks.WithName("late"))
				}
				kstream.Aggregate(windows, "counts", kstream.Aggregator[string, int64]{
					Serde: serde.Int64(), Add: func(n int64, _ string) int64 { return n + 1 }, Merge: func(a, b int64) int64 { merges++; return a + b },
				}).To(counts)
				d, err := kappatest.New(top, kappatest.Config{Partitions: map[string]int32{"clicks": 3}})
				require.NoError(t, err)
				require.NoError(t, d.Batch(func() error { return kappatest.Pipe(d, clicks, records...) }))
				require.NoError(t, d.Finish())
				written, err := kappatest.Read(d, counts)
				require.NoError(t, err)
				last := map[string]int64{}
				for _, r := range written {
					last[fmt.Sprint(r.Key)] = r.Value
				}
				return last, d.Counts(), merges
			}
			want, alone, few := count(true)
			got, combined, merges := count(false)
			assert.Equal(t, want, got)
			assert.Greater(t, merges, few)
			assert.Positive(t, alone.Late+alone.PartlyLate)
			assert.Equal(t, [2]int64{alone.Late, alone.PartlyLate}, [2]int64{combined.Late, combined.PartlyLate})
		})
	}
}
