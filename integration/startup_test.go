package integration

import (
	"net"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kappa/kappa"
	"github.com/kappa/kappa/internal/testing/kafkatest"
	"github.com/kappa/kappa/kstream"
	"github.com/kappa/kappa/topology"
)

// closedPort returns a loopback address on which nothing listens.
func closedPort(t *testing.T) string {
	t.Helper()
	l, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	require.NoError(t, l.Close())
	return l.Addr().String()
}

func TestMissingTopicsAreNamed(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1)
	other := r.id + "-other"
	err := r.start(copyJob(other), r.config()).wait()
	require.ErrorIs(t, err, kappa.ErrMissingTopic)
	for _, want := range []string{inputOf(other), outputOf(other), "create it first"} {
		require.ErrorContains(t, err, want)
	}
}

// Not parallel, as another test's broker could take the port.
func TestUnreachableBrokerIsNamed(t *testing.T) {
	r := newRig(t, 1)
	cfg := r.config()
	cfg.Brokers = []string{closedPort(t)}
	err := r.start(copyJob(r.id), cfg).wait()
	require.ErrorIs(t, err, kappa.ErrUnreachable)
	require.ErrorContains(t, err, cfg.Brokers[0])
}

func TestTopicsOfDifferentSizesAreCountedTogether(t *testing.T) {
	t.Parallel()
	r := newRig(t, 4)
	wide := r.id + "-wide"
	kafkatest.CreateTopic(t, r.brokers, wide, 7, nil)
	r.feed(40, 10)
	for partition := range int32(7) {
		r.produce(&kgo.Record{Topic: wide, Partition: partition, Key: []byte("key-0"), Value: []byte("key-0")})
		r.want["key-0"]++
	}
	job := topology.New()
	kstream.GroupByKey(kstream.From(job, textTopic(r.in), textTopic(wide))).Count(storeName).To(countsTopic(r.id))
	r.runTo(job, r.config())
	require.Equal(t, r.want, r.counts())
}

func TestLockedStateDirectoryIsRefused(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1)
	cfg := r.config()
	r.awaitShares(1, r.start(countJob(r.id), cfg))
	err := r.start(countJob(r.id), cfg).wait()
	require.ErrorIs(t, err, kappa.ErrStateDirLocked)
	require.ErrorContains(t, err, cfg.StateDir)

	r.feed(10, 2)
	r.awaitCounts()
}

func TestAppRunsOnce(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1)
	in := r.runTo(copyJob(r.id), r.config())
	require.ErrorContains(t, in.Run(t.Context()), "kappa.New")
}
