package stored

import (
	"archive/zip"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/kappa/kappa"
	"github.com/kappa/kappa/internal/apptest"
	"github.com/kappa/kappa/internal/kafka"
	"github.com/kappa/kappa/internal/progress"
	"github.com/kappa/kappa/internal/wire"
)

var writeTo = flag.String("write", "", "the `file` for a new fixture")

// A fixture is a zip file of a state directory, a bucket's directory, and what Kafka held.
const stateDir, bucketDir, kafkaFile = "state", "bucket", "kafka.json"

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

// TestWrite always makes a fixture and takes it up, so that this version can read its own.
func TestWrite(t *testing.T) {
	dir := t.TempDir()
	r := newRun(t, dir)
	for _, topic := range append(slices.Clone(inputs), out) {
		require.NoError(t, r.broker.CreateTopic(topic.Name(), partitions))
	}
	r.feed(0)
	require.NoError(t, r.app().RunTo(t.Context(), kappa.Bound{}))
	r.config.Snapshots.Interval = time.Second
	stop := apptest.Start(t, r.app())
	apptest.Await(t, "there are snapshots", func() bool {
		found, _ := filepath.Glob(filepath.Join(dir, bucketDir, "*", "*", "*", "*.snapshot"))
		return len(found) > 20
	})
	require.NoError(t, stop())
	b, err := json.Marshal(r.dump())
	require.NoError(t, errors.Join(err, os.WriteFile(filepath.Join(dir, kafkaFile), b, 0o600)))

	if *writeTo != "" {
		f, err := os.OpenFile(*writeTo, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
		require.NoError(t, err)
		w := zip.NewWriter(f)
		require.NoError(t, errors.Join(w.AddFS(os.DirFS(dir)), w.Close(), f.Close()))
	}
	takeUp(t, os.DirFS(dir))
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
	l := log{Partition: p, End: ends[p]}
	require.NoError(r, r.client.Read(ctx, p, 0, l.End, func(c kafka.Chunk) error {
		l.Records = append(l.Records, c.Records...)
		return nil
	}))
	return l
}

// load gives every record its old offset. In the place of a transaction's marker it repeats a
// neighbour, which changes no changelog, and in an input lies before the committed offset.
func (r *run) load(c cluster) {
	ctx := r.Context()
	require.NoError(r, r.client.CreateTopics(ctx, c.Topics))
	var batches []wire.Batch
	for _, l := range c.Logs {
		b, last := wire.Batch{Partition: l.Partition}, wire.Record{Key: []byte("purged")}
		for offset := range l.End {
			if len(l.Records) > 0 && l.Records[0].Offset == offset {
				last, l.Records = l.Records[0], l.Records[1:]
			}
			b.Records = append(b.Records, last)
		}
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
