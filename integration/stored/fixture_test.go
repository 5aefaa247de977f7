package stored

import (
	"archive/zip"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kappa/kappa"
	"github.com/kappa/kappa/internal/kafka"
	"github.com/kappa/kappa/internal/kafka/wire"
	"github.com/kappa/kappa/internal/task/progress"
	"github.com/kappa/kappa/internal/testing/apptest"
)

var writeTo = flag.String("write", "", "the `file` for a new fixture")

// A fixture is a zip file of a state directory, a bucket's directory, and what Kafka held.
const stateDir, bucketDir, kafkaFile = "state", "bucket", "kafka.json"

const century = 100 * 365 * 24 * time.Hour

type cluster struct {
	Topics  []kafka.TopicSpec
	Logs    []log
	Offsets []committed
}

type log struct {
	wire.Partition
	Records []wire.Record
	End     int64
}

type committed struct {
	wire.Partition
	wire.Offset
}

// unread has a repartition of each kind, which a fixture leaves records in.
var unread = []string{
	"old-rekeyed-repartition", "old-regroup-repartition", "old-top-repartition", "old-asked-requests-repartition", "old-answered-answers-repartition",
}

// lag returns how many offsets of a topic can be read, and have not been. A last marker does not count.
func (r *run) lag(topic string) (lag int64) {
	all, err := r.client.Partitions(r.Context(), topic)
	require.NoError(r, err)
	ends, err := r.client.StableOffsets(r.Context(), all)
	require.NoError(r, err)
	offsets, err := r.client.CommittedOffsets(r.Context(), r.config.ID, all, false)
	require.NoError(r, err)
	for p, end := range ends {
		lag += max(end-offsets[p].Next-1, 0)
	}
	return lag
}

// TestWrite always makes a fixture and takes it up, so that this version can read its own.
func TestWrite(t *testing.T) {
	dir := t.TempDir()
	r := newRun(t, dir)
	for _, topic := range append(slices.Clone(inputs), rules, out) {
		require.NoError(t, r.broker.CreateTopic(topic.Name(), partitions, nil))
	}
	r.send(rules, ruleRows)
	r.feed(0)
	require.NoError(t, r.app().RunTo(t.Context(), kappa.Bound{}))

	r.config.Snapshots.Interval = time.Second
	app := r.app()
	stop := apptest.Start(t, app)
	// A task waits for an input whose end it has never seen.
	apptest.Await(t, "every input has been fetched", func() bool {
		tasks := app.Status().Tasks
		return len(tasks) > 0 && !slices.ContainsFunc(tasks, func(task kappa.TaskStatus) bool {
			return len(task.Inputs) == 0 || slices.ContainsFunc(task.Inputs, func(in kappa.InputStatus) bool { return in.Lag != 0 })
		})
	})
	var blocks []*kfake.FaultHandle
	for _, name := range unread {
		block := r.broker.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Fetch}, Topic: name, Err: kerr.LeaderNotAvailable, Count: -1})
		apptest.Await(t, "no earlier fetch is under way", func() bool { return block.Hits() > 0 })
		blocks = append(blocks, block)
	}
	r.feed(1)
	apptest.Await(t, "each kind of repartition has records", func() bool {
		return !slices.ContainsFunc(unread, func(name string) bool { return r.lag(name) == 0 })
	})
	apptest.Await(t, "there are snapshots", func() bool {
		found, _ := filepath.Glob(filepath.Join(dir, bucketDir, "*", "*", "*", "*.snapshot"))
		return len(found) > 20
	})
	require.NoError(t, stop())
	for _, block := range blocks {
		block.Remove()
	}
	b, err := json.Marshal(r.dump())
	require.NoError(t, errors.Join(err, os.WriteFile(filepath.Join(dir, kafkaFile), b, 0o600)))

	if *writeTo != "" {
		f, err := os.OpenFile(*writeTo, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
		require.NoError(t, err)
		w := zip.NewWriter(f)
		require.NoError(t, errors.Join(w.AddFS(os.DirFS(dir)), w.Close(), f.Close()))
	}
	takeUp(t, os.DirFS(dir), false)
}

func (r *run) dump() (c cluster) {
	ctx := r.Context()
	topics, err := r.client.ListTopics(ctx)
	require.NoError(r, err)
	for name := range topics {
		specs, err := r.client.TopicSpecs(ctx, []string{name})
		require.NoError(r, err)
		c.Topics = append(c.Topics, specs[name])
		parts, err := r.client.Partitions(ctx, name)
		require.NoError(r, err)
		for _, p := range parts {
			c.Logs = append(c.Logs, r.read(ctx, p))
		}
	}
	offsets, err := r.client.GroupOffsets(ctx, r.config.ID, true)
	require.NoError(r, err)
	for p, offset := range offsets {
		c.Offsets = append(c.Offsets, committed{p, offset})
	}
	return c
}

func (r *run) read(ctx context.Context, p wire.Partition) log {
	ends, err := r.client.HighWatermarks(ctx, []wire.Partition{p})
	require.NoError(r, err)
	starts, err := r.client.StartOffsets(ctx, []wire.Partition{p})
	require.NoError(r, err)
	l := log{Partition: p, End: ends[p]}
	require.NoError(r, r.client.Read(ctx, p, starts[p], l.End, func(c kafka.Chunk) error {
		l.Records = append(l.Records, c.Records...)
		return nil
	}))
	return l
}

// load gives records their old offsets. In the place of a transaction's marker it repeats the record
// before, which changes no changelog. Unread input has no gaps, so that nothing in it is repeated.
func (r *run) load(c cluster) {
	ctx := r.Context()
	for _, topic := range c.Topics {
		if strings.HasSuffix(topic.Name, "-changelog") || topic.Name == rules.Name() {
			topic.Configs["delete.retention.ms"] = fmt.Sprint(century.Milliseconds()) // or the fixture would go stale
		}
	}
	require.NoError(r, r.client.CreateTopics(ctx, c.Topics))
	var batches []wire.Batch
	for _, l := range c.Logs {
		if i := slices.IndexFunc(c.Offsets, func(o committed) bool { return o.Partition == l.Partition }); i >= 0 {
			l.End = c.Offsets[i].Next
		}
		b, last := wire.Batch{Partition: l.Partition}, wire.Record{Key: []byte("purged")}
		for offset := range l.End {
			if len(l.Records) > 0 && l.Records[0].Offset == offset {
				last, l.Records = l.Records[0], l.Records[1:]
			}
			b.Records = append(b.Records, last)
		}
		b.Records = append(b.Records, l.Records...)
		batches = append(batches, b)
	}
	w, err := r.client.NewWriter(ctx)
	require.NoError(r, err)
	defer w.Close()
	_, err = w.Write(ctx, batches)
	require.NoError(r, err)
	offsets := map[wire.Partition]wire.Offset{}
	for _, o := range c.Offsets {
		mark, err := progress.Parse(o.Offset)
		require.NoError(r, err)
		mark.Topic = 0 // the topic has another id here
		offsets[o.Partition] = mark.Offset()
	}
	require.NoError(r, r.client.CommitOffsets(ctx, r.config.ID, offsets))
}
