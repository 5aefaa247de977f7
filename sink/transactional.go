package sink

import (
	"context"
	"errors"
	"fmt"

	"github.com/kappa/kappa/internal/wire"
	"github.com/kappa/kappa/processor"
	"github.com/kappa/kappa/serde"
)

// transactional is the destination of [Run].
type transactional[K, V any] struct{ target Target[K, V] }

func (transactional[K, V]) identify(*claim, *wire.Record) string { return "" }

func (t transactional[K, V]) load(ctx context.Context, c *claim) (stored string, err error) {
	err = c.retry(ctx, func() error {
		return c.attempt(ctx, func(ctx context.Context) (err error) {
			stored, err = t.target.Position(ctx, c.name, c.part.Index)
			return err
		})
	})
	if err != nil {
		return "", fmt.Errorf("reading the position of %v: %w", c.part, err)
	}
	return stored, nil
}

func (t transactional[K, V]) write(ctx context.Context, c *claim, b Batch[K, V]) (string, error) {
	stored := b.To
	err := c.retry(ctx, func() error {
		failure := c.attempt(ctx, func(ctx context.Context) error { return t.target.Write(ctx, b) })
		if !errors.Is(failure, serde.ErrTryAgain) {
			return failure
		}
		// The write may have happened, or another instance's.
		now, err := t.load(ctx, c)
		if err == nil && now == b.From {
			return failure
		}
		stored = now
		return err
	})
	if n := len(b.Records); err != nil && n > 0 && !errors.As(err, new(*processor.RecordError)) {
		err = fmt.Errorf("writing offsets %d to %d of %v: %w", b.Records[0].Offset, b.Records[n-1].Offset, c.part, err)
	}
	return stored, err
}
