package admin

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/kappa/kappa/internal/graph/manifest"
	"github.com/kappa/kappa/internal/graph/plan"
	"github.com/kappa/kappa/internal/kafka"
	"github.com/kappa/kappa/internal/kafka/wire"
	"github.com/kappa/kappa/internal/runtime/control"
)

// atOnce is how many partitions or applications are looked at together.
const atOnce = 8

// State is what an application is doing.
type State string

// The states.
const (
	Running     State = "running"
	Rebalancing State = "rebalancing"
	Stopped     State = "stopped"
	// Blocked means that a reset, rescale, deletion or import is unfinished.
	Blocked State = "blocked"
)

// App sums up an application.
type App struct {
	ID        string `json:"id"`
	State     State  `json:"state"`
	Instances int    `json:"instances"`
	// Lag is the sum over all input partitions, repartitions included.
	Lag int64 `json:"lag"`
	// Problem says why the other fields are unknown, if they are.
	Problem string `json:"problem,omitempty"`
}

// Apps returns the applications whose control topics the client may read, in order of ID.
func (c *Client) Apps(ctx context.Context) ([]App, error) {
	c.kafka.ForgetTopics()
	manifests, unread, err := c.manifests(ctx)
	if err != nil {
		return nil, err
	}
	for _, warning := range unread {
		c.log.Warn(warning)
	}
	apps := make([]App, len(manifests))
	var g errgroup.Group
	g.SetLimit(atOnce)
	for i, m := range manifests {
		g.Go(func() error {
			var err error
			if apps[i], err = c.summary(ctx, m.App); err != nil {
				apps[i] = App{ID: m.App, Problem: err.Error()}
			}
			return ctx.Err()
		})
	}
	return apps, g.Wait()
}

// manifests returns those of all applications, and a warning for each topic that may hold
// one and cannot be read.
func (c *Client) manifests(ctx context.Context) (found []*manifest.Manifest, warnings []string, err error) {
	topics, err := c.kafka.ListTopics(ctx)
	if err != nil {
		return nil, nil, err
	}
	maps.DeleteFunc(topics, func(topic string, partitions int32) bool {
		return partitions != 1 || !strings.HasSuffix(topic, control.Suffix)
	})
	names := slices.Sorted(maps.Keys(topics))
	found, failures := make([]*manifest.Manifest, len(names)), make([]error, len(names))
	var g errgroup.Group
	g.SetLimit(atOnce)
	for i, topic := range names {
		g.Go(func() error {
			found[i], failures[i] = c.peek(ctx, topic)
			return ctx.Err()
		})
	}
	err = g.Wait()
	for i, failure := range failures {
		if failure != nil && !errors.Is(failure, kafka.ErrUnknownTopic) {
			warnings = append(warnings, fmt.Sprintf("cannot tell whether %s is an application's: %v", names[i], failure))
		}
	}
	found = slices.DeleteFunc(found, func(m *manifest.Manifest) bool { return m == nil || m.Parent != "" })
	slices.SortFunc(found, func(a, b *manifest.Manifest) int { return strings.Compare(a.App, b.App) })
	return found, warnings, err
}

// peek returns the manifest in a topic that is named like a control topic, or nil. The topic
// may be anybody's, so nothing else of it is kept, and its transactions are not waited for.
func (c *Client) peek(ctx context.Context, topic string) (*manifest.Manifest, error) {
	part := wire.Partition{Topic: topic}
	ends, err := c.kafka.StableOffsets(ctx, []wire.Partition{part})
	if err != nil {
		return nil, err
	}
	var last []byte
	err = c.kafka.Read(ctx, part, 0, ends[part], func(chunk kafka.Chunk) error {
		for _, r := range chunk.Records {
			if string(r.Key) == control.ManifestKey {
				last = r.Value
			}
		}
		return nil
	})
	if err != nil || last == nil {
		return nil, err
	}
	m, err := manifest.Decode(last)
	if err != nil || control.Topic(m.App) != topic {
		return nil, err
	}
	return m, nil
}

// stored is what an application's control topic holds.
type stored struct {
	*manifest.Manifest
	log control.Log
	// intent is nil unless an operation is unfinished.
	intent *control.Intent
}

// load begins a call about an application, whose topics may have been made anew since the last.
func (c *Client) load(ctx context.Context, id string) (s stored, err error) {
	if err := plan.CheckName("the application's ID", id); err != nil {
		return s, err
	}
	c.kafka.ForgetTopics()
	log, err := control.ReadIfAny(ctx, c.kafka, id)
	if err != nil {
		return s, err
	}
	return storedOf(log, id)
}

func storedOf(log control.Log, id string) (s stored, err error) {
	s.log = log
	if s.intent, err = s.log.Intent(); err != nil {
		return s, err
	}
	if s.Manifest, err = s.log.Manifest(); err == nil && (s.Manifest == nil || s.App != id) {
		err = fmt.Errorf("%w: %q has never started on this cluster, or has been deleted; `kappa apps` lists those that there are", ErrNotFound, id)
	} else if err == nil && s.Parent != "" {
		err = fmt.Errorf("%q is a backfill of application %q, and comes and goes with that; name that one", id, s.Parent)
	}
	return s, err
}
