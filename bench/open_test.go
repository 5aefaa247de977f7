//go:build unix

package main

import (
	"context"
	"encoding/binary"
	"log/slog"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/kappa/kappa/internal/base/hidden"
	"github.com/kappa/kappa/internal/graph/flow"
	"github.com/kappa/kappa/internal/graph/plan"
	"github.com/kappa/kappa/internal/kafka/batch"
	"github.com/kappa/kappa/internal/kafka/outbox"
	"github.com/kappa/kappa/internal/kafka/wire"
	"github.com/kappa/kappa/internal/state/changelog"
	"github.com/kappa/kappa/internal/task"
	"github.com/kappa/kappa/internal/task/progress"
	"github.com/kappa/kappa/internal/testing/tasktest"
	"github.com/kappa/kappa/kstream"
	"github.com/kappa/kappa/processor"
	"github.com/kappa/kappa/serde"
	"github.com/kappa/kappa/store"
	"github.com/kappa/kappa/store/badgerstore"
	"github.com/kappa/kappa/topology"
	"github.com/kappa/kappa/window"
)

// Records are a millisecond apart and each has a new key, so a job that keeps each
// window or timer for n milliseconds has n of them open.
const (
	fewOpen, manyOpen = 100_000, 1_000_000
	measuredRecords   = 1_000_000

	chunkRecords  = 2000
	commitRecords = 20_000
	// Fewer records than fewOpen lie between two writes, so every row reaches the backend.
	commitsPerWrite = 4
)

var openInput = topology.NewTopic("in", serde.Int64(), serde.String())

func countWindows(in kstream.Stream[int64, string], spec window.Spec) {
	kstream.GroupByKey(in).Window(spec).Count("counts").To(topology.NewTopic("out", window.KeySerde(spec, serde.Int64()), serde.Int64()))
}

func keepWindows(t *topology.Topology, keep time.Duration) {
	countWindows(kstream.From(t, openInput.WithDelay(keep)), window.Tumbling(time.Second))
}

func keepSessions(t *topology.Topology, keep time.Duration) {
	countWindows(kstream.From(t, openInput), window.Session(keep, 0))
}

func keepTimers(t *topology.Topology, keep time.Duration) {
	timers := store.NewTimers("timers", serde.Int64(), processor.EventTime)
	kstream.Process(kstream.From(t, openInput), "remind",
		func(ctx processor.Context, forward processor.Forward[int64, string]) processor.Func[int64, string] {
			set := timers.Open(ctx, func(key int64, _ time.Time) error { return forward(processor.Record[int64, string]{Key: key}) })
			return func(r processor.Record[int64, string]) error { return set.Set(r.Key, r.Time.Add(keep)) }
		}, timers).To(openInput.WithName("out"))
}

// BenchmarkOpen compares the process's CPU time for each record at two numbers of open
// windows or timers. Each record opens one, and moves the watermark past another.
func BenchmarkOpen(b *testing.B) {
	for _, job := range []struct {
		name  string
		build func(*topology.Topology, time.Duration)
	}{{"tumbling", keepWindows}, {"sessions", keepSessions}, {"timers", keepTimers}} {
		for _, setting := range []struct {
			name    string
			backend store.Backend
			memory  int64
		}{
			{"cached", store.Memory(), 8 << 30},
			{"badger", badgerstore.New(badgerstore.Config{}), 256 << 20},
			// Neither number of windows fits in this cache.
			{"spilled", badgerstore.New(badgerstore.Config{}), 32 << 20},
		} {
			b.Run(job.name+"/"+setting.name, func(b *testing.B) {
				cost := func(open int64) float64 {
					t := topology.New()
					job.build(t, time.Duration(open)*time.Millisecond)
					return steadyCost(b, t, open, setting.backend, setting.memory)
				}
				var few, many float64
				for b.Loop() {
					few, many = few+cost(fewOpen), many+cost(manyOpen)
				}
				b.ReportMetric(0, "ns/op")
				b.ReportMetric(few/float64(b.N), "µs/record@100k")
				b.ReportMetric(many/float64(b.N), "µs/record@1M")
				b.ReportMetric(many/few, "ratio")
			})
		}
	}
}

