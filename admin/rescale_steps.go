package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/kappa/kappa/internal/graph/flow"
	"github.com/kappa/kappa/internal/graph/manifest"
	"github.com/kappa/kappa/internal/kafka"
	"github.com/kappa/kappa/internal/kafka/wire"
	"github.com/kappa/kappa/internal/runtime/control"
	"github.com/kappa/kappa/internal/runtime/reset"
	"github.com/kappa/kappa/internal/runtime/topics"
	"github.com/kappa/kappa/internal/task/request"
)

// A topic cannot lose partitions, and keeps its name. So a rescale writes everything twice:
//
//  1. Into staging topics, with the new marks in the control topic. The application's own are only read, so an
//     attempt that is interrupted or refused is simply made again, or given up.
//  2. Once the intent says that this is complete, into the application's topics, which it makes anew. That
//     can be repeated for as long as the staging topics are there.
//
// Every task gets a new lineage, so no disk or snapshot from before is ever used.

// stagingKind is the Store of a staging topic in the description, where it is listed so that a reset or a delete finds it.
const stagingKind = "copy for a rescale"

func stagingTopic(app, topic string) string {
	return fmt.Sprintf("%s-%08x-rescale", app, flow.TopicID(topic))
}

func withoutStaging(m *manifest.Manifest) *manifest.Manifest {
	without := *m
	without.Internal = slices.DeleteFunc(slices.Clone(m.Internal), func(t manifest.Internal) bool { return t.Store == stagingKind })
	return &without
}

func stagingTopics(m *manifest.Manifest) []string {
	return topicNames(slices.DeleteFunc(slices.Clone(m.Internal), func(t manifest.Internal) bool { return t.Store != stagingKind }))
}

// Rescale carries out a plan from [Client.PlanRescale]. It changes nothing, and returns an [ErrRunning] if the
// application has members, or an [ErrUnplaced] or [ErrUnsettled] for what it finds in the rows. progress may be nil.
//
// If it is interrupted, the application refuses to run until a rescale has been carried out in full.
func (c *Client) Rescale(ctx context.Context, plan *RescalePlan, progress func(Progress)) error {
	return c.operate(ctx, plan.basis, progress, func(ctx context.Context, job *reset.Job) error {
		intent := plan.intent
		j := &rescaleJob{Client: c, Job: job, opts: plan.opts}
		unfinished, _ := job.Log.Intent() // operate has decoded it
		if err := mayFollow(unfinished, &intent, job.Manifest.App); err != nil {
			return err
		}
		if job.Intent = &intent; unfinished != nil && unfinished.Stage != "" {
			job.Intent = unfinished
		}
		if err := job.Begin(ctx); err != nil {
			return err
		}
		return j.run(ctx)
	})
}

type rescaleJob struct {
	*Client
	*reset.Job
	opts RescaleOptions
}

func (j *rescaleJob) write(ctx context.Context, records ...control.Record) error {
	return control.Write(ctx, j.kafka, j.Manifest.App, records...)
}

func (j *rescaleJob) run(ctx context.Context) error {
	if j.Intent.Stage == "" {
		switch err := j.stage(ctx); {
		case j.Intent.Stage == "" && ctx.Err() == nil:
			// It was refused or had nothing to move, and leaves the application as it was.
			return errors.Join(err, j.end(ctx, withoutStaging(j.Manifest)))
		case err != nil || j.Intent.Stage == "":
			return cmp.Or(err, ctx.Err())
		}
	}
	log, err := control.Read(ctx, j.kafka, j.Manifest.App)
	if err != nil {
		return err
	}
	target, err := log.Target()
	if err == nil && j.Intent.Stage == control.Staged {
		err = j.switchOver(ctx, log, target)
	}
	if err != nil {
		return err
	}
	return j.end(ctx, target.Manifest)
}

// stage leaves the intent as it is if there is nothing to move.
func (j *rescaleJob) stage(ctx context.Context) error {
	app := j.Manifest.App
	j.Report("checking the stores", 0, 0)
	r, source, err := j.prepareRescale(ctx, j.Manifest, j.Log, j.opts, j.Report)
	if err != nil || len(r.Topics) == 0 {
		return err
	}
	specs, err := j.resizedSpecs(ctx, r.Topics)
	if err != nil {
		return err
	}
	j.Report("creating staging topics", 0, 0)
	if err := j.createStaging(ctx, specs); err != nil {
		return err
	}
	w, err := j.newCopier(ctx, func(topic string) string { return stagingTopic(app, topic) })
	if err != nil {
		return err
	}
	defer w.close()
	source.step = "moving"
	if err = r.Copy(source, time.Now().UnixMilli(), w.add); err == nil {
		err = w.flush()
	}
	if err != nil {
		return err
	}
	j.Report("noting the new offsets", 0, 0)
	target := &control.Target{Manifest: r.To, Placement: r.Placement(), Offsets: map[wire.Partition]wire.Offset{}}
	for p, mark := range r.Marks(w.counts) {
		target.Offsets[p] = mark.Offset()
	}
	if err := j.write(ctx, append(j.Log.Deletes(control.RescalePrefix), target.Records()...)...); err != nil {
		return err
	}
	j.Intent.Stage, j.Intent.Remake = control.Staged, specs
	return j.write(ctx, j.Intent.Record())
}

