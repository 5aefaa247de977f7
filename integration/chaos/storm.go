//go:build unix

package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"sync"
	"time"
)

// storm inflicts the faults in rounds. Within a round, those of one instance follow each other
// with little time to recover, and those of different instances overlap. A fault of the
// brokers lasts over as many rounds as it takes, and the next waits for it.
func (r *run) storm(ctx context.Context) error {
	defer r.summary.timeFaults()()
	var brokers sync.WaitGroup
	d := newDealer(stream(r.seed, dealerStream), r.kinds)
	for dealt := 0; ctx.Err() == nil; {
		owed := r.faults - dealt + r.summary.misses()
		if owed == 0 {
			break
		}
		hands := map[*instance][]func(){}
		var alone []func()
		for range min(owed, r.round) {
			dealt++
			c, number := d.deal(), dealt
			switch {
			case c.kind.brokers:
				brokers.Wait()
				brokers.Go(func() { r.inflict(ctx, number, c, nil) })
			case c.kind.alone:
				alone = append(alone, func() { r.inflict(ctx, number, c, nil) })
			case c.kind.whole:
				hands[nil] = append(hands[nil], func() { r.inflict(ctx, number, c, nil) })
			default:
				victim := r.instances[c.victim]
				hands[victim] = append(hands[victim], func() { r.inflict(ctx, number, c, victim) })
			}
		}
		var round sync.WaitGroup
		for _, hand := range hands {
			round.Go(func() {
				for _, inflict := range hand {
					inflict()
				}
			})
		}
		round.Wait()
		for _, inflict := range alone {
			brokers.Wait()
			inflict()
		}
		if err := r.awaitProgress(ctx); err != nil {
			r.fail(err)
		}
	}
	brokers.Wait()
	return context.Cause(ctx)
}

func (r *run) inflict(ctx context.Context, number int, c card, victim *instance) {
	title := fmt.Sprintf("#%d %s", number, c.kind.name)
	if victim != nil {
		title += " of " + victim.name
	}
	f := &fault{run: r, random: stream(c.seed, faultStream), victim: victim}
	f.say = func(format string, args ...any) {
		line := title + ": " + fmt.Sprintf(format, args...)
		log.Print(line)
		if victim != nil {
			victim.note("%s", line)
		}
	}
	if sleep(ctx, between(f.random, 0, time.Second)) != nil {
		return
	}
	switch err := c.kind.inflict(f, ctx); {
	case err == nil:
		r.summary.count(c.kind)
	case errors.Is(err, errMissed):
		f.say("found nothing to act on")
		r.summary.miss()
	default:
		r.fail(fmt.Errorf("%s: %w", title, err))
	}
}
