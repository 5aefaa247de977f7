package startup

import (
	"context"
	"fmt"
	"slices"

	"github.com/kappa/kappa/internal/graph/manifest"
	"github.com/kappa/kappa/internal/kafka/wire"
	"github.com/kappa/kappa/internal/runtime/control"
	"github.com/kappa/kappa/internal/runtime/roster"
	"github.com/kappa/kappa/internal/task/progress"
	"github.com/kappa/kappa/internal/task/succession"
)

// ErrSuperseded says that an instance has been running since before another topology was deployed.
var ErrSuperseded = fmt.Errorf("%w: another topology has been deployed since this instance started, and keeps its state in another way; "+
	"replace this instance with one of that, or to go back, stop those and start this one again", ErrIncompatible)

// succeed refuses to go on from an earlier topology unless package succession allows that. It gives m the backfill
// that is needed, and returns the records that have to be written with it. It raises m's Alone if it has relied on an empty group.
func (a *App) succeed(ctx context.Context, m, earlier *manifest.Manifest, log control.Log, at attempt) (records []control.Record, err error) {
	if a.Deployed != nil && earlier.Detailed && earlier.Signature != m.Signature {
		return nil, ErrSuperseded
	}
	parts := slices.Concat(earlier.InputPartitions(), m.InputPartitions())
	slices.SortFunc(parts, wire.Partition.Compare)
	// The members come first, so that the offsets have the last commit of an instance that has stopped. That may only just be ending.
	group, err := roster.Read(ctx, a.Client, m.App)
	if err != nil {
		return nil, err
	}
	c := &cluster{App: a, ctx: ctx, log: log, alone: !slices.ContainsFunc(group.Members, func(m roster.Member) bool { return m.Instance != at.id })}
	if c.offsets, err = a.Client.CommittedOffsets(ctx, m.App, slices.Compact(parts), c.alone && m.Signature != earlier.Signature); err != nil {
		return nil, err
	}
	if c.board, err = progress.NewBoard(c.offsets); err != nil {
		return nil, err
	}
	v, err := succession.Decide(a.Plan, m, earlier, c.board, c)
	if err == nil && m.Signature != earlier.Signature {
		err = c.checkNoRequests()
	}
	if err != nil {
		return nil, err
	}
	if c.alone && m.Signature != earlier.Signature {
		if m.Alone = earlier.Alone + 1; !at.locked {
			// It is decided again under the lock.
			return nil, nil
		}
	}
	succession.Begin(m, earlier, v.Backfill, a.Topics.Fingerprint(control.Topic(m.App)))
	if v.Held {
		records = append(records, control.BackfillEnding(m.Backfill.ID, c.board.Bounds()))
	}
	for _, name := range v.Altered {
		records = append(records, control.Altered(a.Plan.Graph.Durable(name)))
	}
	for _, name := range v.Dropped {
		a.Logger.Warn("the topology no longer has a store, whose changelog stays until the application is reset or deleted", "store", name)
	}
	return records, nil
}

// cluster implements succession.Cluster.
type cluster struct {
	*App
	ctx     context.Context //nolint:containedctx // the package that asks does no I/O of its own
	log     control.Log
	alone   bool
	offsets map[wire.Partition]wire.Offset
	board   progress.Board
}

// checkNoRequests refuses to change what requests were made for.
func (c *cluster) checkNoRequests() error {
	batches, err := c.log.Batches()
	if slices.ContainsFunc(batches, func(b *control.Batch) bool { return !b.Done(c.board) }) {
		return fmt.Errorf("%w: a change of state or a redrive has yet to be carried out. Run the earlier topology until `kappa wait %s` returns, or take it back with `kappa state cancel %[2]s`",
			ErrIncompatible, c.Plan.App)
	}
	return err
}

func (c *cluster) Undrained(t manifest.Internal) (bool, error) {
	if t.Forward {
		forwarded := false
		for p, mark := range c.board {
			forwarded = forwarded || mark.Forwarded > 0 || p.Topic == t.Topic && mark.Next > 0
		}
		if ahead := c.board.SentAhead(); ahead || !forwarded {
			return ahead, nil
		}
	}
	if !c.alone {
		return true, nil
	}
	return c.used(t.Topic)
}

func (c *cluster) Empty(topic string) (bool, error) {
	used, err := c.used(topic)
	return !used, err
}

// used reports whether a topic has records beyond the committed offsets.
func (c *cluster) used(topic string) (bool, error) {
	parts, err := c.Client.Partitions(c.ctx, topic)
	if len(parts) == 0 {
		return false, err
	}
	used, err := c.Client.FirstUsed(c.ctx, parts, func(p wire.Partition) int64 { return max(c.offsets[p].Next, 0) })
	return used != nil, err
}

func (c *cluster) Alone() bool { return c.alone }

func (c *cluster) Lost(topic string) (string, error) {
	_, lost, err := c.history(c.ctx, c.log, topic)
	return lost, err
}

func (c *cluster) WasAltered(store string) bool { return c.log.Altered(store) }

// history returns where what is left of the application's input in a topic begins, and says what is not left.
func (a *App) history(ctx context.Context, log control.Log, topic string) (left *control.Start, lost string, err error) {
	parts, fingerprint := wire.Partitions(topic, a.Plan.Partitions[topic]), a.Topics.Fingerprint(topic)
	began, remade, err := log.Start(topic, fingerprint)
	if err != nil {
		return nil, "", err
	}
	first, err := a.Client.StartOffsets(ctx, parts)
	left = &control.Start{Topic: fingerprint}
	for _, p := range parts {
		var at int64
		if began != nil && int(p.Index) < len(began.At) {
			at = began.At[p.Index]
		}
		// A source that has never been read has lost nothing.
		if read, _ := log.SplitRead([]wire.Partition{p}); first[p] > at && (began != nil || len(read) > 0) && !a.Topics.Compacted(topic) {
			lost = fmt.Sprintf("offsets %d to %d of %s", at, first[p]-1, p)
		}
		left.First, left.At = append(left.First, first[p]), append(left.At, max(at, first[p]))
	}
	if remade {
		lost = "the earlier topic of the name " + topic
	}
	return left, lost, err
}
