package admin

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"

	"github.com/kappa/kappa/internal/graph/flow"
	"github.com/kappa/kappa/internal/graph/manifest"
	"github.com/kappa/kappa/internal/runtime/control"
	"github.com/kappa/kappa/internal/runtime/reset"
	"github.com/kappa/kappa/internal/runtime/topics"
	"github.com/kappa/kappa/internal/task/progress"
	"github.com/kappa/kappa/internal/task/rescale"
	"github.com/kappa/kappa/partitioner"
)

// Errors that a rescale may wrap. Neither leaves anything changed.
var (
	// ErrUnplaced means that some rows cannot be given a task unless [RescaleOptions] say how.
	ErrUnplaced = rescale.ErrUnplaced
	// ErrUnsettled means that the application has to run for a moment first.
	ErrUnsettled = rescale.ErrUnsettled
)

// maxTasks is the most that a rescale makes of one sub-topology.
const maxTasks = 10_000

// RescaleOptions says what to make of an application.
type RescaleOptions struct {
	// Tasks is how many each part of the topology is to have, from 1 to 10,000. The command's flag is --tasks.
	Tasks int32
	// Hash names the partitioner that is to place the keys of the application's sources. Default: the present
	// one, or for state that fits none, the one that would forward the least. The flag is --hash.
	Hash string
	// Partitioners has those that the topology made with partitioner.Custom.
	Partitioners []partitioner.Partitioner
	// ByKey names processors' stores whose keys are those of the records that use them, and Drop those that are
	// to start empty. A store needs to be in one of the two unless its changelog shows the first. The flags are --by-key and --drop.
	ByKey, Drop []string
	// KeepNewest keeps the latest of a key's rows where there is one in several tasks. That can only be so in
	// state that its producers placed, and suits a table but not a sum. The flag is --keep-newest.
	KeepNewest bool
	// Memory is the bytes for sorting rows, beyond which they go to temporary files. Buffers for reading and
	// writing, with their garbage, take up to about 170 MiB more. Default 64 MiB.
	Memory int64
	// TempDir holds those files, which may be as large as the largest store. Default: [os.TempDir].
	TempDir string
}

func (o RescaleOptions) check() error {
	_, known := flow.HashNamed(o.Hash, o.Partitioners...)
	switch {
	case o.Tasks < 1 || o.Tasks > maxTasks:
		return fmt.Errorf("the number of tasks is %d; give 1 to %d", o.Tasks, maxTasks)
	case o.Memory < 0:
		return fmt.Errorf("RescaleOptions.Memory is %d; give a number of bytes, or 0 for the default", o.Memory)
	case o.Hash != "" && !known:
		return fmt.Errorf("there is no hash %q; give %s", o.Hash, flow.HashNames())
	case slices.ContainsFunc(o.ByKey, func(store string) bool { return slices.Contains(o.Drop, store) }):
		return errors.New("a store is both to be placed by key and to be dropped; choose one")
	}
	return nil
}

// command returns the command line that has these options.
func (o RescaleOptions) command(id string) string {
	words := []string{"kappa rescale", id, "--tasks", strconv.Itoa(int(o.Tasks))}
	if o.Hash != "" {
		words = append(words, "--hash", o.Hash)
	}
	for _, store := range o.ByKey {
		words = append(words, "--by-key", store)
	}
	for _, store := range o.Drop {
		words = append(words, "--drop", store)
	}
	if o.KeepNewest {
		words = append(words, "--keep-newest")
	}
	return strings.Join(append(words, "--execute"), " ")
}

// RescalePlan is what [Client.Rescale] will do. It is for showing: changing it has no effect.
type RescalePlan struct {
	ID    string `json:"id"`
	Tasks int32  `json:"tasks"`
	// Resumes says that an earlier rescale was interrupted.
	Resumes bool `json:"resumes"`
	// Topics are the internal topics to write anew. There are none if the application is as it should be.
	Topics   []Resize `json:"topics"`
	Warnings []string `json:"warnings"`

	basis
	opts RescaleOptions
}

// Resize is what a rescale does to one internal topic.
type Resize struct {
	// InternalTopic is the topic as it will be.
	InternalTopic
	// From is its partitions now.
	From int32  `json:"from"`
	Hash string `json:"hash,omitempty"`
	// Records is at least the number of records to move.
	Records int64 `json:"records"`
	// Dropped says that a store will be empty.
	Dropped bool `json:"dropped,omitempty"`
}

// PlanRescale works out a rescale, and changes nothing. The application may still be running.
//
// A rescale moves a stopped application's stores, and the records that are on their way to them, to another
// number of tasks. Instances then restore their state from the new changelogs. It returns an [ErrUnplaced] for
// a processor's store that the options should have named.
func (c *Client) PlanRescale(ctx context.Context, id string, opts RescaleOptions) (*RescalePlan, error) {
	if err := opts.check(); err != nil {
		return nil, err
	}
	s, err := c.load(ctx, id)
	if err != nil {
		return nil, err
	}
	p := &RescalePlan{ID: id, Tasks: opts.Tasks, Resumes: s.intent != nil, Topics: []Resize{}, basis: basis{s: s}, opts: opts}
	p.intent = control.Intent{Operation: control.Rescale, Command: opts.command(id), To: strconv.Itoa(int(opts.Tasks))}
	if err := mayFollow(s.intent, &p.intent, id); err != nil {
		return nil, err
	}
	var to *manifest.Manifest
	var rewritten []manifest.Internal
	if s.intent != nil && s.intent.Stage != "" {
		to, rewritten, err = stagedTopics(s)
	} else {
		var r *rescale.Rescale
		if r, _, err = c.prepareRescale(ctx, s.Manifest, s.log, opts, reporter(nil)); err == nil {
			to, rewritten = r.To, r.Topics
		}
	}
	if err != nil {
		return nil, err
	}
	if err := c.listResizes(ctx, p, rewritten); err != nil {
		return nil, err
	}
	p.Warnings, err = c.vet(ctx, id, topicNames(rewritten), nil)
	p.Warnings = append(p.Warnings, rescaleWarnings(to, opts.Tasks)...)
	return p, err
}

