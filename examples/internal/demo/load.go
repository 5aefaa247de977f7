package demo

import (
	"context"
	"errors"
	"iter"

	"github.com/kappa/kappa"
	"github.com/kappa/kappa/examples/internal/events"
	"github.com/kappa/kappa/processor"
	"github.com/kappa/kappa/serde"
	"github.com/kappa/kappa/topology"
)

// loadBytes is how much of the input is held before it is sent.
const loadBytes = 1 << 20

// Load writes event i to partition i mod partitions, with no key, and returns how
// many there were.
func (c *Cluster) Load(ctx context.Context, topic topology.Topic[struct{}, events.Event], partitions int32, source iter.Seq2[events.Event, error]) (int64, error) {
	return load(ctx, c, topic, source, func(e events.Event) (processor.Record[struct{}, events.Event], int32) {
		return processor.Record[struct{}, events.Event]{Value: e, NullKey: true}, int32(e.Index % int64(partitions))
	})
}

// LoadByKey writes each event under its key, to the partition that place gives it, and
// returns how many there were.
func (c *Cluster) LoadByKey(ctx context.Context, topic topology.Topic[serde.Optional[string], events.Event], place func(events.Event) int32, source iter.Seq2[events.Event, error]) (int64, error) {
	return load(ctx, c, topic, source, func(e events.Event) (processor.Record[serde.Optional[string], events.Event], int32) {
		return processor.Record[serde.Optional[string], events.Event]{Key: e.Key, Value: e}, place(e)
	})
}

func load[K any](ctx context.Context, c *Cluster, topic topology.Topic[K, events.Event], source iter.Seq2[events.Event, error],
	address func(events.Event) (processor.Record[K, events.Event], int32),
) (n int64, err error) {
	producer, err := kappa.NewProducer(ctx, topic, c.config)
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, producer.Close()) }()

	pending, size := map[int32][]processor.Record[K, events.Event]{}, 0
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
		record, partition := address(e)
		pending[partition] = append(pending[partition], record)
		n++
		if size += len(e.Line); size >= loadBytes {
			if err := flush(); err != nil {
				return n, err
			}
		}
	}
	return n, flush()
}
