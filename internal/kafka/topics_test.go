package kafka

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kappa/kappa/internal/kafka/wire"
	"github.com/kappa/kappa/internal/testing/faulty"
	"github.com/kappa/kappa/internal/testing/kafkatest"
)

func TestTopicLifecycle(t *testing.T) {
	t.Parallel()
	r := newRigWith(t, Config{Brokers: kafkatest.Brokers(t)},
		TopicSpec{Partitions: 3, Configs: map[string]string{"max.message.bytes": "5000", "cleanup.policy": "compact"}})
	names := []string{r.topic, kafkatest.Name(t, "absent")}
	require.NoError(t, r.CreateTopics(r.ctx, []TopicSpec{{Name: r.topic, Partitions: 7}}))

	infos, err := r.DescribeTopics(r.ctx, names)
	require.NoError(t, err)
	require.Len(t, infos, 1)
	assert.EqualValues(t, 3, infos[r.topic].Partitions)
	assert.Equal(t, 5000, infos[r.topic].MaxMessageBytes)
	assert.Equal(t, "compact", infos[r.topic].Configs["cleanup.policy"])

	require.NoError(t, r.DeleteTopics(r.ctx, names))
	infos, err = r.DescribeTopics(r.ctx, names)
	require.NoError(t, err)
	assert.Empty(t, infos)

	err = r.CreateTopics(r.ctx, []TopicSpec{{Name: names[1], Partitions: 1, Replication: 50}})
	require.ErrorContains(t, err, names[1])
	require.ErrorContains(t, err, "start more brokers")
}

func TestATopicThatLosesItsSettingsToItsPredecessorsDeletionIsMadeAgain(t *testing.T) {
	t.Parallel()
	cluster := faulty.Start(t)
	r := newRig(t, cluster.ListenAddrs(), 1)
	require.NoError(t, r.DeleteTopicsEverywhere(r.ctx, []string{r.topic}))
	creations := 0
	cluster.ControlKey(kmsg.CreateTopics.Int16(), func(req kmsg.Request) (kmsg.Response, error, bool) {
		if creations++; creations == 1 {
			req.(*kmsg.CreateTopicsRequest).Topics[0].Configs = nil
		}
		return nil, nil, false
	})
	require.NoError(t, r.RecreateTopics(r.ctx, []TopicSpec{{Name: r.topic, Partitions: 2, Configs: map[string]string{"cleanup.policy": "compact"}}}))
	infos, err := r.DescribeTopics(r.ctx, []string{r.topic})
	require.NoError(t, err)
	assert.Equal(t, "compact", infos[r.topic].Configs["cleanup.policy"])
	assert.Equal(t, 2, creations)
}

func TestTopicsWorkWithoutAccessToTheirSettings(t *testing.T) {
	t.Parallel()
	cluster := faulty.Start(t)
	r := newRig(t, cluster.ListenAddrs(), 2)
	cluster.Refuse(kmsg.DescribeConfigs, kerr.TopicAuthorizationFailed, -1)
	assert.EqualValues(t, 1, r.write(r.parts[0], numbered(0, 1, 1)...))
	infos, err := r.DescribeTopics(r.ctx, []string{r.topic})
	require.NoError(t, err)
	assert.Equal(t, TopicInfo{ID: r.topicID(), Partitions: 2, MaxMessageBytes: 1048588}, infos[r.topic])
}

func TestOffsetsOfALog(t *testing.T) {
	t.Parallel()
	r := newRig(t, kafkatest.Brokers(t), 2)
	full, empty := r.parts[0], r.parts[1]
	now := time.Now().UnixMilli()
	for i := range int64(4) {
		r.write(full, wire.Record{Time: now - 400 + 100*i})
	}
	require.NoError(t, r.DeleteRecords(r.ctx, map[wire.Partition]int64{full: 1}))
	require.NoError(t, r.DeleteRecords(r.ctx, map[wire.Partition]int64{full: 0}), "a purge that another has overtaken")

	expect := func(want int64) func(map[wire.Partition]int64, error) {
		return func(got map[wire.Partition]int64, err error) {
			t.Helper()
			require.NoError(t, err)
			assert.Equal(t, map[wire.Partition]int64{full: want, empty: 0}, got)
		}
	}
	expect(1)(r.StartOffsets(r.ctx, r.parts))
	expect(4)(r.HighWatermarks(r.ctx, r.parts))
	expect(4)(r.StableOffsets(r.ctx, r.parts))
	expect(2)(r.OffsetsAt(r.ctx, r.parts, now-250))
	expect(4)(r.OffsetsAt(r.ctx, r.parts, now))
}

func TestGroupOffsets(t *testing.T) {
	t.Parallel()
	r := newRig(t, kafkatest.Brokers(t), 2)
	group := kafkatest.Name(t, "group")
	got, err := r.CommittedOffsets(r.ctx, group, r.parts, true)
	require.NoError(t, err)
	assert.Empty(t, got)

	want := map[wire.Partition]wire.Offset{r.parts[1]: {Next: 0, Metadata: "état"}}
	require.NoError(t, r.CommitOffsets(r.ctx, group, want))
	got, err = r.CommittedOffsets(r.ctx, group, r.parts, false)
	require.NoError(t, err)
	assert.Equal(t, want, got)
}

func TestATopicThatStaysUnknownIsAnError(t *testing.T) {
	t.Parallel()
	r := newRig(t, kafkatest.Brokers(t), 1)
	absent := wire.Partition{Topic: kafkatest.Name(t, "absent")}
	f := r.NewFetcher(FetcherConfig{})
	f.Add(absent, 0)
	f.Add(r.parts[0], 0)
	require.NoError(t, r.take(f, r.parts[0]).Err)
	require.NoError(t, r.DeleteTopics(r.ctx, []string{r.topic}))

	_, err := r.HighWatermarks(r.ctx, []wire.Partition{absent})
	require.ErrorIs(t, err, ErrUnknownTopic)
	require.ErrorContains(t, err, absent.Topic)
	require.ErrorIs(t, r.take(f, absent).Err, ErrUnknownTopic)
	require.ErrorIs(t, r.take(f, r.parts[0]).Err, ErrUnknownTopic)
}
