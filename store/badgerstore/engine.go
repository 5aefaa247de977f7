package badgerstore

import (
	"context"
	"log/slog"
	"sync"

	"github.com/dgraph-io/badger/v4"
)

// engine is one Badger database.
type engine struct {
	dir     string
	options badger.Options
	logger  *slog.Logger

	// db is valid between use and done.
	db    *badger.DB
	usage usage

	commitMu sync.Mutex // Makes versions reach Badger in order.
	versions versions

	lastID uint64 // Guarded by the database's lock.

	condemned sync.Once

	dropped    chan struct{} // Wakes the sweeper.
	stopChores context.CancelFunc
	chores     sync.WaitGroup
}

func (e *engine) close() error {
	e.stopChores()
	e.chores.Wait()
	e.usage.mu.Lock()
	defer e.usage.mu.Unlock()
	if e.usage.ended = errClosed; e.usage.resting {
		return nil
	}
	return e.db.Close()
}
