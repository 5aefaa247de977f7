package task_test

import (
	"errors"
	"iter"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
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
	"github.com/kappa/kappa/serde"
	"github.com/kappa/kappa/store"
	"github.com/kappa/kappa/topology"
)

// crowd runs a topology whose records all have one key. It commits, and opens its task anew, after each call of send.
type crowd struct {
	t      *testing.T
	plan   *plan.Plan
	shards []store.Shard
	mark   progress.Mark
	// spillErr is what writing ahead returns.
	spillErr error

	// results counts the output by value, rows is the number stored, and pinned the most bytes that were.
	results map[string]int
	rows    int
	pinned  int64
}

func newCrowd(t *testing.T, top *topology.Topology) *crowd {
	t.Helper()
	p, err := plan.Compile(hidden.Get(top), "app")
	require.NoError(t, err)
	require.NoError(t, p.Size(map[string]int32{"in": 1}))
	db, err := store.Memory().Open(store.Environment{})
	require.NoError(t, err)
	c := &crowd{t: t, plan: p, mark: progress.Start(0), results: map[string]int{}}
	for _, s := range p.Sub("in").Stores {
		shard, err := db.Shard(s.Name)
		require.NoError(t, err)
		c.shards = append(c.shards, shard)
	}
	return c
}

func (c *crowd) collect(batches []wire.Batch) error {
	for _, b := range batches {
		for _, r := range batch.Batch(b.Encoded).Records() {
			c.results[string(r.Value)]++
		}
	}
	return c.spillErr
}

// send handles n records with the same value and time.
func (c *crowd) send(n int, value string, at time.Duration) error {
	const now = int64(24 * time.Hour / time.Millisecond)
	w := task.NewWorkspace(c.plan, spillingHost{host{c.t.Context()}, c.collect}, task.Limits{Commit: commitLimit, Changed: 8 << 20})
	cfg := task.Config{ID: plan.TaskID{Sub: "in"}, Marks: map[wire.Partition]progress.Mark{inZero: c.mark}, MaxRow: store.MaxValueSize}
	for _, shard := range c.shards {
		cfg.Sources = append(cfg.Sources, shard)
	}
	tk, err := w.Open(cfg, now)
	require.NoError(c.t, err)
	defer tk.Close()
	records, end := make([]wire.Record, n), c.mark.Next+int64(n)
	for i := range records {
		records[i] = wire.Record{Key: []byte("k"), Value: []byte(value), Time: at.Milliseconds(), Offset: c.mark.Next + int64(i)}
	}
	tasktest.Feed(tk.Inputs()[0], records, end, end)
	for c.pinned = 0; c.mark.Next < end || tk.Busy(); {
		if _, err := tk.Step(now, n); err != nil {
			return err
		}
		c.pinned = max(c.pinned, w.Cache().Pinned())
		commit, err := w.Seal(now)
		require.NoError(c.t, err)
		_ = c.collect(commit.Output.Batches) // only a spill fails
		for _, sealed := range commit.Tasks {
			c.mark = sealed.Marks[inZero]
			for i, changes := range sealed.Changes {
				c.write(i, changes)
				tk.Release(i, commit.Seq, commit.Seq)
			}
		}
	}
	return nil
}

func (c *crowd) write(shard int, changes []state.Change) {
	var rows []store.Change
	for _, change := range changes {
		rows = append(rows, store.Change{Key: change.Key, Value: change.Row})
	}
	slices.SortFunc(rows, func(a, b store.Change) int { return strings.Compare(a.Key, b.Key) })
	require.NoError(c.t, c.shards[shard].Write(rows, nil))
	c.rows = 0
	require.NoError(c.t, c.shards[shard].Scan(nil, nil, false, func(_, _ []byte) bool {
		c.rows++
		return true
	}))
}

// local returns the input with no forward topic, so that one task is all there is to it.
func local(top *topology.Topology) stream { return kstream.From(top, in).AssumePartitioned() }

// sides splits the input by the first letter of its values.
func sides(top *topology.Topology) (left, right stream) {
	all := local(top)
	return all.Filter(func(_, v string) bool { return v[0] == 'l' }), all.Filter(func(_, v string) bool { return v[0] == 'r' })
}

var (
	aMinute   = kstream.Within(time.Minute, time.Minute)
	kilobytes = strings.Repeat(".", 2000)
)

func TestARecordThatMatchesManyInAnOuterJoinRewritesFewOfThem(t *testing.T) {
	const n = 3000
	for many, one := range map[string]string{"l": "r", "r": "l"} {
		top := topology.New()
		left, right := sides(top)
		kstream.OuterJoin(left, right, "join", aMinute, func(_ string, l, r serde.Optional[string]) string {
			if l.Valid && r.Valid {
				return "pair"
			}
			return (l.Value + r.Value)[1:6]
		}).WithValueSerde(serde.String()).To(out)
		c := newCrowd(t, top)
		require.NoError(t, c.send(1, many+"early", time.Hour-time.Minute-time.Millisecond))
		require.NoError(t, c.send(n/2, many+"first"+kilobytes, time.Hour-time.Minute))
		require.NoError(t, c.send(n/2, many+"final"+kilobytes, time.Hour+time.Minute))
		require.NoError(t, c.send(1, many+"later", time.Hour+time.Minute+time.Millisecond))
		require.NoError(t, c.send(1, one+"alone", time.Hour))
		assert.Less(t, c.pinned, int64(3<<20))
		// The range has to outlast the first of its records.
		require.NoError(t, c.send(1, "clock", time.Hour+4*time.Minute))
		require.NoError(t, c.send(1, "clock", 2*time.Hour))
		assert.Equal(t, map[string]int{"pair": n, "early": 1, "later": 1}, c.results)
		assert.Zero(t, c.rows)
	}
}

func TestTooManyPairsAreLaidToTheRecordThatMadeThem(t *testing.T) {
	const n = 5000
	errSlow := errors.New("the transaction has timed out")
	for want, finish := range map[string]func(pairs, right stream){
		errSlow.Error(): func(pairs, _ stream) { pairs.To(out) },
		"raise Config.Memory": func(pairs, right stream) {
			kstream.Join(pairs, right, "again", aMinute, func(_, _, _ string) string { return "" })
		},
	} {
		top := topology.New()
		top.OnBadRecord(func(*processor.RecordError) processor.Action { return processor.Skip })
		left, right := sides(top)
		finish(kstream.Join(left, right, "join", aMinute, func(_, l, _ string) string { return l }).WithValueSerde(serde.String()), right)
		c := newCrowd(t, top)
		require.NoError(t, c.send(n, "l"+kilobytes, time.Hour))
		c.spillErr = errSlow
		err := c.send(1, "r", time.Hour)
		require.ErrorContains(t, err, want)
		failure, ok := errors.AsType[*processor.RecordError](err)
		require.True(t, ok)
		assert.EqualValues(t, n, failure.Offset)
	}
}

func TestAFanOutThatChangesTooMuchStateIsRefused(t *testing.T) {
	top := topology.New()
	process(kstream.FlatMapValuesSeq(local(top), func(_, v string) iter.Seq[string] {
		n, _ := strconv.Atoi(v)
		return numbers(n)
	}), func(rows *store.KeyValues[string, string], _ forward, r record) error { return rows.Put(r.Value, "") })
	c := newCrowd(t, top)
	require.NoError(t, c.send(1, "20000", time.Hour))
	require.ErrorContains(t, c.send(1, "200000", time.Hour), "one record changes more than 8 MiB of state")
}
