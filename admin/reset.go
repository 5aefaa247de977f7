package admin

import (
	"context"
	"errors"
	"fmt"

	"github.com/kappa/kappa/internal/graph/manifest"
	"github.com/kappa/kappa/internal/kafka"
	"github.com/kappa/kappa/internal/runtime/control"
	"github.com/kappa/kappa/internal/runtime/reset"
	"github.com/kappa/kappa/internal/runtime/topics"
)

// ResetOptions says how to reset an application.
type ResetOptions struct {
	// To is where it will read from. Default: [Earliest].
	To Start
	// DeleteKeys writes a tombstone for each key in the outputs that are tables, so that no key
	// lingers which the next run does not write. KeepKeys leaves such keys with their old values.
	// If such an output has records, one of the two is required. An output is a table if only
	// tables are written to it, or if it is compacted. The flags are --delete-keys and --keep-keys.
	DeleteKeys, KeepKeys bool
	// KeepTopics makes the internal topics again, empty, with the partitions and settings that
	// they had, for an application that may not create them. The flag is --keep-topics.
	KeepTopics bool
}

// ResetPlan is what [Client.Reset] will do. It is for showing: changing it has no effect.
type ResetPlan struct {
	ID string `json:"id"`
	// To is where it will read from, as [Start.String] gives it.
	To string `json:"to"`
	// Resumes says that an earlier reset was interrupted.
	Resumes bool   `json:"resumes"`
	Moves   []Move `json:"moves"`
	// Topics are the internal topics to delete. KeepTopics says that they are made again.
	Topics     []string     `json:"topics"`
	KeepTopics bool         `json:"keepTopics"`
	Outputs    []OutputFate `json:"outputs"`
	Warnings   []string     `json:"warnings"`

	basis
	// tables are the outputs whose keys are deleted.
	tables []string
	// chosen says that the options settle what becomes of the tables' keys.
	chosen bool
}

// Move is the change of one source partition's offset.
type Move struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	// From is -1 if there is no committed offset.
	From int64 `json:"from"`
	To   int64 `json:"to"`
	// Start and End bound what the partition holds.
	Start int64 `json:"start"`
	End   int64 `json:"end"`
}

// OutputAction is what is done to an output.
type OutputAction string

// The actions.
const (
	Keep        OutputAction = "keep"
	DeleteKeys  OutputAction = "delete-keys"
	DeleteTopic OutputAction = "delete-topic"
	// Undecided is that of a table with records, if a reset's options neither delete nor keep its keys.
	Undecided OutputAction = "undecided"
)

// OutputFate is what happens to an output.
type OutputFate struct {
	Output
	Action OutputAction `json:"action"`
	// Note says what that means for its readers.
	Note string `json:"note"`
}

// PlanReset works out a reset, and changes nothing. The application may still be running.
//
// A reset deletes all state and puts the application at ResetOptions.To in each of its sources. It
// can then start with any topology, and instances discard their local state by themselves.
// Planned again after an interruption, the same To comes to the same offsets.
func (c *Client) PlanReset(ctx context.Context, id string, opts ResetOptions) (*ResetPlan, error) {
	if opts.DeleteKeys && opts.KeepKeys {
		return nil, errors.New("ResetOptions has both DeleteKeys and KeepKeys; set one")
	}
	s, err := c.load(ctx, id)
	if err != nil {
		return nil, err
	}
	if s.intent != nil && s.intent.Operation == control.Delete {
		return nil, reset.Unfinished(id, s.intent)
	}
	p := &ResetPlan{
		ID: id, To: opts.To.String(), Resumes: s.intent != nil && s.intent.Operation != control.Import && s.intent.Operation != control.Rescale, KeepTopics: opts.KeepTopics,
		Topics: append([]string{}, s.InternalTopics()...), basis: basis{s: s}, chosen: opts.DeleteKeys || opts.KeepKeys,
	}
	if p.Outputs, err = c.resetFates(ctx, s.Manifest, opts); err != nil {
		return nil, err
	}
	p.tables = topicsWith(p.Outputs, DeleteKeys)
	if p.Warnings, err = c.vet(ctx, id, s.InternalTopics(), p.tables); err != nil {
		return nil, err
	}
	if p.Moves, err = c.moves(ctx, s, opts.To); err != nil {
		return nil, err
	}
	history, err := c.historyWarnings(ctx, s.Manifest, p.Moves, opts.To)
	if err != nil {
		return nil, err
	}
	p.Warnings = append(p.Warnings, history...)

	var flags []string
	p.intent = control.Intent{Operation: control.Reset, To: p.To, Offsets: targetsOf(p.Moves)}
	if opts.DeleteKeys {
		flags = append(flags, "--delete-keys")
	}
	if opts.KeepKeys {
		flags = append(flags, "--keep-keys")
	}
	if opts.KeepTopics {
		flags = append(flags, "--keep-topics")
		if p.intent.Remake, err = c.remake(ctx, s); err != nil {
			return nil, err
		}
	}
	p.intent.Command = reset.Command(id, p.To, flags...)
	if s.intent != nil && s.intent.Command != p.intent.Command {
		p.Warnings = append(p.Warnings, fmt.Sprintf("this takes the place of the unfinished `%s`", s.intent.Command))
	}
	return p, nil
}

// remake returns the internal topics as they are, or were before an interrupted reset. One of
// which nothing is known gets kappa's defaults.
func (c *Client) remake(ctx context.Context, s stored) (specs []kafka.TopicSpec, err error) {
	known, err := c.kafka.TopicSpecs(ctx, s.InternalTopics())
	if err != nil {
		return nil, err
	}
	if s.intent != nil {
		for _, spec := range s.intent.Remake {
			known[spec.Name] = spec
		}
	}
	for _, t := range s.Internal {
		switch spec, ok := known[t.Topic]; {
		case t.Retired:
		case ok:
			specs = append(specs, spec)
		default:
			specs = append(specs, defaultSpec(topics.Settings{}, t))
		}
	}
	return specs, nil
}

func defaultSpec(s topics.Settings, t manifest.Internal) kafka.TopicSpec {
	if t.Store == "" {
		return s.Repartition(t.Topic, t.Partitions)
	}
	return s.Compacted(t.Topic, t.Partitions)
}

// remade returns the names of the topics that an operation creates.
func remade(intent *control.Intent) (names []string) {
	for _, spec := range intent.Remake {
		names = append(names, spec.Name)
	}
	return names
}

// Reset carries out a plan from [Client.PlanReset]. It changes nothing, and returns an
// [ErrRunning] if the application has members, or an [ErrUndecided] if it would leave keys behind
// without ResetOptions.KeepKeys. progress may be nil.
//
// If it is interrupted, the application refuses to run until a reset has been carried out in full.
func (c *Client) Reset(ctx context.Context, plan *ResetPlan, progress func(Progress)) error {
	return c.operate(ctx, plan.basis, progress, func(ctx context.Context, job *reset.Job) error {
		if !plan.chosen {
			if err := c.requireNoKeys(ctx, job.Manifest); err != nil {
				return err
			}
		}
		if names := remade(job.Intent); len(names) > 0 {
			if err := c.kafka.MayCreate(ctx, names); err != nil {
				return err
			}
		}
		if err := job.Begin(ctx); err != nil {
			return err
		}
		if err := c.deleteKeys(ctx, plan.tables, job.Report); err != nil {
			return err
		}
		return job.Reset(ctx)
	})
}
