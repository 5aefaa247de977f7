package sim

import (
	"bytes"
	"cmp"
	"maps"
	"slices"

	"github.com/kappa/kappa/internal/graph/manifest"
	"github.com/kappa/kappa/internal/kafka/wire"
	"github.com/kappa/kappa/internal/state"
	"github.com/kappa/kappa/internal/state/changelog"
	"github.com/kappa/kappa/internal/task/rescale"
)

// Grow gives one of the user's topics more partitions. Every worker starts again, as instances do.
func (c *Cluster) Grow(topic string, partitions int32) error {
	for _, w := range c.workers {
		w.Abort()
	}
	c.topics[topic] = append(c.topics[topic], make([][]wire.Record, partitions-c.Partitions(topic))...)
	return cmp.Or(c.deploy(), c.FollowGlobals())
}

// Rescale stops every worker wherever it is, and gives the application another number of tasks. After an error nothing has changed.
func (c *Cluster) Rescale(opts rescale.Options) error {
	for _, w := range c.workers {
		w.Abort()
	}
	board, err := c.Board()
	if err != nil {
		return err
	}
	from := manifest.Of(c.plan)
	opts.Recorded = map[string]string{}
	for _, t := range from.Internal {
		opts.Recorded[t.Name] = t.Hash
	}
	r, err := rescale.New(from, board, opts, 1)
	if err == nil {
		err = r.CheckOwnKeys(committed{c})
	}
	written, ends := map[wire.Partition][]wire.Record{}, map[wire.Partition]int64{}
	if err == nil {
		err = r.Copy(committed{c}, c.now, func(p wire.Partition, r *wire.Record) error {
			clone := *r
			clone.Key, clone.Value = bytes.Clone(r.Key), bytes.Clone(r.Value)
			written[p], ends[p] = append(written[p], clone), ends[p]+1
			return nil
		})
	}
	if err != nil {
		return err
	}
	for _, t := range r.Topics {
		c.replace(t, written)
	}
	for p, m := range r.Marks(ends) {
		c.offsets[p] = m.Offset()
	}
	return cmp.Or(c.deploy(), c.FollowGlobals())
}

func (c *Cluster) replace(t manifest.Internal, written map[wire.Partition][]wire.Record) {
	maps.DeleteFunc(c.offsets, func(p wire.Partition, _ wire.Offset) bool { return p.Topic == t.Topic })
	maps.DeleteFunc(c.stores, func(p wire.Partition, _ *storePartition) bool { return p.Topic == t.Topic })
	c.topics[t.Topic] = make([][]wire.Record, t.Partitions)
	for _, p := range wire.Partitions(t.Topic, t.Partitions) {
		if t.Store == "" {
			c.Append(p, written[p]...)
			continue
		}
		c.stores[p] = &storePartition{}
		for _, r := range written[p] {
			change := state.Change{Key: string(r.Key)}
			if r.Value != nil {
				change.Row = state.Join(changelog.RowTime(&r), r.Value)
			}
			c.stores[p].changelog = append(c.stores[p].changelog, change)
		}
	}
}

// committed is a cluster as a rescale reads it.
type committed struct{ *Cluster }

func row(partition int32, key string, stored []byte) rescale.Row {
	r := rescale.Row{Partition: partition, Key: []byte(key)}
	if stored != nil {
		r.Time, r.Value = state.Split(stored)
	}
	return r
}

func (c committed) Log(topic string, visit func(rescale.Row) error) error {
	for _, p := range wire.Partitions(topic, c.Partitions(topic)) {
		for _, change := range c.stores[p].changelog {
			if err := visit(row(p.Index, change.Key, change.Row)); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c committed) Rows(topic string, visit func(rescale.Row) error) (err error) {
	var rows []rescale.Row
	for _, p := range wire.Partitions(topic, c.Partitions(topic)) {
		for _, change := range compact(c.stores[p].changelog) {
			if change.Value != nil {
				rows = append(rows, row(p.Index, change.Key, change.Value))
			}
		}
	}
	slices.SortStableFunc(rows, func(a, b rescale.Row) int { return bytes.Compare(a.Key, b.Key) })
	for i := 0; i < len(rows) && err == nil; i++ {
		rows[i].Value = bytes.Clone(rows[i].Value)
		err = visit(rows[i])
	}
	return err
}

func (c committed) Unread(topic string, visit func(int32, *wire.Record) error) error {
	for _, p := range wire.Partitions(topic, c.Partitions(topic)) {
		for _, r := range c.Cluster.Log(p)[c.offsets[p].Next:] {
			if err := visit(p.Index, &r); err != nil {
				return err
			}
		}
	}
	return nil
}
