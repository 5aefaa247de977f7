package badgerstore

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/dgraph-io/badger/v4"

	"github.com/kappa/kappa/internal/state/packed"
)

// engine is one Badger database.
type engine struct {
	dir     string
	options badger.Options
	logger  *slog.Logger

	headroom *headroom
	ended    atomic.Pointer[error]

	// db is valid between use and done.
	db    *badger.DB
	log   *badgerLog
	usage usage
	// reading is shared by reads, and keeps the value log's files from being deleted under them.
	reading sync.RWMutex

	commitMu sync.Mutex // Makes versions reach Badger in order.
	versions versions
	logs     [2]openLog

	runs     *packed.Store
	compress bool
	lastID   atomic.Uint64
	holds    holds
	// Each of these lets one merge run at a time.
	smallMerges, largeMerges chan struct{}
	// mergeSteps tells the writes that wait for merges of their progress.
	mergeSteps chan struct{}

	condemned sync.Once
	// panicked says that a call of Badger's has, and isDamaged that the directory is condemned.
	panicked, isDamaged atomic.Bool

	backgroundCtx context.Context
	stopChores    context.CancelFunc
	background    sync.WaitGroup
}

func newEngine(dir string, options engineOptions, logger *slog.Logger) *engine {
	e := &engine{
		dir: dir, options: options.badger.WithDir(dir).WithValueDir(dir), headroom: options.headroom, logger: logger,
		usage: usage{woken: make(chan struct{}, 1)}, compress: options.compress,
		holds:       holds{count: map[*packed.Run]int{}, discarded: make(chan struct{}, 1)},
		smallMerges: make(chan struct{}, 1), largeMerges: make(chan struct{}, 1), mergeSteps: make(chan struct{}, 16),
	}
	e.runs = packed.New(e.readPage, options.cache)
	return e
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
	if e.checkDir(); e.err() == nil && lostFile(reason) {
		return e.damaged(reason)
	}
	e.ended.CompareAndSwap(nil, &reason)
	return e.err()
}

func (e *engine) close() error {
	e.stopChores()
	stopWatching := e.watchDir()
	e.background.Wait()
	stopWatching()
	e.usage.mu.Lock()
	defer e.usage.mu.Unlock()
	e.ended.Store(&errClosed)
	if e.usage.resting {
		return nil
	}
	e.usage.resting = true
	return e.closeBadger()
}
