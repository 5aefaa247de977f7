package admin

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/kappa/kappa/internal/graph/manifest"
	"github.com/kappa/kappa/internal/graph/plan"
	"github.com/kappa/kappa/internal/graph/storespec"
	"github.com/kappa/kappa/internal/kafka"
	"github.com/kappa/kappa/internal/runtime/control"
	"github.com/kappa/kappa/internal/runtime/reset"
	"github.com/kappa/kappa/internal/runtime/topics"
	"github.com/kappa/kappa/internal/task/progress"
)

// ImportOptions says where a new application's state comes from.
type ImportOptions struct {
	// Group is the old consumer group: Kafka Streams' application.id, or goka's group. The
	// command's flag is --group.
	Group string
	// Stores maps the name of each key-value store in the new topology to the changelog or goka
	// table that holds its rows. The flag is --store NAME=TOPIC.
	Stores map[string]string
}

// ImportPlan is what [Client.Import] will do. It is for showing: changing it has no effect.
type ImportPlan struct {
	ID    string `json:"id"`
	Group string `json:"group"`
	// Resumes says that an earlier import was interrupted.
	Resumes bool   `json:"resumes"`
	Stores  []Copy `json:"stores"`
	// Moves has where the new application will begin to read.
	Moves    []Move   `json:"moves"`
	Warnings []string `json:"warnings"`

	basis
	old       *predecessor
	copies    []Copy
	described *manifest.Manifest
}

// Copy is one store's way in.
type Copy struct {
	Store      string `json:"store"`
	From       string `json:"from"`
	To         string `json:"to"`
	Partitions int32  `json:"partitions"`
	// Records is at least the number of records to copy.
	Records int64 `json:"records"`
}

// PlanImport works out an import, and changes nothing.
//
// An import gives an application that has never run the rows of another's key-value stores and
// that one's offsets, so that it goes on where the other has stopped. Rows keep their bytes and
// their partitions. It returns an [ErrRunning] unless the old group has stopped.
func (c *Client) PlanImport(ctx context.Context, id string, opts ImportOptions) (*ImportPlan, error) {
	if err := opts.check(id); err != nil {
		return nil, err
	}
	s, err := c.load(ctx, id)
	if err != nil && !errors.Is(err, ErrNotFound) {
		return nil, err
	}
	p := &ImportPlan{ID: id, Group: opts.Group, Resumes: s.intent != nil, basis: basis{s: s}}
	if p.old, err = c.predecessor(ctx, opts); err != nil {
		return nil, err
	}
	p.Moves = p.old.moves
	p.intent = control.Intent{Operation: control.Import, Command: "kappa import " + id + " --group " + opts.Group, Offsets: targetsOf(p.Moves)}
	names := &plan.Plan{App: id, Graph: &plan.Graph{}}
	for _, store := range slices.Sorted(maps.Keys(opts.Stores)) {
		from := opts.Stores[store]
		p.intent.Command += " --store " + store + "=" + from
		p.Stores = append(p.Stores, Copy{store, from, names.ChangelogTopic(store), p.old.topics[from].Partitions, p.old.records(from)})
	}
	p.intent.Command += " --execute"
	p.copies, p.described = slices.Clone(p.Stores), describeImport(manifest.Of(names), p)
	if err := c.checkNew(ctx, p, s.log); err != nil {
		return nil, err
	}
	if p.Warnings, err = c.vet(ctx, id, p.described.InternalTopics(), nil); err != nil {
		return nil, err
	}
	p.Warnings = append(p.Warnings, p.old.warnings...)
	p.intent.Remake, err = c.changelogSpecs(ctx, p)
	return p, err
}

func (o ImportOptions) check(id string) error {
	var errs []error
	switch o.Group {
	case "":
		errs = append(errs, errors.New("no group given; name the old application's consumer group"))
	case id:
		errs = append(errs, fmt.Errorf("the old group and the new application are both %q; give the new one another Config.ID", id))
	}
	if len(o.Stores) == 0 {
		errs = append(errs, errors.New("no store given; name at least one, and the topic that holds its rows"))
	}
	for _, store := range slices.Sorted(maps.Keys(o.Stores)) {
		errs = append(errs, plan.CheckName("store", store), plan.CheckName("topic", o.Stores[store]))
	}
	return errors.Join(errs...)
}

// describeImport fills in a manifest that stands for the application until its first start, so
// that it can be described, reset and deleted.
func describeImport(m *manifest.Manifest, p *ImportPlan) *manifest.Manifest {
	sub := manifest.Sub{ID: p.Moves[0].Topic}
	for _, topic := range slices.Sorted(maps.Keys(p.intent.Offsets)) {
		n := int32(len(p.intent.Offsets[topic]))
		sub.Inputs, sub.Tasks = append(sub.Inputs, manifest.Input{Topic: topic, Partitions: n}), max(sub.Tasks, n)
	}
	m.Subs = []manifest.Sub{sub}
	for _, s := range p.Stores {
		// Only this kind of store has the same changelog bytes in Kafka Streams and goka.
		m.Internal = append(m.Internal, manifest.Internal{Topic: s.To, Name: s.Store, Store: storespec.KeyValueKind, Partitions: s.Partitions, Sub: sub.ID})
	}
	if p.s.Manifest != nil {
		m.Inherit(p.s.Manifest)
	}
	return m
}

