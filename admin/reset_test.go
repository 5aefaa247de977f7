package admin_test

import (
	"context"
	"encoding/binary"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kappa/kappa"
	"github.com/kappa/kappa/admin"
	"github.com/kappa/kappa/internal/kafka/wire"
	"github.com/kappa/kappa/internal/testing/kafkatest"
	"github.com/kappa/kappa/kstream"
	"github.com/kappa/kappa/ktable"
	"github.com/kappa/kappa/serde"
	"github.com/kappa/kappa/topology"
)

func TestResetGivesTheFirstRunsResultsAgain(t *testing.T) {
	s := newSite(t)
	s.feed(24 * 100)
	cfg, closing := s.configOnDisk(), kappa.Bound{CloseWindows: true}
	require.NoError(t, s.app(s.daily(), cfg).RunTo(s.ctx, closing))
	first := s.table(s.out)
	require.Len(t, first, 4*100)
	require.ErrorContains(t, s.app(s.daily(), cfg).Run(s.ctx), "kappa reset "+s.id)

	plan := s.planReset(admin.ResetOptions{DeleteKeys: true})
	assert.Equal(t, []admin.Move{{Topic: s.in, From: 1200, End: 1200}, {Topic: s.in, Partition: 1, From: 1200, End: 1200}}, plan.Moves)
	assert.ElementsMatch(t, []string{s.changelog(), s.repartition()}, plan.Topics)
	assert.Equal(t, admin.DeleteKeys, plan.Outputs[0].Action)
	assert.Equal(t, first, s.table(s.out), "a plan changes nothing")
	require.NoError(t, s.admin.Reset(s.ctx, plan, nil))
	require.Empty(t, s.table(s.out))
	assert.EqualValues(t, 2400, s.describe().Lag)

	require.NoError(t, s.app(s.daily(), cfg).RunTo(s.ctx, closing))
	assert.Equal(t, first, s.table(s.out))
}

func TestResetDiscardsLocalState(t *testing.T) {
	s := newSite(t)
	s.feed(8)
	cfg := s.configOnDisk()
	s.run(s.counting(), cfg)
	require.ErrorIs(t, s.admin.Reset(s.ctx, s.planReset(admin.ResetOptions{}), nil), admin.ErrUndecided)
	_, err := s.admin.PlanReset(s.ctx, s.id, admin.ResetOptions{DeleteKeys: true, KeepKeys: true})
	require.ErrorContains(t, err, "set one")
	s.reset(admin.ResetOptions{KeepKeys: true})
	assert.Equal(t, each(2), s.table(s.out))
	// Another instance takes the changelog beyond the old disk's checkpoint.
	for range 2 {
		s.feed(4)
		s.run(s.counting(), s.config())
	}
	s.feed(4)
	s.run(s.counting(), cfg)
	s.requireExact()
}

func TestResetStarts(t *testing.T) {
	s := newSite(t)
	s.feed(16)
	s.run(s.regrouping(), s.config())
	for _, c := range []struct {
		to   admin.Start
		want map[string]int64
	}{
		{admin.AtTime(epoch.Add(8 * time.Hour)), each(2)},
		{admin.AtOffsets(map[string]map[int32]int64{s.in: {1: 2}}), map[string]int64{"k1": 3, "k3": 3}},
		{admin.Latest(), map[string]int64{}},
	} {
		plan := s.planReset(admin.ResetOptions{To: c.to, DeleteKeys: true})
		assert.Contains(t, plan.Warnings, "all state is deleted, and will be built only from the records at the new offsets and after")
		require.NoError(t, s.admin.Reset(s.ctx, plan, nil))
		s.run(s.regrouping(), s.config())
		assert.Equal(t, c.want, s.table(s.out), c.to)
	}
	for problem, offsets := range map[string]map[string]map[int32]int64{
		"give one from 0 to 8": {s.in: {0: 9}}, "reads no partition " + s.in: {s.in: {2: 0}}, "reads no partition " + s.out: {s.out: {0: 0}},
	} {
		_, err := s.admin.PlanReset(s.ctx, s.id, admin.ResetOptions{To: admin.AtOffsets(offsets)})
		require.ErrorContains(t, err, problem)
	}
}

