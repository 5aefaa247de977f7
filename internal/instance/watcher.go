package instance

import (
	"context"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/kappa/kappa/internal/plan"
	"github.com/kappa/kappa/internal/progress"
	"github.com/kappa/kappa/internal/wire"
	"github.com/kappa/kappa/internal/worker"
)

// The pause between two polls doubles up to quietPause while nothing changes. It is
// never less than pausePerPartition for each partition polled, which bounds the
// load that one instance puts on the group's coordinator.
const (
	busyPause         = 25 * time.Millisecond
	quietPause        = time.Second
	pausePerPartition = 200 * time.Microsecond
)

// watcher polls the application's committed progress and tells the workers.
type watcher struct {
	env     *worker.Env
	workers []*worker.Worker
	parts   []wire.Partition
	poked   chan struct{}
	board   atomic.Pointer[progress.Board]
}

func newWatcher(env *worker.Env, workers []*worker.Worker) *watcher {
	return &watcher{env: env, workers: workers, parts: allInputs(env.Plan), poked: make(chan struct{}, 1)}
}

// poke says that the board has just changed.
func (w *watcher) poke() {
	select {
	case w.poked <- struct{}{}:
	default:
	}
}

// run returns errFinished when a bounded run is over.
func (w *watcher) run(ctx context.Context) error {
	if w.env.Bounds == nil && !slices.ContainsFunc(w.env.Plan.Subs, func(sub *plan.Sub) bool { return sub.Flow.Timed }) {
		return nil
	}
	least := max(busyPause, w.env.CommitInterval/4, time.Duration(len(w.parts))*pausePerPartition)
	var last map[wire.Partition]wire.Offset
	for extra := time.Duration(0); ; {
		offsets, err := w.env.Client.CommittedOffsets(ctx, w.env.Plan.App, w.parts, false)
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
		select {
		case <-time.After(least):
		case <-ctx.Done():
			return nil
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

func (w *watcher) digest(ctx context.Context, offsets map[wire.Partition]wire.Offset) error {
	p := w.env.Plan
	board, err := progress.NewBoard(offsets)
	if err != nil {
		return err
	}
	w.board.Store(&board)
	news := board.Digest(p, time.Now().UnixMilli())

	// With every end taken as 0, a run looks finished whenever it may be.
	ending := w.env.Bounds != nil && board.Finished(p, w.env.Bounds, nil)
	asked := w.offered(board, news)
	if ending {
		for in, part := range p.AllInputs(p.Subs) {
			if in.Writer != nil && !slices.Contains(asked, part) {
				asked = append(asked, part)
			}
		}
	}
	if len(asked) > 0 {
		if news.Highs, err = w.env.Client.HighWatermarks(ctx, asked); err != nil {
			return err
		}
	}
	if ending && board.Finished(p, w.env.Bounds, news.Highs) {
		return errFinished
	}
	for _, worker := range w.workers {
		worker.Tell(news)
	}
	return nil
}

// offered returns this instance's partitions that the news could move on.
func (w *watcher) offered(board progress.Board, news *progress.News) []wire.Partition {
	p := w.env.Plan
	var parts []wire.Partition
	for _, worker := range w.workers {
		for _, t := range worker.Status() {
			sub := p.Sub(t.ID.Sub)
			for in, part := range p.Inputs(sub, t.ID.Partition) {
				mark := board.Mark(part)
				if offer, ok := news.Offer(sub.Flow, in); ok && offer > mark.Watermark && (in.Writer != nil || mark.Idle) {
					parts = append(parts, part)
				}
			}
		}
	}
	return parts
}
