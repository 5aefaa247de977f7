package badgerstore

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/kappa/kappa/internal/base/wake"
	"github.com/kappa/kappa/internal/state/packed"
	"github.com/kappa/kappa/store"
)

type shard struct {
	database *database
	name     string
	state    atomic.Pointer[shardState] // nil before the first write, and once dropped
	// lookups and scans count those since a merge last began.
	lookups, scans atomic.Int64

	// mu is held to commit a state, and guards merging: the newest run of each merge under way.
	mu      sync.Mutex
	merging []*packed.Run
	merged  wake.Signal
}

func newShard(d *database, name string) *shard {
	return &shard{database: d, name: name, merged: wake.New()}
}

var errDropped = errors.New("it has been dropped; ask the database for a new one")

func (s *shard) Get(key []byte) ([]byte, error) {
	state := s.acquire()
	if state == nil {
		return nil, nil
	}
	defer state.release()
	if err := s.beginRead(state, &s.lookups); err != nil {
		return nil, failure("read", s.name, err)
	}
	value, err := state.engine.runs.Get(state.runs, key)
	return value, failure("read", s.name, err)
}

func (s *shard) Scan(from, to []byte, reverse bool, visit func(key, value []byte) bool) error {
	state := s.acquire()
	if state == nil {
		return nil
	}
	defer state.release()
	if err := s.beginRead(state, &s.scans); err != nil {
		return failure("scan", s.name, err)
	}
	return failure("scan", s.name, state.engine.runs.Scan(state.runs, from, to, reverse, visit))
}

func (s *shard) beginRead(state *shardState, reads *atomic.Int64) error {
	if reads.Add(1) == manyReads {
		s.mergeSoon()
	}
	return state.engine.err()
}

func (s *shard) Write(changes []store.Change, checkpoint []byte) error {
	return failure("write", s.name, s.write(changes, checkpoint))
}

func (s *shard) write(changes []store.Change, checkpoint []byte) error {
	if err := checkSizes(changes, checkpoint); err != nil {
		return err
	}
	if s.state.Load() == nil {
		if err := s.database.place(s); err != nil {
			return err
		}
	}
	size := 0
	for _, c := range changes {
		size += len(c.Key) + len(c.Value)
	}
	s.awaitMerges(size)
	state := s.acquire()
	if state == nil {
		return errDropped
	}
	defer state.release()
	return s.addRun(state.engine,
		func(out packed.Output) (*packed.Run, error) { return state.engine.runs.Write(out, state.runs, changes) },
		func(now *shardState, made []*packed.Run) ([]*packed.Run, []byte) {
			return slices.Concat(now.runs, made), bytes.Clone(checkpoint)
		})
}

// addRun writes the pages of a run, which may turn out to be none, and then commits the runs and the
// checkpoint that follow from it. A crash before that leaves pages which the next start discards.
func (s *shard) addRun(
	e *engine,
	build func(packed.Output) (*packed.Run, error),
	next func(now *shardState, made []*packed.Run) (runs []*packed.Run, checkpoint []byte),
) (err error) {
	if err := e.use(); err != nil {
		return err
	}
	defer e.done()
	b, written := batch{engine: e}, packed.Summary{ID: e.lastID.Add(1)}
	defer func() {
		if err != nil {
			e.discard(written)
		}
	}()
	run, err := build(packed.Output{ID: written.ID, Put: func(page []byte) error {
		if s.state.Load() == nil {
			return errDropped
		}
		written.Pages, written.Size = written.Pages+1, written.Size+int64(len(page))
		return b.put(pageKey(written.ID, written.Pages-1), page)
	}})
	if err != nil {
		return err
	}
	var made []*packed.Run
	if run != nil {
		made = append(made, run)
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	now := s.state.Load()
	if now == nil {
		return errDropped
	}
	runs, checkpoint := next(now, made)
	if err := b.putHeader(); err != nil {
		return err
	}
	if err := b.put(shardKey(s.name), encodeRecord(runs, checkpoint)); err != nil {
		return err
	}
	if err := b.finish(); err != nil {
		return err
	}
	s.state.Swap(e.newState(runs, checkpoint)).release()
	s.planMerge()
	return nil
}

func (s *shard) drop() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	state := s.state.Load()
	if state == nil {
		return nil
	}
	e := state.engine
	if err := e.use(); err != nil {
		return err
	}
	defer e.done()
	b := batch{engine: e}
	if err := b.put(shardKey(s.name), nil); err != nil {
		return err
	}
	if err := b.finish(); err != nil {
		return err
	}
	s.state.Swap(nil).release()
	// The name may next be written in another engine, and must never be found in both.
	return syncDir(e.dir)
}

func checkSizes(changes []store.Change, checkpoint []byte) error {
	for _, c := range changes {
		if len(c.Key) > maxKey || len(c.Value) > maxValue {
			return fmt.Errorf("an entry has a key of %d bytes and a value of %d; the limits are %d and %d", len(c.Key), len(c.Value), maxKey, maxValue)
		}
	}
	if len(checkpoint) > maxValue {
		return fmt.Errorf("the checkpoint has %d bytes; the limit is %d", len(checkpoint), maxValue)
	}
	return nil
}

func (s *shard) Checkpoint() ([]byte, error) {
	state := s.state.Load()
	if state == nil || len(state.checkpoint) == 0 {
		return nil, nil
	}
	return bytes.Clone(state.checkpoint), nil
}
