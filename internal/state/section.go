package state

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"slices"
	"unsafe"
)

// A section that opens reads all its rows if they take at most maxPreload bytes, and so never needs
// the backend again. Otherwise it reads somePreload, the newest if it is keyed by time.
const maxPreload, somePreload = 32 << 20, 1 << 20

// firstGuess is the size that values are taken to have before any has been encoded.
const firstGuess = 1 << 10

// section is a [Section] without its type, which it leaves to values.
type section struct {
	store  *Store
	values values
	prefix string

	// rows has the cached ones. Of those, pinned has the pinned rows that have been sealed.
	rows          table
	pinned, dirty []*entry
	clean         line
	index         index
	// ceiling is the first key above all that only the backend may hold, or ""
	// if the cache has everything.
	ceiling string
	// The cache also has every row in [aheadFrom, aheadTo).
	aheadFrom, aheadTo string
	// relied is the last commit whose rows were unpinned before it was written.
	relied uint64

	used      usage
	scratch   []byte
	missing   []uint32
	sparePage []*entry
	// typical is the mean size of the values last sealed. A new row counts as that large
	// until it is encoded.
	typical int32
}

func (s *section) open(store *Store, prefix string, v values) error {
	*s = section{store: store, values: v, prefix: prefix, typical: firstGuess}
	store.sections = append(store.sections, s)
	store.cache.sections = append(store.cache.sections, s)
	return s.preload()
}

func (s *section) preload() error {
	from, to := bound(s.prefix), bound(After(s.prefix))
	room, size := min(maxPreload, s.store.cache.limit/2-s.store.cache.Size()), int64(0)
	if err := s.store.source.Scan(from, to, true, func(key, raw []byte) bool {
		size += int64(rowOverhead + len(key) + len(raw))
		return size <= room
	}); err != nil || size == 0 {
		return err
	}
	if size > room {
		room = min(room, somePreload)
	}
	var rowErr error
	err := s.store.source.Scan(from, to, true, func(key, raw []byte) bool {
		if s.used.clean >= room {
			s.ceiling = string(key) + "\x00"
			return false
		}
		var r *entry
		if r, rowErr = s.storedRow(view(key), bytes.Clone(raw)); rowErr == nil {
			s.move(r, clean)
		}
		return rowErr == nil
	})
	if err != nil {
		return err
	}
	return rowErr
}

func (s *section) empty() bool { return s.rows.count == 0 && s.ceiling == "" }

func (s *section) find(key []byte) (*entry, error) {
	r := s.cached(view(key))
	if r == nil {
		if view(key) >= s.ceiling {
			return nil, nil
		}
		var err error
		if r, err = s.read(key); err != nil {
			return nil, err
		}
		s.move(r, clean)
		s.store.cache.trim()
	}
	if !r.live {
		return nil, nil
	}
	return r, nil
}

func (s *section) edit(key []byte) (*entry, error) {
	s.store.writes++
	r := s.cached(view(key))
	if r == nil {
		var err error
		if r, err = s.read(key); err != nil {
			return nil, err
		}
	} else if r.dirty && !r.encoded && s.store.journal == nil {
		return r, nil
	}
	if s.store.journal != nil {
		s.remember(r)
	}
	if err := s.store.CheckRoom(); err != nil {
		return nil, err
	}
	if err := s.load(r); err != nil {
		return nil, err
	}
	s.touch(r)
	return r, nil
}

func (s *section) create(r *entry) {
	if !r.live && r.raw == nil && s.typical == firstGuess {
		s.store.cache.guessed += 2 * firstGuess
	}
	r.decoded = true
	s.setLive(r, true)
	if r.raw == nil {
		s.setSize(r, measure(r)+2*s.typical)
	}
}

// put returns the key's row, live and changed, for the caller to set its value.
func (s *section) put(key []byte, time int64) *entry {
	r := s.overwrite(view(key))
	r.Time = time
	s.create(r)
	return r
}

func (s *section) putBytes(key []byte, time int64, value []byte) error {
	if err := s.checkSize(view(key), len(value)); err != nil {
		return err
	}
	if err := s.store.CheckRoom(); err != nil {
		return err
	}
	s.restore(view(key), Join(time, value))
	return nil
}

func (s *section) delete(key string) {
	r := s.overwrite(key)
	s.undecode(r)
	r.raw = nil
	s.setLive(r, false)
	s.resize(r)
}

// overwrite returns the key's row, marked as changed, without asking the
// backend what it held.
func (s *section) overwrite(key string) *entry {
	s.store.writes++
	r := s.cached(key)
	if j := s.store.journal; j != nil && r == nil {
		var err error
		r, err = s.read([]byte(key))
		j.err = cmp.Or(j.err, err)
	}
	if r == nil {
		r = s.newRow(key)
		r.stored, r.size = key < s.ceiling, measure(r)
	}
	if s.store.journal != nil {
		s.remember(r)
	}
	s.touch(r)
	return r
}

func (s *section) cached(key string) *entry {
	r := s.rows.find(key)
	if r != nil {
		r.used = true
	}
	return r
}

// read returns a loose row for a key that is not cached.
func (s *section) read(key []byte) (*entry, error) {
	var raw []byte
	if view(key) < s.ceiling {
		var err error
		if raw, err = s.store.source.Get(key); err != nil {
			return nil, err
		}
	}
	return s.storedRow(view(key), raw)
}

func (s *section) touch(r *entry) {
	r.encoded = false
	if r.dirty {
		return
	}
	if r.place != pinned {
		s.move(r, pinned)
		s.store.cache.trim()
	}
	r.dirty = true
	s.dirty = append(s.dirty, r)
	s.account(usage{dirty: int64(r.size)})
}

func (s *section) setLive(r *entry, live bool) {
	if r.live == live {
		return
	}
	switch r.live = live; {
	case s.index == nil:
	case live:
		s.index.add(r)
	default:
		s.index.remove(r)
	}
}

func (s *section) seal(seq uint64, changes []Change) ([]Change, error) {
	changes = slices.Grow(changes, len(s.dirty))
	var live, size int
	// Rows pile up when each is changed once and the backend is busy, and short of memory too.
	crowded := s.store.cache.Pinned() > s.store.cache.limit/2
	for _, r := range s.dirty {
		if r.live {
			if _, err := s.bytes(r); err != nil {
				return nil, err
			}
			live, size = live+1, size+len(r.raw)
			if crowded {
				s.undecode(r)
				s.resize(r)
			}
		}
		r.dirty, r.Mark = false, 0
		switch {
		case r.live || r.stored:
			changes = append(changes, Change{Key: r.key, Row: r.raw, Created: !r.stored})
			if r.stored, r.seq = r.live, seq; !r.listed {
				r.listed, s.pinned = true, append(s.pinned, r)
			}
		case r.seq <= s.store.applied:
			// The row came and went within one commit.
			s.move(r, loose)
		}
	}
	if live > 0 {
		s.typical = int32(size / live)
	}
	clear(s.dirty)
	s.dirty = s.dirty[:0]
	s.account(usage{dirty: -s.used.dirty})
	return changes, nil
}

// view returns b as a string for a lookup that does not keep it.
func view(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

func putTime(raw []byte, time int64) { binary.BigEndian.PutUint64(raw, uint64(time)) }
