//go:build unix

package main

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"
)

func (f *fault) killBroker(ctx context.Context) error {
	return f.bounce(ctx, f.random.IntN(brokerCount), between(f.random, 0, 4*time.Second))
}

func (f *fault) rollBrokers(ctx context.Context) error {
	for _, broker := range f.random.Perm(brokerCount) {
		if err := f.bounce(ctx, broker, 0); err != nil {
			return err
		}
	}
	return nil
}

func (f *fault) bounce(ctx context.Context, broker int, down time.Duration) error {
	f.say("broker %d, started again after %v", broker+1, down)
	if err := f.cluster.kill(ctx, broker); err != nil {
		return err
	}
	if err := sleep(ctx, down); err != nil {
		return err
	}
	if err := f.cluster.revive(ctx, broker); err != nil {
		return err
	}
	return f.cluster.settle(ctx)
}

func (f *fault) outage(ctx context.Context) error {
	all := func(do func(context.Context, int) error) error {
		var g errgroup.Group
		for broker := range brokerCount {
			g.Go(func() error { return do(ctx, broker) })
		}
		return g.Wait()
	}
	f.cluster.up.Lock()
	f.say("all at once")
	err := all(f.cluster.kill)
	if err == nil {
		err = all(f.cluster.revive)
	}
	f.cluster.up.Unlock()
	if err != nil {
		return err
	}
	return f.cluster.settle(ctx)
}
