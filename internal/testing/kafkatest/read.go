package kafkatest

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// ReadCommitted returns the topic's committed records up to its present stable
// end, ordered by partition and then offset. It waits for the topic to exist.
// Kafka moves the stable end shortly after a commit returns, so poll for a
// result that has just been committed.
func ReadCommitted(t testing.TB, brokers []string, topic string) []*kgo.Record {
	t.Helper()
	client := NewClient(t, brokers)
	defer client.Close()
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()

	var records []*kgo.Record
	require.NoError(t, retry(ctx, func() (err error) {
		records, err = readTopic(ctx, client, topic)
		return err
	}), "read topic %s", topic)
	return records
}

func readTopic(ctx context.Context, client *kgo.Client, name string) ([]*kgo.Record, error) {
	topic, err := describe(ctx, client, name)
	if err != nil {
		return nil, err
	}
	starts, err := kadm.NewClient(client).ListStartOffsets(ctx, name)
	if err != nil {
		return nil, err
	}
	if err := starts.Error(); err != nil {
		return nil, err
	}
	ends, err := stableEnds(ctx, client, name)
	if err != nil {
		return nil, err
	}
	leaders := make(map[int32]int32)
	for _, p := range topic.Partitions {
		leaders[p.Partition] = p.Leader
	}

	var records []*kgo.Record
	for _, partition := range slices.Sorted(maps.Keys(leaders)) {
		leader := client.Broker(int(leaders[partition]))
		end := ends[partition].Offset
		for offset := starts[name][partition].Offset; offset < end; {
			var batch []*kgo.Record
			if batch, offset, err = fetch(ctx, leader, topic, partition, offset); err != nil {
				return nil, err
			}
			records = append(records, slices.DeleteFunc(batch, func(r *kgo.Record) bool { return r.Offset >= end })...)
		}
	}
	return records, nil
}

// fetch returns committed records from offset on, and the offset to ask for
// next. A consumer would hide that offset, and with it whether the rest of the
// partition holds only markers and aborted records.
func fetch(ctx context.Context, leader kmsg.Requestor, topic kmsg.MetadataResponseTopic, partition int32, offset int64) ([]*kgo.Record, int64, error) {
	p := kmsg.NewFetchRequestTopicPartition()
	p.Partition, p.FetchOffset, p.PartitionMaxBytes = partition, offset, 8<<20
	request := kmsg.NewPtrFetchRequest()
	request.IsolationLevel = 1 // read committed
	request.Topics = []kmsg.FetchRequestTopic{{
		Topic: *topic.Topic, TopicID: topic.TopicID, Partitions: []kmsg.FetchRequestTopicPartition{p},
	}}
	response, err := request.RequestWith(ctx, leader)
	if err != nil {
		return nil, 0, err
	}
	if len(response.Topics) != 1 || len(response.Topics[0].Partitions) != 1 {
		return nil, 0, fmt.Errorf("no answer for partition %d (error code %d)", partition, response.ErrorCode)
	}
	fetched, next := kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{
		Topic: *topic.Topic, Partition: partition, Offset: offset, IsolationLevel: kgo.ReadCommitted(),
	}, &response.Topics[0].Partitions[0], kgo.DefaultDecompressor(), nil)
	return fetched.Records, next, fetched.Err
}

func describe(ctx context.Context, broker kmsg.Requestor, topic string) (kmsg.MetadataResponseTopic, error) {
	request := kmsg.NewPtrMetadataRequest()
	request.Topics = []kmsg.MetadataRequestTopic{{Topic: &topic}}
	response, err := request.RequestWith(ctx, broker)
	if err != nil {
		return kmsg.MetadataResponseTopic{}, err
	}
	return response.Topics[0], kerr.ErrorForCode(response.Topics[0].ErrorCode)
}

func stableEnds(ctx context.Context, client *kgo.Client, topic string) (map[int32]kadm.ListedOffset, error) {
	ends, err := kadm.NewClient(client).ListCommittedOffsets(ctx, topic)
	if err != nil {
		return nil, err
	}
	return ends[topic], ends.Error()
}
