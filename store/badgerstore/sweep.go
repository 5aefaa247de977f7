package badgerstore

import (
	"bytes"
	"context"
	"encoding/binary"
	"log/slog"
	"time"
)

// After each step the sweeper rests this many times as long as the step took,
// which leaves most of the engine's time to live shards.
const sweepRest = 4

// sweep deletes the entries of dropped shards until ctx ends.
func (e *engine) sweep(ctx context.Context) {
	for {
		began := time.Now()
		worked, err := e.sweepStep()
		if err != nil && e.err() == nil {
			e.logger.Warn("could not delete a dropped shard's entries; will try again at the next drop or start", slog.Any("error", err))
		}
		var rested <-chan time.Time
		dropped := e.dropped
		if worked && err == nil {
			rested, dropped = time.After(sweepRest*time.Since(began)), nil
		}
		select {
		case <-ctx.Done():
			return
		case <-rested:
		case <-dropped:
		}
	}
}

// sweepStep deletes some entries of a dropped shard, if there is one. It saves
// its position, so that no step walks over the tombstones of those before.
func (e *engine) sweepStep() (worked bool, err error) {
	if err := e.use(); err != nil {
		return false, err
	}
	defer e.done()
	var from []byte
	err = e.scan(makeKey(catalogID, tagDropped, ""), endOf(catalogID, tagDropped), false, func(_, value []byte) bool {
		from = bytes.Clone(value)
		return false
	})
	if err != nil || from == nil {
		return false, err
	}
	id := binary.BigEndian.Uint64(from)

	const maxKeys, maxBytes = entriesPerTxn - 2, 4 << 20
	var (
		keys []string
		size int
		rest []byte // Stays nil, and deletes the position, when nothing remains.
	)
	err = e.scan(from, endOf(id, tagEntry), false, func(key, value []byte) bool {
		if len(keys) == maxKeys || size >= maxBytes {
			rest = makeKey(id, tagEntry, key)
			return false
		}
		keys, size = append(keys, string(key)), size+len(key)+len(value)
		return true
	})
	if err != nil {
		return false, err
	}

	b := batch{engine: e}
	for _, key := range keys {
		if err := b.put(id, tagEntry, key, nil); err != nil {
			return false, err
		}
	}
	if err := b.put(catalogID, tagDropped, string(encodeID(id)), rest); err != nil {
		return false, err
	}
	if rest != nil {
		return true, b.finish()
	}
	if err := b.put(catalogID, tagSwept, string(encodeID(id)), []byte{1}); err != nil {
		return false, err
	}
	if err := b.finish(); err != nil {
		return false, err
	}
	e.awaitPurge(id)
	return true, nil
}
