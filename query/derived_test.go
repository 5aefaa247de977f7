package query_test

import (
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kappa/kappa/internal/testing/kafkatest"
	"github.com/kappa/kappa/kstream"
	"github.com/kappa/kappa/ktable"
	"github.com/kappa/kappa/query"
	"github.com/kappa/kappa/serde"
	"github.com/kappa/kappa/store"
	"github.com/kappa/kappa/topology"
	"github.com/kappa/kappa/window"
)

func TestMappedFilteredAndGlobalTables(t *testing.T) {
	t.Parallel()
	r, ctx := newRig(t, kafkatest.Brokers(t), 2), t.Context()
	names := topology.NewTopic(r.id+"-names", serde.String(), serde.String())
	kafkatest.CreateTopic(t, r.brokers, names.Name(), 2, map[string]string{"cleanup.policy": "compact"})
	kafkatest.Produce(t, r.brokers, &kgo.Record{Topic: names.Name(), Key: []byte("a"), Value: []byte("Ann")}, &kgo.Record{Topic: names.Name(), Partition: 1, Key: []byte("b"), Value: []byte("Bo")})

	var big, latest query.KeyValues[string, int64]
	var labels, global query.KeyValues[string, string]
	var means query.KeyValues[string, float64]
	var hours query.Windows[string, string]
	var broken atomic.Bool
	build := func() *topology.Topology {
		job := topology.New()
		in := kstream.From(job, r.in)
		g, same := kstream.GroupByKey(in), func(v int64) int64 { return v }
		large := kstream.Sum(g, "sums", same).Filter(func(_ string, v int64) bool { return v >= 10 })
		big = must(query.Table(large))
		labels = must(query.Table(ktable.MapValues(large, func(k string, v int64) string {
			if broken.Load() {
				panic("unlucky")
			}
			return fmt.Sprint(k, ":", v)
		}).WithValueSerde(serde.String()).Named("labels")))
		means = must(query.Table(kstream.Mean(g, "means", same)))
		latest = must(query.Table(ktable.MapValues(kstream.ToTable(in, "latest"), func(_ string, v int64) int64 { return -v })))
		hours = must(query.WindowedTable(ktable.MapValues(g.Window(window.Tumbling(time.Hour)).Count("hours"), func(k window.Key[string], n int64) string {
			return fmt.Sprint(k.Start.Hour(), "-", k.End.Hour(), ":", n)
		}).WithValueSerde(serde.String())))
		global = must(query.Global(ktable.GlobalFrom(job, names)))

		_, err := query.Table(large)
		require.ErrorContains(t, err, "give the table a name with Named")
		_, err = query.Table(ktable.MapValues(large, func(string, int64) bool { return true }))
		require.ErrorContains(t, err, "call WithValueSerde")
		return job
	}
	nodes := []*node{r.start(build()), r.start(build())}
	r.awaitTasks(1, 0, nodes...)
	r.produce(r.record("a", 4, epoch), r.record("b", 10, epoch), r.record("a", 7, epoch), r.record("c", 1, epoch), r.record("d", 20, epoch))
	r.await("all is counted", func() bool { return nodes[0].Status().Counts.Read+nodes[1].Status().Counts.Read == 5 })

	clients := []*query.Client{nodes[0].client, nodes[1].client, remote(t, patient, nodes...)}
	assert.Equal(t, []query.Row[string, int64]{{"a", 11}, {"b", 10}, {"d", 20}}, allPages(t, clients, 1, func(c *query.Client, options ...query.Option) (query.Page[string, int64], error) {
		return big.Scan(ctx, c, store.All[string](), options...)
	}))
	for _, c := range clients {
		assert.False(t, must(big.Get(ctx, c, "c")).Found)
		assert.Equal(t, "a:11", must(labels.Get(ctx, c, "a")).Value)
		assert.InDelta(t, 5.5, must(means.Get(ctx, c, "a")).Value, 0)
		assert.Equal(t, int64(-7), must(latest.Get(ctx, c, "a")).Value)
		assert.Equal(t, "12-13:2", must(hours.Get(ctx, c, "a", time.Time{}, time.Time{})).Rows[0].Value)
		assert.Equal(t, []query.Row[string, string]{{"a", "Ann"}, {"b", "Bo"}}, must(global.Scan(ctx, c, store.All[string]())).Rows)
		assert.False(t, must(global.Get(ctx, c, "c")).Found)
	}
	assert.Equal(t, "Bo", must(query.Named(names.Name(), serde.String(), serde.String()).Get(ctx, clients[2], "b")).Value)
	_, body := nodes[0].curl(t, "/sums-filter/value?key=d")
	assert.Contains(t, body, `"value":20`)
	status, _ := nodes[0].curl(t, "/sums/value?key=c")
	assert.Equal(t, http.StatusNotFound, status, "the store behind is not served")

	broken.Store(true)
	_, err := labels.Get(ctx, query.Local(nodes[0].App, hasty), "a")
	require.ErrorContains(t, err, "panic: unlucky")
	assert.NotContains(t, err.Error(), "goroutine")
}

func TestQueriesSeeAMigratedTypeAloneAndNoStoreThatIsBeingFilled(t *testing.T) {
	t.Parallel()
	type before struct{ N int64 }
	type after struct{ Total int64 }
	r, ctx := newRig(t, kafkatest.Brokers(t), 1), t.Context()
	first := topology.New()
	kstream.Aggregate(kstream.GroupByKey(kstream.From(first, r.in)), "n", kstream.Aggregator[int64, before]{Serde: serde.JSON[before](), Add: func(a before, v int64) before { return before{a.N + v} }})
	n := r.start(first)
	r.produce(r.record("old", 1, epoch), r.record("new", 2, epoch))
	r.await("both are read", func() bool { return n.Status().Counts.Read == 2 })
	n.stop()

	second, gate := topology.New(), make(chan struct{})
	in, values := kstream.From(second, r.in), serde.Migrated(serde.JSON[before](), serde.JSON[after](), func(b before) after { return after{b.N} })
	totals := must(query.Table(kstream.Aggregate(kstream.GroupByKey(in), "n", kstream.Aggregator[int64, after]{Serde: values, Add: func(a after, v int64) after { return after{a.Total + v} }})))
	counts := must(query.Table(kstream.GroupByKey(in.Peek(func(string, int64) { <-gate })).Count("counts")))
	n = r.start(second)
	r.produce(r.record("new", 3, epoch))
	r.await("the third is read", func() bool { return must(totals.Get(ctx, n.client, "new")).Value.Total == 5 })
	for _, source := range []query.KeyValues[string, after]{totals, query.Named("n", serde.String(), serde.JSON[after]()), query.Named("n", serde.String(), values)} {
		assert.Equal(t, []query.Row[string, after]{{"new", after{5}}, {"old", after{1}}}, must(source.Scan(ctx, remote(t, patient, n), store.All[string]())).Rows)
	}
	_, err := counts.Get(ctx, query.Local(n.App, hasty), "old")
	close(gate)
	require.ErrorIs(t, err, query.ErrNotReady)
	require.ErrorContains(t, err, "being filled")
	assert.Equal(t, int64(2), must(counts.Get(ctx, n.client, "new")).Value)
}
