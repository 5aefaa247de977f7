package sim_test

import (
	"errors"
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/kappa/kappa/internal/base/eventtime"
	"github.com/kappa/kappa/internal/graph/flow"
	"github.com/kappa/kappa/internal/graph/manifest"
	"github.com/kappa/kappa/internal/graph/plan"
	"github.com/kappa/kappa/internal/kafka/wire"
	"github.com/kappa/kappa/internal/runtime/survey"
	"github.com/kappa/kappa/internal/task"
	"github.com/kappa/kappa/internal/task/sim"
	"github.com/kappa/kappa/internal/testing/topotest"
	"github.com/kappa/kappa/kstream"
	"github.com/kappa/kappa/ktable"
	"github.com/kappa/kappa/processor"
	"github.com/kappa/kappa/serde"
	"github.com/kappa/kappa/topology"
	"github.com/kappa/kappa/window"
)

// timed is a windowed count of two partitions behind a repartition, on three workers:
// one for the count and one for each partition.
type timed struct {
	*testing.T
	*sim.Cluster
	count *plan.Node
}

func newTimed(t *testing.T, limits task.Limits) timed {
	top := topology.New()
	kstream.GroupByKey(kstream.From(top, topotest.Text("in")).Repartition("one", 1)).Window(window.Tumbling(ms(10)).WithGrace(0)).Count("n").
		To(topology.NewTopic("out", window.KeySerde(window.Tumbling(ms(10)), serde.String()), serde.Int64()))
	c := newCluster(t, top, sim.Config{Partitions: map[string]int32{"in": 2}, Workers: 3, Limits: limits, Now: 1_000_000})
	nodes := c.Plan().Graph.Nodes
	return timed{t, c, nodes[slices.IndexFunc(nodes, func(n *plan.Node) bool { return n.Name == "n" })]}
}

func input(i int32) wire.Partition { return wire.Partition{Topic: "in", Index: i} }

var repartition = wire.Partition{Topic: "app-one-repartition"}

func (c timed) write(partition int32, times ...int64) {
	for _, at := range times {
		c.Append(input(partition), wire.Record{Key: []byte("a"), Value: []byte{}, Time: at})
	}
}

func (c timed) results() int { return len(c.Log(wire.Partition{Topic: "out"})) }

// turn lets a partition's owner poll, be fed up to n records, step and commit.
func (c timed) turn(p wire.Partition, n int) *task.Task {
	for _, w := range c.Workers() {
		require.NoError(c, w.Start())
		if !slices.ContainsFunc(w.Inputs(), func(in *task.Input) bool { return in.Partition == p }) {
			continue
		}
		require.NoError(c, w.Poll())
		for _, in := range w.Inputs() {
			w.Feed(in, n)
		}
		_, err := w.Step(w.Tasks()[0], math.MaxInt)
		require.NoError(c, errors.Join(err, w.Seal()))
		w.Commit()
		return w.Tasks()[0]
	}
	require.FailNow(c, "nobody reads "+p.Topic)
	return nil
}

func (c timed) requireHold(watermark int64, by wire.Partition) {
	c.Helper()
	board, err := c.Board()
	require.NoError(c, err)
	look := survey.Look{Manifest: manifest.Of(c.Plan()), Board: board, Lag: map[wire.Partition]int64{}}
	for part, mark := range board {
		look.Lag[part] = int64(len(c.Log(part))) - mark.Next
	}
	holds := look.Holds()
	hold := holds[slices.IndexFunc(holds, func(h survey.Hold) bool { return h.Node.Name == c.count.Name })]
	require.Equal(c, by, hold.Partition)
	require.Equal(c, watermark, hold.Watermark)
}

func TestHoldNamesWhatAWindowWaitsFor(t *testing.T) {
	c := newTimed(t, task.Limits{})
	c.write(0, 1000)
	require.NoError(t, c.Settle())
	c.requireHold(eventtime.Unknown, input(1))
	c.write(1, 2000)
	c.turn(input(1), 1)
	c.requireHold(eventtime.Unknown, repartition)
	require.NoError(t, c.Settle())
	c.requireHold(1000, input(0))
}

