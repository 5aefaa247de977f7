package sink

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/kappa/kappa/internal/kafka"
	"github.com/kappa/kappa/internal/kafka/wire"
	"github.com/kappa/kappa/internal/runtime/topics"
)

// backup is a compacted topic with a recent copy of each of a delivery's positions. Kafka removes
// the offsets of a group that has been stopped for a week. Without the copy the sink would take
// itself for a new one: it would send everything again, and not notice what retention has removed.
type backup struct {
	client *kafka.Client
	writer *kafka.Writer
	part   wire.Partition
}

func openBackup(ctx context.Context, client *kafka.Client, spec kafka.TopicSpec) (*backup, error) {
	if err := topics.EnsureCompacted(ctx, client, spec); err != nil {
		return nil, fmt.Errorf("the sink %w", err)
	}
	writer, err := client.NewWriter(ctx)
	return &backup{client, writer, wire.Partition{Topic: spec.Name}}, err
}

// load returns a partition's last copy, or "".
func (b *backup) load(ctx context.Context, partition int32) (stored string, _ error) {
	ends, err := b.client.HighWatermarks(ctx, []wire.Partition{b.part})
	if err != nil {
		return "", err
	}
	key := strconv.Itoa(int(partition))
	err = b.client.Read(ctx, b.part, 0, ends[b.part], func(c kafka.Chunk) error {
		for _, r := range c.Records {
			if string(r.Key) == key {
				stored = string(r.Value)
			}
		}
		return nil
	})
	return stored, err
}

func (b *backup) save(ctx context.Context, partition int32, stored string) error {
	record := wire.Record{Key: []byte(strconv.Itoa(int(partition))), Value: []byte(stored), Time: time.Now().UnixMilli()}
	if _, err := b.writer.Write(ctx, []wire.Batch{{Partition: b.part, Records: []wire.Record{record}}}); err != nil {
		return fmt.Errorf("copying the position to %s: %w", b.part.Topic, err)
	}
	return nil
}

// backUp copies the last position that was committed, if the sink keeps copies and the last is older than age.
func (c *claim) backUp(ctx context.Context, age time.Duration) error {
	if c.backup == nil || c.committed == c.copied || time.Since(c.copiedAt) < age {
		return nil
	}
	if err := c.backup.save(ctx, c.part.Index, c.committed); err != nil {
		return err
	}
	c.copied, c.copiedAt = c.committed, time.Now()
	return nil
}
