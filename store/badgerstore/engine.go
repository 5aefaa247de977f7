package badgerstore

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/dgraph-io/badger/v4"
)

// engine is one Badger database.
type engine struct {
	dir     string
	options badger.Options
	logger  *slog.Logger

	headroom *headroom
	ended    atomic.Pointer[error]

	// db and audit are valid between use and done.
	db    *badger.DB
	audit *audit
	usage usage

	commitMu sync.Mutex // Makes versions reach Badger in order.
	versions versions

	lastID uint64 // Guarded by the database's lock.

	condemned sync.Once

	dropped    chan struct{} // Wakes the sweeper.
	stopChores context.CancelFunc
	chores     sync.WaitGroup
}

func newEngine(dir string, options engineOptions, logger *slog.Logger) *engine {
	return &engine{
		dir: dir, options: options.badger.WithDir(dir).WithValueDir(dir), headroom: options.headroom, logger: logger,
		usage: usage{woken: make(chan struct{}, 1)}, dropped: make(chan struct{}, 1),
	}
}

// err returns why the engine cannot be used again, or nil.
func (e *engine) err() error {
	if err := e.ended.Load(); err != nil {
		return *err
	}
	return nil
}

// stop refuses all further use, and returns the first reason given. The database is closed as soon
// as its users have left.
func (e *engine) stop(reason error) error {
	e.ended.CompareAndSwap(nil, &reason)
	return e.err()
}

// close reports damage that is found while closing.
func (e *engine) close() error {
	e.stopChores()
	e.chores.Wait()
	e.usage.mu.Lock()
	defer e.usage.mu.Unlock()
	e.ended.Store(&errClosed)
	if e.usage.resting {
		return nil
	}
	e.usage.resting = true
	err := e.closeBadger()
	if found := e.err(); !errors.Is(found, errClosed) {
		return errors.Join(found, err)
	}
	return err
}