func TestAPartitionWithUnreadRecordsIsNeverIdle(t *testing.T) {
	c := newTimed(t, task.Limits{})
	c.write(0, 1, 100)
	c.write(1, 2)
	for range 4 {
		c.Advance(60_000)
		c.turn(input(0), 9)
		c.turn(input(1), 0)
		c.turn(repartition, 9)
	}
	c.requireHold(eventtime.Unknown, input(1))
	require.NoError(t, c.Settle())
	require.Zero(t, c.Total()[flow.Late])
}

func TestTheFirstToWakeDoesNotMakeTheOthersLate(t *testing.T) {
	c := newTimed(t, task.Limits{})
	c.write(0, 1)
	require.NoError(t, c.Settle())
	c.Advance(60_000)
	require.NoError(t, c.Settle())
	c.write(0, 10, 50, 100)
	c.write(1, 11, 51, 101)
	for range 3 {
		c.turn(input(0), 9)
		c.turn(repartition, 9)
	}
	require.NoError(t, c.Settle())
	require.Zero(t, c.Total()[flow.Late])
	require.Equal(t, 3, c.results())
}

func TestAPartitionThatRunsAheadPausesUntilTheOtherMoves(t *testing.T) {
	c := newTimed(t, task.Limits{Lead: 20})
	for at := range int64(200) {
		c.write(0, at)
		c.write(1, at)
	}
	c.turn(input(1), 1)
	for range 40 {
		c.turn(input(0), 5)
	}
	require.True(t, c.turn(input(0), 5).Paused())
	require.EqualValues(t, 1+25, c.Total()[flow.Read])
	require.NoError(t, c.Settle())
	require.EqualValues(t, 400, c.Total()[flow.Read])
	require.Equal(t, 19, c.results())
}

func TestABoundedRunLeavesWindowsOpenToGoOnLater(t *testing.T) {
	c := newTimed(t, task.Limits{})
	for run := range int64(2) {
		c.write(0, run*10+1)
		c.write(1, run*10+2, 3)
		c.Bound(false)
		require.NoError(t, c.Settle())
		c.Advance(60_000)
		require.NoError(t, c.Settle())
		finished, err := c.Finished()
		require.NoError(t, err)
		require.True(t, finished)
		require.EqualValues(t, run, c.results())
		require.Len(t, c.Rows("n", "w"), 1)
	}
	require.EqualValues(t, 3, lastCounts(t, c.Cluster, "out")["a\x00\x00\x00\x00\x00\x00\x00\x00"])
}

func TestCrashesInTheMiddleOfFiringLoseAndRepeatNothing(t *testing.T) {
	c := newTimed(t, task.Limits{Commit: 1})
	c.write(0, 1, 11, 21, 31, 41, 1_000_000)
	require.NoError(t, c.Settle())
	c.write(1, 1_000_000)
	for range 3 {
		c.turn(input(1), 1)
	}
	seen := map[int]bool{}
	for range 30 {
		c.turn(repartition, 1)
		seen[c.results()] = true
		for _, w := range c.Workers() {
			w.Crash()
		}
	}
	require.True(t, seen[2] && seen[3], "no commit fell in the middle")
	require.Len(t, lastCounts(t, c.Cluster, "out"), 5)
	require.Len(t, c.Rows("n", "w"), 1)
}

func TestWhatACommitFlushesMakesItsTaskDue(t *testing.T) {
	top := topology.New()
	ktable.Suppress(kstream.GroupByKey(kstream.From(top, topotest.Text("in").WithIdleTimeout(0))).Count("n"),
		"held", ms(500), processor.ProcessingTime).
		To(topotest.Numbers("out"))
	c := timed{T: t, Cluster: newCluster(t, top, sim.Config{Now: 1000})}
	c.write(0, 1)
	require.LessOrEqual(t, c.turn(input(0), 1).Due(), int64(1500))
	// The next turn commits the watermark that has come through the forward topic.
	require.LessOrEqual(t, c.turn(input(0), 1).Due(), int64(1500))
	require.EqualValues(t, 1500, c.turn(input(0), 1).Due())
}
