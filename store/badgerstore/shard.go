package badgerstore

import (
	"bytes"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/kappa/kappa/store"
)

type shard struct {
	database *database
	name     string
	state    atomic.Pointer[shardState] // nil before the first write, and once dropped
}

// shardState is replaced, never changed.
type shardState struct {
	engine     *engine
	id         uint64
	checkpoint []byte
}

var errDropped = errors.New("it has been dropped; ask the database for a new one")

func (s *shard) Get(key []byte) ([]byte, error) {
	state := s.state.Load()
	if state == nil {
		return nil, nil
	}
	value, err := state.engine.get(makeKey(state.id, tagEntry, key))
	return value, failure("read", s.name, err)
}

func (s *shard) Scan(from, to []byte, reverse bool, visit func(key, value []byte) bool) error {
	state := s.state.Load()
	if state == nil {
		return nil
	}
	upper := endOf(state.id, tagEntry)
	if to != nil {
		upper = makeKey(state.id, tagEntry, to)
	}
	return failure("scan", s.name, state.engine.scan(makeKey(state.id, tagEntry, from), upper, reverse, visit))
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
	state := *s.state.Load()
	state.checkpoint = bytes.Clone(checkpoint)

	if err := state.engine.use(); err != nil {
		return err
	}
	defer state.engine.done()
	b := batch{engine: state.engine}
	for _, c := range changes {
		if err := b.put(state.id, tagEntry, c.Key, c.Value); err != nil {
			return err
		}
	}
	if err := b.put(catalogID, tagShard, s.name, append(encodeID(state.id), checkpoint...)); err != nil {
		return err
	}
	if err := b.finish(); err != nil {
		return err
	}
	s.state.Store(&state)
	return nil
}

// checkSizes comes before Badger's own checks, whose errors quote user data.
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
