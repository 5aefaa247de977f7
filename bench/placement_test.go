//go:build unix

package main

import (
	"flag"
	"fmt"
	"log/slog"
	"maps"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/kappa/kappa"
	"github.com/kappa/kappa/admin"
	"github.com/kappa/kappa/bench/internal/input"
	"github.com/kappa/kappa/internal/testing/kafkatest"
	"github.com/kappa/kappa/kstream"
	"github.com/kappa/kappa/processor"
	"github.com/kappa/kappa/serde"
	"github.com/kappa/kappa/topology"
	"github.com/kappa/kappa/window"
)

var (
	placementRecords = flag.Int("placement-records", 4_000_000, "the size of BenchmarkPlacement's input")
	rescaleBytes     = flag.Int("rescale-bytes", 300_000_000, "the size of BenchmarkRescale's store")
)

// runToEnd returns the CPU time and the counts of an application's first run.
func runToEnd(b *testing.B, t *topology.Topology, brokers []string, id string) (time.Duration, processor.Counts) {
	b.Helper()
	app, err := kappa.New(t, kappa.Config{ID: id, Brokers: brokers, StateDir: b.TempDir(), Workers: 1, Logger: slog.New(slog.DiscardHandler)})
	require.NoError(b, err)
	runtime.GC()
	began := cpuTime(b)
	require.NoError(b, app.RunTo(b.Context(), kappa.Bound{}))
	return cpuTime(b) - began, app.Status().Counts
}

// BenchmarkPlacement counts one input in four ways: with no check of where its keys are, with the check, in five
// tasks for its four partitions, so that four records in five are forwarded, and in five behind a repartition. It reports the
// medians of the ratios of their CPU times, so give it several iterations: -benchtime 7x.
func BenchmarkPlacement(b *testing.B) {
	brokers, prefix := loadInput(b, input.Clicks(*placementRecords, input.FewKeys))
	type stream = kstream.Stream[string, string]
	clicks := topology.NewTopic(prefix+"-clicks", serde.String(), serde.String())
	ways := map[string]func(*topology.Topology) stream{
		"assumed":     func(t *topology.Topology) stream { return kstream.From(t, clicks).AssumePartitioned() },
		"checked":     func(t *topology.Topology) stream { return kstream.From(t, clicks) },
		"forwarded":   func(t *topology.Topology) stream { return kstream.From(t, clicks) },
		"repartition": func(t *topology.Topology) stream { return kstream.From(t, clicks).Repartition("by-key", 0) },
	}
	var checked, forwarded, rates []float64
	order := slices.Sorted(maps.Keys(ways))
	for b.Loop() {
		costs := map[string]float64{}
		for _, way := range order {
			t, id := topology.New(), kafkatest.Name(b, prefix)
			kafkatest.CreateTopic(b, brokers, id+"-out", input.Partitions, nil)
			if way == "forwarded" || way == "repartition" {
				kafkatest.CreateTopic(b, brokers, id+"-counts-changelog", input.Partitions+1, map[string]string{"cleanup.policy": "compact"})
			}
			kstream.GroupByKey(ways[way](t)).Count("counts").To(topology.NewTopic(id+"-out", serde.String(), serde.Int64()))
			cpu, counts := runToEnd(b, t, brokers, id)
			require.Equal(b, way == "forwarded", counts.Misplaced > counts.Read*3/4)
			costs[way] = cpu.Seconds()
		}
		slices.Reverse(order)
		checked, forwarded = append(checked, costs["checked"]/costs["assumed"]), append(forwarded, costs["forwarded"]/costs["repartition"])
		rates = append(rates, float64(*placementRecords)/costs["checked"])
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(median(rates), "records/cpu-s")
	b.ReportMetric(median(checked), "checked/assumed")
	b.ReportMetric(median(forwarded), "forwarded/repartition")
}

// BenchmarkRescale moves a store to another number of tasks. A table's rows are copied as they come, and those of windows are sorted first. Its rate counts each
// row's key and value once, over the whole operation. Its memory is the most that the Go runtime held meanwhile.
func BenchmarkRescale(b *testing.B) {
	for _, kind := range []struct {
		store  string
		clicks int
	}{{"table", 1}, {"table", 10}, {"windows", 1}, {"windows", 10}} {
		clicks := kind.clicks
		value := func(key int) (v []byte) {
			for i := range clicks {
				v = append(v, input.ClickValue(key*clicks+i)...)
			}
			return v
		}
		size := len(input.Key(0)) + len(value(100_000))
		b.Run(fmt.Sprint(kind.store, " with rows of ", size, " bytes"), func(b *testing.B) {
			rows := *rescaleBytes / size
			brokers, prefix := loadInput(b, input.Input{Topics: []string{"rows"}, Records: func(yield func(input.Record) bool) {
				for key := 0; key < rows && yield(input.Record{Topic: "rows", Key: input.Key(key), Value: value(key), Time: input.Epoch}); {
					key++
				}
			}})
			t, id := topology.New(), prefix+"-app"
			in := kstream.GroupByKey(kstream.From(t, topology.NewTopic(prefix+"-rows", serde.String(), serde.Bytes())))
			if last := func(_, v []byte) []byte { return v }; kind.store == "table" {
				kstream.Reduce(in, "rows", last)
			} else {
				kstream.Reduce(in.Window(window.Tumbling(time.Hour)), "rows", last)
			}
			runToEnd(b, t, brokers, id)
			client, err := admin.Connect(b.Context(), admin.Config{Brokers: brokers})
			require.NoError(b, err)
			defer client.Close()

			debug.FreeOSMemory()
			memory := []metrics.Sample{{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}}
			var peak uint64
			b.SetBytes(int64(rows * size))
			for tasks := int32(6); b.Loop(); tasks++ {
				plan, err := client.PlanRescale(b.Context(), id, admin.RescaleOptions{Tasks: tasks, TempDir: b.TempDir()})
				require.NoError(b, err)
				require.NoError(b, client.Rescale(b.Context(), plan, func(admin.Progress) {
					metrics.Read(memory)
					peak = max(peak, memory[0].Value.Uint64()-memory[1].Value.Uint64())
				}))
			}
			b.ReportMetric(float64(peak>>20), "peak-MiB")
		})
	}
}
