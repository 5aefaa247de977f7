package integration

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/kappa/kappa"
	"github.com/kappa/kappa/admin"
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
