package demo

import (
	"context"
	"errors"

	"github.com/kappa/kappa"
	"github.com/kappa/kappa/processor"
	"github.com/kappa/kappa/topology"
)

// Feed is a topic and what to write to it.
type Feed struct {
	topic string
	write func(context.Context, kappa.Config) error
}

// NewFeed returns a feed of the records, and then of a tombstone for each deleted key.
func NewFeed[K, V any](topic topology.Topic[K, V], records []processor.Record[K, V], deleted ...K) Feed {
	return Feed{topic.Name(), func(ctx context.Context, config kappa.Config) error {
		producer, err := kappa.NewProducer(ctx, topic, config)
		if err != nil {
			return err
		}
		if err = producer.Send(ctx, records...); err == nil && len(deleted) > 0 {
			err = producer.Delete(ctx, deleted...)
		}
		return errors.Join(err, producer.Close())
	}}
}
