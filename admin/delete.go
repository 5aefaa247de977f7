package admin

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/kappa/kappa/internal/graph/manifest"
	"github.com/kappa/kappa/internal/runtime/control"
	"github.com/kappa/kappa/internal/runtime/reset"
)

// DeleteOptions says how much of an application to delete.
type DeleteOptions struct {
	// Outputs deletes the outputs that it owns, too. The command's flag is --outputs.
	Outputs bool
}

// DeletePlan is what [Client.Delete] will do. It is for showing: changing it has no effect.
type DeletePlan struct {
	// ID is also the name of the consumer group, which is deleted.
	ID string `json:"id"`
	// Topics are the internal topics, that of the records set aside and, last, the control topic.
	Topics   []string     `json:"topics"`
	Outputs  []OutputFate `json:"outputs"`
	Warnings []string     `json:"warnings"`

	basis
	// owned are the outputs that are deleted.
	owned []string
}

// PlanDelete works out a deletion, and changes nothing. The application may still be running.
//
// Topics go by the list that the application keeps, never by their names' beginnings. State
// directories and snapshots are out of its reach.
func (c *Client) PlanDelete(ctx context.Context, id string, opts DeleteOptions) (*DeletePlan, error) {
	s, err := c.load(ctx, id)
	if err != nil {
		return nil, err
	}
	p := &DeletePlan{ID: id, Topics: append(ownTopics(s.Manifest), control.Topic(id)), Outputs: []OutputFate{}, basis: basis{s: s}}
	p.intent = control.Intent{Operation: control.Delete, Command: fmt.Sprintf("kappa delete %s --execute", id)}
	if opts.Outputs {
		p.intent.Command = fmt.Sprintf("kappa delete %s --outputs --execute", id)
	}
	for _, out := range s.Outputs {
		fate := OutputFate{outputOf(out), Keep, "the application did not create it"}
		switch {
		case out.Owned && opts.Outputs:
			fate.Action, fate.Note = DeleteTopic, "it is deleted with all its records"
			p.owned = append(p.owned, out.Topic)
		case out.Owned:
			fate.Note = "the application created it, and it stays unless outputs are deleted too (--outputs)"
		}
		p.Outputs = append(p.Outputs, fate)
	}
	if p.Warnings, err = c.vet(ctx, id, slices.Concat(p.Topics, p.owned), nil); err != nil {
		return nil, err
	}
	return p, nil
}

// ownTopics adds to those that a reset deletes the one that it leaves alone, since records that
// were set aside may not be in the input any more.
func ownTopics(m *manifest.Manifest) []string {
	if m.SetAside == "" {
		return m.InternalTopics()
	}
	return append(m.InternalTopics(), m.SetAside)
}

// Delete carries out a plan from [Client.PlanDelete]. It returns an [ErrRunning], and changes
// nothing, if the application has members. It can be repeated, whether it was interrupted or not.
// progress may be nil.
func (c *Client) Delete(ctx context.Context, plan *DeletePlan, progress func(Progress)) error {
	err := c.operate(ctx, plan.basis, progress, func(ctx context.Context, job *reset.Job) error {
		if err := job.Begin(ctx); err != nil {
			return err
		}
		job.Report("deleting the group", 0, 0)
		if err := c.kafka.DeleteGroup(ctx, job.Manifest.App); err != nil {
			return err
		}
		job.Report("deleting topics", 0, 0)
		if err := c.kafka.DeleteTopicsEverywhere(ctx, slices.Concat(ownTopics(job.Manifest), plan.owned)); err != nil {
			return err
		}
		if err := reset.DeleteUnlisted(ctx, c.kafka, job.Manifest); err != nil {
			return err
		}
		job.Report("deleting the control topic", 0, 0)
		return c.kafka.DeleteTopicsEverywhere(ctx, []string{control.Topic(job.Manifest.App)})
	})
	if errors.Is(err, ErrNotFound) {
		return nil
	}
	return err
}
