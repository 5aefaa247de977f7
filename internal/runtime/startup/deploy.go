package startup

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kappa/kappa/internal/graph/manifest"
	"github.com/kappa/kappa/internal/graph/storespec"
	"github.com/kappa/kappa/internal/kafka"
	"github.com/kappa/kappa/internal/kafka/wire"
	"github.com/kappa/kappa/internal/runtime/control"
	"github.com/kappa/kappa/internal/runtime/roster"
	"github.com/kappa/kappa/internal/runtime/topics"
	"github.com/kappa/kappa/internal/task/progress"
)

// ErrIncompatible says that the topology would misread or abandon what an earlier one stored.
var ErrIncompatible = errors.New("the topology does not fit the application's state")

// Deploy makes sure that the topology fits what is in Kafka, makes its topics, and leaves
// its description there. A refusal leaves no trace, unless it asks for a rescale. It returns the committed marks.
func (a *App) Deploy(ctx context.Context, id string) (progress.Board, *manifest.Manifest, error) {
	return a.deploy(ctx, id, false)
}

func (a *App) deploy(ctx context.Context, id string, resized bool) (progress.Board, *manifest.Manifest, error) {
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
	if earlier != nil {
		if err := a.checkSuccession(ctx, m, earlier, id); err != nil {
			// The commits may be those of another instance, which has deployed meanwhile.
			if now, _ := control.Read(ctx, a.Client, app); now != nil && !bytes.Equal(now.Get(control.ManifestKey), log.Get(control.ManifestKey)) {
				return a.Deploy(ctx, id)
			}
			return nil, nil, err
		}
		m.Inherit(earlier)
	}
	if err := a.checkOwnership(ctx, m, earlier); err != nil {
		return nil, nil, err
	}
	settings := a.TopicSettings
	settings.SetAside = m.SetAside
	if err := a.Topics.Prepare(ctx, settings, a.Logger); errors.Is(err, topics.ErrResized) && !resized {
		// Another instance may have made the topics meanwhile, when the input had other partitions.
		return a.deploy(ctx, id, true)
	} else if err != nil {
		return nil, nil, err
	}
	board, err := a.checkOffsets(ctx)
	if err != nil {
		return nil, nil, err
	}
	// A rescale needs the description.
	refusal := a.place(ctx, m, log)
	if refusal != nil && !errors.Is(refusal, errUnplaced) {
		return nil, nil, refusal
	}
	if m = manifest.Of(a.Plan); earlier != nil {
		m.Inherit(earlier)
	}
	if b := m.Encode(); !bytes.Equal(b, log.Get(control.ManifestKey)) {
		err = control.Write(ctx, a.Client, app, control.Record{Key: control.ManifestKey, Value: b})
	}
	return board, m, cmp.Or(err, refusal)
}

// checkSuccession refuses to go on from an earlier topology's commits with one that gives
// their bytes another meaning. With no commits, as after a reset, anything goes.
func (a *App) checkSuccession(ctx context.Context, m, earlier *manifest.Manifest, id string) error {
	conflicts, dropped, gained := m.Conflicts(earlier), m.Dropped(earlier), m.Gained(earlier)
	if len(conflicts)+len(dropped)+len(gained) == 0 {
		return nil
	}
	var parts []wire.Partition
	for _, sub := range earlier.Subs {
		for _, in := range sub.Inputs {
			parts = append(parts, wire.Partitions(in.Topic, in.Partitions)...)
		}
	}
	offsets, err := a.Client.CommittedOffsets(ctx, m.App, parts, false)
	if err != nil {
		return err
	}
	if board, err := progress.NewBoard(offsets); err != nil || len(board) == 0 {
		return err
	}
	if len(conflicts) > 0 {
		return fmt.Errorf("%w: %s. Undo the change; or recompute the state, beside this application with Config.Version or in place "+
			"after `kappa reset %s --to earliest`; or give what changed a new name, and it starts empty", ErrIncompatible, strings.Join(conflicts, "; "), m.App)
	}
	for _, t := range dropped {
		if t.Store != "" {
			a.Logger.Warn("the topology no longer has a store, whose changelog stays until the application is reset or deleted", "store", t.Name)
		} else if err := a.checkDrained(ctx, t, offsets, id); err != nil {
			return err
		}
	}
	for _, t := range gained {
		if t.Store != storespec.FirstRowsKind && t.Store != storespec.PartitionsKind {
			a.Logger.Warn("the topology has gained a store, which lacks what was read without it", "store", t.Name)
		}
	}
	return nil
}

// checkDrained refuses to give up a repartition or forward topic that has records in it, or may yet get some.
func (a *App) checkDrained(ctx context.Context, t manifest.Internal, offsets map[wire.Partition]wire.Offset, id string) error {
	app := a.Plan.App
	refusal := fmt.Errorf("%w: it no longer has %s, and records on their way through that would be lost. With the earlier topology, "+
		"pause the input, run `kappa wait %s` and stop every instance; then start this one", ErrIncompatible, t, app)
	if board, _ := progress.NewBoard(offsets); t.Forward { // the caller has parsed them
		forwarded := false
		for p, mark := range board {
			if forwarded = forwarded || mark.Forwarded > 0 || p.Topic == t.Topic && mark.Next > 0; mark.SentAhead() || mark.Rescaled.Until > mark.Next {
				return refusal
			}
		}
		if !forwarded {
			return nil
		}
	}
	group, err := roster.Read(ctx, a.Client, app)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(group.Members, func(m roster.Member) bool { return m.Instance != id }) {
		return refusal
	}
	found, err := a.Client.DescribeTopics(ctx, []string{t.Topic})
	if err != nil || len(found) == 0 {
		return err
	}
	used, err := a.Client.FirstUsed(ctx, wire.Partitions(t.Topic, found[t.Topic].Partitions), func(p wire.Partition) int64 { return max(offsets[p].Next, 0) })
	if used != nil {
		return refusal
	}
	return err
}

// checkOwnership keeps two applications apart whose names run together: store "bar-n" of
// "foo" and store "n" of "foo-bar" would have one changelog.
func (a *App) checkOwnership(ctx context.Context, m, earlier *manifest.Manifest) error {
	for _, t := range m.Internal {
		known := earlier != nil && slices.ContainsFunc(earlier.Internal, func(was manifest.Internal) bool { return was.Topic == t.Topic })
		if known || !a.Topics.Has(t.Topic) {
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
