package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/kappa/kappa"
	"github.com/kappa/kappa/internal/base/usercode"
	"github.com/kappa/kappa/internal/kafka/outbox"
	"github.com/kappa/kappa/serde"
)

// waitPoll is the time between two looks at the other instances' progress, while something waits for that.
const waitPoll = 250 * time.Millisecond

// round is an instance's work from one loading of the positions to the end of its share, or to a transaction that fails.
// Its fields belong to the goroutine of schedule, unless they say otherwise.
type round struct {
	*instance
	share share
	// queue and target are shared with the readers.
	queue  *queue
	target atomic.Pointer[outbox.Info]

	splits []Split
	listed time.Time
	// queued has the progress of the splits that have been read in this round, which may be ahead of what is committed.
	queued map[string]progress
	series map[string]*series
	// returned gets each series whose reader has returned.
	returned     chan *series
	acknowledged map[string]string
	listing      holdUp
}

func newRound(in *instance, s share) *round {
	return &round{
		instance: in, share: s, queue: newQueue(in.BatchBytes), queued: map[string]progress{}, series: map[string]*series{},
		returned: make(chan *series), acknowledged: map[string]string{}, listing: holdUp{instance: in},
	}
}

// run returns only with an error, which may be that of ctx.
func (r *round) run(ctx context.Context) error {
	defer func() {
		r.listing.end()
		for _, s := range r.series {
			s.holdUp.end()
		}
		r.board.change(func() { clear(r.board.reading); r.board.waiting = 0 })
	}()
	work, ctx := errgroup.WithContext(ctx)
	work.Go(func() error { return r.commitAll(ctx) })
	work.Go(func() error { return r.schedule(ctx, work) })
	return work.Wait()
}

func (r *round) progressOf(split string) progress {
	if p, ok := r.queued[split]; ok {
		return p
	}
	return r.positions.committed[split]
}

// schedule starts a reader for each of the member's series that has something to read.
func (r *round) schedule(ctx context.Context, work *errgroup.Group) error {
	for {
		if err := r.positions.catchUp(ctx); err != nil {
			return err
		}
		if time.Since(r.listed) >= r.Discover {
			if err := r.discover(ctx); err != nil {
				return err
			}
		}
		pause := time.Until(r.listed.Add(r.Discover))
		if r.listing.call != nil {
			pause = whileHeldUp.Pause(r.listing.call.Since)
		} else if blocked := r.start(ctx, work); !r.noteCaughtUp() || blocked {
			pause = min(pause, waitPoll)
		}
		select {
		case s := <-r.returned:
			s.busy = false
			maps.Copy(r.queued, s.reached)
		case <-time.After(pause):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// discover lists the splits, and does what else is due as often.
func (r *round) discover(ctx context.Context) error {
	info, err := r.catalog.Describe(ctx, r.topic)
	if err != nil {
		return err
	}
	r.target.Store(&info)
	var splits []Split
	err = usercode.Do(func() (err error) {
		splits, err = r.list(ctx)
		return err
	})
	if ctx.Err() == nil && errors.Is(err, serde.ErrTryAgain) {
		r.listing.note(fmt.Errorf("listing the splits: %w", err))
		return nil
	}
	if err != nil {
		return fmt.Errorf("listing the splits: %w", err)
	}
	if r.listing.end(); r.listed.IsZero() {
		r.log.Info("the source has its share", "splits", len(splits), "instances", r.share.Members)
	}
	r.splits, r.listed = splits, time.Now()
	names := make(map[string]bool, len(splits))
	for _, s := range splits {
		switch {
		case s.Name == "" || names[s.Name]:
			return fmt.Errorf("the origin lists a split named %q; each needs a name of its own", s.Name)
		case s.Partition.Valid && (s.Partition.Value < 0 || s.Partition.Value >= info.Partitions):
			return fmt.Errorf("split %s goes to partition %d, and topic %s has only %d; add partitions to it", s.Name, s.Partition.Value, r.topic, info.Partitions)
		}
		names[s.Name] = true
	}
	return r.review(ctx, names)
}

// review acknowledges what has been committed of the member's splits, and looks for those that have gone before their end.
func (r *round) review(ctx context.Context, listed map[string]bool) error {
	for name, committed := range r.positions.committed {
		switch p := r.progressOf(name); {
		case !r.share.has(p.Series):
		case listed[name]:
			r.acknowledge(ctx, name, committed.Position)
		case p.Ended || r.series[p.Series] != nil && r.series[p.Series].busy:
		case !r.skipLost:
			return fmt.Errorf("%w: split %s is gone, and had been read only up to position %s; put it back, or give the topic WithSkipLostInput to go on without the rest",
				kappa.ErrInputLost, name, p.Position)
		default:
			r.log.Warn("passing over the rest of a split that is gone", "split", name, "position", p.Position)
			p.Ended = true
			r.queued[name] = p
			if err := r.queue.add(ctx, name, p, nil); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *round) acknowledge(ctx context.Context, split, position string) {
	if r.acknowledger == nil || r.acknowledged[split] == position {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, r.session)
	defer cancel()
	if err := usercode.Do(func() error { return r.acknowledger.Acknowledge(ctx, split, position) }); err == nil {
		r.acknowledged[split] = position
	} else if !errors.Is(ctx.Err(), context.Canceled) {
		r.log.Warn("could not acknowledge a position; the origin keeps its records for longer", "split", split, "error", err)
	}
}

// start reports whether a split waits for another.
func (r *round) start(ctx context.Context, work *errgroup.Group) (blocked bool) {
	unfinished := map[string]bool{}
	for _, s := range r.splits {
		unfinished[s.Name] = !r.progressOf(s.Name).covers(s)
	}
	due, waits, waiting := map[string][]assigned{}, map[string]bool{}, 0
	for _, s := range r.splits {
		name := cmp.Or(s.Series, s.Name)
		if !unfinished[s.Name] || !r.share.has(name) {
			continue
		}
		waiting++
		if waits[name] = waits[name] || slices.ContainsFunc(s.After, func(other string) bool { return unfinished[other] }); waits[name] {
			blocked = true
			continue
		}
		p, was := r.positions.blank, r.progressOf(s.Name)
		p.Series, p.Edition, p.Position, p.CaughtUp = name, s.Edition, was.Position, was.CaughtUp
		due[name] = append(due[name], assigned{s, p})
	}
	r.board.change(func() { r.board.waiting = waiting })
	for name, s := range r.series {
		if !s.busy && due[name] == nil {
			s.holdUp.end()
			delete(r.series, name)
		}
	}
	for name, splits := range due {
		if r.series[name] == nil {
			r.series[name] = &series{round: r, holdUp: holdUp{instance: r.instance}}
		}
		if s := r.series[name]; !s.busy {
			s.busy = true
			work.Go(func() error { return s.run(ctx, splits) })
		}
	}
	return blocked
}

func (r *round) noteCaughtUp() bool {
	select {
	case <-r.caughtUp:
		return true
	default:
	}
	if slices.ContainsFunc(r.splits, func(s Split) bool { p := r.positions.committed[s.Name]; return !p.CaughtUp && !p.covers(s) }) {
		return false
	}
	close(r.caughtUp)
	return true
}
