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

// noPlan is the error of an operation that was given a plan which its planner has not made.
func noPlan(planner string) error {
	return fmt.Errorf("the plan is not one that a Client returned; get one from %s", planner)
}

// basis is what a plan was made from, and what it comes to.
type basis struct {
	s      stored
	intent control.Intent
}

// operate runs work under the application's lock, provided that it still has the planned topics.
func (c *Client) operate(ctx context.Context, b basis, progress func(Progress), work func(context.Context, *reset.Job) error) error {
	if b.s.Manifest == nil {
		return noPlan("PlanReset, PlanDelete or PlanRescale")
	}
	id, report := b.s.App, reporter(progress)
	if _, err := c.load(ctx, id); err != nil {
		return err
	}
	report("waiting for other operations to end", 0, 0)
	return control.Locked(ctx, c.kafka, id, func(ctx context.Context, log control.Log) error {
		c.kafka.ForgetTopics()
		m, err := log.Manifest()
		if err != nil {
			return err
		}
		if m == nil || !within(withoutStaging(m), b.s.Manifest) {
			return fmt.Errorf("application %q has had other topics since the plan was made; plan again", id)
		}
		if intent, err := log.Intent(); err != nil {
			return err
		} else if intent != nil && intent.Operation == control.Delete && b.intent.Operation != control.Delete {
			return reset.Unfinished(id, intent)
		}
		return work(ctx, &reset.Job{Client: c.kafka, Logger: c.log, Report: report, Manifest: m, Log: log, Intent: &b.intent})
	})
}

// within reports whether m has the planned inputs and outputs, and no internal topic beyond
// the planned. A reset takes retired ones off the list.
func within(m, planned *manifest.Manifest) bool {
	listed := ownTopics(planned)
	return slices.Equal(m.InputTopics(), planned.InputTopics()) && slices.Equal(m.Outputs, planned.Outputs) &&
		!slices.ContainsFunc(ownTopics(m), func(topic string) bool { return !slices.Contains(listed, topic) })
}

// vet refuses to delete topics that another application uses, or the keys of tables that
// another one writes. It returns the warnings that every plan has.
func (c *Client) vet(ctx context.Context, id string, deleted, tables []string) ([]string, error) {
	others, warnings, err := c.manifests(ctx)
	if err != nil {
		return nil, err
	}
	for _, other := range others {
		if other.App == id {
			continue
		}
		written := slices.Concat(ownTopics(other), other.OutputTopics())
		used := slices.Concat(written, other.Sources())
		for _, n := range other.Nodes {
			used = append(used, n.Globals...)
		}
		if i := slices.IndexFunc(deleted, func(topic string) bool { return slices.Contains(used, topic) }); i >= 0 {
			return nil, fmt.Errorf("%w: %q lists %s too; delete that application first, or move it to another topic", ErrShared, other.App, deleted[i])
		}
		if i := slices.IndexFunc(tables, func(topic string) bool { return slices.Contains(written, topic) }); i >= 0 {
			return nil, fmt.Errorf("%w: %q writes to %s too, and would lose its keys; reset with --keep-keys", ErrShared, other.App, tables[i])
		}
	}
	if err = reset.Stopped(ctx, c.kafka, id); errors.Is(err, ErrRunning) {
		return append(warnings, "the application is running, and has to be stopped first"), nil
	}
	return append([]string{}, warnings...), err
}
