package sink

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/kappa/kappa"
	"github.com/kappa/kappa/internal/kafka/wire"
	"github.com/kappa/kappa/internal/tool/sinkformat"
)

var errReplaced = errors.New("another version of the application has taken the target over")

// position is how far a sink has come in one partition.
type position = sinkformat.Position

// at returns a position in the topic that is being read.
func (c *claim) at(next int64) position {
	return position{Topic: c.declared, AppVersion: c.version, TopicID: c.topicID, Next: next}
}

// resume returns where to go on from, given what is stored.
func (c *claim) resume(ctx context.Context, stored string) (position, error) {
	if stored == "" {
		return c.beginning(ctx, nil)
	}
	p, err := sinkformat.ParsePosition(stored)
	switch {
	case err != nil:
		return p, fmt.Errorf("the position of %v: %w", c.part, err)
	case p.Topic != c.declared:
		return p, fmt.Errorf("the positions are in topic %s, not in %s; give this sink an Options.Name of its own", p.Topic, c.declared)
	case p.AppVersion != c.version && (c.version == "" || slices.Contains(p.Replaced, c.version)):
		return p, fmt.Errorf("%w: %s", errReplaced, p.AppVersion)
	case p.AppVersion != c.version:
		c.log.Info("taking the target over, from the beginning of the version's topic", "topic", c.topic, "partition", c.part.Index)
		if p.AppVersion != "" {
			p.Replaced = append(p.Replaced, p.AppVersion)
		}
		return c.beginning(ctx, p.Replaced)
	case p.TopicID != c.topicID && p.TopicID != "" && c.topicID != "":
		return p, fmt.Errorf("%v: %w (its id was %s and is %s), so the position means nothing; a new Options.Name reads it from its beginning",
			c.part, kappa.ErrTopicRemade, p.TopicID, c.topicID)
	}
	if p.TopicID == "" {
		p.TopicID = c.topicID
	}
	return p, nil
}

func (c *claim) beginning(ctx context.Context, replaced []string) (position, error) {
	starts, err := c.client.StartOffsets(ctx, []wire.Partition{c.part})
	p := c.at(starts[c.part])
	p.Replaced = replaced
	return p, err
}

// reenter returns where to go on from an offset that is outside the log, if that is allowed.
func (c *claim) reenter(ctx context.Context, next int64) (int64, error) {
	start, err := c.beginning(ctx, nil)
	switch {
	case err != nil:
		return 0, err
	case next >= start.Next:
		return 0, fmt.Errorf("the position, offset %d, is past the end of %v: the log was truncated, or is another cluster's; "+
			"a new Options.Name reads it from its beginning", next, c.part)
	case !c.skipLost:
		return 0, fmt.Errorf("%w: offsets %d to %d of %v were removed before the sink read them; raise the topic's retention, "+
			"and give it WithSkipLostInput to go on without them", kappa.ErrInputLost, next, start.Next-1, c.part)
	}
	c.log.Warn("passing over records that were removed before the sink read them",
		"topic", c.topic, "partition", c.part.Index, "offset", next, "lost", start.Next-next)
	return start.Next, nil
}