// mayFollow refuses a rescale while another operation is unfinished, unless that is one which has
// changed nothing yet, or the same.
func mayFollow(unfinished, next *control.Intent, id string) error {
	if unfinished != nil && (unfinished.Operation != control.Rescale || unfinished.Stage != "" && unfinished.To != next.To) {
		return reset.Unfinished(id, unfinished)
	}
	return nil
}

func stagedTopics(s stored) (to *manifest.Manifest, rewritten []manifest.Internal, err error) {
	target, err := s.log.Target()
	if err != nil {
		return nil, nil, err
	}
	for _, name := range remade(s.intent) {
		t, _ := target.Manifest.Find(name)
		rewritten = append(rewritten, t)
	}
	return target.Manifest, rewritten, nil
}

func topicNames(internal []manifest.Internal) (names []string) {
	for _, t := range internal {
		names = append(names, t.Topic)
	}
	return names
}

func (c *Client) listResizes(ctx context.Context, p *RescalePlan, rewritten []manifest.Internal) error {
	spans, _, err := c.positions(ctx, topicNames(rewritten), nil)
	for _, t := range rewritten {
		was, _ := p.s.Find(t.Topic)
		resize := Resize{InternalTopic: internalOf(t), From: was.Partitions, Hash: t.Hash, Dropped: rescale.Names(p.opts.Drop, t)}
		for _, span := range spans {
			if span.Topic == t.Topic {
				resize.Records += span.End - span.Start
			}
		}
		p.Topics = append(p.Topics, resize)
	}
	return err
}

func rescaleWarnings(to *manifest.Manifest, tasks int32) (warnings []string) {
	for _, sub := range to.Subs {
		if sub.Fixed != "" && sub.Tasks != tasks {
			warnings = append(warnings, fmt.Sprintf("the tasks of %s stay %d, since %s", sub.ID, sub.Tasks, sub.Fixed))
		}
		for _, in := range sub.Inputs {
			if _, forwarded := to.ForwardOf(in); forwarded && !in.Repartition && in.Partitions%sub.Tasks != 0 {
				warnings = append(warnings, fmt.Sprintf("%s has %d partitions for %d tasks, so most of its records will be forwarded", in.Topic, in.Partitions, sub.Tasks))
			}
		}
	}
	return warnings
}

// prepareRescale plans one from what is committed now, and returns that too.
func (c *Client) prepareRescale(ctx context.Context, m *manifest.Manifest, log control.Log, opts RescaleOptions, report reset.Report) (*rescale.Rescale, *committedState, error) {
	offsets, err := c.kafka.GroupOffsets(ctx, m.App, false)
	if err != nil {
		return nil, nil, err
	}
	board, err := progress.NewBoard(offsets)
	if err != nil {
		return nil, nil, err
	}
	if err := requireNoChanges(m, log, board); err != nil {
		return nil, nil, err
	}
	choices := rescale.Options{Tasks: opts.Tasks, Partitioners: opts.Partitioners, ByKey: opts.ByKey, Drop: opts.Drop, KeepNewest: opts.KeepNewest}
	if choices.Recorded, err = log.Placement(); err != nil {
		return nil, nil, err
	}
	if choices.Hashes, err = c.newHashes(ctx, m, choices.Recorded, opts.Hash); err != nil {
		return nil, nil, err
	}
	r, err := rescale.New(withoutStaging(m), board, choices, rand.Uint64()) //nolint:gosec // it only has to differ
	if err != nil {
		return nil, nil, err
	}
	source := &committedState{Client: c, ctx: ctx, offsets: offsets, opts: opts, report: report, step: "checking"}
	if err := source.checkWhole(r); err != nil {
		return nil, nil, err
	}
	return r, source, r.CheckOwnKeys(source)
}

// newHashes returns those of the placements that have sources: the chosen one, or the best for state that has none.
func (c *Client) newHashes(ctx context.Context, m *manifest.Manifest, recorded control.Placement, chosen string) (map[string]string, error) {
	hashes, samples := map[string]string{}, map[string][]topics.Sample{}
	for _, sub := range m.Subs {
		for _, in := range sub.Inputs {
			t, forwarded := m.ForwardOf(in)
			if !forwarded || in.Repartition {
				continue
			}
			if hash, usual := flow.HashNamed(t.Hash); chosen != "" {
				hashes[t.Placement] = chosen
			} else if usual && recorded[t.Placement] == "" {
				s, err := topics.SampleKeys(ctx, c.kafka, in.Topic, in.Partitions)
				if err != nil {
					return nil, err
				}
				samples[t.Placement] = append(samples[t.Placement], s.Without(t.Suffix))
				hashes[t.Placement] = topics.BestHash(append([]partitioner.Partitioner{hash}, flow.Hashes...), samples[t.Placement]).Name()
			}
		}
	}
	return hashes, nil
}

// requireNoChanges refuses an application whose tasks, as they are, have been given something to finish.
func requireNoChanges(m *manifest.Manifest, log control.Log, board progress.Board) error {
	batches, err := log.Batches()
	if m.Backfill != nil || slices.ContainsFunc(batches, func(b *control.Batch) bool { return !b.Done(board) }) {
		return fmt.Errorf("%w: a backfill or a change of state is unfinished; run the application until `kappa wait %s` returns", ErrUnsettled, m.App)
	}
	return err
}
