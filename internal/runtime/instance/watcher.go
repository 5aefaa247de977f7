package instance

import (
	"context"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/kappa/kappa/internal/base/eventtime"
	"github.com/kappa/kappa/internal/base/retry"
	"github.com/kappa/kappa/internal/base/wake"
	"github.com/kappa/kappa/internal/graph/plan"
	"github.com/kappa/kappa/internal/kafka"
	"github.com/kappa/kappa/internal/kafka/wire"
	"github.com/kappa/kappa/internal/runtime/worker"
	"github.com/kappa/kappa/internal/task/progress"
)

// The pause between two polls doubles up to quietPause while nothing changes.
const (
	busyPause  = 25 * time.Millisecond
	quietPause = time.Second
	// patternPause takes the place of busyPause where a poll has to list the cluster's topics.
	patternPause = 200 * time.Millisecond
)

// The most offsets a second that one instance asks the group's coordinator for, and that
// all of them do together.
const (
	instanceRate = 5_000
	groupRate    = 200_000
)

// leastPause returns the time between two polls that keeps to those rates.
func leastPause(partitions, members int) time.Duration {
	all := time.Duration(partitions) * time.Second
	return max(busyPause, all/instanceRate, all/groupRate*time.Duration(members))
}

// watcher polls the application's committed progress and tells the workers.
type watcher struct {
	client *kafka.Client
	plan   *plan.Plan
	// bounds is nil unless the run is bounded.
	bounds *progress.Bounds
	// endless says that it goes on once it has reached them.
	endless        bool
	commitInterval time.Duration
	workers        []*worker.Worker
	members        func() int
	// checkInputs fails if there are other partitions to read than the plan has. checked is when it last did not.
	checkInputs func(context.Context) error
	checked     time.Time
	// poked is raised when this instance has changed the board, or waits for news.
	poked wake.Signal
	board atomic.Pointer[progress.Board]
}

// run returns errFinished when a bounded run is over.
func (w *watcher) run(ctx context.Context) error {
	if w.bounds == nil && !slices.ContainsFunc(w.plan.Subs, listens) {
		for retry.Sleep(ctx, quietPause) == nil {
			if err := w.checkInputs(ctx); err != nil {
				return err
			}
		}
		return nil
	}
	parts := w.plan.InputPartitions()
	var last map[wire.Partition]wire.Offset
	for extra := time.Duration(0); ; {
		least := max(w.commitInterval/4, leastPause(len(parts), w.members()))
		if w.plan.HasPatterns() {
			least = max(least, patternPause)
		}
		offsets, err := w.client.CommittedOffsets(ctx, w.plan.App, parts, false)
		if err != nil {
			return err
		}
		if err := w.digest(ctx, offsets); err != nil {
			return err
		}
		if extra = min(2*extra+least, quietPause); !maps.Equal(offsets, last) {
			extra = 0
		}
		last = offsets
		if err := retry.Sleep(ctx, least); err != nil {
			return err
		}
		select {
		case <-time.After(extra):
		case <-w.poked:
			extra = 0
		case <-ctx.Done():
			return nil
		}
	}
}

// listens reports whether a sub-topology's tasks need to know how far others are.
func listens(sub *plan.Sub) bool {
	return sub.Flow.Timed || slices.ContainsFunc(sub.Inputs, func(in plan.Input) bool { return len(in.Upstream) > 0 })
}

func (w *watcher) digest(ctx context.Context, offsets map[wire.Partition]wire.Offset) error {
	p := w.plan
	board, err := progress.NewBoard(offsets)
	if err != nil {
		return err
	}
	w.board.Store(&board)
	news := board.Digest(p, time.Now().UnixMilli())

	// With every end taken as 0, a run looks finished whenever it may be.
	ending := w.bounds != nil && !w.endless && board.Finished(p, w.bounds, nil)
	asked := w.offered(board, news)
	if ending {
		for in, part := range p.AllInputs(p.Subs) {
			if in.Writer != nil {
				asked = append(asked, part)
			}
		}
	}
	slices.SortFunc(asked, wire.Partition.Compare)
	if asked = slices.Compact(asked); len(asked) > 0 {
		if news.Highs, err = w.client.HighWatermarks(ctx, asked); err != nil {
			return err
		}
	}
	if ending && board.Finished(p, w.bounds, news.Highs) {
		return errFinished
	}
	// The board says nothing of a partition that nobody knows of. So no task hears of it, and closes a window or
	// looks a row up, unless the brokers have since said that there is none.
	if w.bounds == nil && (len(asked) > 0 || time.Since(w.checked) >= quietPause) {
		if err := w.checkInputs(ctx); err != nil {
			return err
		}
		w.checked = time.Now()
	}
	for _, worker := range w.workers {
		worker.Tell(news)
	}
	return nil
}

// offered returns this instance's partitions that the news could move on, and those that its lookups wait for.
func (w *watcher) offered(board progress.Board, news *progress.News) []wire.Partition {
	p := w.plan
	var parts []wire.Partition
	var upstream []plan.Stage
	for _, worker := range w.workers {
		for _, t := range worker.Status() {
			sub := p.Sub(t.ID.Sub)
			for in, part := range p.Inputs(sub, t.ID.Partition) {
				mark := board.Mark(part)
				offer, ok := news.Offer(sub.Flow, in)
				// A paused task still forwards what the lookups of others wait for.
				if ok && offer.Moves(in, &mark, eventtime.Unknown) && (in.Writer != nil || mark.Idle) || t.AwaitsUpstream || t.Paused && sub.LooksUp(in) {
					parts = append(parts, part)
				}
				if t.AwaitsUpstream {
					upstream = append(upstream, slices.DeleteFunc(slices.Clone(in.Upstream), func(s plan.Stage) bool { return slices.Contains(upstream, s) })...)
				}
			}
		}
	}
	for _, stage := range upstream {
		for _, part := range p.StageInputs(stage) {
			parts = append(parts, part)
		}
	}
	return parts
}
