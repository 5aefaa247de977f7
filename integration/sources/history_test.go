//go:build unix

package sources

import (
	"errors"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kappa/kappa"
	"github.com/kappa/kappa/bucket"
	"github.com/kappa/kappa/internal/testing/apptest"
	"github.com/kappa/kappa/internal/testing/kafkatest"
	"github.com/kappa/kappa/internal/testing/sinktest"
	"github.com/kappa/kappa/kstream"
	"github.com/kappa/kappa/processor"
	"github.com/kappa/kappa/serde"
	"github.com/kappa/kappa/sink"
	"github.com/kappa/kappa/sink/filesink"
	"github.com/kappa/kappa/sink/filesink/parquetfile"
	"github.com/kappa/kappa/source"
	"github.com/kappa/kappa/source/filesource"
	"github.com/kappa/kappa/source/kafkasource"
	"github.com/kappa/kappa/source/parquetsource"
	"github.com/kappa/kappa/topology"
	"github.com/kappa/kappa/window"
)

// archive runs a file sink until it has all of a topic, and then removes that from the topic.
func archive[V any](t *testing.T, brokers []string, topic topology.Topic[string, V], dir string, format filesink.Format[string, V]) {
	target, err := filesink.New(bucket.Dir(dir), format, filesink.Config{})
	require.NoError(t, err)
	cfg := apptest.Config(t, "app", brokers)
	cfg.ID, cfg.SessionTimeout = "app", time.Second
	lake, err := sink.New(topic, target, cfg, sink.Options{Name: "lake", BatchBytes: 40 << 10})
	require.NoError(t, err)
	stop, admin := apptest.Start(t, lake), kafkatest.Admin(t, brokers)
	ends, err := admin.ListEndOffsets(t.Context(), topic.Name())
	require.NoError(t, err)
	apptest.Await(t, "all is archived", func() bool {
		parts := lake.Status().Partitions
		return len(parts) == len(ends[topic.Name()]) &&
			!slices.ContainsFunc(parts, func(p sink.PartitionStatus) bool { return p.Offset < ends[topic.Name()][p.Partition].Offset })
	})
	require.NoError(t, stop())
	deleted, err := admin.DeleteRecords(t.Context(), ends.Offsets())
	require.NoError(t, errors.Join(err, deleted.Error()))
	_, err = admin.DeleteGroup(t.Context(), "app-lake-sink")
	require.NoError(t, err)
}

type flight = sinktest.Flight

type flightRow struct {
	flight
	Offset int64 `parquet:"offset"`
}

// hourly returns the last count of each window, and the flights that were late.
func hourly(t *testing.T, brokers []string, flights topology.Topic[string, flight]) (counts map[string]string, late []string) {
	id, windows, topo := kafkatest.Name(t, "hourly"), window.Tumbling(time.Hour).WithGrace(30*time.Minute), topology.New()
	kafkatest.CreateTopic(t, brokers, id+"-counts", 1, forEver)
	kafkatest.CreateTopic(t, brokers, id+"-late", 1, forEver)
	windowed := kstream.GroupByKey(kstream.From(topo, flights)).Window(windows)
	windowed.Count("hourly").To(topology.NewTopic(id+"-counts", window.KeySerde(windows, serde.String()), serde.Int64()))
	windowed.Late().To(flights.WithName(id + "-late"))
	app, err := kappa.New(topo, apptest.Config(t, id, brokers))
	require.NoError(t, err)
	require.NoError(t, app.RunTo(t.Context(), kappa.Bound{CloseWindows: true}))
	counts = map[string]string{}
	for _, r := range kafkatest.ReadCommitted(t, brokers, id+"-counts") {
		counts[string(r.Key)] = string(r.Value)
	}
	for _, r := range kafkatest.ReadCommitted(t, brokers, id+"-late") {
		late = append(late, string(r.Value))
	}
	slices.Sort(late)
	return counts, late
}

var forEver = map[string]string{"retention.ms": "-1"}

func TestHalfFromAnArchiveAndHalfLiveEqualsAllLive(t *testing.T) {
	brokers, all, dir := kafkatest.Brokers(t), sinktest.Flights(t, 6000), t.TempDir()
	topic := func(name string, configs map[string]string) topology.Topic[string, flight] {
		name = kafkatest.Name(t, name)
		kafkatest.CreateTopic(t, brokers, name, 4, configs)
		return topology.NewTopic(name, serde.String(), serde.JSON[flight]()).WithEventTime(func(f flight) time.Time { return f.Scheduled }).WithDelay(0)
	}
	// The history's topic has the default retention, which would remove records that bore their own times.
	whole, live, history := topic("whole", forEver), topic("live", forEver), topic("history", nil)
	send := func(to topology.Topic[string, flight], flights []flight) {
		p, err := kappa.NewProducer(t.Context(), to, apptest.Config(t, "feed", brokers))
		require.NoError(t, err)
		defer p.Close()
		var records []processor.Record[string, flight]
		for _, f := range flights {
			records = append(records, processor.Record[string, flight]{Key: f.Dest, Value: f})
		}
		require.NoError(t, p.Send(t.Context(), records...))
	}
	half := len(all) / 2
	send(whole, all)
	send(live, all[:half])
	archive(t, brokers, live, dir, parquetfile.Format(func(r sink.Record[string, flight]) (flightRow, bool) { return flightRow{r.Value, r.Offset}, true }))
	send(live, all[half:half*3/2])

	past, err := filesource.History(bucket.Dir(dir), "app/lake", parquetsource.Format(func(r flightRow) filesource.Record[string, flight] {
		return filesource.Record[string, flight]{Key: r.Dest, Value: r.flight, Time: r.Scheduled, Offset: r.Offset}
	}), live, kafkasource.Config{Brokers: brokers})
	require.NoError(t, err)
	copier, err := source.New(past, history, apptest.Config(t, history.Name(), brokers), source.Options{Name: "history"})
	require.NoError(t, err)
	stop := apptest.Start(t, copier)
	select {
	case <-copier.CaughtUp():
	case <-time.After(time.Minute):
		require.FailNow(t, "the source has not caught up", "%v", stop())
	}
	require.Len(t, kafkatest.ReadCommitted(t, brokers, history.Name()), half*3/2)
	send(live, all[half*3/2:])
	apptest.Await(t, "the rest is copied", func() bool { return copier.Status().Written == int64(len(all)) })
	require.NoError(t, stop())

	wantCounts, wantLate := hourly(t, brokers, whole)
	counts, late := hourly(t, brokers, history)
	require.NotEmpty(t, wantLate)
	assert.True(t, maps.Equal(wantCounts, counts), "the windows differ")
	assert.True(t, slices.Equal(wantLate, late), "%d flights were late, and now %d", len(wantLate), len(late))
	t.Logf("%d flights give the same %d windows, and the same %d are late", len(all), len(counts), len(late))
}
