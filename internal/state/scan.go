package state

import (
	"bytes"
	"slices"
	"strings"
)

// A scan reads a page at a time, so that no iterator is open while the caller
// changes rows. Pages start small because many scans stop at their first row.
const (
	firstPage = 4
	lastPage  = 512
	aheadPage = 64
	// pageBytes ends a page of large rows early.
	pageBytes = 1 << 20
)

// After returns the first key above all that start with prefix, or "" if there
// is none.
func After(prefix string) string {
	b := []byte(prefix)
	for len(b) > 0 && b[len(b)-1] == 0xFF {
		b = b[:len(b)-1]
	}
	if len(b) > 0 {
		b[len(b)-1]++
	}
	return string(b)
}

// bound converts a bound for a [Source], to which open means nil.
func bound(key string) []byte {
	if key == "" {
		return nil
	}
	return []byte(key)
}

func (s *section) scan(from, to string, reverse bool, yield func(*entry, error) bool) {
	from = max(from, s.prefix)
	if to == "" {
		to = After(s.prefix)
	}
	// A scan within this one makes a page of its own.
	page := s.sparePage
	s.sparePage = nil
	defer func() {
		if cap(page) <= 2*firstPage {
			clear(page[:cap(page)])
			s.sparePage = page
		}
	}()
	for size := firstPage; to == "" || from < to; size = min(size*4, lastPage) {
		var last string
		var more bool
		var err error
		if page, last, more, err = s.page(page[:0], from, to, reverse, size); err != nil {
			yield(nil, err)
			return
		}
		for _, r := range page {
			if r.place == loose {
				if newer := s.cached(r.key); newer != nil {
					r = newer
				}
			}
			if r.live && !yield(r, nil) {
				return
			}
		}
		switch {
		case !more || reverse && last == "":
			return
		case reverse:
			to = last
		default:
			from = last + "\x00"
		}
		// Rows grow as the caller decodes them.
		s.store.cache.trim()
	}
}

// page returns the live rows from the start of the scan up to and including
// key last. Without more, that is all of them.
func (s *section) page(rows []*entry, from, to string, reverse bool, size int) (_ []*entry, last string, more bool, err error) {
	if from < s.ceiling {
		if rows, last, more, err = s.backendPage(rows, from, to, reverse, size); err != nil {
			return nil, "", false, err
		}
	}
	fromBackend := len(rows)
	rows = s.ordered().collect(rows, from, to, reverse, size)
	if len(rows)-fromBackend == size {
		if key := rows[len(rows)-1].key; !more || (key < last) != reverse {
			last, more = key, true
		}
	}
	if fromBackend > 0 {
		slices.SortFunc(rows, func(a, b *entry) int { return strings.Compare(a.key, b.key) })
		if reverse {
			slices.Reverse(rows)
		}
	}
	for more && len(rows) > 0 && rows[len(rows)-1].key != last && (rows[len(rows)-1].key > last) != reverse {
		rows = rows[:len(rows)-1]
	}
	return rows, last, more, nil
}

// backendPage reads the rows that only the backend has, from at most size of its keys.
func (s *section) backendPage(rows []*entry, from, to string, reverse bool, size int) (_ []*entry, last string, more bool, err error) {
	if to == "" || to > s.ceiling {
		to = s.ceiling
	}
	var rowErr error
	room := pageBytes
	err = s.store.scan(s.relied, bound(from), bound(to), reverse, func(key, raw []byte) bool {
		if s.rows.find(view(key)) == nil {
			var r *entry
			if r, rowErr = s.storedRow(view(key), bytes.Clone(raw)); rowErr != nil {
				return false
			}
			rows, room = append(rows, r), room-len(raw)
		}
		if size--; size == 0 || room <= 0 {
			last, more = string(key), true
		}
		return !more
	})
	if err == nil {
		err = rowErr
	}
	return rows, last, more, err
}

func (s *section) first(from string) (*entry, error) {
	from = max(from, s.prefix)
	if from < s.ceiling && (from < s.aheadFrom || from >= s.aheadTo) {
		if err := s.readAhead(from); err != nil {
			return nil, err
		}
	}
	first := s.ordered().(*tree).first(from)
	if from >= s.ceiling || s.aheadTo >= s.ceiling || first != nil && first.key < s.aheadTo {
		return first, nil
	}
	return s.first(s.aheadTo)
}

// readAhead caches a page of the backend's rows. The cache may be over its
// limit by that much until the next trim.
func (s *section) readAhead(from string) error {
	s.store.cache.trim()
	rows, last, more, err := s.backendPage(nil, from, "", false, aheadPage)
	if err != nil {
		return err
	}
	for _, r := range rows {
		s.move(r, clean)
	}
	s.aheadFrom, s.aheadTo = from, s.ceiling
	if more {
		s.aheadTo = last + "\x00"
	}
	return nil
}
