package integration

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kappa/kappa"
	"github.com/kappa/kappa/internal/testing/kafkatest"
	"github.com/kappa/kappa/kstream"
	"github.com/kappa/kappa/topology"
)

// removeInput deletes the records of the input's first partition that lie before an offset.
func (r *rig) removeInput(before int64) {
	r.t.Helper()
	var offsets kadm.Offsets
	offsets.AddOffset(r.in, 0, before, -1)
	deleted, err := r.admin.DeleteRecords(r.t.Context(), offsets)
	require.NoError(r.t, err)
	require.NoError(r.t, deleted.Error())
}

func (r *rig) growInput(partitions int32) {
	r.t.Helper()
	r.grow(r.in, partitions)
	r.partitions = partitions
}

func TestInputRemovedUnreadStopsTheAppUnlessItMayBeSkipped(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1)
	r.feed(10, 1)
	r.runTo(countJob(r.id), r.config())
	r.feed(10, 1)
	r.removeInput(16)

	err := r.start(countJob(r.id), r.config()).wait()
	require.ErrorIs(t, err, kappa.ErrInputLost)
	require.ErrorContains(t, err, "offsets 10 to 15 of "+r.in+"/0")
	require.ErrorContains(t, err, "WithSkipLostInput")

	job := topology.New()
	kstream.GroupByKey(kstream.From(job, textTopic(r.in).WithSkipLostInput())).Count(storeName).To(countsTopic(r.id))
	in := r.runTo(job, r.config())
	r.awaitCountsOf(map[string]int64{"key-0": 14})
	assert.EqualValues(t, 6, in.Status().Counts.Lost)
	assert.Len(t, in.log.find("passing over input"), 1)
}

func TestOffsetBeyondTheInputsEndStopsTheApp(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1)
	r.feed(10, 1)
	r.setOffsets(500)
	err := r.start(copyJob(r.id), r.config()).wait()
	require.ErrorIs(t, err, kappa.ErrInputLost)
	require.ErrorContains(t, err, "ends before offset 500")
}

func TestRecreatedInputStopsTheAppAndIsThenReadFromItsBeginning(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1)
	if !kafkatest.Offers(t, r.brokers, kmsg.Metadata, 10) {
		t.Skip("brokers before Kafka 2.8 have no topic ids")
	}
	r.feed(3, 3)
	in := r.start(copyJob(r.id), r.config())
	r.awaitConsumed()
	offsets, err := r.admin.FetchOffsets(t.Context(), r.id)
	require.NoError(t, err)

	in.mayEnd = true
	r.recreate(r.in)
	r.feed(5, 5)
	err = in.wait()
	require.ErrorIs(t, err, kappa.ErrTopicRemade)
	require.ErrorContains(t, err, r.in)

	// A commit that was on its way may outlive the topic.
	r.await("the old offset is back", func() bool { return r.admin.CommitAllOffsets(t.Context(), r.id, offsets.Offsets()) == nil })
	r.runTo(copyJob(r.id), r.config())
	assert.Equal(t, []string{"key-0", "key-1", "key-2", "key-0", "key-1", "key-2", "key-3", "key-4"}, r.values(r.out, 8))
}

func TestStatelessAppGoesOnWithAddedPartitions(t *testing.T) {
	t.Parallel()
	r := newRig(t, 2)
	job := func() *topology.Topology {
		t := topology.New()
		kstream.FromAt(t, kstream.Latest(), textTopic(r.in)).Repartition(regroupName, 0).To(textTopic(r.out))
		return t
	}
	start := func() *instance {
		cfg := r.config()
		cfg.SessionTimeout = 6 * time.Second
		return r.start(job(), cfg)
	}
	a, b := start(), start()
	r.awaitShares(2, a, b)
	r.await("every partition has an offset", func() bool { return len(r.committed(r.in)) == 2 })
	r.feed(20, 20)

	r.growInput(4)
	r.feed(20, 20)
	r.awaitShares(3, a, b)
	r.awaitConsumed()
	got := map[string]int64{}
	for _, value := range r.values(r.out, 40) {
		got[value]++
	}
	assert.Equal(t, r.want, got)
}

func TestInputThatIsAssumedPartitionedMayNotGrow(t *testing.T) {
	t.Parallel()
	r := newRig(t, 2)
	job := topology.New()
	kstream.GroupByKey(kstream.From(job, textTopic(r.in)).AssumePartitioned()).Count(storeName).To(countsTopic(r.id))
	in := r.start(job, r.config())
	r.feed(10, 2)
	r.awaitCounts()

	in.mayEnd = true
	r.growInput(3)
	require.ErrorContains(t, in.wait(), "AssumePartitioned")
}
