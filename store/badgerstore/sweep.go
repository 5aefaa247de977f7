package badgerstore

import (
	"context"
	"log/slog"
	"time"

	"github.com/kappa/kappa/internal/state/packed"
)

// Disk space is reclaimed once the deleted pages amount to a value log and to a quarter of the others.
// Less will do, down to leastReclaim, when none have been deleted for a while.
const (
	leastReclaim = 256 << 10
	reclaimAfter = 3 * time.Second
)

// sweep deletes the pages of discarded runs, and reclaims their space, until ctx ends. What it has
// not done by then, the next start finds.
func (e *engine) sweep(ctx context.Context) {
	// Each start adds a value log, whose file is twice its full size.
	_, onDisk := e.valueLogs()
	deleted := max(onDisk-2*e.options.ValueLogFileSize-e.holds.needed()*3/2, 0)
	for {
		var calm <-chan time.Time
		if deleted >= leastReclaim {
			calm = time.After(reclaimAfter)
		}
		var err error
		due := true
		select {
		case <-ctx.Done():
			return
		case <-calm:
		case <-e.holds.discarded:
			garbage := e.holds.takeGarbage()
			for _, run := range garbage {
				deleted += run.Size
			}
			err = e.deletePages(ctx, garbage)
			due = deleted >= max(e.options.ValueLogFileSize, 8*e.options.MemTableSize, e.holds.needed()/4)
		}
		if due && err == nil {
			deleted, err = 0, e.reclaim(ctx)
		}
		if err != nil && e.err() == nil && ctx.Err() == nil {
			e.logger.Warn("could not free the disk space of old rows; will try again by the next start", slog.Any("error", err))
		}
	}
}

func (e *engine) deletePages(ctx context.Context, runs []packed.Summary) error {
	if err := e.use(); err != nil {
		return err
	}
	defer e.done()
	b := batch{engine: e}
	for _, run := range runs {
		for page := range run.Pages {
			if err := ctx.Err(); err != nil {
				return err
			}
			if err := b.put(pageKey(run.ID, page), nil); err != nil {
				return err
			}
		}
	}
	// Nothing depends on these, so the directory need not be synced.
	return b.commit()
}
