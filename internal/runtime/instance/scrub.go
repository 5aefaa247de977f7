package instance

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/kappa/kappa/internal/kafka"
	"github.com/kappa/kappa/internal/kafka/wire"
	"github.com/kappa/kappa/internal/runtime/control"
	"github.com/kappa/kappa/internal/state/changelog"
	"github.com/kappa/kappa/internal/state/statedir"
)

// unscrubbed returns the erases since which the directory's state has not been written anew.
func unscrubbed(log control.Log, dir *statedir.Dir) ([]*control.Erased, error) {
	erased, err := log.Erased()
	return slices.DeleteFunc(erased, func(e *control.Erased) bool { return dir.Scrubbed(e.Token) }), err
}

// scrub takes erased keys out of the snapshots and off the disk, where a backend keeps deleted rows for a while.
func (in *Instance) scrub(ctx context.Context, dir *statedir.Dir, client *kafka.Client) error {
	log, err := control.ReadIfAny(ctx, client, in.plan.App)
	if err != nil {
		return err
	}
	erased, err := unscrubbed(log, dir)
	if len(erased) == 0 {
		return err
	}
	ends, tokens := map[wire.Partition]int64{}, []string{}
	var answers []control.Record
	for _, e := range erased {
		for p, end := range e.Ends.Flat() {
			ends[p] = max(ends[p], end)
		}
		tokens = append(tokens, e.Token)
	}
	batches, err := log.Batches()
	if err != nil {
		return err
	}
	for _, b := range batches {
		if b.Erase != nil && !b.Left && slices.Contains(tokens, b.Erase.Token) {
			answers = append(answers, control.Scrubbed(b.Erase.Token, dir.Instance()))
		}
	}
	if err := dir.Rewrite(func(from, to string) error { return in.copyState(from, to, ends) }); err != nil {
		return fmt.Errorf("writing local state anew without an erased key: %w", err)
	}
	if archive := in.archive(); archive != nil {
		for p, end := range ends {
			if err := archive.DeleteBefore(ctx, p, end); err != nil {
				return fmt.Errorf("deleting the snapshots that have an erased key: %w", err)
			}
		}
	}
	if len(answers) > 0 {
		err = control.Write(ctx, client, in.plan.App, answers...)
	}
	if err != nil {
		return err
	}
	return dir.NoteScrubbed(tokens)
}

func (in *Instance) copyState(from, to string, ends map[wire.Partition]int64) (err error) {
	memory := in.budget().backend / 2
	old, err := in.cfg.OpenBackend(from, memory, in.log)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, old.Close()) }()
	fresh, err := in.cfg.OpenBackend(to, memory, in.log)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, fresh.Close()) }()
	return changelog.CopyShards(old, fresh, ends)
}
