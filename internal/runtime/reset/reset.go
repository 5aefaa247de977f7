package reset

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"regexp"
	"slices"

	"github.com/kappa/kappa/internal/graph/manifest"
	"github.com/kappa/kappa/internal/kafka"
	"github.com/kappa/kappa/internal/kafka/group"
	"github.com/kappa/kappa/internal/kafka/txn"
	"github.com/kappa/kappa/internal/kafka/wire"
	"github.com/kappa/kappa/internal/runtime/control"
	"github.com/kappa/kappa/internal/task/progress"
	"github.com/kappa/kappa/internal/task/request"
)

// Starts that need no offsets to be named.
const (
	// Earliest follows a log's start, should retention move that before the application runs.
	Earliest = "earliest"
	// Current leaves the offsets where they are.
	Current = "current"
)

// Report is told of each step before it is taken, and of how far a long one has come.
type Report func(step string, done, total int64)

// Job is an operation on an application. It is used under [control.Locked].
type Job struct {
	Client   *kafka.Client
	Logger   *slog.Logger
	Report   Report
	Manifest *manifest.Manifest
	// Log is the control topic as it was when the lock was taken.
	Log    control.Log
	Intent *control.Intent
}

// Stopped returns an [ErrRunning] if the group has members.
func Stopped(ctx context.Context, client *kafka.Client, name string) error {
	d, err := group.Describe(ctx, client, name)
	active := len(d.Members) > 0
	if err == nil && d.State == "Dead" {
		active, err = client.GroupActive(ctx, name)
	}
	if err == nil && active {
		return fmt.Errorf("%w: group %q has members; stop every instance first, and if one was killed, wait out its session timeout", ErrRunning, name)
	}
	return err
}

// Begin writes the intent. If it returns nil, no instance commits until the intent is deleted.
func (j *Job) Begin(ctx context.Context) error {
	app := j.Manifest.App
	// This look only spares a running application the sight of an intent.
	if err := Stopped(ctx, j.Client, app); err != nil {
		return err
	}
	if b := j.Manifest.Backfill; b != nil {
		if err := Stopped(ctx, j.Client, b.ID); err != nil && !errors.Is(err, kafka.ErrNotAuthorized) {
			return err
		}
	}
	j.Report("barring instances from starting", 0, 0)
	if err := control.Write(ctx, j.Client, app, j.Intent.Record()); err != nil {
		return err
	}
	if refusal := Stopped(ctx, j.Client, app); refusal != nil {
		if err := control.Write(ctx, j.Client, app, control.Record{Key: control.IntentKey, Value: j.Log.Get(control.IntentKey)}); err != nil {
			return err
		}
		return refusal
	}
	j.Report("aborting open transactions", 0, 0)
	return j.fence(ctx)
}

func (j *Job) fence(ctx context.Context) error {
	app := j.Manifest.App
	ours := regexp.MustCompile(`^` + regexp.QuoteMeta(app) + `(-backfill-[0-9a-f]{8})?-[0-9a-f]{16}-\d+$`)
	ids, err := j.Client.OpenTransactions(ctx)
	for _, id := range ids {
		if ours.MatchString(id) {
			err = kafka.Worst(err, txn.Fence(ctx, j.Client, id))
		}
	}
	if err != nil && ctx.Err() == nil {
		j.Logger.Warn("cannot abort open transactions, so any that there are will have to time out", "cause", err)
	}
	// A transaction can commit only with offsets, so this is what makes it safe.
	parts, err := j.Client.Partitions(ctx, j.Manifest.InputTopics()...)
	if err == nil {
		_, err = j.Client.CommittedOffsets(ctx, app, parts, true)
	}
	return err
}

// Reset follows [Job.Begin]. It sets the intent's offsets, deletes all state, and ends the job.
func (j *Job) Reset(ctx context.Context) error {
	j.Report("setting offsets", 0, 0)
	if err := j.SetOffsets(ctx); err != nil {
		return err
	}
	j.Report("deleting internal topics", 0, 0)
	if err := j.Client.DeleteTopicsEverywhere(ctx, j.Manifest.InternalTopics()); err != nil {
		return err
	}
	if err := DeleteUnlisted(ctx, j.Client, j.Manifest); err != nil {
		return err
	}
	if len(j.Intent.Remake) > 0 {
		j.Report("creating internal topics", 0, 0)
		if err := j.Client.RecreateTopics(ctx, j.Intent.Remake); err != nil {
			return err
		}
	}
	m := *j.Manifest
	m.Internal = slices.DeleteFunc(slices.Clone(m.Internal), func(t manifest.Internal) bool { return t.Retired })
	m.Backfill = nil
	// Offsets that expire before the next start must not pass for those of a first one.
	records := control.MarkRead(slices.Collect(maps.Keys(j.Intent.Offsets.Flat())))
	if j.Intent.To != Earliest {
		records = append(records, control.Altered(request.Everything))
	}
	// The records of these letters are read again, or are meant to be left out.
	letters, err := LetterEnds(ctx, j.Client, &m)
	if err != nil {
		return err
	}
	for _, end := range letters {
		if end.Next > 0 {
			skipped := *end
			skipped.Skipped = true
			records = append(records, end.Record(), skipped.Record())
		}
	}
	return j.End(ctx, append(records, control.Record{Key: control.ManifestKey, Value: m.Encode()})...)
}

// SetOffsets presets the intent's offsets, and puts the group's others back to the beginning.
// They are overwritten, since deleting them takes a right that applications lack.
func (j *Job) SetOffsets(ctx context.Context) error {
	app := j.Manifest.App
	old, err := j.Client.GroupOffsets(ctx, app, true)
	if err != nil {
		return err
	}
	targets := j.Intent.Offsets.Flat()
	topics := slices.Collect(maps.Keys(j.Intent.Offsets))
	for p := range old {
		topics = append(topics, p.Topic)
	}
	parts, err := j.Client.Partitions(ctx, topics...)
	if err != nil {
		return err
	}
	presets := map[wire.Partition]wire.Offset{}
	for _, p := range parts {
		next, targeted := targets[p]
		switch _, committed := old[p]; {
		case targeted && j.Intent.To != Earliest:
			presets[p] = progress.Preset(next)
		case targeted || committed:
			presets[p] = progress.PresetEarliest(next)
		}
	}
	return j.Client.CommitOffsets(ctx, app, presets)
}

// End deletes what the control topic says of earlier runs, writes records, and deletes the intent.
func (j *Job) End(ctx context.Context, records ...control.Record) error {
	j.Report("letting instances start", 0, 0)
	log, err := control.Read(ctx, j.Client, j.Manifest.App)
	if err != nil {
		return err
	}
	deletes := log.Deletes(control.ReadPrefix, "run/", "done/", control.ImportedKey, control.PlacementPrefix, control.RescalePrefix,
		control.BatchPrefix, control.AlteredPrefix, control.BackfillPrefix)
	return control.Write(ctx, j.Client, j.Manifest.App, slices.Concat(deletes, records, []control.Record{{Key: control.IntentKey}})...)
}
