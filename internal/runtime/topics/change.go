package topics

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/kappa/kappa/internal/kafka"
	"github.com/kappa/kappa/internal/runtime/control"
)

var (
	// ErrGrown says that there are other partitions to read than the plan was sized for.
	ErrGrown = errors.New("the input has changed")
	// ErrResized says that an internal topic has another number of partitions than its sub-topology has tasks.
	ErrResized = errors.New("wrong number of partitions")
)

// CheckInputs returns an [ErrGrown] if an input has gained partitions, or if the plan's patterns would
// now take other topics. It costs one request.
func (c *Catalog) CheckInputs(ctx context.Context) error {
	counts := map[string]int32{}
	if c.plan.HasPatterns() {
		matched, all, err := c.match(ctx)
		if err != nil {
			return err
		}
		if counts = all; !slices.Equal(matched, c.matched) {
			return fmt.Errorf("%w: %d topics matched its patterns, and %d do now", ErrGrown, len(c.matched), len(matched))
		}
	} else {
		parts, err := c.client.Partitions(ctx, c.plan.InputTopics()...)
		if err != nil {
			return err
		}
		for _, p := range parts {
			counts[p.Topic]++
		}
	}
	for _, name := range c.plan.InputTopics() {
		if was := c.plan.Partitions[name]; counts[name] > was {
			return grown(name, was, counts[name])
		}
	}
	return nil
}

func grown(topic string, was, now int32) error {
	return fmt.Errorf("%w: %s has grown from %d to %d partitions", ErrGrown, topic, was, now)
}

// match returns the topics that the plan's patterns take, and the partitions of all that there are.
func (c *Catalog) match(ctx context.Context) (matched []string, all map[string]int32, err error) {
	if all, err = c.client.ListTopics(ctx); err != nil {
		return nil, nil, err
	}
	matched = c.plan.Matching(maps.Keys(all))
	// One broker may be behind, so a topic that has been taken is asked for by name before it is let go.
	gone := slices.DeleteFunc(slices.Clone(c.matched), func(name string) bool { return all[name] > 0 })
	if len(gone) == 0 {
		return matched, all, nil
	}
	parts, err := c.client.Partitions(ctx, gone...)
	for _, p := range parts {
		all[p.Topic]++
	}
	return c.plan.Matching(maps.Keys(all)), all, err
}

// Check returns an error if a known topic has changed: one that wraps
// [kafka.ErrTopicRemade], [ErrGrown] or [ErrMissing]. One goroutine may call it.
func (c *Catalog) Check(ctx context.Context) error {
	c.mu.Lock()
	known := maps.Clone(c.known)
	c.mu.Unlock()
	names := slices.Sorted(maps.Keys(known))
	found, err := c.client.DescribeTopics(ctx, names)
	if err != nil {
		return err
	}
	var changed error
	missed := c.missed
	c.missed = map[string]bool{}
	for _, name := range names {
		switch was, now := known[name], found[name]; {
		case was.ID != [16]byte{} && now.ID != [16]byte{} && was.ID != now.ID:
			return fmt.Errorf("topic %s: %w", name, kafka.ErrTopicRemade)
		case now.Partitions == 0 && c.carries(name):
			// One answer may be that of a broker which is behind. A user's topic is missed when it is next used.
			if c.missed[name] = true; missed[name] {
				return c.deleted(name)
			}
		case now.Partitions > was.Partitions && c.carries(name):
			// Writers follow an output by themselves.
			changed = grown(name, was.Partitions, now.Partitions)
		}
	}
	return changed
}

// carries reports whether a topic is one of the plan's internal ones.
func (c *Catalog) carries(name string) bool {
	return c.plan != nil && slices.Contains(c.plan.InternalTopics(), name)
}

func (c *Catalog) reads(name string) bool {
	return c.plan != nil && slices.Contains(c.plan.InputTopics(), name)
}

// Explain replaces a [kafka.ErrUnknownTopic] by what is safe to do about each topic that has been deleted.
func (c *Catalog) Explain(ctx context.Context, err error) error {
	if !errors.Is(err, kafka.ErrUnknownTopic) || c.plan == nil {
		return err
	}
	c.mu.Lock()
	names := slices.Sorted(maps.Keys(c.known))
	c.mu.Unlock()
	ctx, cancel := context.WithTimeout(ctx, explainTimeout)
	defer cancel()
	missing, _ := c.refresh(ctx, names)
	if len(missing) == 0 {
		return fmt.Errorf("%w: a topic was deleted during the run; do not create one of kappa's internal topics by hand: %w", ErrMissing, err)
	}
	if !slices.ContainsFunc(missing, func(name string) bool { return !slices.Contains(c.matched, name) }) {
		return fmt.Errorf("%w: %s matched a pattern, and has been deleted", ErrGrown, strings.Join(missing, ", "))
	}
	errs := make([]error, len(missing))
	for i, name := range missing {
		errs[i] = c.deleted(name)
	}
	return errors.Join(errs...)
}

const explainTimeout = 5 * time.Second

func (c *Catalog) deleted(name string) error {
	recompute := fmt.Sprintf("stop every instance and run `kappa reset %s --to earliest`, or start over under a new Config.ID", c.plan.App)
	var advice string
	switch {
	case name == control.Topic(c.plan.App) || name == c.settings.SetAside:
		advice = "start the application again, which creates it"
	case c.carries(name):
		advice = "it held the application's state or records on their way to it, so do not create it by hand; to compute those again, " + recompute
	case c.reads(name):
		advice = "create it and start the application again, under a new Config.ID if its state was built from that topic"
	default:
		advice = "create it and start the application again, which goes on where it was; to write the earlier results again too, first " + recompute
	}
	return fmt.Errorf("%w: %s was deleted during the run; %s", ErrMissing, name, advice)
}
