package state

import "slices"

// RowError says that a row's value cannot be stored: it is too large, or its serde refuses it.
type RowError struct{ error }

func (e RowError) Unwrap() error { return e.error }

// journal has rows as they were before a record changed them.
type journal struct {
	saved []savedRow
	seen  map[*entry]bool
	// writes is the store's count before.
	writes uint64
	// err is why some row could not be saved.
	err error
}

type savedRow struct {
	section *section
	row     *entry
	// raw is nil if the key had no value.
	raw []byte
}

// Track has the store remember what each row was before its next change, until [Store.Untrack] or [Store.Undo].
// That costs an encoding of each row that changes.
func (s *Store) Track() { s.journal = &journal{seen: map[*entry]bool{}, writes: s.writes} }

// remember is called before a row changes.
func (s *section) remember(r *entry) {
	j := s.store.journal
	if j.seen[r] {
		return
	}
	saved := savedRow{section: s, row: r}
	if j.seen[r] = true; r.live {
		if _, err := s.bytes(r); err != nil {
			j.err = err
		}
		saved.raw = r.raw
	}
	j.saved = append(j.saved, saved)
}

// Verify returns a [RowError] if any row that has changed since [Store.Track] could not be committed.
func (s *Store) Verify() error {
	if s.journal == nil {
		return nil
	}
	for _, saved := range s.journal.saved {
		if r := saved.row; r.live {
			if _, err := saved.section.bytes(r); err != nil {
				return err
			}
		}
	}
	return nil
}

// Untrack keeps the changes.
func (s *Store) Untrack() { s.journal = nil }

// Undo puts back the rows that have changed since [Store.Track].
func (s *Store) Undo() error {
	j := s.journal
	if s.journal = nil; j == nil {
		return nil
	}
	for _, saved := range slices.Backward(j.saved) {
		saved.section.restore(saved.row.key, saved.raw)
	}
	s.rewrites++
	s.writes = j.writes
	return j.err
}

// restore gives a key a stored row, or with nil none.
func (s *section) restore(key string, raw []byte) {
	if raw == nil {
		s.delete(key)
		return
	}
	r := s.overwrite(key)
	s.undecode(r)
	r.Time, _ = Split(raw)
	r.raw, r.encoded = raw, true
	s.setLive(r, true)
	s.resize(r)
}
