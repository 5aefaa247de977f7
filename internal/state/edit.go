package state

import "strings"

// This file changes rows from outside their operator, which holds none of them meanwhile.

// Set gives a key a value, whichever section has it, or deletes it for nil.
func (s *Store) Set(key string, time int64, value []byte) error {
	sec, err := s.sectionOf(key)
	if s.rewrites++; err != nil {
		return err
	}
	if value == nil {
		sec.delete(key)
		return nil
	}
	return sec.putBytes([]byte(key), time, value)
}

// Check returns an error if the key's section could not read a value, or it is too large.
func (s *Store) Check(key string, value []byte) error {
	sec, err := s.sectionOf(key)
	if err == nil {
		err = sec.checkSize(key, len(value))
	}
	if err != nil {
		return err
	}
	return sec.values.decode(sec.values.alloc(), value)
}

// sectionOf opens one for the key alone if no operator has.
func (s *Store) sectionOf(key string) (*section, error) {
	for _, sec := range s.sections {
		if strings.HasPrefix(key, sec.prefix) {
			return sec, nil
		}
	}
	sec, err := NewSection(s, key, Text{})
	return &sec.untyped, err
}

// Has reports whether a key has a value.
func (s *Store) Has(key string) (bool, error) {
	sec, err := s.sectionOf(key)
	if err != nil {
		return false, err
	}
	r, err := sec.find([]byte(key))
	return r != nil, err
}

// Select returns the keys that may have values and for which wanted is true. It looks at every row.
func (s *Store) Select(wanted func(key []byte) bool) (map[string]bool, error) {
	keys := map[string]bool{}
	for _, sec := range s.sections {
		for r := range sec.rows.live() {
			if wanted([]byte(r.key)) {
				keys[strings.Clone(r.key)] = true
			}
		}
	}
	return keys, s.scan(s.committed, nil, nil, false, func(key, _ []byte) bool {
		if wanted(key) {
			keys[string(key)] = true
		}
		return true
	})
}