func TestResetToEarliestFollowsRetention(t *testing.T) {
	s := newSite(t)
	s.feed(16)
	s.run(s.counting(), s.config())
	require.NoError(t, s.kafka.DeleteRecords(s.ctx, map[wire.Partition]int64{{Topic: s.in}: 2}))
	plan := s.planReset(admin.ResetOptions{KeepKeys: true})
	assert.Contains(t, plan.Warnings, "retention has removed the first 2 offsets of "+s.in+", so a replay lacks what they contributed")
	require.NoError(t, s.admin.Reset(s.ctx, plan, nil))
	require.NoError(t, s.kafka.DeleteRecords(s.ctx, map[wire.Partition]int64{{Topic: s.in}: 4}))
	s.run(s.counting(), s.config())
	assert.Equal(t, map[string]int64{"k0": 2, "k1": 4, "k2": 2, "k3": 4}, s.table(s.out))
}

func TestAnyTopologyStartsAfterAReset(t *testing.T) {
	s := newSite(t)
	s.feed(8)
	s.run(s.daily(), s.config())
	wider := func() *topology.Topology {
		t := topology.New()
		kstream.GroupByKey(kstream.From(t, text(s.in)).Repartition("by", 5)).Count("n").To(s.countsTopic())
		return t
	}
	require.ErrorContains(t, s.try(wider(), s.config()), "kappa reset "+s.id)
	stale := s.planReset(admin.ResetOptions{})
	s.reset(admin.ResetOptions{DeleteKeys: true})
	s.run(wider(), s.config())
	s.requireExact()

	s.reset(admin.ResetOptions{KeepKeys: true})
	s.run(s.counting(), s.config())
	s.requireExact()
	require.ErrorContains(t, s.admin.Reset(s.ctx, stale, nil), "plan again")
	require.ErrorContains(t, s.admin.Reset(s.ctx, &admin.ResetPlan{ID: s.id}, nil), "PlanReset")
}

func TestARunningApplicationIsLeftAlone(t *testing.T) {
	s := newSite(t)
	s.feed(8)
	s.run(s.counting(), s.config())
	deletion, err := s.admin.PlanDelete(s.ctx, s.id, admin.DeleteOptions{})
	require.NoError(t, err)

	// The instance joins between the first look at the group and the intent.
	err = s.admin.Reset(s.ctx, s.planReset(admin.ResetOptions{DeleteKeys: true}), func(p admin.Progress) {
		if p.Step == "barring instances from starting" {
			s.start(s.counting(), s.config())
			s.feed(4)
			require.NoError(t, s.admin.Wait(s.ctx, s.id, nil))
		}
	})
	require.ErrorIs(t, err, admin.ErrRunning)
	assert.Nil(t, s.describe().Unfinished)

	plan := s.planReset(admin.ResetOptions{KeepKeys: true})
	assert.Contains(t, plan.Warnings, "the application is running, and has to be stopped first")
	require.ErrorIs(t, s.admin.Reset(s.ctx, plan, nil), admin.ErrRunning)
	require.ErrorIs(t, s.admin.Delete(s.ctx, deletion, nil), admin.ErrRunning)
	s.feed(4)
	require.NoError(t, s.admin.Wait(s.ctx, s.id, nil))
	s.requireExact()
}

func TestAnInterruptedResetEndsTheSame(t *testing.T) {
	t.Parallel()
	steps := []string{
		"waiting for other operations to end", "barring instances from starting", "aborting open transactions", "deleting the keys of outputs",
		"setting offsets", "deleting internal topics", "creating internal topics", "letting instances start",
	}
	for i, step := range steps {
		t.Run(step, func(t *testing.T) {
			s := newSite(t)
			kafkatest.CreateTopic(t, s.brokers, s.changelog(), partitions, map[string]string{"cleanup.policy": "compact", "segment.ms": "7654321"})
			s.feed(8)
			s.run(s.regrouping(), s.config())
			opts := admin.ResetOptions{To: admin.Latest(), DeleteKeys: true, KeepTopics: true}
			plan := s.planReset(opts)
			s.interrupt(step, func(ctx context.Context, progress func(admin.Progress)) error {
				return s.admin.Reset(ctx, plan, progress)
			})
			begun := i >= 2
			if begun {
				s.requireBlocked("kappa reset " + s.id + " --to latest --delete-keys --keep-topics --execute")
				require.ErrorIs(t, s.admin.Wait(s.ctx, s.id, nil), kappa.ErrUnfinished)
				// This is after the "latest" that was meant.
				s.feed(4)
			}

			plan = s.planReset(opts)
			assert.Equal(t, begun, plan.Resumes)
			var taken []string
			require.NoError(t, s.admin.Reset(s.ctx, plan, func(p admin.Progress) {
				if len(taken) == 0 || taken[len(taken)-1] != p.Step {
					taken = append(taken, p.Step)
				}
			}))
			assert.Equal(t, steps, taken)
			assert.Empty(t, s.table(s.out))
			s.kafka.ForgetTopics()
			topics, err := s.kafka.DescribeTopics(s.ctx, []string{s.changelog()})
			require.NoError(t, err)
			assert.Equal(t, "7654321", topics[s.changelog()].Configs["segment.ms"])
			if !begun {
				s.feed(4)
			}
			s.run(s.regrouping(), s.config())
			assert.Equal(t, each(1), s.table(s.out))
		})
	}
}

