package badgerstore

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"github.com/dgraph-io/badger/v4"
)

// health is what one run of an engine tells the next. It is a file beside
// Badger's, because it is needed when those cannot be opened.
type health struct {
	// Failures counts the opens begun since one last succeeded. It is raised
	// beforehand, as Badger may end the process from a goroutine of its own.
	Failures int `json:"failures"`
	// Cause is the last failure's, if it is known.
	Cause string `json:"cause,omitempty"`
	// MemTableSize is the size that the logs on disk were written for.
	MemTableSize int64 `json:"memTableSize"`
}

const (
	trashDir    = "deleted"
	healthFile  = "kappa-health.json"
	maxFailures = 2
)

// readHealth takes a missing or damaged file for a healthy engine.
func readHealth(dir string) health {
	var h health
	data, err := os.ReadFile(filepath.Join(dir, healthFile))
	if err != nil || json.Unmarshal(data, &h) != nil {
		return health{}
	}
	return h
}

func (h health) write(dir string) error {
	data, err := json.Marshal(h)
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, healthFile), data, 0o600)
}

type engineOptions struct {
	badger badger.Options
	verify bool
}

// openEngine opens or creates the engine in dir, replacing one that will not
// open with an empty one, and returns its shards.
func openEngine(dir string, options engineOptions, logger *slog.Logger) (*engine, map[string]*shardState, error) {
	h := readHealth(dir)
	for h.Failures < maxFailures {
		e, shards, err := tryOpen(dir, options, logger, &h)
		if err == nil {
			return e, shards, nil
		}
		h.Cause = err.Error()
	}
	logger.Warn("deleting local state that cannot be read; it will be restored from the changelogs", slog.String("cause", h.Cause))
	if err := wipe(dir); err != nil {
		return nil, nil, err
	}
	e, shards, err := tryOpen(dir, options, logger, new(health))
	if err != nil {
		return nil, nil, fmt.Errorf("create a database in %s: %w; check the directory's permissions and free space, and the limit on open files", dir, err)
	}
	return e, shards, nil
}

func tryOpen(dir string, options engineOptions, logger *slog.Logger, h *health) (*engine, map[string]*shardState, error) {
	h.Failures++
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, nil, err
	}
	replays, err := tidyLogs(dir)
	if err != nil {
		return nil, nil, err
	}
	tuned := options.badger.WithDir(dir).WithValueDir(dir)
	if replays {
		// Replaying a log into a smaller memtable ends the process.
		tuned.MemTableSize = max(tuned.MemTableSize, h.MemTableSize)
	}
	h.MemTableSize, h.Cause = tuned.MemTableSize, "the process ended while opening it"
	if err := h.write(dir); err != nil {
		return nil, nil, err
	}

	db, err := openBadger(tuned, options.verify, logger)
	if err != nil {
		return nil, nil, err
	}
	e := &engine{dir: dir, options: tuned, db: db, logger: logger, dropped: make(chan struct{}, 1)}
	e.usage.lastUse, e.usage.woken = time.Now(), make(chan struct{}, 1)
	e.versions.latest = db.MaxVersion()
	db.SetDiscardTs(e.versions.latest)
	shards, err := e.loadCatalog()
	if err == nil {
		err = health{MemTableSize: tuned.MemTableSize}.write(dir)
	}
	if err != nil {
		return nil, nil, errors.Join(err, db.Close())
	}

	var ctx context.Context
	ctx, e.stopChores = context.WithCancel(context.Background())
	e.chores.Go(func() { e.sweep(ctx) })
	e.chores.Go(func() { e.restWhenUnused(ctx, restAfter) })
	return e, shards, nil
}

func openBadger(options badger.Options, verify bool, logger *slog.Logger) (db *badger.DB, err error) {
	defer func() {
		if r := recover(); r != nil {
			db, err = nil, fmt.Errorf("panic: %v", r)
		}
	}()
	log := &badgerLog{logger: logger}
	options.Logger = log
	if verify {
		if err := verifyTables(options); err != nil {
			return nil, err
		}
	}
	if db, err = badger.OpenManaged(options); err != nil {
		return nil, err
	}
	// Badger may leave out a damaged table, and only log that it did.
	if message := log.firstError.Load(); message != nil {
		return nil, errors.Join(errors.New(*message), db.Close())
	}
	return db, nil
}

// tidyLogs removes the empty logs that a crash can leave and Badger refuses,
// and reports whether any memtable's log remains to be replayed.
func tidyLogs(dir string) (replays bool, err error) {
	files, err := os.ReadDir(dir)
	if err != nil {
		return false, err
	}
	for _, file := range files {
		extension := filepath.Ext(file.Name())
		if extension != ".mem" && extension != ".vlog" {
			continue
		}
		info, err := file.Info()
		if err != nil {
			return false, err
		}
		if info.Size() > 0 {
			replays = replays || extension == ".mem"
		} else if err := os.Remove(filepath.Join(dir, file.Name())); err != nil {
			return false, err
		}
	}
	return replays, nil
}

// wipe deletes an engine's directory. It is renamed first, because a part of
// one could open, with checkpoints and without their data.
func wipe(dir string) error {
	trash := filepath.Join(filepath.Dir(dir), trashDir)
	if err := os.RemoveAll(trash); err != nil {
		return err
	}
	if err := os.Rename(dir, trash); err != nil && !errors.Is(err, os.ErrNotExist) {
		return err
	}
	if err := syncDir(filepath.Dir(dir)); err != nil {
		return err
	}
	return os.RemoveAll(trash)
}

// damaged has the next open replace the engine, and returns the error for a
// read that failed with cause.
func (e *engine) damaged(cause error) error {
	if e.db.IsClosed() {
		return errClosed
	}
	e.condemned.Do(func() {
		if err := (health{Failures: maxFailures, Cause: cause.Error()}).write(e.dir); err != nil {
			e.logger.Error("could not mark local state as damaged; delete its directory before the next start", slog.Any("error", err))
		}
	})
	return fmt.Errorf("%s is damaged: %w; restart, and it will be restored from the changelogs", e.dir, cause)
}
