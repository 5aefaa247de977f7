package startup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/kappa/kappa/internal/graph/manifest"
	"github.com/kappa/kappa/internal/kafka"
	"github.com/kappa/kappa/internal/kafka/wire"
	"github.com/kappa/kappa/internal/runtime/control"
	"github.com/kappa/kappa/internal/runtime/reset"
	"github.com/kappa/kappa/internal/runtime/topics"
	"github.com/kappa/kappa/internal/task/progress"
)

// Admit is called first at each start, before any topic is looked at or made. It refuses to
// start during an operation on the application, and takes a rewind for a reset if it may.
func (a *App) Admit(ctx context.Context) (err error) {
	app := a.Plan.App
	// The offsets come first: another instance's reset changes them only under an intent.
	var offsets map[wire.Partition]wire.Offset
	if a.ResetOnRewind {
		if offsets, err = a.Client.GroupOffsets(ctx, app, false); err != nil {
			return err
		}
	}
	log, err := control.ReadIfAny(ctx, a.Client, app)
	if err != nil {
		return err
	}
	m, intent, err := a.stored(log)
	if err == nil {
		err = a.checkParent(ctx)
	}
	switch {
	case err != nil || m == nil:
		return err
	case !a.ResetOnRewind:
		return a.restoreMarks(ctx, m, log)
	case intent == nil && len(reset.Moved(m, offsets)) == 0:
		return nil
	}
	defer a.Client.ForgetTopics()
	return control.Locked(ctx, a.Client, app, a.resetIfRewound)
}

// restoreMarks gives their metadata back to offsets that another tool has moved, and then put where an instance had stopped.
func (a *App) restoreMarks(ctx context.Context, m *manifest.Manifest, log control.Log) error {
	if len(log.ForgetStopped(m.InputPartitions())) == 0 {
		return nil
	}
	offsets, err := a.Client.GroupOffsets(ctx, m.App, false)
	marks := log.Stopped(reset.Moved(m, offsets))
	if err != nil || len(marks) == 0 {
		return err
	}
	return control.Locked(ctx, a.Client, m.App, func(ctx context.Context, log control.Log) error {
		offsets, err := a.Client.GroupOffsets(ctx, m.App, false)
		marks := log.Stopped(reset.Moved(m, offsets))
		for p, mark := range marks {
			if offsets[p].Next != mark.Next {
				return fmt.Errorf("%w: the application stopped at offset %d of %s, which another tool has moved to %d. To pass over a record and keep all state, run `kappa skip %s TOPIC:PARTITION@OFFSET`, "+
					"which puts the offsets back; or move it back yourself; or discard the state with `%s`", ErrStateMismatch, mark.Next, p, offsets[p].Next, m.App, reset.Command(m.App, reset.Current))
			}
		}
		if err != nil || len(marks) == 0 {
			return err
		}
		return a.Client.CommitOffsets(ctx, m.App, marks)
	})
}

// stored returns the stored manifest, and a reset that this instance may finish. Either may be nil.
func (a *App) stored(log control.Log) (*manifest.Manifest, *control.Intent, error) {
	intent, err := log.Intent()
	if err != nil {
		return nil, nil, err
	}
	if intent != nil && (intent.Operation != control.Rewind || !a.ResetOnRewind) {
		return nil, nil, reset.Unfinished(a.Plan.App, intent)
	}
	m, err := log.Manifest()
	if err != nil {
		return nil, nil, fmt.Errorf("topic %s: %w", control.Topic(a.Plan.App), err)
	}
	return m, intent, nil
}

// resetIfRewound goes by the stored manifest, since a rewind often comes with a new topology.
func (a *App) resetIfRewound(ctx context.Context, log control.Log) error {
	m, intent, err := a.stored(log)
	if err == nil && m != nil && intent == nil {
		intent, err = rewindIntent(ctx, a.Client, m)
	}
	if err != nil || m == nil || intent == nil {
		return err
	}
	a.Logger.Warn("the offsets have been set by another tool, so the application's state is being discarded")
	job := &reset.Job{
		Client: a.Client, Logger: a.Logger, Manifest: m, Log: log, Intent: intent,
		Report: func(step string, _, _ int64) { a.Logger.Info("resetting", "step", step) },
	}
	if err := job.Begin(ctx); err != nil {
		return err
	}
	return job.Reset(ctx)
}

