package kafkatest

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const patience = time.Minute

// Admin returns an administrative client that lasts until the test's cleanup.
func Admin(t testing.TB, brokers []string) *kadm.Client {
	t.Helper()
	client := NewClient(t, brokers)
	t.Cleanup(client.Close)
	return kadm.NewClient(client)
}

// CreateTopic creates a topic with the cluster's default replication, and
// returns once every live broker knows it and every partition's leader answers.
// That goes for a name that a deleted topic had, too. configs may be nil.
func CreateTopic(t testing.TB, brokers []string, name string, partitions int32, configs map[string]string) {
	t.Helper()
	client := NewClient(t, brokers)
	defer client.Close()
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()

	values := make(map[string]*string, len(configs))
	for key, value := range configs {
		values[key] = &value
	}
	var created kadm.CreateTopicResponse
	var err error
	require.NoError(t, retry(ctx, func() error {
		// A broker with ZooKeeper keeps the name taken for a while after it has confirmed a deletion.
		if created, err = kadm.NewClient(client).CreateTopic(ctx, partitions, -1, values, name); errors.Is(err, kerr.TopicAlreadyExists) {
			return err
		}
		return nil
	}), "create topic %s", name)
	require.NoError(t, err, "create topic %s", name)

	require.NoError(t, retry(ctx, func() error {
		// Asked afresh each time, as a killed broker is listed until it is fenced.
		live, err := (&kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{}}).RequestWith(ctx, client)
		if err != nil {
			return err
		}
		for _, b := range live.Brokers {
			if err := serves(ctx, client, b.NodeID, created); err != nil {
				return err
			}
		}
		ends, err := stableEnds(ctx, client, name)
		if err == nil && len(ends) != int(partitions) {
			return fmt.Errorf("%d of %d partitions answer", len(ends), partitions)
		}
		return err
	}), "wait for topic %s", name)
}

// serves fails while a broker has no topic of that name, or still has an earlier one. It updates its metadata first
// and its logs after, and only a fetch names the log by its id.
func serves(ctx context.Context, client *kgo.Client, id int32, created kadm.CreateTopicResponse) error {
	broker := client.Broker(int(id))
	topic, err := describe(ctx, broker, created.Topic)
	if err != nil {
		return err
	}
	// Kafka has topic ids from 2.8 on.
	if created.ID != (kadm.TopicID{}) && topic.TopicID != created.ID {
		return fmt.Errorf("broker %d still has an earlier topic of that name", id)
	}
	for _, p := range topic.Partitions {
		if p.Leader == id {
			_, _, err := fetch(ctx, broker, topic, p.Partition, 0)
			return err
		}
	}
	return nil
}

// Produce writes each record to the topic and partition that it names, outside
// any transaction, and returns once all are acknowledged. Order is kept within
// a partition, and each record's Offset is filled in.
func Produce(t testing.TB, brokers []string, records ...*kgo.Record) {
	t.Helper()
	client := NewClient(t, brokers, kgo.RecordPartitioner(kgo.ManualPartitioner()))
	defer client.Close()
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	for _, r := range records {
		// kgo leaves its context in a record, which would fail a second use.
		r.Context = ctx
	}
	require.NoError(t, client.ProduceSync(ctx, records...).FirstErr(), "produce")
}

// NewClient returns a franz-go client for the caller to close. By default one waits five seconds to
// retry a write, as it must when a transaction begins before the last one's markers are written.
func NewClient(t testing.TB, brokers []string, options ...kgo.Opt) *kgo.Client {
	t.Helper()
	client, err := kgo.NewClient(append([]kgo.Opt{
		kgo.SeedBrokers(brokers...),
		kgo.MetadataMinAge(20 * time.Millisecond),
	}, options...)...)
	require.NoError(t, err)
	return client
}

// retry calls try until it succeeds or ctx ends. A real cluster refuses
// requests for a moment after a topic is created or a leader moves.
func retry(ctx context.Context, try func() error) error {
	for {
		err := try()
		if err == nil {
			return nil
		}
		select {
		case <-ctx.Done():
			return errors.Join(err, ctx.Err())
		case <-time.After(25 * time.Millisecond):
		}
	}
}
