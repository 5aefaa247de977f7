package sim

import (
	"bytes"
	"slices"

	"github.com/kappa/kappa/internal/task"
)

// commit is a Kafka transaction: all of sealed becomes visible at once.
func (c *Cluster) commit(sealed *task.Commit) {
	for _, batch := range sealed.Output.Batches {
		for _, r := range batch.Records {
			r.Key, r.Value, r.Headers = bytes.Clone(r.Key), bytes.Clone(r.Value), slices.Clone(r.Headers)
			for i := range r.Headers {
				r.Headers[i].Value = bytes.Clone(r.Headers[i].Value)
			}
			c.Append(batch.Partition, r)
		}
	}
	sealed.Output.Recycle()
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
