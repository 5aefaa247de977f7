package integration

import (
	"errors"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kappa/kappa"
	"github.com/kappa/kappa/internal/testing/kafkatest"
	"github.com/kappa/kappa/topology"
)

var compacted = map[string]string{"cleanup.policy": "compact"}

// abort leaves a record in an aborted transaction at the end of a topic's partition 0.
func (r *rig) abort(topic string) {
	t := r.t
	t.Helper()
	client := kafkatest.NewClient(t, r.brokers,
		kgo.TransactionalID(kafkatest.Name(t, "aborted")), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	defer client.Close()
	require.NoError(t, client.BeginTransaction())
	record := &kgo.Record{Topic: topic, Key: []byte("key-0"), Value: []byte{0, 0, 0, 0, 0, 0, 1, 0}}
	require.NoError(t, client.ProduceSync(t.Context(), record).FirstErr())
	require.NoError(t, client.EndTransaction(t.Context(), kgo.TryAbort))
}

// setOffsets moves the group on every input partition, as Kafka's own tool does.
func (r *rig) setOffsets(offset int64, also ...string) {
	r.t.Helper()
	var offsets kadm.Offsets
	for p := range r.partitions {
		for _, topic := range append(also, r.in) {
			offsets.AddOffset(topic, p, offset, -1)
		}
	}
	r.await("the offsets are set", func() bool { return r.admin.CommitAllOffsets(r.t.Context(), r.id, offsets) == nil })
}

func (r *rig) deleteGroup() {
	r.t.Helper()
	_, err := r.admin.DeleteGroup(r.t.Context(), r.id)
	// Older brokers delete an empty group along with the last topic that it has offsets for.
	if !errors.Is(err, kerr.GroupIDNotFound) {
		require.NoError(r.t, err)
	}
}

// recreate replaces a compacted topic by an empty one.
func (r *rig) recreate(topic string) {
	r.t.Helper()
	_, err := r.admin.DeleteTopic(r.t.Context(), topic)
	require.NoError(r.t, err)
	kafkatest.CreateTopic(r.t, r.brokers, topic, r.partitions, compacted)
}

// requireRefusal requires that a start fails for the state's sake, and counts nothing.
func (r *rig) requireRefusal(job *topology.Topology, cfg kappa.Config, reason string) {
	r.t.Helper()
	err := r.start(job, cfg).wait()
	require.ErrorIs(r.t, err, kappa.ErrStateMismatch)
	require.ErrorContains(r.t, err, reason)
	require.ErrorContains(r.t, err, "new Config.ID")
	require.Equal(r.t, r.want, r.counts())
}

func TestRestartGoesOnFromTheChangelog(t *testing.T) {
	t.Parallel()
	for _, tail := range []string{"marker", "aborted"} {
		for _, disk := range []string{"kept", "lost"} {
			t.Run(fmt.Sprintf("%s tail, disk %s", tail, disk), func(t *testing.T) {
				t.Parallel()
				r := newRig(t, 1)
				cfg := r.config()
				r.feed(5, 2)
				first := r.start(countJob(r.id), cfg)
				r.awaitCounts()
				first.stop()

				if tail == "aborted" {
					r.abort(r.changelog())
				}
				if disk == "lost" {
					cfg.StateDir = t.TempDir()
				}
				r.feed(5, 2)
				r.start(countJob(r.id), cfg)
				r.awaitCounts()
			})
		}
	}
}

// A crash in a task's very first commit leaves its changelog with offsets in use,
// and the group with none.
func TestAbortedFirstCommitIsNotState(t *testing.T) {
	t.Parallel()
	for _, preset := range []bool{false, true} {
		t.Run(fmt.Sprint("offsets preset ", preset), func(t *testing.T) {
			t.Parallel()
			r := newRig(t, 1)
			kafkatest.CreateTopic(t, r.brokers, r.changelog(), 1, compacted)
			r.abort(r.changelog())
			if preset {
				r.setOffsets(0)
			}
			r.feed(5, 2)
			r.start(countJob(r.id), r.config())
			r.awaitCounts()
		})
	}
}

func TestRecreatedChangelogIsRefused(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1)
	cfg := r.config()
	r.feed(500, 500)
	r.runTo(countJob(r.id), cfg)
	r.recreate(r.changelog())
	r.requireRefusal(countJob(r.id), cfg, "state has been deleted")
}

func TestStartingOverDiscardsLocalState(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1)
	cfg := r.config()
	r.feed(500, 100)
	r.runTo(countJob(r.id), cfg)
	r.deleteGroup()
	r.recreate(r.changelog())
	r.setOffsets(0, r.forward())

	in := r.runTo(countJob(r.id), cfg)
	assert.EqualValues(t, 500, in.Status().Counts.Read)
	assert.NotEmpty(t, in.log.find("rebuilding local state"))
	r.awaitCounts()
}

func TestExpiredOffsetsWithStateAreRefused(t *testing.T) {
	t.Parallel()
	for name, job := range map[string]func(string) *topology.Topology{"direct": countJob, "repartitioned": regroupJob} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, 2)
			r.feed(100, 10)
			r.runTo(job(r.id), r.config())
			r.deleteGroup()
			// A refused start must leave nothing that lets the next one through.
			for range 2 {
				r.requireRefusal(job(r.id), r.config(), "counted again")
				require.Empty(t, r.committed(r.in))
			}
		})
	}
}

func TestRewoundOffsetsWithStateAreRefused(t *testing.T) {
	t.Parallel()
	for name, job := range map[string]func(string) *topology.Topology{"direct": countJob, "repartitioned": regroupJob} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, 2)
			cfg := r.config()
			r.feed(100, 10)
			r.runTo(job(r.id), cfg)
			r.setOffsets(0)
			r.requireRefusal(job(r.id), cfg, "another tool")
		})
	}
}

func TestRewoundOffsetsWithoutStateReplay(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1)
	r.feed(3, 3)
	r.runTo(copyJob(r.id), r.config())
	r.setOffsets(1)
	r.runTo(copyJob(r.id), r.config())
	assert.Equal(t, []string{"key-0", "key-1", "key-2", "key-1", "key-2"}, r.values(r.out, 5))
}
