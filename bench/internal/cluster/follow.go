package cluster

import (
	"context"
	"errors"
	"iter"
	"maps"
	"time"

	"github.com/kappa/kappa/bench/internal/input"
	"github.com/kappa/kappa/internal/kafka"
	"github.com/kappa/kappa/internal/kafka/wire"
)

// Offsets is a position in each partition of some topics.
type Offsets = map[wire.Partition]int64

// Sum adds offsets up.
func Sum(offsets Offsets) (total int64) {
	for _, offset := range offsets {
		total += offset
	}
	return total
}

// Poll is the shortest time between two questions to the broker.
const Poll = 10 * time.Millisecond

// Sleep waits, unless ctx ends first.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(d):
		return nil
	}
}

// Consumed returns a group's committed offsets in some topics.
func (c *Cluster) Consumed(ctx context.Context, group string, topics []string) (Offsets, error) {
	committed, err := c.client.GroupOffsets(ctx, group, false)
	offsets := Offsets{}
	for _, p := range partitionsOf(topics...) {
		offsets[p] = max(committed[p].Next, 0)
	}
	return offsets, err
}

// Records yields an input's records before some offsets, a partition at a time. Their bytes must not be kept.
func (c *Cluster) Records(ctx context.Context, in input.Input, until Offsets, failure *error) iter.Seq[input.Record] {
	return func(yield func(input.Record) bool) {
		more := true
		for i, name := range in.Names() {
			for _, p := range partitionsOf(name) {
				*failure = errors.Join(*failure, c.read(ctx, p, 0, until[p], func(r *wire.Record) {
					more = more && yield(input.Record{Topic: in.Topics[i], Key: r.Key, Value: r.Value, Time: r.Time})
				}))
			}
		}
	}
}

// AwaitConsumed waits until a group has committed all of its sources and of its repartition topics.
// It asks rarely while the end is far, so that a slow job's broker is not charged for the asking.
func (c *Cluster) AwaitConsumed(ctx context.Context, group string, sources []string, commit time.Duration) error {
	parts, began := partitionsOf(sources...), time.Now()
	ends, err := c.client.HighWatermarks(ctx, parts)
	if err != nil {
		return err
	}
	for {
		committed, err := c.client.GroupOffsets(ctx, group, false)
		if err != nil {
			return err
		}
		var done int64
		for _, p := range parts {
			done += max(committed[p].Next, 0)
		}
		pause := 5 * Poll
		if left := Sum(ends) - done; left <= 0 {
			if drained, err := c.drained(ctx, group, committed); drained || err != nil {
				return err
			}
			pause = 2 * Poll
		} else if done > 0 {
			expected := time.Duration(float64(time.Since(began)) * float64(left) / float64(done))
			pause = min(max((expected-commit)/4, Poll), time.Second/2)
		}
		if err := Sleep(ctx, pause); err != nil {
			return err
		}
	}
}

// maxMarkers is more than the transaction markers that can follow a partition's last record.
const maxMarkers = 16

// drained reports whether the repartition topics have no record beyond offsets that were read before the call.
func (c *Cluster) drained(ctx context.Context, group string, committed map[wire.Partition]wire.Offset) (bool, error) {
	topics, err := c.topics(ctx, group, "-repartition")
	if err != nil || len(topics) == 0 {
		return err == nil, err
	}
	ends, err := c.client.HighWatermarks(ctx, partitionsOf(topics...))
	if err != nil {
		return false, err
	}
	for p, end := range ends {
		if end-max(committed[p].Next, 0) > maxMarkers {
			return false, nil
		}
	}
	stable, err := c.client.StableOffsets(ctx, partitionsOf(topics...))
	if err != nil || !maps.Equal(stable, ends) {
		return false, err
	}
	unread := 0
	for p, end := range ends {
		if err := c.read(ctx, p, max(committed[p].Next, 0), end, func(*wire.Record) { unread++ }); err != nil {
			return false, err
		}
	}
	return unread == 0, nil
}

// Committed returns the offsets up to which a topic's transactions have ended.
func (c *Cluster) Committed(ctx context.Context, topic string) (Offsets, error) {
	return c.client.StableOffsets(ctx, partitionsOf(topic))
}

// AwaitOutput waits until a topic has n committed records and transaction markers, asking after each pause.
func (c *Cluster) AwaitOutput(ctx context.Context, topic string, n int, pause time.Duration) error {
	for {
		if ends, err := c.Committed(ctx, topic); err != nil || Sum(ends) >= int64(n) {
			return err
		}
		if err := Sleep(ctx, pause); err != nil {
			return err
		}
	}
}

// Read shows the committed records between two positions to see, which must not keep their bytes.
func (c *Cluster) Read(ctx context.Context, from, until Offsets, see func(key, value []byte)) error {
	for p, end := range until {
		if err := c.read(ctx, p, from[p], end, func(r *wire.Record) { see(r.Key, r.Value) }); err != nil {
			return err
		}
	}
	return nil
}

func (c *Cluster) read(ctx context.Context, p wire.Partition, from, until int64, see func(*wire.Record)) error {
	if from >= until {
		return nil
	}
	return c.client.Read(ctx, p, from, until, func(chunk kafka.Chunk) error {
		for i := range chunk.Records {
			see(&chunk.Records[i])
		}
		chunk.Recycle()
		return nil
	})
}
