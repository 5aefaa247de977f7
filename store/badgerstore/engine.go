package badgerstore

import (
	"context"
	"log/slog"
	"sync"

	"github.com/dgraph-io/badger/v4"
)

// engine is one Badger database.
type engine struct {
	dir    string
	db     *badger.DB
	logger *slog.Logger

	commitMu sync.Mutex // Makes versions reach Badger in order.
	versions versions

	lastID uint64 // Guarded by the database's lock.

	condemned sync.Once

	dropped     chan struct{} // Wakes the sweeper.
	stopSweeper context.CancelFunc
	sweeper     sync.WaitGroup
}

func (e *engine) close() error {
	e.stopSweeper()
	e.sweeper.Wait()
	return e.db.Close()
}