// resizedSpecs keeps each topic's settings. One that does not exist gets kappa's defaults.
func (j *rescaleJob) resizedSpecs(ctx context.Context, rewritten []manifest.Internal) (specs []kafka.TopicSpec, err error) {
	app := j.Manifest.App
	known, err := j.kafka.TopicSpecs(ctx, append(topicNames(rewritten), control.Topic(app)))
	if err != nil {
		return nil, err
	}
	usual := topics.Settings{Replication: known[control.Topic(app)].Replication}
	for _, t := range rewritten {
		spec, ok := known[t.Topic]
		if !ok {
			spec = defaultSpec(usual, t)
		}
		spec.Partitions = t.Partitions
		specs = append(specs, spec)
	}
	return specs, j.kafka.MayCreate(ctx, topicNames(rewritten))
}

// createStaging lists the topics in the description before it makes them.
func (j *rescaleJob) createStaging(ctx context.Context, specs []kafka.TopicSpec) error {
	if err := j.kafka.DeleteTopicsEverywhere(ctx, stagingTopics(j.Manifest)); err != nil {
		return err
	}
	m, staging := withoutStaging(j.Manifest), slices.Clone(specs)
	for i, spec := range specs {
		staging[i].Name = stagingTopic(m.App, spec.Name)
		m.Internal = append(m.Internal, manifest.Internal{Topic: staging[i].Name, Name: spec.Name, Store: stagingKind, Partitions: spec.Partitions, Retired: true})
	}
	j.Manifest = m
	if err := j.write(ctx, control.Record{Key: control.ManifestKey, Value: m.Encode()}); err != nil {
		return err
	}
	return j.kafka.RecreateTopics(ctx, staging)
}

func (j *rescaleJob) switchOver(ctx context.Context, log control.Log, target *control.Target) error {
	names := remade(j.Intent)
	j.Report("making the internal topics anew", 0, 0)
	if err := j.kafka.DeleteTopicsEverywhere(ctx, names); err != nil {
		return err
	}
	if err := j.kafka.RecreateTopics(ctx, j.Intent.Remake); err != nil {
		return err
	}
	if err := j.copyBack(ctx); err != nil {
		return err
	}
	// The new marks know of no requests.
	batches, err := log.Batches()
	for i := 0; i < len(batches) && err == nil; i++ {
		err = control.Retire(ctx, j.kafka, j.Manifest.App, batches[i])
	}
	if err != nil {
		return err
	}
	j.Report("setting offsets", 0, 0)
	if err := j.kafka.CommitOffsets(ctx, j.Manifest.App, target.Offsets); err != nil {
		return err
	}
	placement, err := log.Placement()
	if err != nil {
		return err
	}
	maps.Copy(placement, target.Placement)
	// The new record counts once those before it have gone, and has all that they had.
	records := append([]control.Record{placement.Record()}, log.Deletes(control.PlacementPrefix, control.ImportedKey, control.ErasedPrefix)...)
	records = append(records, log.ForgetStopped(j.Manifest.InputPartitions())...)
	if log.Get(control.ImportedKey) != nil {
		records = slices.Insert(records, 0, control.Altered(request.Everything))
	}
	for _, topic := range names {
		records = append(records, log.Forget(topic)...)
	}
	j.Intent.Stage = control.Switched
	return j.write(ctx, append(records, j.Intent.Record())...)
}

func (j *rescaleJob) copyBack(ctx context.Context) error {
	origins := map[string]string{}
	for _, spec := range j.Intent.Remake {
		origins[stagingTopic(j.Manifest.App, spec.Name)] = spec.Name
	}
	spans, _, err := j.positions(ctx, slices.Collect(maps.Keys(origins)), nil)
	if err != nil {
		return err
	}
	for staging, topic := range origins {
		if !slices.ContainsFunc(spans, func(m Move) bool { return m.Topic == staging }) {
			return fmt.Errorf("topic %s, which held the records of %s, has been deleted; compute the state again after `%s`", staging, topic, reset.Command(j.Manifest.App, reset.Earliest))
		}
	}
	w, err := j.newCopier(ctx, func(staging string) string { return origins[staging] })
	if err != nil {
		return err
	}
	defer w.close()
	err = j.scan(ctx, spans, "filling the internal topics", j.Report, func(p wire.Partition, records []wire.Record, _ bool) (err error) {
		for i := 0; i < len(records) && err == nil; i++ {
			err = w.add(p, &records[i])
		}
		return err
	})
	if err != nil {
		return err
	}
	return w.flush()
}

// end deletes the staging topics, and lets the application start with the given description.
func (j *rescaleJob) end(ctx context.Context, m *manifest.Manifest) error {
	j.Report("deleting staging topics", 0, 0)
	if err := j.kafka.DeleteTopicsEverywhere(ctx, stagingTopics(j.Manifest)); err != nil {
		return err
	}
	j.Report("letting instances start", 0, 0)
	log, err := control.Read(ctx, j.kafka, m.App)
	if err != nil {
		return err
	}
	return j.write(ctx, slices.Concat([]control.Record{{Key: control.ManifestKey, Value: m.Encode()}, {Key: control.IntentKey}}, log.Deletes(control.RescalePrefix))...)
}
