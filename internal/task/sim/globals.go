package sim

import (
	"slices"

	"github.com/kappa/kappa/internal/graph/flow"
	"github.com/kappa/kappa/internal/kafka/wire"
	"github.com/kappa/kappa/internal/state/backend"
	"github.com/kappa/kappa/internal/state/global"
)

// globalCache is small, so that tests meet both the cache and the shard.
const globalCache = 1000

// globalCopy is a global table that all workers share, as those of one instance do.
type globalCopy struct {
	table *global.Table
	next  []int
}

func (c *Cluster) openGlobals() error {
	c.globals = map[string]*globalCopy{}
	for _, topic := range c.plan.GlobalTopics() {
		shard, err := backend.NewMemory().Shard(topic)
		if err != nil {
			return err
		}
		c.globals[topic] = &globalCopy{global.New(shard, c.Partitions(topic), globalCache), make([]int, c.Partitions(topic))}
	}
	return nil
}

// FollowGlobals brings the global tables to the ends of their topics.
func (c *Cluster) FollowGlobals() error {
	for _, topic := range c.plan.GlobalTopics() {
		g := c.globals[topic]
		for i, next := range g.next {
			p := wire.Partition{Topic: topic, Index: int32(i)}
			if log := c.Log(p); next < len(log) {
				records := slices.Clone(log[next:])
				if err := global.Rewrite(records, c.plan.Graph.GlobalKeys(topic)); err != nil {
					return err
				}
				nullKeys, err := g.table.Apply(p, records, []byte("unused"))
				if err != nil {
					return err
				}
				c.globalNullKeys += int64(nullKeys)
				g.next[i] = len(log)
			}
		}
	}
	return nil
}

func (h *host) Global(topic string) flow.Global { return h.cluster.globals[topic].table }
