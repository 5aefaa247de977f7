package state

import (
	"bytes"
	"fmt"
	"strings"
)

type place uint8

const (
	loose place = iota
	clean
	pinned
)

// entry is all of a [Row] but its value.
type entry struct {
	Time int64
	// Mark is for the operator's own use while the row is dirty.
	Mark int32

	place   place
	live    bool // the key has a value
	dirty   bool
	encoded bool
	// key is in short if it fits, where a lookup finds it without another trip to memory.
	key   string
	short [27]byte
	used  bool // it has been read since it joined the line of clean rows
	size  int32

	raw  []byte // the stored form; current only if encoded
	seq  uint64 // the last commit that changed the row
	hash uint32

	stored  bool // the key may have had a value when last sealed
	decoded bool
	listed  bool // it is in section.pinned
	waiting bool // it is yet to enter its section's tree
	// before and after are a clean row's neighbours in line.
	before, after *entry
}

// newRow copies key.
func (s *section) newRow(key string) *entry {
	r := s.values.alloc()
	if len(key) <= len(r.short) {
		r.key = view(r.short[:copy(r.short[:], key)])
	} else {
		r.key = strings.Clone(key)
	}
	return r
}

// Key returns the row's whole key, which may keep the row alive.
func (r *entry) Key() string { return r.key }

// Live reports whether the key has a value.
func (r *entry) Live() bool { return r.live }

func (s *section) storedRow(key string, raw []byte) (*entry, error) {
	r := s.newRow(key)
	if raw != nil {
		if len(raw) < TimeSize {
			return nil, fmt.Errorf("local state is damaged (a row of %d bytes); delete the state directory to rebuild it", len(raw))
		}
		r.raw, r.live, r.stored, r.encoded = raw, true, true, true
		r.Time, _ = Split(raw)
	}
	r.size = measure(r)
	return r, nil
}

// measure takes a decoded value to be as large as its bytes.
func measure(r *entry) int32 {
	size := rowOverhead + len(r.key) + len(r.raw)
	if r.decoded {
		size += len(r.raw)
	}
	return int32(size)
}

// undecode lets go of the value of a row that is encoded or deleted.
func (s *section) undecode(r *entry) {
	s.values.clear(r)
	r.decoded = false
}

func (s *section) load(r *entry) error {
	if r.decoded || !r.live {
		return nil
	}
	if err := s.values.decode(r, r.raw[TimeSize:]); err != nil {
		return fmt.Errorf("decoding the stored value of key %s: %w", abbreviate(r.key), err)
	}
	r.decoded = true
	s.resize(r)
	return nil
}

func (s *section) bytes(r *entry) ([]byte, error) {
	if !r.encoded {
		b, err := s.values.append(append(s.scratch[:0], make([]byte, TimeSize)...), r)
		if err != nil {
			return nil, RowError{fmt.Errorf("encoding the value of key %s: %w", abbreviate(r.key), err)}
		}
		s.scratch = b
		if err := s.checkSize(r.key, len(b)-TimeSize); err != nil {
			return nil, err
		}
		r.raw, r.encoded = bytes.Clone(b), true
		putTime(r.raw, r.Time)
		s.resize(r)
	}
	return r.raw[TimeSize:], nil
}

func (s *section) checkSize(key string, valueSize int) error {
	if n := len(key) + valueSize; n > s.store.maxRow {
		return RowError{fmt.Errorf("key %s and its value take %d bytes, over the limit of %d for a stored row; spread the value over several keys",
			abbreviate(key), n, s.store.maxRow)}
	}
	return nil
}

func abbreviate(key string) string {
	if len(key) > 64 {
		return fmt.Sprintf("%q...", key[:64])
	}
	return fmt.Sprintf("%q", key)
}
