package badgerstore

import (
	"time"
)

// A swept shard's entries keep their disk space until their tombstones are compacted down to them,
// which only further writes bring about. A purge does not depend on that, but keeps everybody out
// while it runs. So it is done on the way to a rest, or when a database that never rests has kept
// whole tables of swept shards for purgeAfter.
const purgeAfter = time.Hour

func (e *engine) awaitPurge(id uint64) {
	u := &e.usage
	u.mu.Lock()
	defer u.mu.Unlock()
	if len(u.swept) == 0 {
		u.sweptSince = time.Now()
	}
	u.swept = append(u.swept, id)
}

// purgeOverdue is called with the usage locked, and no users.
func (e *engine) purgeOverdue() bool {
	u := &e.usage
	if len(u.swept) == 0 || time.Since(u.sweptSince) < purgeAfter {
		return false
	}
	u.sweptSince = time.Now()
	for _, id := range u.swept {
		if size, _ := e.db.EstimateSize(encodeID(id)); size > 0 {
			return true
		}
	}
	return false
}

// purge removes swept shards from every table. It is called with the usage locked and no users, and
// the database is closed afterwards, which audits it. A crash may leave any part of it done.
func (e *engine) purge() error {
	u := &e.usage
	if len(u.swept) == 0 {
		return nil
	}
	b := batch{engine: e}
	var prefixes [][]byte
	for _, id := range u.swept {
		prefixes = append(prefixes, encodeID(id))
		// Badger skips a prefix that has no live key.
		if err := b.put(id, tagEntry, "", []byte{1}); err != nil {
			return err
		}
	}
	if err := b.finish(); err != nil {
		return err
	}
	if err := e.db.DropPrefix(prefixes...); err != nil {
		// As after a failed commit, there may be no memtable.
		return e.stop(unfit(e.dir, err))
	}
	for _, prefix := range prefixes {
		if err := b.put(catalogID, tagSwept, string(prefix), nil); err != nil {
			return err
		}
	}
	u.swept = nil
	return b.finish()
}
