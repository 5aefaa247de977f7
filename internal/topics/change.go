package topics

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/kappa/kappa/internal/kafka"
	"github.com/kappa/kappa/internal/plan"
)

// ErrGrown says that a topic has more partitions than when the catalog learned of it.
var ErrGrown = errors.New("a topic has grown")

// Check returns an error if a known topic has changed: one that wraps
// [kafka.ErrTopicRemade] or [ErrGrown].
func (c *Catalog) Check(ctx context.Context) error {
	c.mu.Lock()
	known := maps.Clone(c.known)
	c.mu.Unlock()
	names := slices.Sorted(maps.Keys(known))
	found, err := c.client.DescribeTopics(ctx, names)
	if err != nil {
		return err
	}
	var grown error
	for _, name := range names {
		switch was, now := known[name], found[name]; {
		case was.ID != [16]byte{} && now.ID != [16]byte{} && was.ID != now.ID:
			return fmt.Errorf("topic %s: %w", name, kafka.ErrTopicRemade)
		case now.Partitions > was.Partitions:
			grown = fmt.Errorf("%w: %s, from %d to %d partitions", ErrGrown, name, was.Partitions, now.Partitions)
		}
	}
	return grown
}

// keepRepartitions sizes the parts of a plan that lead to no state by the repartition topics
// that exist. No key has to stay in its partition there, so any number will do.
func (c *Catalog) keepRepartitions(p *plan.Plan) {
	for _, sub := range p.Subs {
		if slices.ContainsFunc(sub.Flow.Subs, func(s *plan.Sub) bool { return len(s.Stores) > 0 }) {
			continue
		}
		sub.Tasks = 0
		for _, in := range sub.Inputs {
			if info, ok := c.lookUp(in.Topic); ok && in.Writer != nil && in.Node.Source.Repartition.Partitions == 0 {
				p.Partitions[in.Topic] = info.Partitions
			}
			sub.Tasks = max(sub.Tasks, p.Partitions[in.Topic])
		}
	}
}
