package task_test

import (
	"errors"
	"iter"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/kappa/kappa/internal/base/hidden"
	"github.com/kappa/kappa/internal/graph/plan"
	"github.com/kappa/kappa/internal/kafka/batch"
	"github.com/kappa/kappa/internal/kafka/wire"
	"github.com/kappa/kappa/internal/state"
	"github.com/kappa/kappa/internal/task"
	"github.com/kappa/kappa/internal/task/progress"
	"github.com/kappa/kappa/internal/testing/tasktest"
	"github.com/kappa/kappa/kstream"
	"github.com/kappa/kappa/processor"
	"github.com/kappa/kappa/store"
	"github.com/kappa/kappa/topology"
)

const commitLimit = 1 << 20

// open returns a workspace with the one task of a topology that reads in.
func open(t *testing.T, top *topology.Topology, h task.Host) (*task.Workspace, *task.Task) {
	t.Helper()
	p, err := plan.Compile(hidden.Get(top), "app")
	require.NoError(t, err)
	require.NoError(t, p.Size(map[string]int32{"in": 1}))
	db, err := store.Memory().Open(store.Environment{})
	require.NoError(t, err)
	var sources []state.Source
	for _, s := range p.Sub("in").Stores {
		shard, err := db.Shard(s.Name)
		require.NoError(t, err)
		sources = append(sources, shard)
	}
	w := task.NewWorkspace(p, h, task.Limits{Commit: commitLimit})
	tk, err := w.Open(task.Config{
		ID: plan.TaskID{Sub: "in"}, Marks: map[wire.Partition]progress.Mark{inZero: progress.Start(0)}, Sources: sources, MaxRow: store.MaxValueSize,
	}, 0)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, tk.Close()) })
	return w, tk
}

// feed gives the task a record for each value, with that as its key too.
func feed(tk *task.Task, values ...string) {
	input := tk.Inputs()[0]
	next := input.Position()
	var records []wire.Record
	for _, v := range values {
		records, next = append(records, wire.Record{Key: []byte(v), Value: []byte(v), Offset: next}), next+1
	}
	tasktest.Feed(input, records, next, next)
}

type spillingHost struct {
	host
	spill func([]wire.Batch) error
}

func (h spillingHost) Spill(batches []wire.Batch) error { return h.spill(batches) }

func numbers(n int) iter.Seq[string] {
	return func(yield func(string) bool) {
		for i := 0; i < n && yield(strconv.Itoa(i)); i++ {
			continue
		}
	}
}

// fanOuts are the ways to turn one record into n, of which none is made before it is needed.
func fanOuts(n int) map[string]func(stream) stream {
	return map[string]func(stream) stream{
		"values": func(s stream) stream {
			return kstream.FlatMapValuesSeq(s, func(_, _ string) iter.Seq[string] { return numbers(n) })
		},
		"pairs": func(s stream) stream {
			return kstream.FlatMapSeq(s, func(_, _ string) iter.Seq2[string, string] {
				return func(yield func(_, _ string) bool) { numbers(n)(func(v string) bool { return yield(v, v) }) }
			})
		},
		"a processor that ignores errors": func(s stream) stream {
			return process(s, func(_ *store.KeyValues[string, string], forward forward, _ record) error {
				for v := range numbers(n) {
					_ = forward(record{Value: v})
				}
				return nil
			})
		},
	}
}

func TestALargeFanOutIsSpilledInBoundedParts(t *testing.T) {
	const n = 200_000
	for name, fanOut := range fanOuts(n) {
		t.Run(name, func(t *testing.T) {
			top := topology.New()
			fanOut(local(top)).To(out)
			next := 0
			check := func(batches []wire.Batch) error {
				for _, r := range batch.Batch(batches[0].Encoded).Records() {
					if string(r.Value) != strconv.Itoa(next) {
						t.Fatalf("record %d is %q", next, r.Value)
					}
					next++
				}
				require.Len(t, batches, 1)
				require.Less(t, len(batches[0].Encoded), 2*commitLimit)
				return nil
			}
			w, tk := open(t, top, spillingHost{host{t.Context()}, check})
			feed(tk, "a", "b")
			taken, err := tk.Step(0, 10)
			require.NoError(t, err)
			require.Equal(t, 1, taken)
			require.True(t, w.Full() && w.Changed())

			commit, err := w.Seal(0)
			require.NoError(t, err)
			require.NoError(t, check(commit.Output.Batches))
			require.Equal(t, n, next)
			require.False(t, w.Full() || w.Changed())
		})
	}
}

func TestAFailedSpillIsNoBadRecord(t *testing.T) {
	errDown := errors.New("the broker is down")
	for name, fanOut := range fanOuts(100_000) {
		t.Run(name, func(t *testing.T) {
			top := topology.New()
			top.OnBadRecord(func(*processor.RecordError) processor.Action { return processor.Skip })
			fanOut(local(top)).To(out)
			w, tk := open(t, top, spillingHost{host{t.Context()}, func([]wire.Batch) error { return errDown }})
			feed(tk, "a")
			_, err := tk.Step(0, 10)
			require.ErrorIs(t, err, errDown)
			require.False(t, w.Intact())
		})
	}
}
