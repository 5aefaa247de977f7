package integration

import (
	"net"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kappa/kappa"
	"github.com/kappa/kappa/internal/testing/faulty"
	"github.com/kappa/kappa/kstream"
	"github.com/kappa/kappa/topology"
)

// impatient returns a rig on a cluster of its own, and settings under which problems show soon.
func impatient(t *testing.T, options ...kfake.Opt) (*rig, *faulty.Cluster, kappa.Config) {
	cluster := faulty.Start(t, append(options, kfake.GroupMinSessionTimeout(time.Second))...)
	r := newRigOn(t, cluster.ListenAddrs(), 2)
	cfg := r.config()
	cfg.SessionTimeout = 2 * time.Second
	return r, cluster, cfg
}

func (r *rig) awaitProblem(in *instance, kind kappa.ProblemKind) (found kappa.Problem) {
	r.t.Helper()
	r.await("health shows the problem: "+string(kind), func() bool {
		problems := in.Status().Problems
		i := slices.IndexFunc(problems, func(p kappa.Problem) bool { return p.Kind == kind })
		if i >= 0 {
			found = problems[i]
		}
		return i >= 0
	})
	r.await("the log shows a problem", func() bool { return len(in.log.find("is unhealthy")) > 0 })
	return found
}

func (r *rig) awaitHealth(in *instance) {
	r.t.Helper()
	r.await("the instance is healthy", func() bool { return len(in.Status().Problems) == 0 && len(in.log.find("healthy again")) > 0 })
}

func TestBlockedFunctionShowsInHealthByNode(t *testing.T) {
	t.Parallel()
	r, _, cfg := impatient(t)
	unblock := make(chan struct{})
	job := topology.New()
	kstream.From(job, textTopic(r.in)).
		Peek(func(_, _ string) {}).Named("before").
		Peek(func(key, _ string) {
			if key == "key-1" {
				select {
				case <-unblock:
				case <-t.Context().Done():
				}
			}
		}).Named("lookup").
		To(textTopic(r.out))
	in := r.start(job, cfg)
	r.feed(2, 2)

	problem := r.awaitProblem(in, kappa.NodeBlocked)
	assert.Equal(t, "lookup", problem.Node)
	assert.Equal(t, r.in+"/1", problem.Task)
	close(unblock)
	r.values(r.out, 2)
	r.awaitHealth(in)
}

// outage is a listener whose connections all fail while it is down.
type outage struct {
	net.Listener
	down *atomic.Bool
}

func (o outage) Accept() (net.Conn, error) {
	conn, err := o.Listener.Accept()
	return outageConn{conn, o.down}, err
}

type outageConn struct {
	net.Conn
	down *atomic.Bool
}

func (c outageConn) Read(b []byte) (int, error) {
	n, err := c.Conn.Read(b)
	if c.down.Load() {
		_ = c.Close()
		return 0, net.ErrClosed
	}
	return n, err
}

func TestAppIsUnhealthyDuringAnOutageAndResumesByItself(t *testing.T) {
	t.Parallel()
	var down atomic.Bool
	r, _, cfg := impatient(t, kfake.ListenFn(func(network, address string) (net.Listener, error) {
		l, err := net.Listen(network, address)
		return outage{l, &down}, err
	}))
	in := r.start(regroupJob(r.id), cfg)
	r.feed(1000, 10)
	r.awaitCounts()

	r.feed(1000, 10)
	down.Store(true)
	defer down.Store(false)
	problem := r.awaitProblem(in, kappa.BrokersFailing)
	r.await("the session has expired", func() bool { return time.Since(problem.Since) > 2*cfg.SessionTimeout })
	require.NotEmpty(t, in.Status().Problems)

	down.Store(false)
	r.feed(1000, 10)
	r.awaitCounts()
	r.awaitHealth(in)
	assert.NotEmpty(t, in.log.find("lost all tasks"))
}

func TestCommitsThatKeepFailingShowInHealth(t *testing.T) {
	t.Parallel()
	r, cluster, cfg := impatient(t)
	fault := cluster.Refuse(kmsg.EndTxn, kerr.ProducerFenced, -1)
	r.feed(10, 2)
	in := r.start(countJob(r.id), cfg)
	r.awaitProblem(in, kappa.CommitsFailing)
	fault.Remove()
	r.awaitCounts()
	r.awaitHealth(in)
}

func TestBackendThatDoesNotWriteShowsInHealthAndHoldsInputBack(t *testing.T) {
	t.Parallel()
	r, _, cfg := impatient(t)
	slow, finish := slowDisk(t)
	cfg.Workers, cfg.Memory, cfg.Backend = 1, 1<<20, slow
	// Even as bytes, so many rows take more than the whole budget.
	const keys = 25_000
	r.feed(keys, keys)
	in := r.start(countJob(r.id), cfg)
	r.awaitProblem(in, kappa.StorageStalled)
	assert.Less(t, in.Status().Counts.Read, int64(keys))
	finish()
	r.awaitCounts()
	r.awaitHealth(in)
}
