package integration

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kappa/kappa"
	"github.com/kappa/kappa/admin"
	"github.com/kappa/kappa/kstream"
	"github.com/kappa/kappa/topology"
)

// rescale gives up at the given step, counted from 1, and reports whether it got that far.
func (r *rig) rescale(tasks int32, giveUpAt int) (gaveUp bool) {
	r.t.Helper()
	client, err := admin.Connect(r.t.Context(), admin.Config{Brokers: r.brokers})
	require.NoError(r.t, err)
	defer client.Close()
	plan, err := client.PlanRescale(r.t.Context(), r.id, admin.RescaleOptions{Tasks: tasks})
	require.NoError(r.t, err)
	ctx, cancel := context.WithCancel(r.t.Context())
	defer cancel()
	step := ""
	err = client.Rescale(ctx, plan, func(p admin.Progress) {
		if p.Step != step {
			if step, giveUpAt = p.Step, giveUpAt-1; giveUpAt == 0 {
				cancel()
			}
		}
	})
	if ctx.Err() == nil {
		require.NoError(r.t, err)
	}
	return err != nil
}

func TestARescaleMovesOpenWindowsAndJoins(t *testing.T) {
	t.Parallel()
	k := newRig(t, 1).keyed(2)
	cfg, clients := k.config(), k.clients()
	feed := func() {
		for range 13 {
			k.step(clients)
		}
	}
	feed()
	k.runTo(k.job(), cfg)
	require.False(t, k.rescale(5, 0))

	feed()
	instances := []*instance{k.serve(), k.serve(), k.serve()}
	k.await("more instances work than the input has partitions", func() bool {
		return running(instances[0].Status()) > 0 && running(instances[1].Status()) > 0 && running(instances[2].Status()) > 0
	})
	k.requireAnswers(instances[0])
	for _, in := range instances {
		in.stop()
	}

	// This directory has the state of two tasks from before.
	feed()
	k.runTo(k.job(), cfg)
	require.False(t, k.rescale(2, 0))
	feed()
	k.requireExact(cfg)
}

func TestARescaleThatIsInterruptedAtAnyStepEndsTheSame(t *testing.T) {
	t.Parallel()
	r := newRig(t, 2)
	cfg := r.config()
	for step, tasks := 1, int32(3); ; step, tasks = step+1, 4-tasks {
		r.feed(60, 30)
		r.runTo(countJob(r.id), cfg)
		require.Equal(t, r.want, r.counts(), "before step %d", step)
		if !r.rescale(tasks, step) {
			require.Greater(t, step, 8)
			return
		}
		if err := r.startTo(countJob(r.id), cfg, kappa.Bound{}).wait(); err != nil {
			require.ErrorIs(t, err, kappa.ErrUnfinished)
			require.ErrorContains(t, err, "kappa rescale "+r.id)
		}
		require.False(t, r.rescale(tasks, 0))
		require.Len(t, r.ends(r.changelog()), int(tasks))
	}
}

func TestStateThatProducersHaveSplitIsRefusedUntilItIsRescaled(t *testing.T) {
	t.Parallel()
	r := newRig(t, 2)
	cfg, assuming := r.config(), topology.New()
	kstream.GroupByKey(kstream.From(assuming, textTopic(r.in)).AssumePartitioned()).Count(storeName).To(countsTopic(r.id))
	click := func(partition int32, age time.Duration) *kgo.Record {
		return &kgo.Record{Topic: r.in, Partition: partition, Key: []byte("ad"), Value: []byte("click"), Timestamp: time.Now().Add(-age)}
	}
	r.produce(click(0, time.Hour), click(1, time.Minute), click(1, time.Minute))
	r.runTo(assuming, cfg)

	err := r.startTo(countJob(r.id), cfg, kappa.Bound{}).wait()
	require.ErrorIs(t, err, kappa.ErrIncompatible)
	require.ErrorContains(t, err, "kappa rescale "+r.id)

	client, err := admin.Connect(t.Context(), admin.Config{Brokers: r.brokers})
	require.NoError(t, err)
	defer client.Close()
	rescale := func(opts admin.RescaleOptions) error {
		plan, err := client.PlanRescale(t.Context(), r.id, opts)
		if err != nil {
			return err
		}
		return client.Rescale(t.Context(), plan, nil)
	}
	require.ErrorIs(t, rescale(admin.RescaleOptions{Tasks: 2}), admin.ErrUnplaced)
	require.NoError(t, rescale(admin.RescaleOptions{Tasks: 2, KeepNewest: true}))
	r.produce(click(0, 0))
	r.runTo(countJob(r.id), cfg)
	require.Equal(t, map[string]int64{"ad": 3}, r.counts())
}
