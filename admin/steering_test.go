package admin_test

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kappa/kappa"
	"github.com/kappa/kappa/admin"
	"github.com/kappa/kappa/internal/testing/kafkatest"
	"github.com/kappa/kappa/kstream"
	"github.com/kappa/kappa/serde"
	"github.com/kappa/kappa/topology"
	"github.com/kappa/kappa/window"
)

func (s *site) pause(opts admin.PauseOptions) {
	s.Helper()
	plan, err := s.admin.PlanPause(s.ctx, s.id, opts)
	require.NoError(s, err)
	require.NoError(s, s.admin.Pause(s.ctx, plan, nil))
}

// days returns the results of a daily count, by key and day.
func (s *site) days() map[string]int64 {
	results := map[string]int64{}
	for key, n := range s.table(s.out) {
		name, start := key[:len(key)-8], int64(binary.BigEndian.Uint64([]byte(key[len(key)-8:])))
		results[fmt.Sprint(name, "@", (start-epoch.UnixMilli())/(24*time.Hour).Milliseconds())] = n
	}
	return results
}

func onDay(n int) time.Time { return epoch.Add(time.Duration(n) * 24 * time.Hour) }

func TestAPausedSourceHoldsTimeAndIsNotIdle(t *testing.T) {
	s := newSite(t)
	kafkatest.CreateTopic(t, s.brokers, s.other(), partitions, forever)
	job := func() *topology.Topology {
		t := topology.New()
		hasty := func(name string) topology.Topic[string, string] {
			return text(name).WithIdleTimeout(100 * time.Millisecond)
		}
		kstream.GroupByKey(kstream.From(t, hasty(s.in)).Merge(kstream.From(t, hasty(s.other())))).Window(day).Count("n").
			To(topology.NewTopic(s.out, window.KeySerde(day, serde.String()), serde.Int64()))
		return t
	}
	s.say(s.in, "a", "", epoch)
	s.say(s.other(), "a", "", epoch)
	cfg := s.config()
	stop := s.start(job(), cfg)
	s.wait()
	_, err := s.admin.PlanPause(s.ctx, s.id, admin.PauseOptions{Sources: []string{"nothing"}})
	require.ErrorContains(t, err, s.other())
	s.pause(admin.PauseOptions{})
	s.pause(admin.PauseOptions{Resume: true, Sources: []string{s.in}})
	s.say(s.in, "a", "", onDay(5))
	s.wait()
	stop()
	s.start(job(), cfg)
	s.await("the pause is seen to hold time, though the other partitions are idle", func() bool {
		d := s.describe()
		return len(d.Holds) == 1 && d.Holds[0].Cause == kappa.HoldPaused && d.State == admin.Running &&
			slices.ContainsFunc(d.Inputs, func(in admin.Input) bool { return in.Topic == s.in && in.Idle })
	})
	assert.Equal(t, []string{s.other()}, s.describe().Paused)
	assert.Empty(t, s.days())

	s.say(s.other(), "a", "", epoch.Add(time.Hour))
	s.pause(admin.PauseOptions{Resume: true})
	s.await("the day has closed", func() bool { return len(s.days()) > 0 })
	assert.Equal(t, map[string]int64{"a@0": 3}, s.days())
}

func TestALetterGoesBackToItsOwnStepAlone(t *testing.T) {
	s := newSite(t)
	dead := s.id + "-dead"
	kafkatest.CreateTopic(t, s.brokers, dead, 1, forever)
	var fixed atomic.Bool
	check := func(_ context.Context, _, v string) (string, error) {
		if strings.HasPrefix(v, "bad") && !fixed.Load() {
			return v, errors.New(v)
		}
		return v, nil
	}
	job := func() *topology.Topology {
		t := topology.New()
		t.DeadLetterTo(dead)
		in := kstream.From(t, text(s.in).WithIdleTimeout(100*time.Millisecond))
		kstream.GroupByKey(in).Count("all")
		checked := kstream.TryMapValues(in.Repartition("moved", 0), check).Named("check")
		kstream.GroupByKey(checked).Count("checked")
		kstream.GroupByKey(checked).Window(day).Count("daily")
		twice := kstream.FlatMapValues(in, func(_, v string) []string { return []string{"fine", v} })
		kstream.GroupByKey(kstream.TryMapValues(twice, check).Named("second")).Count("twice")
		return t
	}
	s.say(s.in, "a", "bad, and old", epoch)
	s.say(s.in, "a", "good", onDay(3))
	s.say(s.in, "a", "bad", onDay(3))
	s.start(job(), s.config())
	// Another application has the same input and the same topic for its letters.
	other := s.config()
	other.ID += "-2"
	s.run(job(), other)
	s.wait()

	s.await("time has passed the first day", func() bool {
		return !slices.ContainsFunc(s.describe().Inputs, func(in admin.Input) bool { return in.Repartition && !in.Forward && !in.Watermark.After(onDay(2)) })
	})

	fixed.Store(true)
	plan, err := s.admin.PlanRedrive(s.ctx, s.id, admin.RedriveOptions{})
	require.NoError(t, err)
	const several = "it would have to pass a step again that keeps state or makes several records of one"
	assert.Equal(t, []admin.LetterGroup{
		{Verdict: admin.Verdict{Node: "check"}, Letters: 1},
		{Verdict: admin.Verdict{Node: "check", LateAt: "daily"}, Letters: 1},
		{Verdict: admin.Verdict{Node: "second", Stays: several}, Letters: 2},
	}, plan.Groups)
	assert.Contains(t, plan.Letters, admin.LetterFate{Topic: s.in, Partition: 0, Offset: 0, Verdict: admin.Verdict{Node: "check", LateAt: "daily"}})
	for range 2 {
		done, err := s.admin.Redrive(s.ctx, plan, nil)
		require.NoError(t, err)
		require.True(t, done)
	}
	s.wait()
	for name, want := range map[string]string{"all": "value=3", "checked": "value=3", "daily": "window 4320 5760=2", "twice": "value=4"} {
		assert.Equal(t, want, s.rows(name, "a"), name)
	}
	assert.Len(t, kafkatest.ReadCommitted(s, s.brokers, s.in), 3)

	plan, err = s.admin.PlanRedrive(s.ctx, s.id, admin.RedriveOptions{})
	require.NoError(t, err)
	assert.Equal(t, []admin.LetterGroup{{Verdict: admin.Verdict{Node: "daily", LateAt: "daily", Stays: "it would only be set aside again"}, Letters: 1}}, plan.Groups)
}
