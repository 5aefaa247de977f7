package sink

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/kappa/kappa"
	"github.com/kappa/kappa/internal/kafka"
	"github.com/kappa/kappa/internal/kafka/wire"
	"github.com/kappa/kappa/internal/runtime/consume"
	"github.com/kappa/kappa/internal/tool/sinkformat"
)

// destination is where records go and positions are kept. Its methods wait out outages.
type destination[K, V any] interface {
	// load returns the stored position, or "".
	load(ctx context.Context, c *claim) (string, error)
	// confirm returns the position that is stored, given the one that should be.
	confirm(ctx context.Context, c *claim, stored string) (string, error)
	// mirrors reports whether a record replaces its key's row, and so can be written again.
	mirrors() bool
	// write takes the records that lie between two positions, and returns the position that is
	// stored afterwards. That is not to if another instance came first.
	write(ctx context.Context, c *claim, from string, to position, records []Record[K, V]) (string, error)
	// identify returns a record's idempotency key, if the destination has a use for one.
	identify(c *claim, r *wire.Record) string
}

// pump moves one partition's records to a destination.
type pump[K, V any] struct {
	*claim
	to         destination[K, V]
	reader     reader[K, V]
	tombstones consume.Tombstones
}

// run returns only with an error, which may be that of ctx.
func (p *pump[K, V]) run(ctx context.Context) error {
	defer func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), commitTimeout)
		defer cancel()
		_ = p.backUp(ctx, 0) // An older copy only repeats more.
	}()
	stored, err := p.to.load(ctx, p.claim)
	for err == nil {
		if stored == "" {
			if stored, err = p.checkLost(ctx); err != nil {
				break
			}
		}
		stored, err = p.follow(ctx, stored)
	}
	return err
}

// checkLost is for a destination without a position. It fails if there was one, and to copy the
// partition again would not make the target right. It returns a position that has been stored meanwhile.
func (p *pump[K, V]) checkLost(ctx context.Context) (string, error) {
	offsets, err := p.client.CommittedOffsets(ctx, p.group, []wire.Partition{p.part}, false)
	if err != nil {
		return "", err
	}
	// What is no position counts as offset 0.
	last, _ := sinkformat.ParsePosition(cmp.Or(p.committed, offsets[p.part].Metadata))
	if last.Next <= 0 {
		return "", nil
	}
	// The offset may be that of another instance's first batch.
	if stored, err := p.to.load(ctx, p.claim); err != nil || stored != "" {
		return stored, err
	}
	lost := fmt.Sprintf("the target has lost its position in %v, which had reached offset %d", p.part, last.Next)
	if !p.to.mirrors() {
		return "", fmt.Errorf("%s, and to start again would double the records that it still has; restore the positions, "+
			"or empty the target and delete the consumer group %s", lost, p.group)
	}
	start, err := p.beginning(ctx, nil)
	if err != nil {
		return "", err
	}
	if start.Next > 0 && !p.skipLost {
		return "", fmt.Errorf("%w: %s, and the topic has nothing before offset %d to fill it from; restore the target, "+
			"or give the topic WithSkipLostInput to copy what is left", kappa.ErrInputLost, lost, start.Next)
	}
	p.log.Warn("the target has lost its position; starting from the beginning of the topic", "topic", p.topic, "partition", p.part.Index)
	return "", nil
}

// follow writes batch after batch from a stored position. If it finds another position
// stored than the one that it left, it returns that.
func (p *pump[K, V]) follow(ctx context.Context, stored string) (string, error) {
	at, err := p.resume(ctx, stored)
	if err != nil {
		return "", err
	}
	if !p.skipLost && p.to.mirrors() {
		p.tombstones = consume.Tombstones{Client: p.client, Partition: p.part, Life: p.tombstoneLife, Pause: p.session}
	}
	if err := p.checkTombstones(ctx, &at); err != nil {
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
		} else if stored, err = p.to.confirm(ctx, p.claim, stored); err != nil || stored != to {
			// While there is nothing to write, only asking shows that a target has gone back in time.
			return stored, err
		}
		p.board.reach(p.claim, at.Next)
		p.commit(ctx, at)
		if err := p.backUp(ctx, p.session); err != nil {
			return "", err
		}

		switch {
		case obstacle == nil:
			records, obstacle = p.reader.collect(ctx)
			if err := p.checkTombstones(ctx, &at); err != nil {
				return p.unlessMoved(ctx, stored, err)
			}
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
		case errors.Is(obstacle, kafka.ErrUnknownTopic):
			return "", fmt.Errorf("%w: %s was deleted while the sink read it; if it is made again, give the sink a new Options.Name", kappa.ErrMissingTopic, p.topic)
		default:
			return "", obstacle
		}
	}
	return "", ctx.Err()
}

// checkTombstones fails if a deleted row could stay in the target for ever.
func (p *pump[K, V]) checkTombstones(ctx context.Context, at *position) error {
	err := p.tombstones.Check(ctx, at.Next, &at.Checked, kappa.ErrInputLost)
	if errors.Is(err, kappa.ErrInputLost) {
		err = fmt.Errorf("%w in the target; empty the target and give the sink a new Options.Name, or give the topic WithSkipLostInput to keep such rows", err)
	}
	return err
}

// unlessMoved returns the failure, unless another instance has moved the position, which it then returns.
func (p *pump[K, V]) unlessMoved(ctx context.Context, stored string, failure error) (string, error) {
	if now, err := p.to.load(ctx, p.claim); err != nil || now != stored {
		return now, err
	}
	return "", failure
}
