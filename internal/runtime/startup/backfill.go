package startup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"

	"github.com/kappa/kappa/internal/runtime/control"
)

// This file has what differs for the application that runs a backfill.

// ErrBackfillOver says that a backfill has ended or has been given up, and must write no more.
var ErrBackfillOver = errors.New("the backfill is over")

// parentLog returns the control topic of the application that a backfill works for.
func (a *App) parentLog(ctx context.Context) (log control.Log, partial bool, err error) {
	if log, err = control.Read(ctx, a.Client, a.Plan.Parent.App); err != nil {
		return nil, false, err
	}
	switch m, err := log.Manifest(); {
	case err != nil:
		return nil, false, err
	case m == nil || m.Backfill == nil || m.Backfill.ID != a.Plan.App:
		return nil, false, ErrBackfillOver
	default:
		return log, m.Backfill.Partial, nil
	}
}

// checkParent is part of each admission. It follows the look for an intent, which is gone once a backfill has been deleted.
func (a *App) checkParent(ctx context.Context) (err error) {
	if a.Plan.Parent != nil {
		_, _, err = a.parentLog(ctx)
	}
	return err
}

// parentStart returns where the parent began in a topic, as far as that is still there.
func (a *App) parentStart(ctx context.Context, topic string) (*control.Start, error) {
	log, partial, err := a.parentLog(ctx)
	if err != nil {
		return nil, err
	}
	left, lost, err := a.history(ctx, log, topic)
	if err == nil && lost != "" && !partial {
		err = fmt.Errorf("%w: retention has removed %s before the backfill could begin; to fill from what is left, call Topology.Accept for the new store", ErrIncompatible, lost)
	}
	return left, err
}

// inherited returns the hashes that stores have under other names, or in the parent.
func (a *App) inherited(ctx context.Context, own control.Placement) (control.Placement, error) {
	from := own
	if a.Plan.Parent != nil {
		log, _, err := a.parentLog(ctx)
		if err == nil {
			from, err = log.Placement()
		}
		if err != nil {
			return nil, err
		}
	}
	known := maps.Clone(own)
	for _, sub := range a.Plan.Subs {
		for _, s := range sub.Stores {
			known[s.Name] = cmp.Or(own[s.Name], from[s.Name], from[a.Plan.Graph.Durable(s.Name)])
		}
	}
	return known, nil
}
