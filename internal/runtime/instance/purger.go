package instance

import (
	"context"
	"log/slog"
	"maps"
	"sync"
	"time"

	"github.com/kappa/kappa/internal/graph/plan"
	"github.com/kappa/kappa/internal/kafka"
	"github.com/kappa/kappa/internal/kafka/wire"
	"github.com/kappa/kappa/internal/task"
)

// checkInterval is the most time between two purges of the repartition topics, and between two looks
// for topics that have been deleted or made anew. A shorter session shortens it.
const checkInterval = 15 * time.Second

// purger deletes from repartition topics what has been consumed.
type purger struct {
	client *kafka.Client
	log    *slog.Logger

	mu sync.Mutex
	// consumed has the offsets that are to be purged up to.
	consumed map[wire.Partition]int64
	// repartitions is the set of repartition topics.
	repartitions map[string]bool
	warned       bool
}

func newPurger(client *kafka.Client, p *plan.Plan, log *slog.Logger) *purger {
	c := &purger{client: client, log: log, consumed: map[wire.Partition]int64{}, repartitions: map[string]bool{}}
	for _, sub := range p.Subs {
		for _, in := range sub.Inputs {
			c.repartitions[in.Topic] = in.Writer != nil
		}
	}
	return c
}

func (c *purger) committed(commit *task.Commit) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, t := range commit.Tasks {
		for part, mark := range t.Marks {
			if c.repartitions[part.Topic] && mark.Next > 1 {
				// The last offset stays. A log that is purged to its end has no leader epoch after a crash, and its
				// followers then cut it back to an old high watermark, so that offsets which were read are given out again.
				c.consumed[part] = mark.Next - 1
			}
		}
	}
}

// purge costs only disk space if it fails, so that is a warning, given once, and the
// next purge tries again.
func (c *purger) purge(ctx context.Context) {
	c.mu.Lock()
	consumed := maps.Clone(c.consumed)
	c.mu.Unlock()
	if len(consumed) == 0 {
		return
	}
	if err := c.client.DeleteRecords(ctx, consumed); err != nil {
		if ctx.Err() == nil && !c.warned {
			c.warned = true
			c.log.Warn("cannot purge repartition topics, so they will keep growing", "cause", err)
		}
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	maps.DeleteFunc(c.consumed, func(part wire.Partition, next int64) bool { return consumed[part] == next })
}
