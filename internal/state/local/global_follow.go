package local

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/kappa/kappa/internal/base/retry"
	"github.com/kappa/kappa/internal/kafka"
	"github.com/kappa/kappa/internal/kafka/wire"
	"github.com/kappa/kappa/internal/state/global"
)

const (
	// measureInterval is the most time between two looks at a global table's starts and ends, and
	// measureTimeout the most that one of them holds up its records.
	measureInterval = 2 * time.Second
	measureTimeout  = 2 * time.Second
	// leastTombstoneLife holds whatever delete.retention.ms says: a tombstone goes only in the second
	// cleaning of a closed segment.
	leastTombstoneLife = time.Second
	// maxDeletes is how many are read before the copy forgets those that are older than deleteLife.
	maxDeletes = 100_000
	deleteLife = 10 * time.Minute
)

// ErrGlobalOutrun says that a copy has to be built again from its topic.
var ErrGlobalOutrun = errors.New("the topic may have dropped records that this instance had yet to read")

// Global keeps one global table equal to what its topic holds, which is what a new instance would load.
type Global struct {
	Table *global.Table
	cfg   GlobalConfig
	parts []wire.Partition
	at    globalCheckpoint
	// goal is the last look at the topic, or nil once the copy has come that far.
	goal *extent
	// trimmed has the offsets before which the copy has no row.
	trimmed []int64
	// origin has the offsets that a load from nothing began at, until it is over.
	origin []int64
	// confirmed is at.Time, for other goroutines.
	confirmed atomic.Int64
	// read is how many records have been applied.
	read int
}

// extent is where a topic's partitions started and ended, at or after a time in milliseconds.
type extent struct {
	time         int64
	starts, ends []int64
}

// measure asks for the starts first. Whatever has replaced a record before them is then within the ends.
func (g *Global) measure(ctx context.Context) (*extent, error) {
	e := &extent{time: time.Now().UnixMilli()}
	starts, err := g.cfg.Client.StartOffsets(ctx, g.parts)
	if err != nil {
		return nil, err
	}
	ends, err := g.cfg.Client.HighWatermarks(ctx, g.parts)
	if err != nil {
		return nil, err
	}
	for _, p := range g.parts {
		e.starts, e.ends = append(e.starts, starts[p]), append(e.ends, ends[p])
	}
	return e, nil
}

func (g *Global) tombstoneLife() time.Duration {
	return max(g.cfg.Tombstones, leastTombstoneLife)
}

// AsOf returns a time before which the table has all that was committed. Any goroutine may call it.
func (g *Global) AsOf() time.Time { return time.UnixMilli(g.confirmed.Load()) }

// Follow applies the topic's records, and calls changed after each chunk, until ctx ends.
func (g *Global) Follow(ctx context.Context, changed func()) error {
	return g.follow(ctx, false, changed)
}

// follow applies the topic's records until ctx ends or, while loading, until the goal is reached.
func (g *Global) follow(ctx context.Context, loading bool, changed func()) error {
	fetcher := g.cfg.Client.NewFetcher(kafka.FetcherConfig{MaxBytes: g.cfg.FetchBytes})
	defer fetcher.Close()
	for i, p := range g.parts {
		fetcher.Add(p, g.at.Next[i])
	}
	ticker := time.NewTicker(min(g.tombstoneLife()/4, measureInterval))
	defer ticker.Stop()
	for {
		for _, p := range g.parts {
			if c, ok := fetcher.Take(p); ok {
				if err := g.rewrite(ctx, c.Records); err != nil {
					return err
				}
				if err := g.apply(p, c); err != nil {
					return err
				}
				changed()
			}
		}
		if g.reached() {
			if err := g.confirm(changed); err != nil || loading {
				return err
			}
		}
		select {
		case <-fetcher.Ready():
		case <-ticker.C:
			if g.goal == nil {
				limited, cancel := context.WithTimeout(ctx, measureTimeout)
				g.goal, _ = g.measure(limited) // the next tick tries again
				cancel()
			}
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

var whileAsked = retry.Policy{Least: 10 * time.Millisecond, Most: 5 * time.Second}

// rewrite gives records the keys by which they are looked up, and waits out a serde that asks to be tried again.
func (g *Global) rewrite(ctx context.Context, records []wire.Record) error {
	for began, warned := time.Now(), false; ; warned = true {
		cause := global.Rewrite(records, g.cfg.Keys)
		if cause == nil {
			return nil
		}
		if !warned {
			g.cfg.Logger.Warn("a global table waits for the serde of its keys", "topic", g.cfg.Topic, "cause", cause)
		}
		if err := whileAsked.Wait(ctx, began); err != nil {
			return err
		}
	}
}

func (g *Global) apply(p wire.Partition, c kafka.Chunk) error {
	from := g.at.Next[p.Index]
	// An offset without a record may have been a tombstone's.
	doubt := c.Next-from > int64(len(c.Records)) && time.Since(time.UnixMilli(g.at.Time)) >= g.tombstoneLife()
	switch {
	case errors.Is(c.Err, kafka.ErrOffsetOutOfRange), doubt && g.origin == nil:
		return fmt.Errorf("global table %s at offset %d: %w", p, from, ErrGlobalOutrun)
	case c.Err != nil:
		return fmt.Errorf("reading global table %s at offset %d: %w", p, from, c.Err)
	case c.Next == from:
		return nil
	}
	g.at.Next[p.Index], g.at.Doubted = c.Next, g.at.Doubted || doubt
	if g.at.First[p.Index] == 0 && len(c.Records) > 0 {
		g.at.First[p.Index] = checksum(&c.Records[0])
	}
	for i := range c.Records {
		if c.Records[i].Value == nil && len(g.parts) > 1 {
			g.at.Deletes++
		}
	}
	return g.write(p, c.Records)
}

// write gives the table a partition's records, and then the checkpoint.
func (g *Global) write(p wire.Partition, records []wire.Record) error {
	checkpoint, err := json.Marshal(g.at)
	if err != nil {
		return err
	}
	nullKeys, err := g.Table.Apply(p, records, checkpoint)
	g.read += len(records)
	g.cfg.Dropped(g.cfg.Topic, nullKeys)
	return err
}

func (g *Global) reached() bool {
	return g.goal != nil && !slices.ContainsFunc(g.parts, func(p wire.Partition) bool { return g.at.Next[p.Index] < g.goal.ends[p.Index] })
}

// confirm follows the reaching of the goal. The copy has seen all that was written before then, and
// gives up the rows that retention had removed.
func (g *Global) confirm(changed func()) error {
	starts := g.goal.starts
	g.at.Time, g.goal = g.goal.time, nil
	defer g.confirmed.Store(g.at.Time)
	if slices.Equal(starts, g.trimmed) && g.at.Deletes < maxDeletes {
		return nil
	}
	g.at.Deletes = 0
	checkpoint, err := json.Marshal(g.at)
	if err != nil {
		return err
	}
	deleted, err := g.Table.Trim(starts, g.at.Time-deleteLife.Milliseconds(), checkpoint)
	if err != nil {
		return fmt.Errorf("writing the local copy of %s: %w", g.cfg.Topic, err)
	}
	if g.trimmed = starts; deleted > 0 {
		g.cfg.Logger.Warn("retention has removed rows of a global table; set cleanup.policy=compact on its topic unless rows are meant to expire",
			"topic", g.cfg.Topic, "rows", deleted)
		changed()
	}
	return nil
}