// steadyCost returns the microseconds of CPU for a record, once the first windows close.
func steadyCost(b *testing.B, t *topology.Topology, open int64, backend store.Backend, memory int64) float64 {
	b.Helper()
	db, err := backend.Open(store.Environment{Dir: b.TempDir(), Memory: memory / 4, Logger: slog.New(slog.DiscardHandler)})
	require.NoError(b, err)
	defer func() { require.NoError(b, db.Close()) }()
	// The budget is divided as for an instance with one worker.
	w := newLoneWorker(b, t, db, task.Limits{Cache: memory * 3 / 8, Commit: memory / 16})
	w.run(open + commitRecords)
	runtime.GC()

	written, began := w.written, cpuTime(b)
	w.run(measuredRecords)
	spent := cpuTime(b) - began
	require.Equal(b, measuredRecords, w.written-written, "each record closes one")
	return float64(spent.Microseconds()) / measuredRecords
}

// loneWorker does for one task what a worker does, but for talking to brokers.
type loneWorker struct {
	b         *testing.B
	limits    task.Limits
	workspace *task.Workspace
	task      *task.Task
	replicas  []*changelog.Replica
	now, next int64
	written   int
}

func newLoneWorker(b *testing.B, t *topology.Topology, db store.Database, limits task.Limits) *loneWorker {
	b.Helper()
	p, err := plan.Compile(hidden.Get(t), "app")
	require.NoError(b, err)
	require.NoError(b, p.Size(map[string]int32{"in": 1}))
	w := &loneWorker{b: b, limits: limits, now: time.Now().UnixMilli()}
	cfg := task.Config{
		ID: plan.TaskID{Sub: "in"}, MaxRow: store.MaxValueSize,
		Marks: map[wire.Partition]progress.Mark{{Topic: "in"}: progress.Start(0)},
	}
	restorer := changelog.Restorer{Database: db}
	for _, part := range p.Changelogs(p.Sub("in"), 0) {
		r, err := restorer.Resume(b.Context(), changelog.Target{Partition: part}, nil)
		require.NoError(b, err)
		w.replicas, cfg.Sources = append(w.replicas, r), append(cfg.Sources, r.Source())
	}
	w.workspace = task.NewWorkspace(p, w, limits)
	w.task, err = w.workspace.Open(cfg, w.now)
	require.NoError(b, err)
	return w
}

func (w *loneWorker) Context() context.Context { return w.b.Context() }

func (*loneWorker) Describe(string) (outbox.Info, error) {
	return outbox.Info{Partitions: 1, MaxBatch: 1 << 20}, nil
}

func (*loneWorker) Wait(_ string, _ int, cause error) error { return cause }

func (w *loneWorker) run(n int64) {
	in, records, value := w.task.Inputs()[0], make([]wire.Record, chunkRecords), []byte("event")
	for end := w.next + n; w.next < end; {
		keys := make([]byte, 0, 8*len(records))
		for i := range records {
			keys = binary.BigEndian.AppendUint64(keys, uint64(w.next)*0x9E3779B97F4A7C15)
			records[i] = wire.Record{Key: keys[8*i:], Value: value, Offset: w.next, Time: w.next}
			w.next++
		}
		for tasktest.Feed(in, records, w.next, w.next); !in.Hungry() || w.task.Busy(); {
			_, err := w.task.Step(w.now, chunkRecords)
			require.NoError(w.b, err)
			if w.workspace.Full() {
				w.commit()
			}
		}
		if w.next%commitRecords == 0 {
			w.commit()
		}
	}
}

func (w *loneWorker) commit() {
	c, err := w.workspace.Seal(w.now)
	require.NoError(w.b, err)
	for _, b := range c.Output.Batches {
		w.written += batch.Batch(b.Encoded).Count()
	}
	c.Output.Recycle()
	for _, t := range c.Tasks {
		for i, changes := range t.Changes {
			r := w.replicas[i]
			r.Apply(changes, r.Next()+int64(len(changelog.Records(changes, w.now))), c.Seq, w.now)
		}
	}
	// The replicas get as much memory as the cache, as in an application.
	load := changelog.Trim(slices.Values(w.replicas), w.limits.Cache, w.limits.Cache)
	due := c.Seq%commitsPerWrite == 0 || w.workspace.Cache().Pinned() > w.limits.Cache/2 || load.Pressure > changelog.Roomy
	for i, r := range w.replicas {
		if due {
			require.NoError(w.b, r.Flush())
		}
		w.task.Release(i, c.Seq, r.Applied())
	}
}

func (*loneWorker) Global(string) flow.Global { return nil }
