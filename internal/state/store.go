package state

import "encoding/binary"

// Source is the read side of a backend shard.
type Source interface {
	Get(key []byte) ([]byte, error)
	Scan(from, to []byte, reverse bool, visit func(key, value []byte) bool) error
}

// Replica is a [Source] whose Get also sees the commits that have yet to be written. Its Scan need not.
type Replica interface {
	Source
	// ScanCommitted is a Scan that does, at a far higher cost.
	ScanCommitted(from, to []byte, reverse bool, visit func(key, value []byte) bool) error
	// Foresee is told the rowmap.Hash of keys that Get is about to be asked for. It has no effect but on speed.
	Foresee(hashes []uint32)
}

// Change is a row as a commit leaves it.
type Change struct {
	Key string
	// Row is the stored form (see [Split]), or nil for a delete.
	Row []byte
	// Created says that the key had no row before this change.
	Created bool
}

// TimeSize is the length of the big-endian timestamp that starts a stored row.
const TimeSize = 8

// Join returns the stored form of a row.
func Join(time int64, value []byte) []byte {
	row := make([]byte, TimeSize, TimeSize+len(value))
	binary.BigEndian.PutUint64(row, uint64(time))
	return append(row, value...)
}

// Split takes a stored row apart. The row has at least [TimeSize] bytes.
func Split(row []byte) (time int64, value []byte) {
	return int64(binary.BigEndian.Uint64(row)), row[TimeSize:]
}

// Store is one partition of one store.
type Store struct {
	source   Source
	cache    *Cache
	maxRow   int
	sections []*section
	// replica is source, or nil if that is none. It has the commits up to committed, and the backend those up to applied.
	replica            Replica
	committed, applied uint64
	writes             uint64
	borrowed           int64
	beforeSeal         func() error
	// journal is nil unless changes are tracked. rewrites rises when rows change behind their operator's back.
	journal  *journal
	rewrites uint64
}

// NewStore returns a store over source. maxRow bounds the encoded key and
// value of a row together.
func NewStore(source Source, cache *Cache, maxRow int) *Store {
	replica, _ := source.(Replica)
	return &Store{source: source, replica: replica, cache: cache, maxRow: maxRow}
}

// Writes counts the changes made so far.
func (s *Store) Writes() uint64 { return s.writes }

// NoteWrite counts a change that its operator will make to a row before the next Seal.
func (s *Store) NoteWrite() { s.writes++ }

// CheckRoom returns an error if no more rows may be changed before a commit. [Section.Edit] and
// [Section.PutBytes] call it.
func (s *Store) CheckRoom() error {
	if c := s.cache; c.total.dirty-c.guessed > c.mostDirty && c.overflow != nil {
		return c.overflow()
	}
	return nil
}

// BeforeSeal has each Seal begin with a call of settle, which makes the changes that [Store.NoteWrite] has counted.
func (s *Store) BeforeSeal(settle func() error) { s.beforeSeal = settle }

// MaxRow is the most that a row's key and value may take.
func (s *Store) MaxRow() int { return s.maxRow }

// Borrow takes memory from the cache for an index of the operator's own, or gives some back.
func (s *Store) Borrow(bytes int64) { s.borrowed, s.cache.lent = s.borrowed+bytes, s.cache.lent+bytes }

// Credit is what may still be borrowed. The cache lends a quarter of itself.
func (s *Store) Credit() int64 { return s.cache.limit/4 - s.cache.lent }

// Overdrawn reports that so much more has been borrowed, for state that was found at an
// opening, that some has to be given back.
func (s *Store) Overdrawn() bool { return s.Credit() < -s.cache.limit/16 }

// Seal returns what changed since the last call, as commit number seq. Numbers
// start at 1 and rise.
func (s *Store) Seal(seq uint64) (changes []Change, err error) {
	if s.beforeSeal != nil {
		if err := s.beforeSeal(); err != nil {
			return nil, err
		}
	}
	for _, sec := range s.sections {
		if changes, err = sec.seal(seq, changes); err != nil {
			return nil, err
		}
	}
	s.cache.guessed = min(s.cache.guessed, s.cache.total.dirty)
	return changes, nil
}

// Release says that the backend holds every commit up to number applied, and a [Replica] every one up to
// committed, so that rows unchanged since may be evicted.
func (s *Store) Release(committed, applied uint64) {
	if s.replica == nil {
		committed = applied
	}
	if committed <= s.committed && applied <= s.applied {
		return
	}
	for _, sec := range s.sections {
		if sec.index == nil && committed > s.committed {
			sec.relied = committed
			sec.release(committed)
		} else if applied > s.applied {
			sec.release(applied)
		}
	}
	s.committed, s.applied = max(s.committed, committed), max(s.applied, applied)
	s.cache.trim()
}

// scan is the source's, with every commit up to a number.
func (s *Store) scan(upTo uint64, from, to []byte, reverse bool, visit func(key, value []byte) bool) error {
	if upTo > s.applied {
		return s.replica.ScanCommitted(from, to, reverse, visit)
	}
	return s.source.Scan(from, to, reverse, visit)
}

// Close gives the store's memory back to the cache.
func (s *Store) Close() {
	for _, sec := range s.sections {
		s.cache.forget(sec)
	}
	s.Borrow(-s.borrowed)
	s.sections = nil
}
