package sim

import (
	"cmp"
	"maps"
	"slices"

	"github.com/kappa/kappa/internal/graph/manifest"
	"github.com/kappa/kappa/internal/graph/plan"
	"github.com/kappa/kappa/internal/kafka/wire"
	"github.com/kappa/kappa/internal/task/progress"
	"github.com/kappa/kappa/internal/task/succession"
)

// Deploy takes the workers down, and gives them another topology if that may go on from what is committed. If
// it begins a backfill, they run without the steps that wait for it until [Cluster.Backfill].
func (c *Cluster) Deploy(g *plan.Graph) error {
	p, err := compile(g, c.topics)
	if err != nil {
		return err
	}
	for _, topic := range p.UserTopics() {
		if c.topics[topic] == nil {
			c.topics[topic] = make([][]wire.Record, 1)
		}
	}
	if err := p.Size(c.sizes()); err != nil {
		return err
	}
	board, err := c.Board()
	if err != nil {
		return err
	}
	now := manifest.Of(p)
	v, err := succession.Decide(p, now, c.manifest, board, (*facts)(c))
	if err != nil {
		return err
	}
	now.Inherit(c.manifest)
	succession.Begin(now, c.manifest, v.Backfill, 0)
	for _, name := range v.Altered {
		c.altered = append(c.altered, g.Durable(name))
	}
	c.abort()
	c.plan, c.manifest, p.Signature = p, now, succession.Signature(now)
	if v.Held {
		c.cut = cutAt(board, nil)
	}
	return c.deploy()
}

// Backfill runs the one that a deployment has begun, if any, to its end.
func (c *Cluster) Backfill() error {
	if c.manifest.Backfill == nil {
		return nil
	}
	board, err := c.Board()
	if err != nil {
		return err
	}
	cut, bounds := cmp.Or(c.cut, cutAt(board, c.highs())), c.bounds
	c.abort()
	c.cut = cut
	if err := c.Settle(); err != nil {
		return err
	}
	c.abort()
	child := &Cluster{cfg: c.cfg, now: c.now, topics: c.topics, offsets: map[wire.Partition]wire.Offset{}, stores: c.stores, counts: c.counts, cut: cut, steering: c.steering}
	if child.plan, err = succession.Plan(c.plan, c.manifest); err == nil {
		err = child.start()
	}
	if err == nil {
		err = child.Settle()
	}
	if child.abort(); err != nil {
		return err
	}
	c.manifest.Backfill, c.cut, c.bounds = nil, nil, bounds
	c.plan.Mute(nil, nil)
	c.plan.Signature = succession.Signature(c.manifest)
	return nil
}

// cutAt returns where a backfill ends: at ends, or without those where the application is.
func cutAt(board progress.Board, ends map[wire.Partition]int64) *progress.Bounds {
	cut := board.Bounds()
	maps.Copy(cut.Ends, ends)
	return cut
}

// facts implements succession.Cluster.
type facts Cluster

func (f *facts) Undrained(t manifest.Internal) (bool, error) {
	board, err := (*Cluster)(f).Board()
	for i, log := range f.topics[t.Topic] {
		if int64(len(log)) > max(board.Mark(wire.Partition{Topic: t.Topic, Index: int32(i)}).Next, 0) {
			return true, err
		}
	}
	return t.Forward && board.SentAhead(), err
}

func (f *facts) Empty(topic string) (bool, error) {
	for p, s := range f.stores {
		if p.Topic == topic && len(s.changelog) > 0 {
			return false, nil
		}
	}
	return true, nil
}

func (*facts) Alone() bool                    { return true }
func (*facts) Lost(string) (string, error)    { return "", nil }
func (f *facts) WasAltered(store string) bool { return slices.Contains(f.altered, store) }
