// Package produce encodes and places the typed records that a user writes from outside a topology.
package produce

import (
	"fmt"
	"sync/atomic"
	"time"

	"github.com/kappa/kappa/internal/base/eventtime"
	"github.com/kappa/kappa/internal/graph/flow"
	"github.com/kappa/kappa/internal/graph/plan"
	"github.com/kappa/kappa/internal/kafka/outbox"
	"github.com/kappa/kappa/internal/kafka/wire"
	"github.com/kappa/kappa/processor"
	"github.com/kappa/kappa/serde"
)

// Records are bound for one topic.
type Records[K, V any] struct {
	Topic   plan.Topic[K, V]
	Records []processor.Record[K, V]
	// Partition, if valid, is where they all go, whatever their keys.
	Partition serde.Optional[int32]
	// Tombstones says that their values are null.
	Tombstones bool
}

// Tombstones returns a record with a null value for each key.
func Tombstones[K, V any](topic plan.Topic[K, V], keys []K) Records[K, V] {
	records := make([]processor.Record[K, V], len(keys))
	for i, key := range keys {
		records[i].Key = key
	}
	return Records[K, V]{Topic: topic, Records: records, Tombstones: true}
}

// AddTo queues the records. turn spreads those without keys over the partitions. After an error,
// the outbox may have some of them.
func (rs Records[K, V]) AddTo(box *outbox.Outbox, turn *atomic.Uint32) error {
	topic, err := box.Topic(rs.Topic.Name)
	if err != nil {
		return err
	}
	if rs.Partition.Value < 0 || rs.Partition.Value >= topic.Partitions {
		return fmt.Errorf("topic %s has partitions 0 to %d, and no partition %d", topic.Name, topic.Partitions-1, rs.Partition.Value)
	}
	now, placement := time.Now().UnixMilli(), flow.NewPlacement(rs.Topic.Partitioner, rs.Topic.Keys)
	for i := range rs.Records {
		r, err := rs.Encode(&rs.Records[i], now)
		to := rs.Partition.Value
		switch {
		case err != nil || rs.Partition.Valid:
		case r.Key != nil:
			to, err = placement.Partition(r.Key, topic.Partitions)
		default:
			to = int32((turn.Add(1) - 1) % uint32(topic.Partitions))
		}
		if err == nil {
			topic.Stamp(&r, now)
			err = topic.Add(to, &r)
		}
		if err != nil {
			return fmt.Errorf("record %d for topic %s: %w", i, topic.Name, err)
		}
	}
	return nil
}

// Encode returns a record, which need not be among them, as it would be written at the time now.
func (rs Records[K, V]) Encode(rec *processor.Record[K, V], now int64) (r wire.Record, err error) {
	r = wire.Record{Headers: rec.Headers, Time: now}
	if !rec.Time.IsZero() && !rs.Topic.StampNow {
		if r.Time, err = eventtime.Millis("its time", rec.Time); err != nil {
			return r, err
		}
	}
	if !rec.NullKey {
		if r.Key, err = encode(rs.Topic.Keys, rec.Key, serde.Context{Topic: rs.Topic.Name, IsKey: true, Headers: rec.Headers}); err != nil {
			return r, fmt.Errorf("encoding the key: %w", err)
		}
	}
	if !rs.Tombstones {
		if r.Value, err = encode(rs.Topic.Values, rec.Value, serde.Context{Topic: rs.Topic.Name, Headers: rec.Headers}); err != nil {
			return r, fmt.Errorf("encoding the value: %w", err)
		}
	}
	return r, nil
}

// encode returns nil only for a null.
func encode[T any](s serde.Serde[T], v T, ctx serde.Context) ([]byte, error) {
	if nulls, ok := s.(serde.NullAware[T]); ok && nulls.IsNull(v) {
		return nil, nil
	}
	return s.Append(&ctx, []byte{}, v)
}
