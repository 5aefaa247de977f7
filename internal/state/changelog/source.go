package changelog

import "github.com/kappa/kappa/internal/state"

// source is a replica as its task reads it.
type source struct{ *Replica }

func (s source) Get(key []byte) ([]byte, error) { return s.get(key, true) }

func (s source) Scan(from, to []byte, reverse bool, visit func(key, value []byte) bool) error {
	if s.unwritten.Load() {
		return s.ScanCommitted(from, to, reverse, visit)
	}
	return s.shard.Scan(from, to, reverse, visit)
}

func (s source) ScanCommitted(from, to []byte, reverse bool, visit func(key, value []byte) bool) error {
	return s.View(func(rows state.Source) error { return rows.Scan(from, to, reverse, visit) })
}

func (s source) Foresee(hashes []uint32) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.rows.Foresee(hashes)
}
