package integration

import (
	"context"

	"github.com/stretchr/testify/require"

	"github.com/kappa/kappa"
	"github.com/kappa/kappa/topology"
)

// config returns the settings of a new instance, with a state directory of its own.
func (r *rig) config() kappa.Config {
	return kappa.Config{ID: r.id, Brokers: r.brokers, StateDir: r.t.TempDir(), Workers: 2, Memory: 32 << 20}
}

// instance is an App that runs in the test's process.
type instance struct {
	*kappa.App
	rig    *rig
	log    *journal
	cancel context.CancelFunc
	done   chan struct{}
	err    error
	// mayEnd says that the test will look at err itself.
	mayEnd bool
}

func (r *rig) start(t *topology.Topology, cfg kappa.Config) *instance {
	r.t.Helper()
	return r.launch(t, cfg, (*kappa.App).Run)
}

func (r *rig) startTo(t *topology.Topology, cfg kappa.Config, bound kappa.Bound) *instance {
	r.t.Helper()
	return r.launch(t, cfg, func(app *kappa.App, ctx context.Context) error { return app.RunTo(ctx, bound) })
}

// runTo makes a bounded run to the input's present end, which must succeed.
func (r *rig) runTo(t *topology.Topology, cfg kappa.Config) *instance {
	r.t.Helper()
	in := r.startTo(t, cfg, kappa.Bound{})
	require.NoError(r.t, in.wait())
	return in
}

func (r *rig) launch(t *topology.Topology, cfg kappa.Config, run func(*kappa.App, context.Context) error) *instance {
	r.t.Helper()
	in := &instance{rig: r, log: &journal{}, done: make(chan struct{})}
	cfg.Logger = in.log.logger()
	var err error
	in.App, err = kappa.New(t, cfg)
	require.NoError(r.t, err)
	ctx, cancel := context.WithCancel(context.Background())
	in.cancel = cancel
	go func() {
		defer close(in.done)
		in.err = run(in.App, ctx)
	}()
	r.instances = append(r.instances, in)
	r.t.Cleanup(func() {
		cancel()
		<-in.done
		if r.t.Failed() {
			r.t.Logf("an instance returned %v, and logged:\n%s", in.err, in.log)
		}
	})
	return in
}

func (in *instance) requireHealthy() {
	if in.ended() && !in.mayEnd {
		require.NoError(in.rig.t, in.err, "an instance failed")
	}
}

// wait returns the outcome of a run that should end by itself.
func (in *instance) wait() error {
	in.rig.t.Helper()
	in.mayEnd = true
	if !in.rig.poll(in.ended) {
		require.Failf(in.rig.t, "the run did not end", "%+v", in.Status())
	}
	return in.err
}

func (in *instance) ended() bool {
	select {
	case <-in.done:
		return true
	default:
		return false
	}
}

func (in *instance) committed() int64 {
	counts := in.Status().Counts
	return counts.Read + counts.Written
}

func (in *instance) stop() {
	in.rig.t.Helper()
	in.cancel()
	require.NoError(in.rig.t, in.wait())
}

func running(s kappa.Status) (n int) {
	for _, t := range s.Tasks {
		if t.State != kappa.Restoring {
			n++
		}
	}
	return n
}

// awaitShares waits until each instance runs the given number of tasks.
func (r *rig) awaitShares(each int, instances ...*instance) {
	r.t.Helper()
	r.await("the tasks are shared evenly", func() bool {
		for _, in := range instances {
			if s := in.Status(); running(s) != each || len(s.Tasks) != each {
				return false
			}
		}
		return true
	})
}
