package badgerstore

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/dgraph-io/badger/v4"
)

// restAfter is how long an engine goes unused before its database is closed. An open one polls
// for compactions forty times a second, which is most of what a quiet application would cost. It
// is longer than a busy application's pause between two writes.
const restAfter = 15 * time.Second

// usage says whether an engine's database is in use, and so whether it may be closed.
type usage struct {
	mu      sync.Mutex
	users   int
	lastUse time.Time
	resting bool
	// ended is why the database cannot be used again, if it cannot.
	ended error
	// woken is signalled when it has been opened again.
	woken chan struct{}
}

// use opens the database if it is resting, and keeps it open until done is called.
func (e *engine) use() error {
	u := &e.usage
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.ended != nil {
		return u.ended
	}
	if u.resting {
		db, err := e.reopen()
		if err != nil {
			u.ended = fmt.Errorf("open %s again after a rest: %w; restart the application", e.dir, err)
			return u.ended
		}
		e.db, u.resting = db, false
		select {
		case u.woken <- struct{}{}:
		default:
		}
	}
	u.users++
	return nil
}

func (e *engine) done() {
	u := &e.usage
	u.mu.Lock()
	defer u.mu.Unlock()
	u.users--
	u.lastUse = time.Now()
}

// reopen skips verification: this process has read or written every table.
func (e *engine) reopen() (*badger.DB, error) {
	db, err := openBadger(e.options, false, e.logger)
	if err == nil {
		db.SetDiscardTs(e.versions.next() - 1)
	}
	return db, err
}

// restWhenUnused closes the database whenever it has gone unused for the given time, until ctx ends.
func (e *engine) restWhenUnused(ctx context.Context, after time.Duration) {
	for {
		var check <-chan time.Time
		if wait := e.rest(after); wait > 0 {
			check = time.After(wait)
		}
		select {
		case <-check:
		case <-e.usage.woken:
		case <-ctx.Done():
			return
		}
	}
}

// rest closes the database if it is time. It returns when to ask again, or 0 if it is closed.
func (e *engine) rest(after time.Duration) time.Duration {
	u := &e.usage
	u.mu.Lock()
	defer u.mu.Unlock()
	switch wait := after - time.Since(u.lastUse); {
	case u.resting:
		return 0
	case u.users > 0:
		return after
	case wait > 0:
		return wait
	}
	u.resting = true
	if err := e.db.Close(); err != nil {
		u.ended = fmt.Errorf("close %s for a rest: %w; restart the application", e.dir, err)
		e.logger.Error("could not close local state", slog.Any("error", err))
	}
	return 0
}
