package hotpath

import (
	"context"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kappa/kappa/internal/base/hidden"
	"github.com/kappa/kappa/internal/graph/flow"
	"github.com/kappa/kappa/internal/graph/plan"
	"github.com/kappa/kappa/internal/kafka/outbox"
	"github.com/kappa/kappa/internal/kafka/wire"
	"github.com/kappa/kappa/internal/task"
	"github.com/kappa/kappa/internal/task/progress"
	"github.com/kappa/kappa/internal/testing/tasktest"
	"github.com/kappa/kappa/kstream"
	"github.com/kappa/kappa/ktable"
	"github.com/kappa/kappa/serde"
	"github.com/kappa/kappa/store"
	"github.com/kappa/kappa/topology"
	"github.com/kappa/kappa/window"
)

var (
	in    = topology.NewTopic("in", serde.String(), serde.String())
	other = in.WithName("other")
	out   = in.WithName("out")
)

func counts(spec window.Spec) func(*topology.Topology) {
	return func(t *topology.Topology) {
		kstream.GroupByKey(kstream.From(t, in)).Window(spec).EmitEarly().Count("n").
			To(topology.NewTopic("out", window.KeySerde(spec, serde.String()), serde.Int64()))
	}
}

func left(_, l, _ string) string { return l }

// A record's key and value are decoded into one allocation, unless a count is all that reads them.
var jobs = []struct {
	name   string
	allocs float64
	// unique gives each record of an input a key of its own, where otherwise there are 2,500.
	unique bool
	build  func(*topology.Topology)
}{
	{"copy", 1.01, false, func(t *topology.Topology) {
		kstream.From(t, in).Filter(func(k, _ string) bool { return k != "" }).To(out)
	}},
	{"count", 0.3, false, func(t *topology.Topology) {
		kstream.GroupByKey(kstream.From(t, in)).Count("n").To(topology.NewTopic("out", serde.String(), serde.Int64()))
	}},
	{"tumbling", 0.4, false, counts(window.Tumbling(time.Minute))},
	{"hopping", 2, false, counts(window.Hopping(time.Minute, 10*time.Second))},
	{"session", 3, false, counts(window.Session(3*time.Second, 0))},
	{"lookup", 1.8, false, func(t *topology.Topology) {
		kstream.JoinTable(kstream.From(t, in), ktable.From(t, other, "table").StrictOrder(), "join", left).To(out)
	}},
	// The table never reaches its end here, so all of it is read ahead too, at two allocations a record.
	{"lookup with first rows", 1.9, false, func(t *topology.Topology) {
		kstream.JoinTable(kstream.From(t, in), ktable.From(t, other, "table"), "join", left).To(out)
	}},
	{"join", 2.6, true, func(t *topology.Topology) {
		kstream.Join(kstream.From(t, in), kstream.From(t, other), "join", kstream.Within(5*time.Second, 5*time.Second).WithGrace(0), left).To(out)
	}},
}

func TestAllocationsPerRecord(t *testing.T) {
	for _, job := range jobs {
		r := newRig(t, job.build, job.unique)
		for range 4 {
			r.commit()
		}
		r.written = 0
		assert.LessOrEqual(t, testing.AllocsPerRun(3, r.commit)/commitRecords, job.allocs, job.name)
		assert.GreaterOrEqual(t, r.written, 4, job.name)
	}
}

func BenchmarkRecord(b *testing.B) {
	for _, job := range jobs {
		b.Run(job.name, func(b *testing.B) {
			r := newRig(b, job.build, job.unique)
			for b.Loop() {
				r.commit()
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64(b.Elapsed())/float64(b.N)/commitRecords, "ns/record")
		})
	}
}

const chunkRecords, commitRecords = 1000, 20_000

// rig is one task whose state fits in its cache, with neither brokers nor a backend.
type rig struct {
	testing.TB
	plan      *plan.Plan
	board     progress.Board
	highs     map[wire.Partition]int64
	news      *progress.News
	workspace *task.Workspace
	task      *task.Task
	stores    int
	written   int
	unique    bool
	rng       *rand.Rand
	chunks    [][]wire.Record
}

