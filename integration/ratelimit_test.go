package integration

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/kappa/kappa"
	"github.com/kappa/kappa/internal/testing/apptest"
	"github.com/kappa/kappa/internal/testing/faulty"
	"github.com/kappa/kappa/internal/testing/topotest"
	"github.com/kappa/kappa/kstream"
	"github.com/kappa/kappa/processor"
	"github.com/kappa/kappa/topology"
)

// fillWithLargeBatches writes records of a kilobyte, a millisecond apart, to each of some partitions.
func fillWithLargeBatches(t *testing.T, cfg kappa.Config, topic string, partitions int32, each int, first time.Time) {
	p, err := kappa.NewProducer(t.Context(), topotest.Text(topic), cfg)
	require.NoError(t, err)
	defer p.Close()
	records, value := make([]processor.Record[string, string], each), strings.Repeat("x", 1000)
	for partition := range partitions {
		for i := range records {
			records[i] = processor.Record[string, string]{Key: fmt.Sprint(partition, i), Value: value, Time: first.Add(time.Duration(i) * time.Millisecond)}
		}
		require.NoError(t, p.SendTo(t.Context(), partition, records...))
	}
}

// The join's sides hold the whole fetch budget, and the last partition is always hungry.
func TestARateLimitedJoinReadsToItsEnd(t *testing.T) {
	t.Parallel()
	const full, each = 6, 3000
	cfg := apptest.Config(t, "app", apptest.Broker(t, full+1, "left", "right", "out").Addrs())
	cfg.RateLimit, cfg.Memory = 20_000, 32<<20
	first := time.Now().Add(-time.Hour)
	fillWithLargeBatches(t, cfg, "left", full, each, first)
	fillWithLargeBatches(t, cfg, "right", full, each, first.Add(400*time.Millisecond))
	job := topology.New()
	kstream.Join(kstream.From(job, topotest.Text("left")), kstream.From(job, topotest.Text("right")), "pairs",
		kstream.Within(time.Second, time.Second), func(_, _, _ string) string { return "" }).To(topotest.Text("out"))
	app, err := kappa.New(job, cfg)
	require.NoError(t, err)
	apptest.Start(t, app)
	apptest.Await(t, "every pair is written", func() bool { return app.Status().Counts.Written == full*each })
}

func TestARateLimitDoesNotHaveEveryPartitionFetched(t *testing.T) {
	t.Parallel()
	const partitions, each = 40, 900
	cluster := faulty.Start(t)
	require.NoError(t, cluster.CreateTopic("in", partitions, nil))
	cfg := apptest.Config(t, "app", cluster.ListenAddrs())
	cfg.RateLimit, cfg.Memory = 1000, 32<<20
	fillWithLargeBatches(t, cfg, "in", partitions, each, time.Now().Add(-time.Hour))
	job := topology.New()
	kstream.From(job, topotest.Text("in")).Peek(func(_, _ string) {})
	app, err := kappa.New(job, cfg)
	require.NoError(t, err)
	apptest.Start(t, app)
	apptest.Await(t, "some records are read", func() bool { return app.Status().Counts.Read > 2*each })
	begun := 0
	for _, task := range app.Status().Tasks {
		if len(task.Inputs) > 0 && task.Inputs[0].Offset > 0 {
			begun++
		}
	}
	require.Less(t, begun, partitions/2)
}