// checkNew refuses an application that has commits or state, unless an unfinished import left that.
func (c *Client) checkNew(ctx context.Context, p *ImportPlan, log control.Log) error {
	id := p.described.App
	intent, err := log.Intent()
	if err != nil {
		return err
	}
	unused := p.described.InternalTopics()
	if intent != nil {
		if intent.Operation != control.Import {
			return reset.Unfinished(id, intent)
		}
		unused = slices.DeleteFunc(unused, func(topic string) bool { return slices.Contains(remade(intent), topic) })
	}
	const ways = "import under another ID, or first run `kappa reset` or `kappa delete` on it"
	offsets, err := c.kafka.GroupOffsets(ctx, id, false)
	if err != nil {
		return err
	}
	if board, err := progress.NewBoard(offsets); err != nil {
		return err
	} else if len(board) > 0 {
		return fmt.Errorf("application %q has run already; %s", id, ways)
	}
	parts, err := c.kafka.Partitions(ctx, unused...)
	if err != nil {
		return err
	}
	used, err := c.kafka.FirstUsed(ctx, parts, nil)
	if used != nil {
		return fmt.Errorf("application %q has state already, in %s; %s", id, used, ways)
	}
	return err
}

// changelogSpecs keeps the settings of changelogs that were made beforehand, and gives the
// others the replication and the limits of the topics that they are copied from.
func (c *Client) changelogSpecs(ctx context.Context, p *ImportPlan) (specs []kafka.TopicSpec, err error) {
	known, err := c.kafka.TopicSpecs(ctx, p.described.InternalTopics())
	if err != nil {
		return nil, err
	}
	if p.s.intent != nil {
		for _, spec := range p.s.intent.Remake {
			known[spec.Name] = spec
		}
	}
	for _, s := range p.Stores {
		spec, ok := known[s.To]
		if from := p.old.topics[s.From]; !ok {
			limits := maps.Clone(from.Configs)
			maps.DeleteFunc(limits, func(key, _ string) bool { return key != "max.message.bytes" && key != "min.insync.replicas" })
			spec = topics.Settings{Replication: from.Replication, Configs: limits}.Compacted(s.To, 0)
		}
		spec.Partitions = s.Partitions
		specs = append(specs, spec)
	}
	return specs, nil
}

// Import carries out a plan from [Client.PlanImport]. It writes nothing to the old application's
// topics or group. progress may be nil.
//
// If it is interrupted, the new application refuses to run until an import has been carried out in full.
func (c *Client) Import(ctx context.Context, plan *ImportPlan, progress func(Progress)) error {
	if plan.described == nil {
		return noPlan("PlanImport")
	}
	if err := c.introduce(ctx, plan); err != nil {
		return err
	}
	return c.operate(ctx, basis{stored{Manifest: plan.described}, plan.intent}, progress, func(ctx context.Context, job *reset.Job) error {
		if err := c.checkNew(ctx, plan, job.Log); err != nil {
			return err
		}
		stale := remade(job.Intent)
		if earlier, _ := job.Log.Intent(); earlier != nil { // checkNew has decoded it
			stale = append(stale, remade(earlier)...)
		}
		if err := job.Begin(ctx); err != nil {
			return err
		}
		job.Report("creating changelogs", 0, 0)
		if err := c.kafka.DeleteTopicsEverywhere(ctx, stale); err != nil {
			return err
		}
		if err := c.kafka.RecreateTopics(ctx, job.Intent.Remake); err != nil {
			return err
		}
		ends, err := c.copyStores(ctx, plan, job.Report)
		if err != nil {
			return err
		}
		job.Report("setting offsets", 0, 0)
		if err := c.checkUnchanged(ctx, plan.old); err != nil {
			return err
		}
		if err := job.SetOffsets(ctx); err != nil {
			return err
		}
		read := control.MarkRead(slices.Collect(maps.Keys(job.Intent.Offsets.Flat())))
		return job.End(ctx, append(read, (&control.Imported{Ends: control.Nest(ends)}).Record())...)
	})
}

// introduce makes the application known to the cluster, if it is still fit for an import.
func (c *Client) introduce(ctx context.Context, p *ImportPlan) error {
	id := p.described.App
	if err := c.checkUnchanged(ctx, p.old); err != nil {
		return err
	}
	if err := reset.Stopped(ctx, c.kafka, id); err != nil {
		return err
	}
	s, err := c.load(ctx, id)
	if err != nil && !errors.Is(err, ErrNotFound) {
		return err
	}
	if err := c.checkNew(ctx, p, s.log); err != nil {
		return err
	}
	spec := topics.Settings{Replication: p.intent.Remake[0].Replication}.Compacted(control.Topic(id), 1)
	if err := c.kafka.CreateTopics(ctx, []kafka.TopicSpec{spec}); err != nil {
		return err
	}
	return control.Write(ctx, c.kafka, id, control.Record{Key: control.ManifestKey, Value: p.described.Encode()})
}
