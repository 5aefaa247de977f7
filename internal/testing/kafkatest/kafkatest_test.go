package kafkatest_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kappa/kappa/internal/testing/kafkatest"
)

func TestNameIsLegalAndNew(t *testing.T) {
	prefix := "TestJoin/left side_é" + strings.Repeat("x", 300)
	name := kafkatest.Name(t, prefix)
	assert.Regexp(t, `^TestJoin-left-side-[a-z0-9-]{1,60}$`, name)
	assert.NotEqual(t, name, kafkatest.Name(t, prefix))
}

func TestCreateTopicAppliesConfigs(t *testing.T) {
	brokers, topic := kafkatest.Brokers(t), kafkatest.Name(t, "configs")
	kafkatest.CreateTopic(t, brokers, topic, 1, map[string]string{"cleanup.policy": "compact"})
	described, err := kafkatest.Admin(t, brokers).DescribeTopicConfigs(t.Context(), topic)
	require.NoError(t, err)
	configs := make(map[string]string)
	for _, c := range described[0].Configs {
		configs[c.Key] = c.MaybeValue()
	}
	assert.Equal(t, "compact", configs["cleanup.policy"])
}

func TestReadCommittedStopsAtTheStableEnd(t *testing.T) {
	brokers, topic := kafkatest.Brokers(t), kafkatest.Name(t, "read")
	kafkatest.CreateTopic(t, brokers, topic, 3, nil)
	require.Empty(t, kafkatest.ReadCommitted(t, brokers, topic))

	begin := func(value string) *kgo.Client {
		client := kafkatest.NewClient(t, brokers,
			kgo.TransactionalID(kafkatest.Name(t, value)), kgo.RecordPartitioner(kgo.ManualPartitioner()))
		t.Cleanup(client.Close)
		require.NoError(t, client.BeginTransaction())
		require.NoError(t, client.ProduceSync(t.Context(), &kgo.Record{Topic: topic, Value: []byte(value)}).FirstErr())
		return client
	}
	expect := func(want ...string) {
		t.Helper()
		var got []string
		for deadline := time.Now().Add(time.Minute); len(got) < len(want) && time.Now().Before(deadline); {
			got = nil
			for _, r := range kafkatest.ReadCommitted(t, brokers, topic) {
				got = append(got, string(r.Value))
			}
		}
		require.Equal(t, want, got)
	}

	kafkatest.Produce(t, brokers, &kgo.Record{Topic: topic, Partition: 2, Value: []byte("plain")})
	require.NoError(t, begin("committed").EndTransaction(t.Context(), kgo.TryCommit))
	expect("committed", "plain")

	// The stable end now follows an aborted record whose marker lies beyond it.
	aborted, open := begin("aborted"), begin("open")
	require.NoError(t, aborted.EndTransaction(t.Context(), kgo.TryAbort))
	expect("committed", "plain")

	require.NoError(t, open.EndTransaction(t.Context(), kgo.TryCommit))
	expect("committed", "open", "plain")
}

// The controller confirms a deletion before the brokers have heard of it, and a busy one goes on serving the old topic.
func TestATopicMadeAnewTakesTheNextRecord(t *testing.T) {
	brokers, topic, large := kafkatest.Brokers(t), kafkatest.Name(t, "anew"), kafkatest.Name(t, "large")
	admin := kafkatest.Admin(t, brokers)
	kafkatest.CreateTopic(t, brokers, topic, 1, nil)
	kafkatest.Produce(t, brokers, &kgo.Record{Topic: topic, Value: []byte("old")})

	// Making these logs keeps the broker busy.
	_, err := admin.CreateTopic(t.Context(), 300, 1, nil, large)
	require.NoError(t, err)
	_, err = admin.DeleteTopic(t.Context(), topic)
	require.NoError(t, err)
	kafkatest.CreateTopic(t, brokers, topic, 1, nil)

	record := &kgo.Record{Topic: topic, Value: []byte("new")}
	kafkatest.Produce(t, brokers, record)
	assert.Zero(t, record.Offset)
	_, err = admin.DeleteTopic(t.Context(), large)
	require.NoError(t, err)
}
