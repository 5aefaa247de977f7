package startup

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/kappa/kappa/internal/graph/manifest"
	"github.com/kappa/kappa/internal/kafka"
	"github.com/kappa/kappa/internal/runtime/control"
	"github.com/kappa/kappa/internal/runtime/topics"
	"github.com/kappa/kappa/internal/task/progress"
	"github.com/kappa/kappa/internal/task/succession"
)

// ErrIncompatible says that the topology would misread or abandon what an earlier one stored.
var ErrIncompatible = succession.ErrIncompatible

// Deploy makes sure that the topology fits what is in Kafka, makes its topics, and leaves
// its description there. A refusal leaves no trace, unless it asks for a rescale. It returns the committed marks.
func (a *App) Deploy(ctx context.Context, id string) (progress.Board, *manifest.Manifest, error) {
	return a.deploy(ctx, attempt{id: id})
}

// attempt is one pass through a deployment, by the instance id.
type attempt struct {
	id string
	// resized says that the last one met topics of another size, and locked that this one holds the lock.
	resized, locked bool
}

// deployLocked begins again under the lock, so that no instance joins unseen.
func (a *App) deployLocked(ctx context.Context, at attempt) (board progress.Board, m *manifest.Manifest, err error) {
	at.locked = true
	err = control.Deploying(ctx, a.Client, a.Plan.App, func(ctx context.Context, _ control.Log) (err error) {
		board, m, err = a.deploy(ctx, at)
		return err
	})
	return board, m, err
}

func (a *App) deploy(ctx context.Context, at attempt) (progress.Board, *manifest.Manifest, error) {
	app := a.Plan.App
	if err := a.Topics.Size(ctx, a.Plan); err != nil {
		return nil, nil, err
	}
	m := manifest.Of(a.Plan)
	if slices.Contains(a.Plan.UserTopics(), m.SetAside) {
		return nil, nil, fmt.Errorf("the topology uses topic %s, in which the application sets records aside; read that from another application, under its own Config.ID", m.SetAside)
	}
	var log control.Log
	var err error
	if a.Topics.Has(control.Topic(app)) {
		if log, err = control.Read(ctx, a.Client, app); err != nil {
			return nil, nil, err
		}
	}
	earlier, err := log.Manifest()
	if err != nil {
		return nil, nil, fmt.Errorf("topic %s: %w", control.Topic(app), err)
	}
	var records []control.Record
	if earlier != nil && a.Plan.Parent == nil {
		if records, err = a.succeed(ctx, m, earlier, log, at); err != nil || m.Backfill != nil {
			// The commits and the members may be those of another instance, which has deployed meanwhile.
			if now, _ := control.Read(ctx, a.Client, app); now != nil && !bytes.Equal(now.Get(control.ManifestKey), log.Get(control.ManifestKey)) {
				return a.deploy(ctx, at)
			}
		}
		if err != nil {
			return nil, nil, err
		}
		if m.Alone > earlier.Alone && !at.locked {
			return a.deployLocked(ctx, at)
		}
		m.Inherit(earlier)
	}
	a.Plan.Signature = succession.Signature(m)
	if err := a.checkOwnership(ctx, m, earlier); err != nil {
		return nil, nil, err
	}
	settings := a.TopicSettings
	settings.SetAside = m.SetAside
	if err := a.Topics.Prepare(ctx, settings, a.Logger); errors.Is(err, topics.ErrResized) && !at.resized {
		// Another instance may have made the topics meanwhile, when the input had other partitions.
		at.resized = true
		return a.deploy(ctx, at)
	} else if err != nil {
		return nil, nil, err
	}
	board, err := a.checkOffsets(ctx, at.locked)
	if err != nil {
		return nil, nil, err
	}
	// A rescale needs the description.
	refusal := a.place(ctx, m, log)
	if refusal != nil && !errors.Is(refusal, errUnplaced) {
		return nil, nil, refusal
	}
	placed := manifest.Of(a.Plan)
	placed.Inherit(m)
	a.alone = placed.Alone
	if placed.Backfill = m.Backfill; !bytes.Equal(placed.Encode(), log.Get(control.ManifestKey)) {
		err = control.Write(ctx, a.Client, app, append(records, control.Record{Key: control.ManifestKey, Value: placed.Encode()})...)
	}
	return board, placed, cmp.Or(err, refusal)
}

// checkOwnership keeps two applications apart whose names run together: store "bar-n" of
// "foo" and store "n" of "foo-bar" would have one changelog.
func (a *App) checkOwnership(ctx context.Context, m, earlier *manifest.Manifest) error {
	for _, t := range m.Internal {
		known := earlier != nil && slices.ContainsFunc(earlier.Internal, func(was manifest.Internal) bool { return was.Topic == t.Topic })
		if known || !a.Topics.Has(t.Topic) || a.Plan.Parent != nil {
			continue
		}
		for i, c := range t.Topic {
			if other := t.Topic[:i]; c == '-' && other != m.App && owns(ctx, a.Client, other, t.Topic) {
				return fmt.Errorf("%s needs the topic %s, which belongs to application %q; give it another name", t, t.Topic, other)
			}
		}
	}
	return ctx.Err()
}

// owns is false also where the application may not be looked at.
func owns(ctx context.Context, client *kafka.Client, app, topic string) bool {
	if found, err := client.DescribeTopics(ctx, []string{control.Topic(app)}); err != nil || len(found) == 0 {
		return false
	}
	log, err := control.Read(ctx, client, app)
	if err != nil {
		return false
	}
	m, _ := log.Manifest()
	return m != nil && slices.ContainsFunc(m.Internal, func(t manifest.Internal) bool { return t.Topic == topic })
}