func TestAnInstanceThatJoinsDuringAResetRefuses(t *testing.T) {
	s := newSite(t)
	s.feed(8)
	s.run(s.counting(), s.config())

	// A global table is loaded after the checks at the start and before joining, and an open
	// transaction holds that up.
	global := s.id + "-global"
	kafkatest.CreateTopic(t, s.brokers, global, 1, compacted)
	end := s.transact(s.id+"-feed", &kgo.Record{Topic: global, Key: []byte("k0"), Value: []byte("v")})
	job := topology.New()
	joined := kstream.LeftJoinGlobal(kstream.From(job, text(s.in)), ktable.GlobalFrom(job, text(global)),
		func(k, _ string) (string, bool) { return k, true }, func(_, v string, _ serde.Optional[string]) string { return v })
	kstream.GroupByKey(joined).Count("n").To(s.countsTopic())
	job.Accept("n", "the join changes no record")
	app, failed := s.app(job, s.config()), make(chan error)
	go func() { failed <- app.Run(s.ctx) }()
	s.await("the instance has passed its checks", func() bool { return strings.Contains(s.describe().Graph, global) })

	plan := s.planReset(admin.ResetOptions{KeepKeys: true})
	s.interrupt("setting offsets", func(ctx context.Context, progress func(admin.Progress)) error {
		return s.admin.Reset(ctx, plan, progress)
	})
	s.feed(4)
	require.NoError(t, end(true))
	require.ErrorIs(t, <-failed, kappa.ErrUnfinished)
	assert.Equal(t, each(2), s.table(s.out))
}

func TestResetAbortsOnlyItsOwnTransactions(t *testing.T) {
	s := newSite(t)
	s.feed(8)
	s.run(s.counting(), s.config())
	dead := s.transact(s.id+"-0123456789abcdef-0", &kgo.Record{Topic: s.out, Key: []byte("k0"), Value: binary.BigEndian.AppendUint64(nil, 99)})
	neighbour := s.transact(s.id+"-bar-0123456789abcdef-0", &kgo.Record{Topic: s.in})
	s.reset(admin.ResetOptions{DeleteKeys: true})
	require.Error(t, dead(true))
	require.NoError(t, neighbour(true))
	assert.Empty(t, s.table(s.out))
}

func TestANamesakeIsNotTouched(t *testing.T) {
	foo := newSite(t)
	bar := newSiteOn(t, foo.brokers, foo.id+"-bar")
	for _, s := range []*site{foo, bar} {
		s.feed(8)
		s.run(s.regrouping(), s.config())
	}
	foo.reset(admin.ResetOptions{DeleteKeys: true})
	plan, err := foo.admin.PlanDelete(foo.ctx, foo.id, admin.DeleteOptions{Outputs: true})
	require.NoError(t, err)
	require.NoError(t, foo.admin.Delete(foo.ctx, plan, nil))
	bar.feed(4)
	assert.EqualValues(t, 4, bar.run(bar.regrouping(), bar.config()))
	bar.requireExact()
}

func TestSharedTopicsAreRefused(t *testing.T) {
	s := newSite(t)
	s.run(s.counting(), s.config())
	other := func(suffix, from, to string) {
		t, cfg := topology.New(), s.config()
		kstream.From(t, text(from)).To(text(to))
		cfg.ID += suffix
		s.run(t, cfg)
	}
	other("-writer", s.in, s.out)
	_, err := s.admin.PlanReset(s.ctx, s.id, admin.ResetOptions{DeleteKeys: true})
	require.ErrorIs(t, err, admin.ErrShared)
	s.planReset(admin.ResetOptions{})

	other("-reader", s.changelog(), s.in)
	_, err = s.admin.PlanReset(s.ctx, s.id, admin.ResetOptions{})
	require.ErrorIs(t, err, admin.ErrShared)
	_, err = s.admin.PlanDelete(s.ctx, s.id, admin.DeleteOptions{})
	require.ErrorContains(t, err, s.id+"-reader")
}
