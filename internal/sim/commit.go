package sim

import (
	"bytes"
	"slices"

	"github.com/kappa/kappa/internal/task"
	"github.com/kappa/kappa/internal/wire"
)

// commit is a Kafka transaction: all of sealed becomes visible at once.
func (c *Cluster) commit(sealed *task.Commit) {
	for _, batch := range sealed.Output.Batches {
		c.Append(batch.Partition, batch.Records...)
	}
	for _, t := range sealed.Tasks {
		sub := c.plan.Sub(t.ID.Sub)
		for p, m := range t.Marks {
			c.offsets[p] = m.Offset()
		}
		for i, changelog := range c.plan.Changelogs(sub, t.ID.Partition) {
			s := c.stores[changelog]
			s.changelog = append(s.changelog, t.Changes[i]...)
		}
		for i, n := range sub.Nodes {
			c.counts[n] = sum(c.counts[n], t.Counts[i])
		}
	}
}

// cloneBatches returns a copy that shares no memory with an outbox.
func cloneBatches(batches []wire.Batch) (clones []wire.Batch) {
	for _, batch := range batches {
		batch.Records = slices.Clone(batch.Records)
		for i := range batch.Records {
			r := &batch.Records[i]
			r.Key, r.Value, r.Headers = bytes.Clone(r.Key), bytes.Clone(r.Value), slices.Clone(r.Headers)
			for j := range r.Headers {
				r.Headers[j].Value = bytes.Clone(r.Headers[j].Value)
			}
		}
		clones = append(clones, batch)
	}
	return clones
}