// rewindIntent returns the reset that the group's offsets call for, or nil.
func rewindIntent(ctx context.Context, client *kafka.Client, m *manifest.Manifest) (*control.Intent, error) {
	offsets, err := client.GroupOffsets(ctx, m.App, true)
	if err != nil {
		return nil, err
	}
	rewind, err := reset.Rewound(ctx, client, m, offsets)
	if rewind == nil {
		return nil, err
	}
	sources, targets := m.Sources(), map[wire.Partition]int64{}
	for p, offset := range offsets {
		if !slices.Contains(sources, p.Topic) {
			continue
		}
		if targets[p] = offset.Next; !progress.Moved(offset) {
			return nil, mismatch(m.App, "the offset of %s was set by another tool and that of %s was not, so a reset would lose what that has contributed; "+
				"Config.ResetOnRewind acts only once every source partition has been set", rewind.Input, p)
		}
	}
	if err := client.MayCreate(ctx, m.InternalTopics()); errors.Is(err, kafka.ErrNotAuthorized) {
		return nil, fmt.Errorf("%w: the offset of %s was set by another tool, and Config.ResetOnRewind cannot act on that, since the application may not "+
			"create its internal topics again; run `%s`", ErrStateMismatch, rewind.Input, reset.Command(m.App, reset.Current, "--keep-topics"))
	} else if err != nil {
		return nil, err
	}
	return &control.Intent{Operation: control.Rewind, Command: reset.Command(m.App, reset.Current), To: reset.Current, Offsets: control.Nest(targets)}, nil
}

// Readmit is called each time the instance has gained a new lease, before it runs any task
// under that. No heartbeats are sent meanwhile.
//
// While the instance was no member, an operation may have begun, its offsets been moved, or another topology deployed.
func (a *App) Readmit(ctx context.Context) error {
	app := a.Plan.App
	log, err := control.ReadDeployed(ctx, a.Client, app)
	if err != nil {
		return err
	}
	m := manifest.Of(a.Plan)
	stored, err := log.Manifest()
	if err := cmp.Or(checkIntent(app, log), a.checkParent(ctx), err, checkPlacement(m, stored)); err != nil {
		return err
	}
	// A deployment that found the group empty has relied on it that nothing more is read or written in the old way.
	if stored != nil && stored.Alone > a.alone && stored.Signature != m.Signature {
		return ErrSuperseded
	}
	offsets, err := a.Client.CommittedOffsets(ctx, app, a.Plan.InputPartitions(), false)
	if err != nil {
		return err
	}
	return checkRewind(ctx, a.Client, m, offsets)
}

// checkPlacement returns a [topics.ErrGrown] if the application has been rescaled since this instance deployed it.
func checkPlacement(m, stored *manifest.Manifest) error {
	if stored == nil {
		return nil
	}
	for _, t := range m.Internal {
		if now, ok := stored.Find(t.Topic); ok && !now.Retired && (now.Partitions != t.Partitions || now.Hash != "" && now.Hash != t.Hash) {
			return fmt.Errorf("%w: %s has been rescaled", topics.ErrGrown, t)
		}
	}
	return nil
}

// readControl returns the control topic, unless that holds an intent.
func readControl(ctx context.Context, client *kafka.Client, app string) (control.Log, error) {
	log, err := control.Read(ctx, client, app)
	if err != nil {
		return nil, err
	}
	return log, checkIntent(app, log)
}

func checkIntent(app string, log control.Log) error {
	intent, err := log.Intent()
	if intent != nil {
		return reset.Unfinished(app, intent)
	}
	return err
}
