package integration

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kappa/kappa"
	"github.com/kappa/kappa/internal/testing/kafkatest"
)

func (r *rig) configs(topic string) map[string]string {
	r.t.Helper()
	described, err := r.admin.DescribeTopicConfigs(r.t.Context(), topic)
	require.NoError(r.t, err)
	configs := map[string]string{}
	for _, c := range described[0].Configs {
		configs[c.Key] = c.MaybeValue()
	}
	return configs
}

// starts returns the sum of the first offsets of a topic's partitions.
func (r *rig) starts(topic string) (total int64) {
	r.t.Helper()
	listed, err := r.admin.ListStartOffsets(r.t.Context(), topic)
	require.NoError(r.t, err)
	for _, o := range listed[topic] {
		total += o.Offset
	}
	return total
}

func TestInternalTopicsAreCreatedAsConfigured(t *testing.T) {
	t.Parallel()
	r := newRig(t, 5)
	cfg := r.config()
	cfg.InternalTopics = kappa.InternalTopics{Replication: 1, Configs: map[string]string{"max.message.bytes": "2000000"}}
	r.runTo(regroupJob(r.id), cfg)

	for topic, policy := range map[string]string{r.changelog(): "compact", r.repartition(): "delete"} {
		assert.Subset(t, r.configs(topic), map[string]string{"cleanup.policy": policy, "retention.ms": "-1", "max.message.bytes": "2000000"})
		details, err := r.admin.ListTopics(t.Context(), topic)
		require.NoError(t, err)
		assert.Len(t, details[topic].Partitions, 5)
		assert.Equal(t, 1, details[topic].Partitions.NumReplicas())
	}
}

func TestInternalTopicsMadeBeforehandAreUsedAsTheyAre(t *testing.T) {
	t.Parallel()
	r := newRig(t, 2)
	kafkatest.CreateTopic(t, r.brokers, r.changelog(), 2, map[string]string{"cleanup.policy": "compact", "max.message.bytes": "500000"})
	kafkatest.CreateTopic(t, r.brokers, r.repartition(), 2, forever)
	kafkatest.CreateTopic(t, r.brokers, r.id+"-control", 1, compacted)
	kafkatest.CreateTopic(t, r.brokers, r.id+"-set-aside", 3, forever)
	r.feed(100, 10)
	in := r.start(regroupJob(r.id), r.config())
	r.awaitCounts()
	assert.Empty(t, in.log.find("created internal topics"))
	assert.Equal(t, "500000", r.configs(r.changelog())["max.message.bytes"])
}

func TestUnfitInternalTopicsAreRefused(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		topic      func(*rig) string
		partitions int32
		configs    map[string]string
		want       string
	}{
		"changelog expires":    {(*rig).changelog, 2, map[string]string{"cleanup.policy": "compact,delete", "retention.ms": "60000"}, "set it to compact"},
		"changelog restamps":   {(*rig).changelog, 2, map[string]string{"cleanup.policy": "compact", "message.timestamp.type": "LogAppendTime"}, "set it to CreateTime"},
		"repartition compacts": {(*rig).repartition, 2, compacted, "set it to delete"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, 2)
			kafkatest.CreateTopic(t, r.brokers, tc.topic(r), tc.partitions, tc.configs)
			err := r.start(regroupJob(r.id), r.config()).wait()
			require.ErrorContains(t, err, tc.topic(r))
			require.ErrorContains(t, err, tc.want)
		})
	}
}

func TestInternalTopicsMadeBeforehandSetTheNumberOfTasks(t *testing.T) {
	t.Parallel()
	r := newRig(t, 2)
	kafkatest.CreateTopic(t, r.brokers, r.changelog(), 5, compacted)
	kafkatest.CreateTopic(t, r.brokers, r.repartition(), 3, forever)
	err := r.start(regroupJob(r.id), r.config()).wait()
	require.ErrorContains(t, err, r.repartition())

	r.grow(r.repartition(), 5)
	r.feed(100, 20)
	r.runTo(regroupJob(r.id), r.config())
	assert.Equal(t, r.want, r.counts())
}

func TestRepartitionTopicIsPurgedButForItsLastOffset(t *testing.T) {
	t.Parallel()
	r := newRig(t, 2)
	for range 2 {
		r.feed(1000, 50)
		r.runTo(regroupJob(r.id), r.config())
		r.awaitCounts()
		starts, err := r.admin.ListStartOffsets(t.Context(), r.repartition())
		require.NoError(t, err)
		ends, err := r.admin.ListEndOffsets(t.Context(), r.repartition())
		require.NoError(t, err)
		require.Len(t, ends[r.repartition()], 2)
		for p, end := range ends[r.repartition()] {
			// Kafka can lose the end of a log that has been purged empty.
			assert.EqualValues(t, 1, end.Offset-starts[r.repartition()][p].Offset)
		}
	}
	assert.Zero(t, r.starts(r.in), "a user's topic is never purged")
}

func TestEachCompressionIsWrittenAndReadBack(t *testing.T) {
	t.Parallel()
	for codec := kappa.NoCompression; codec <= kappa.Zstd; codec++ {
		t.Run(fmt.Sprint("codec ", codec), func(t *testing.T) {
			t.Parallel()
			r := newRig(t, 2)
			for range 2 {
				cfg := r.config()
				cfg.Compression = codec
				r.feed(1000, 200)
				r.runTo(regroupJob(r.id), cfg)
				r.awaitCounts()
			}
			for _, rec := range append(r.read(r.out), r.read(r.changelog())...) {
				require.EqualValues(t, codec, rec.Attrs.CompressionType())
			}
		})
	}
}

// awaitRetention returns once the brokers have applied retention since the call. The
// embedded broker never does, and a real one has to check at least every few seconds.
func (r *rig) awaitRetention() {
	r.t.Helper()
	if !kafkatest.Real() {
		return
	}
	canary := kafkatest.Name(r.t, "canary")
	kafkatest.CreateTopic(r.t, r.brokers, canary, 1, map[string]string{"retention.ms": "60000"})
	r.produce(&kgo.Record{Topic: canary, Value: []byte("old"), Timestamp: time.UnixMilli(epoch)})
	r.await("retention has removed an old record", func() bool { return r.starts(canary) > 0 })
}

func TestOldRecordsSurviveRepartitionAndRestore(t *testing.T) {
	t.Parallel()
	r := newRig(t, 2)
	events := r.events(6)
	feed := func() {
		records := events.next(2000)
		for _, rec := range records {
			rec.Timestamp = time.UnixMilli(events.made[len(events.made)-1].Millis)
		}
		r.produce(records...)
	}
	feed()
	r.runTo(tumblingJob(r.id), r.config())
	r.awaitRetention()
	feed()
	in := r.startTo(tumblingJob(r.id), r.config(), closing)
	require.NoError(t, in.wait())
	require.Equal(t, events.tumbling(), r.windows())
	assert.NotEmpty(t, in.log.find("restored state"))
	assert.Zero(t, in.Status().Counts.PastRetention)
}
