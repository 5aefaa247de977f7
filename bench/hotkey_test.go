package main

import (
	"errors"
	"maps"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/kappa/kappa/internal/testing/topotest"
	"github.com/kappa/kappa/kappatest"
	"github.com/kappa/kappa/kstream"
	"github.com/kappa/kappa/ktable"
	"github.com/kappa/kappa/pattern"
	"github.com/kappa/kappa/processor"
	"github.com/kappa/kappa/serde"
	"github.com/kappa/kappa/stat"
	"github.com/kappa/kappa/store"
	"github.com/kappa/kappa/topology"
	"github.com/kappa/kappa/window"
)

type numberStream = kstream.Stream[string, int64]

func same(n int64) int64 { return n }

// hotSteps each get one key, with the numbers from 0 up as its values, a millisecond apart.
var hotSteps = map[string]func(numberStream){
	"pattern": func(s numberStream) {
		step := func(i int64) func(int64) bool { return func(n int64) bool { return n%3 == i } }
		pattern.Find(s, "p", pattern.Begin("a", step(0)).FollowedBy("b", step(1)).FollowedBy("c", step(2)).Within(time.Minute))
	},
	"absence": func(s numberStream) {
		pattern.Find(s, "p", pattern.Begin[int64]("a", nil).NotFollowedBy("b", func(n int64) bool { return n < 0 }).Within(100*time.Millisecond))
	},
	"quantile": func(s numberStream) { kstream.Summarize(kstream.GroupByKey(s), "s", stat.Quantile(0.95, same)) },
	"approx-distinct": func(s numberStream) {
		kstream.Summarize(kstream.GroupByKey(s), "s", stat.ApproxDistinct(serde.Int64(), same))
	},
	"last":           func(s numberStream) { kstream.Summarize(kstream.GroupByKey(s), "s", stat.Last(serde.Int64(), same)) },
	"count-distinct": func(s numberStream) { kstream.CountDistinct(kstream.GroupByKey(s), "s", serde.Int64(), same) },
	"count-distinct-in-a-session": func(s numberStream) {
		kstream.CountDistinct(kstream.GroupByKey(s).Window(window.Session(time.Second, 0)), "s", serde.Int64(), same)
	},
	"sliding-count": func(s numberStream) { kstream.GroupByKey(s).Window(window.Sliding(time.Second)).Count("s") },
	"top-n": func(s numberStream) {
		// Each row is set twice, and falls the second time.
		rows := kstream.ToTable(kstream.KeyBy(s, serde.Int64(), func(_ string, n int64) int64 { return n / 2 }), "rows")
		ktable.TopN(rows, "top", 10, serde.String(), func(_, n int64) (string, int64) { return "hot", n * (1 - n%2) })
	},
	"join": func(s numberStream) {
		few, many := s.Branch(func(_ string, n int64) bool { return n < 2 })
		kstream.Join(many, few, "j", kstream.Forever(), func(_ string, a, b int64) int64 { return a + b })
	},
	"list-and-map": func(s numberStream) {
		list, fields := store.NewList("l", serde.String(), serde.Int64()), store.NewMap("m", serde.String(), serde.Int64(), serde.Int64())
		kstream.ProcessValues(s, "p", func(ctx processor.Context, _ func(int64) error) processor.Func[string, int64] {
			list, fields := list.Open(ctx), fields.Open(ctx)
			return func(r processor.Record[string, int64]) error {
				return errors.Join(list.Append(r.Key, r.Value), fields.Put(r.Key, r.Value, r.Value))
			}
		}, list, fields)
	},
}

// hotCost returns the time that n records take, in commits of 1,000, and the bytes that are allocated for them.
func hotCost(b *testing.B, steps func(numberStream), n int64) (time.Duration, uint64) {
	b.Helper()
	top, in := topology.New(), topotest.Numbers("in").WithDelay(0)
	steps(kstream.From(top, in))
	d := topotest.Start(b, top, nil)
	var before, after runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&before)
	began := time.Now()
	for from := int64(0); from < n; from += 1000 {
		records := make([]processor.Record[string, int64], 1000)
		for i := range int64(1000) {
			records[i] = processor.Record[string, int64]{Key: "hot", Value: from + i, Time: time.UnixMilli(from + i)}
		}
		require.NoError(b, d.Batch(func() error { return kappatest.Pipe(d, in, records...) }))
	}
	spent := time.Since(began)
	runtime.ReadMemStats(&after)
	return spent, after.TotalAlloc - before.TotalAlloc
}

// BenchmarkHotKey reports what 200,000 records of one key cost, over what 20,000 do. 10 is linear.
func BenchmarkHotKey(b *testing.B) {
	for _, name := range slices.Sorted(maps.Keys(hotSteps)) {
		b.Run(name, func(b *testing.B) {
			var spent [2]time.Duration
			var allocated [2]uint64
			for b.Loop() {
				for i, n := range []int64{20_000, 200_000} {
					d, bytes := hotCost(b, hotSteps[name], n)
					spent[i], allocated[i] = spent[i]+d, allocated[i]+bytes
				}
			}
			b.ReportMetric(float64(spent[1])/float64(spent[0]), "time-ratio")
			b.ReportMetric(float64(allocated[1])/float64(allocated[0]), "memory-ratio")
		})
	}
}
