package sink

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/kappa/kappa/internal/base/retry"
	"github.com/kappa/kappa/internal/base/usercode"
	"github.com/kappa/kappa/internal/base/wake"
	"github.com/kappa/kappa/internal/kafka"
	"github.com/kappa/kappa/internal/kafka/wire"
	"github.com/kappa/kappa/serde"
)

const (
	commitTimeout = 2 * time.Second
	warnEvery     = 10 * time.Second
)

// claim is an instance's hold on one partition, in one generation. One goroutine uses it.
type claim struct {
	*instance
	part    wire.Partition
	member  kafka.Member
	fetcher *kafka.Fetcher
	// ready is raised when the fetcher may have something for the partition.
	ready  wake.Signal
	warned time.Time
	// end is the last stable offset in the latest fetch, or nil. Status reads it.
	end atomic.Pointer[int64]
	// owed says that the last commit has to be repeated.
	owed bool
	// committed is the last position that was given to commit, and copied the last that went to the backup.
	committed, copied string
	copiedAt          time.Time
}

// commit sets the group's offset, even if ctx has just ended. A failure sets c.owed,
// unless the generation is over and the partition's next owner will commit.
func (c *claim) commit(ctx context.Context, at position) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), commitTimeout)
	defer cancel()
	c.committed = at.String()
	err := c.client.CommitOffsetsAs(ctx, c.group, c.member, map[wire.Partition]wire.Offset{c.part: {Next: at.Next, Metadata: c.committed}})
	if c.owed = err != nil && !kafka.Superseded(err); c.owed {
		c.warn("could not commit the sink's group offset; going on", err)
	}
}

// warn logs at most once in warnEvery.
func (c *claim) warn(message string, err error) {
	if time.Since(c.warned) >= warnEvery {
		c.warned = time.Now()
		c.log.Warn(message, "topic", c.topic, "partition", c.part.Index, "error", err)
	}
}

// attempt calls the user's code once. A timeout comes back as [serde.ErrTryAgain].
func (c *claim) attempt(ctx context.Context, call func(context.Context) error) error {
	limited, cancel := context.WithTimeout(ctx, c.Timeout)
	defer cancel()
	err := usercode.Do(func() error { return call(limited) })
	// A socket that was given the deadline may notice it before the context does.
	if deadline, _ := limited.Deadline(); err != nil && !time.Now().Before(deadline) {
		return fmt.Errorf("%w: no answer within Options.Timeout, %v: %w", serde.ErrTryAgain, c.Timeout, err)
	}
	return err
}

var whileHeldUp = retry.Policy{Least: 20 * time.Millisecond, Most: 5 * time.Second}

// retry repeats a call while it asks for that.
func (c *claim) retry(ctx context.Context, call func() error) error {
	var held *retry.HoldUp
	defer func() { c.board.holdUps.End(held) }()
	for {
		err := call()
		switch {
		case err == nil:
			return nil
		case ctx.Err() != nil:
			return ctx.Err()
		case !errors.Is(err, serde.ErrTryAgain):
			return err
		}
		held = c.board.holdUps.Note(held, err)
		c.warn("the sink is held up; retrying", err)
		if err := whileHeldUp.Wait(ctx, held.Since); err != nil {
			return err
		}
	}
}
