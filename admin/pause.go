package admin

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/kappa/kappa/internal/graph/manifest"
	"github.com/kappa/kappa/internal/kafka/wire"
	"github.com/kappa/kappa/internal/runtime/control"
	"github.com/kappa/kappa/internal/task/progress"
	"github.com/kappa/kappa/internal/task/request"
)

// PauseOptions says which sources to pause or to resume.
type PauseOptions struct {
	// Sources has their topics, or for a pattern the source's name. Default: all.
	Sources []string
	Resume  bool
}

// PausePlan is what [Client.Pause] will do. It is for showing: changing it has no effect.
type PausePlan struct {
	ID string `json:"id"`
	// Before and After have the sources that are paused now, and that will be.
	Before   []string `json:"before"`
	After    []string `json:"after"`
	Warnings []string `json:"warnings"`

	s    stored
	opts PauseOptions
}

// sourceNames returns them in order.
func (s stored) sourceNames() (names []string) {
	for _, sub := range s.Subs {
		for _, in := range sub.Inputs {
			if !in.Repartition {
				names = append(names, in.Node())
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (s stored) paused() []string {
	named := s.log.Paused()
	return append([]string{}, slices.DeleteFunc(s.sourceNames(), func(name string) bool {
		return !slices.Contains(named, name) && !slices.Contains(named, request.Everything)
	})...)
}

// pauses reports whether the source that reads a topic is paused.
func (s stored) pauses(topic string) bool {
	return slices.ContainsFunc(s.Subs, func(sub manifest.Sub) bool {
		return slices.ContainsFunc(sub.Inputs, func(in manifest.Input) bool { return in.Topic == topic && slices.Contains(s.paused(), in.Node()) })
	})
}

// PlanPause works out a pause or its end, and changes nothing.
//
// A paused source is not read, in any instance and after any restart, until it is resumed. It is not idle, so it holds
// back the watermarks behind it: nothing becomes late by a pause. Queries go on.
func (c *Client) PlanPause(ctx context.Context, id string, opts PauseOptions) (*PausePlan, error) {
	s, err := c.load(ctx, id)
	if err == nil {
		err = s.requireDetailed()
	}
	if err != nil {
		return nil, err
	}
	for _, name := range opts.Sources {
		if !slices.Contains(s.sourceNames(), name) {
			return nil, fmt.Errorf("application %q has no source %q; give any of %s", id, name, strings.Join(s.sourceNames(), ", "))
		}
	}
	p := &PausePlan{ID: id, Before: s.paused(), After: opts.after(s), Warnings: []string{}, s: s, opts: opts}
	if len(p.After) > 0 {
		p.Warnings = append(p.Warnings, "retention goes on meanwhile, and the application stops if it removes unread records")
	}
	if len(p.After) > 0 && len(p.After) < len(s.sourceNames()) {
		p.Warnings = append(p.Warnings, "a source that is joined or merged with a paused one waits for it too")
	}
	return p, nil
}

func (o PauseOptions) names(source string) bool {
	return len(o.Sources) == 0 || slices.Contains(o.Sources, source)
}

func (o PauseOptions) after(s stored) []string {
	before := s.paused()
	return append([]string{}, slices.DeleteFunc(s.sourceNames(), func(name string) bool {
		return o.names(name) && o.Resume || !o.names(name) && !slices.Contains(before, name)
	})...)
}

// Pause carries out a plan from [Client.PlanPause]. It returns once each of the sources' tasks has committed that it
// has paused or goes on, or if the application has stopped. It can be repeated. progress may be nil.
func (c *Client) Pause(ctx context.Context, plan *PausePlan, onProgress func(Progress)) error {
	report, opts := reporter(onProgress), plan.opts
	err := c.steer(ctx, plan.s, report, func(ctx context.Context, s stored) error {
		wanted := opts.after(s)
		// A pause of everything also holds a source that a later topology adds.
		if !opts.Resume && (len(opts.Sources) == 0 || slices.Contains(s.log.Paused(), request.Everything)) {
			wanted = []string{request.Everything}
		}
		var records []control.Record
		for _, name := range wanted {
			records = append(records, control.Pause(name))
		}
		for _, name := range s.log.Paused() {
			if !slices.Contains(wanted, name) {
				records = append(records, control.Record{Key: control.Pause(name).Key})
			}
		}
		if report("telling the application", 0, 0); len(records) == 0 {
			return nil
		}
		return control.Write(ctx, c.kafka, s.App, records...)
	})
	if err != nil {
		return err
	}
	report("waiting for the application", 0, 0)
	return (&waiter{c, plan.s, report}).awaitPauses(ctx, func(in manifest.Input) bool { return opts.names(in.Node()) },
		func(p progress.Pause) bool { return (p == progress.Asked) != opts.Resume })
}

// awaitPauses waits until each partition of some sources has committed a wanted state, or the application has stopped.
func (w *waiter) awaitPauses(ctx context.Context, chosen func(manifest.Input) bool, wanted func(progress.Pause) bool) error {
	var parts []wire.Partition
	for _, sub := range w.Subs {
		for _, in := range sub.Inputs {
			if !in.Repartition && chosen(in) {
				parts = append(parts, wire.Partitions(in.Topic, in.Partitions)...)
			}
		}
	}
	return polling.Until(ctx, func() (bool, error) {
		_, board, err := w.board(ctx)
		if err != nil || !slices.ContainsFunc(parts, func(p wire.Partition) bool { return !wanted(board.Mark(p).Pause) }) {
			return true, err
		}
		running, err := w.running(ctx, w.App)
		return !running, err
	})
}
