package sink

import (
	"context"
	"errors"

	"github.com/kappa/kappa/internal/kafka"
	"github.com/kappa/kappa/internal/wire"
)

// destination is where records go and positions are kept. Its methods wait out outages.
type destination[K, V any] interface {
	// load returns the stored position, or "".
	load(ctx context.Context, c *claim) (string, error)
	// write takes the records that lie between two positions, and returns the position that is
	// stored afterwards. That is not to if another instance came first.
	write(ctx context.Context, c *claim, from string, to position, records []Record[K, V]) (string, error)
	// identify returns a record's idempotency key, if the destination has a use for one.
	identify(c *claim, r *wire.Record) string
}

// pump moves one partition's records to a destination.
type pump[K, V any] struct {
	*claim
	to     destination[K, V]
	reader reader[K, V]
}

// run returns only with an error, which may be that of ctx.
func (p *pump[K, V]) run(ctx context.Context) error {
	stored, err := p.to.load(ctx, p.claim)
	for err == nil {
		if stored, err = p.follow(ctx, stored); err == nil && stored == "" {
			p.log.Warn("the target has lost its position; starting from the beginning of the topic", "topic", p.topic, "partition", p.part.Index)
		}
	}
	return err
}

// follow writes batch after batch from a stored position. If it finds another position
// stored than the one that it left, it returns that.
func (p *pump[K, V]) follow(ctx context.Context, stored string) (string, error) {
	at, err := p.resume(ctx, stored)
	if err != nil {
		return "", err
	}
	p.reader.seek(at.Next)
	p.board.reach(p.claim, at.Next)
	var records []Record[K, V]
	var obstacle error
	for ctx.Err() == nil {
		// A position is written even without records: a first one shuts out an earlier version, and
		// one that stayed before a transaction's marker would take its removal for lost input.
		if to := at.String(); to != stored {
			if stored, err = p.to.write(ctx, p.claim, stored, at, records); err != nil || stored != to {
				return stored, err
			}
		}
		p.board.reach(p.claim, at.Next)
		p.commit(ctx, at)

		switch {
		case obstacle == nil:
			records, obstacle = p.reader.collect(ctx)
			at.Next = p.reader.next
		case errors.Is(obstacle, kafka.ErrOffsetOutOfRange):
			// An instance that was frozen may be behind the log while the target is not.
			if now, err := p.to.load(ctx, p.claim); err != nil || now != stored {
				return now, err
			}
			if at.Next, err = p.reenter(ctx, at.Next); err != nil {
				return "", err
			}
			p.reader.seek(at.Next)
			records, obstacle = nil, nil
		default:
			return "", obstacle
		}
	}
	return "", ctx.Err()
}