func newRig(tb testing.TB, build func(*topology.Topology), unique bool) *rig {
	t := topology.New()
	build(t)
	p, err := plan.Compile(hidden.Get(t), "app")
	require.NoError(tb, err)
	require.NoError(tb, p.Size(map[string]int32{"in": 1, "other": 1}))
	sub := p.Subs[0]
	r := &rig{TB: tb, plan: p, board: progress.Board{}, highs: map[wire.Partition]int64{}, stores: len(sub.Stores), unique: unique, rng: rand.New(rand.NewPCG(1, 2))}
	cfg := task.Config{ID: plan.TaskID{Sub: sub.ID}, MaxRow: store.MaxValueSize, Marks: map[wire.Partition]progress.Mark{}}
	for _, part := range p.Inputs(sub, 0) {
		cfg.Marks[part] = progress.Start(0)
		chunk := make([]wire.Record, chunkRecords)
		for i := range chunk {
			chunk[i] = wire.Record{Key: make([]byte, 8), Value: fmt.Appendf(nil, "%90d", i)}
		}
		if !slices.Contains([]string{"in", "other"}, part.Topic) {
			chunk = nil // one task forwards nothing
		}
		r.chunks = append(r.chunks, chunk)
	}
	for range sub.Stores {
		cfg.Sources = append(cfg.Sources, empty{})
	}
	r.workspace = task.NewWorkspace(p, r, task.Limits{Cache: 1 << 40, Commit: 1 << 40})
	r.task, err = r.workspace.Open(cfg, time.Now().UnixMilli())
	require.NoError(tb, err)
	return r
}

// commit handles a commit's worth of records, which come 2,500 to the second in each input.
func (r *rig) commit() {
	now := time.Now().UnixMilli()
	for left := commitRecords; left > 0; {
		for i, input := range r.task.Inputs() {
			if input.Hungry() {
				r.feed(input, r.chunks[i])
			}
		}
		if r.task.Asks() || left == commitRecords {
			r.tellNews(now, left == commitRecords)
		}
		taken, err := r.task.Step(now, left)
		if left -= taken; err != nil {
			r.Fatal(err)
		}
	}
	c, err := r.workspace.Seal(now)
	require.NoError(r, err)
	r.written += len(c.Output.Batches)
	c.Output.Recycle()
	for i := range r.stores {
		r.task.Release(i, c.Seq, c.Seq)
	}
}

// tellNews lets windows and lookups know that nothing has been forwarded. It allocates only if it is asked to digest.
func (r *rig) tellNews(now int64, digest bool) {
	for _, input := range r.task.Inputs() {
		r.board[input.Partition], r.highs[input.Partition] = input.Mark(), input.Mark().Next
	}
	if digest {
		r.news = r.board.Digest(r.plan, now)
		r.news.Highs = r.highs
	}
	r.task.Hear(r.news)
}

func (r *rig) feed(input *task.Input, chunk []wire.Record) {
	offset := input.Position()
	for i := range chunk {
		key := r.rng.Uint64N(2500)
		if r.unique {
			key = uint64(offset)
		}
		binary.BigEndian.PutUint64(chunk[i].Key, key*0x9E3779B97F4A7C15)
		chunk[i].Offset, chunk[i].Time = offset, offset*2/5
		offset++
	}
	tasktest.Feed(input, chunk, offset, offset+min(1, int64(len(chunk))))
}

func (r *rig) Context() context.Context { return r.TB.Context() }

func (*rig) Describe(string) (outbox.Info, error) {
	return outbox.Info{Partitions: 4, MaxBatch: 1 << 20}, nil
}
func (*rig) Global(string) flow.Global               { return nil }
func (*rig) Wait(_ string, _ int, cause error) error { return cause }
func (*rig) Spill([]wire.Batch) error                { return nil }

type empty struct{}

func (empty) Get([]byte) ([]byte, error)                               { return nil, nil }
func (empty) Scan(_, _ []byte, _ bool, _ func(_, _ []byte) bool) error { return nil }
