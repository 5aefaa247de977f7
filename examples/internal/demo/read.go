package demo

import (
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kappa/kappa/serde"
)

// ReadTable returns the last committed value of each key in a topic. A tombstone
// removes its key.
func ReadTable[K comparable, V any](ctx context.Context, c *Cluster, topic string, keys serde.Serde[K], values serde.Serde[V]) (map[K]V, error) {
	table := map[K]V{}
	err := c.Read(ctx, topic, func(rawKey, rawValue []byte) error {
		key, err := keys.Decode(&serde.Context{Topic: topic, IsKey: true}, rawKey)
		if err != nil {
			return err
		}
		if rawValue == nil {
			delete(table, key)
			return nil
		}
		table[key], err = values.Decode(&serde.Context{Topic: topic}, rawValue)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("reading topic %s: %w", topic, err)
	}
	return table, nil
}

// ReadValues returns the values of a topic's committed records, in order within a
// partition.
func ReadValues[V any](ctx context.Context, c *Cluster, topic string, values serde.Serde[V]) ([]V, error) {
	var all []V
	err := c.Read(ctx, topic, func(_, raw []byte) error {
		value, err := values.Decode(&serde.Context{Topic: topic}, raw)
		all = append(all, value)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("reading topic %s: %w", topic, err)
	}
	return all, nil
}

// Read calls visit with each committed record of a topic whose writers have
// finished, in order within a partition. A null is nil.
func (c *Cluster) Read(ctx context.Context, topic string, visit func(key, value []byte) error) error {
	ends, err := c.admin.ListEndOffsets(ctx, topic)
	if err = errors.Join(err, ends.Error()); err != nil {
		return err
	}
	unread := map[int32]int64{}
	ends.Each(func(end kadm.ListedOffset) {
		if end.Offset > 0 {
			unread[end.Partition] = end.Offset
		}
	})
	// A partition's last offset is a transaction's marker, so only a reader that
	// sees markers can tell that it is at the end.
	client, err := kgo.NewClient(kgo.SeedBrokers(c.config.Brokers...), kgo.ConsumeTopics(topic),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords())
	if err != nil {
		return err
	}
	defer client.Close()
	for len(unread) > 0 {
		fetches := client.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			return err
		}
		for r := range fetches.RecordsAll() {
			if !r.Attrs.IsControl() {
				if err := visit(r.Key, r.Value); err != nil {
					return fmt.Errorf("partition %d, offset %d: %w", r.Partition, r.Offset, err)
				}
			}
			if r.Offset+1 >= unread[r.Partition] {
				delete(unread, r.Partition)
			}
		}
	}
	return nil
}
