package admin_test

import (
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kappa/kappa"
	"github.com/kappa/kappa/admin"
	"github.com/kappa/kappa/internal/kafka/wire"
	"github.com/kappa/kappa/internal/testing/apptest"
	"github.com/kappa/kappa/internal/testing/kafkatest"
	"github.com/kappa/kappa/kstream"
	"github.com/kappa/kappa/ktable"
	"github.com/kappa/kappa/serde"
	"github.com/kappa/kappa/topology"
)

// gaining is [site.counting] with a second count, behind a repartition. gate is called for each of that one's records.
func (s *site) gaining(gate func()) *topology.Topology {
	t := topology.New()
	in := kstream.From(t, text(s.in))
	kstream.GroupByKey(in).Count("n").To(s.countsTopic())
	byValue(in.Peek(func(string, string) { gate() })).Count("more").To(s.countsTopic().WithName(s.other()))
	return t
}

func newGainingSite(t *testing.T) *site {
	t.Helper()
	s := newSite(t)
	kafkatest.CreateTopic(t, s.brokers, s.other(), partitions, forever)
	s.feed(40)
	s.run(s.counting(), s.config())
	return s
}

func TestABackfillRunsBesideTheRestAndOutlivesARestart(t *testing.T) {
	s := newGainingSite(t)
	s.feed(4000)
	s.run(s.counting(), s.config())
	var open atomic.Bool
	slow := func() {
		if !open.Load() {
			time.Sleep(20 * time.Millisecond)
		}
	}
	cfg := s.configOnDisk()
	app := s.app(s.gaining(slow), cfg)
	stop := apptest.Start(t, app)
	s.await("it has made some progress", func() bool { b := app.Status().Backfill; return b != nil && b.Done > 0 })
	s.feed(40)
	s.await("the earlier count has gone on", func() bool { return maps.Equal(s.fed, s.table(s.out)) })
	b := s.describe().Backfill
	require.NotNil(t, b)
	assert.Equal(t, []string{"more"}, b.Stores)
	assert.Less(t, b.Done, b.Total)
	_, err := s.admin.GetRows(s.ctx, s.id, "more", admin.Text{Text: "k0"})
	require.ErrorIs(t, err, admin.ErrNotNow)
	apps, err := s.admin.Apps(s.ctx)
	require.NoError(t, err)
	assert.False(t, slices.ContainsFunc(apps, func(a admin.App) bool { return strings.HasPrefix(a.ID, s.id+"-") }))

	require.NoError(t, stop())
	open.Store(true)
	s.start(s.gaining(slow), cfg)
	s.start(s.gaining(slow), s.config())
	for s.describe().Backfill != nil {
		s.feed(4)
	}
	s.feed(4)
	s.wait()
	s.requireExact()
	assert.Equal(t, s.fed, s.table(s.other()))
	s.await("its own topics have gone", func() bool {
		all, err := s.kafka.ListTopics(s.ctx)
		return err == nil && !slices.ContainsFunc(slices.Collect(maps.Keys(all)), func(topic string) bool { return strings.HasPrefix(topic, s.id+"-backfill") })
	})
}

func TestABoundedRunFillsWhatIsNew(t *testing.T) {
	s := newGainingSite(t)
	s.feed(8)
	s.run(s.gaining(func() {}), s.config())
	s.requireExact()
	assert.Equal(t, s.fed, s.table(s.other()))
}

func TestWhereHistoryHasGoneTheUserChooses(t *testing.T) {
	for name, tc := range map[string]struct {
		choose func(t *topology.Topology, name string)
		want   int64
	}{
		"what there is": {func(t *topology.Topology, name string) { t.Accept(name, "the oldest do not matter") }, 7},
		"nothing":       {(*topology.Topology).StartEmpty, 1},
	} {
		t.Run(name, func(t *testing.T) {
			s := newGainingSite(t)
			require.NoError(t, s.kafka.DeleteRecords(s.ctx, map[wire.Partition]int64{{Topic: s.in}: 8, {Topic: s.in, Index: 1}: 8}))
			err := s.try(s.gaining(func() {}), s.config())
			require.ErrorIs(t, err, kappa.ErrIncompatible)
			require.ErrorContains(t, err, "retention has removed")
			require.ErrorContains(t, err, `Topology.StartEmpty("more")`)

			s.feed(4)
			job := s.gaining(func() {})
			tc.choose(job, "more")
			s.run(job, s.config())
			s.requireExact()
			assert.Equal(t, each(tc.want), s.table(s.other()))
		})
	}
}

func TestAJoinThatIsAddedBeforeAnOutputWaitsForItsTable(t *testing.T) {
	s := newSite(t)
	kafkatest.CreateTopic(t, s.brokers, s.other(), partitions, forever)
	kafkatest.CreateTopic(t, s.brokers, s.id+"-copy", partitions, forever)
	job := func(joins bool) *topology.Topology {
		t := topology.New()
		in, names := kstream.From(t, text(s.in)), ktable.From(t, text(s.other()), "names")
		if names.To(text(s.id + "-copy")); joins {
			in = kstream.JoinTable(in, names, "named", func(_, v, name string) string { return v + name }).WithValueSerde(serde.String())
		}
		in.To(text(s.out))
		return t
	}
	s.say(s.other(), "a", "-Ann", epoch)
	s.say(s.in, "a", "1", onDay(1))
	s.run(job(false), s.config())
	s.say(s.in, "a", "2", onDay(2))
	s.start(job(true), s.config())
	var values []string
	s.await("the second record is out", func() bool {
		values = nil
		for _, r := range kafkatest.ReadCommitted(s, s.brokers, s.out) {
			values = append(values, string(r.Value))
		}
		return len(values) > 1
	})
	assert.Equal(t, []string{"1", "2-Ann"}, values)
}

func TestDeleteTakesABackfillAndTheRequestsAlong(t *testing.T) {
	s := newGainingSite(t)
	require.NoError(t, s.edit(admin.EditOptions{Store: "n", Key: admin.Text{Text: "k0"}}))
	s.feed(4000)
	s.run(s.counting(), s.config())
	app := s.app(s.gaining(func() { time.Sleep(20 * time.Millisecond) }), s.config())
	stop := apptest.Start(t, app)
	s.await("it has begun", func() bool { b := app.Status().Backfill; return b != nil && b.Done > 0 })
	require.NoError(t, stop())
	plan, err := s.admin.PlanDelete(s.ctx, s.id, admin.DeleteOptions{})
	require.NoError(t, err)
	require.NoError(t, s.admin.Delete(s.ctx, plan, nil))
	all, err := s.kafka.ListTopics(s.ctx)
	require.NoError(t, err)
	maps.DeleteFunc(all, func(topic string, _ int32) bool { return !strings.HasPrefix(topic, s.id) })
	assert.ElementsMatch(t, []string{s.in, s.out, s.other()}, slices.Collect(maps.Keys(all)))
}
