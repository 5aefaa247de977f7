package demo

import (
	"context"
	"errors"
	"iter"

	"github.com/kappa/kappa"
	"github.com/kappa/kappa/examples/internal/events"
	"github.com/kappa/kappa/processor"
	"github.com/kappa/kappa/topology"
)

// loadBytes is how much of the input is held before it is sent.
const loadBytes = 1 << 20

// Load writes event i to partition i mod partitions, with no key, and returns how
// many there were.
func (c *Cluster) Load(ctx context.Context, topic topology.Topic[struct{}, events.Event], partitions int32, source iter.Seq2[events.Event, error]) (n int64, err error) {
	producer, err := kappa.NewProducer(ctx, topic, c.config)
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, producer.Close()) }()

	type record = processor.Record[struct{}, events.Event]
	pending, size := map[int32][]record{}, 0
	flush := func() error {
		for partition, records := range pending {
			if err := producer.SendTo(ctx, partition, records...); err != nil {
				return err
			}
		}
		clear(pending)
		size = 0
		return nil
	}
	for e, err := range source {
		if err != nil {
			return n, err
		}
		e.Index = n
		partition := int32(n % int64(partitions))
		pending[partition] = append(pending[partition], record{Value: e, NullKey: true})
		n++
		if size += len(e.Line); size >= loadBytes {
			if err := flush(); err != nil {
				return n, err
			}
		}
	}
	return n, flush()
}
