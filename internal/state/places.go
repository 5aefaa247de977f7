package state

// move is the one function that changes a row's place. Whoever unpins a row takes it out of s.pinned.
func (s *section) move(r *entry, to place) {
	size := int64(r.size)
	switch r.place {
	case loose:
		if s.rows.add(r); r.live && s.index != nil {
			s.index.add(r)
		}
	case clean:
		s.clean.remove(r)
		s.account(usage{clean: -size})
	case pinned:
		s.account(usage{pinned: -size})
	}
	r.place = to
	switch to {
	case loose:
		if s.rows.remove(r); r.live {
			if s.index != nil {
				s.index.remove(r)
			}
			if r.key >= s.ceiling {
				s.ceiling = r.key + "\x00"
			}
			if r.key >= s.aheadFrom && r.key < s.aheadTo {
				s.aheadTo = r.key
			}
		}
	case clean:
		s.clean.push(r)
		s.account(usage{clean: size})
	case pinned:
		s.account(usage{pinned: size})
	}
}

// line is the clean rows, in the order in which they are considered for eviction.
type line struct{ front, back *entry }

func (l *line) push(r *entry) {
	if r.before, r.after, r.used = l.back, nil, false; l.back == nil {
		l.front = r
	} else {
		l.back.after = r
	}
	l.back = r
}

func (l *line) remove(r *entry) {
	if r.before == nil {
		l.front = r.after
	} else {
		r.before.after = r.after
	}
	if r.after == nil {
		l.back = r.before
	} else {
		r.after.before = r.before
	}
	r.before, r.after = nil, nil
}

// evict drops a clean row. One that was read while it stood in line goes to the back, which
// comes near to dropping the least recently used, and costs a read no more than a flag.
func (s *section) evict() bool {
	for r := s.clean.front; r != nil; r = s.clean.front {
		if !r.used {
			s.move(r, loose)
			return true
		}
		s.clean.remove(r)
		s.clean.push(r)
	}
	return false
}

func (s *section) release(applied uint64) {
	// Where most lookups miss, a row stays only if it has been needed twice. Evicting it later would cost far more.
	kept, choosy := s.pinned[:0], s.index == nil && s.store.cache.yielded >= s.store.cache.limit
	for _, r := range s.pinned {
		switch {
		case r.place == loose:
		case r.dirty || r.seq > applied:
			kept = append(kept, r)
		case r.live && (r.used || !choosy):
			r.listed = false
			s.move(r, clean)
		default:
			s.move(r, loose)
		}
	}
	clear(s.pinned[len(kept):])
	s.pinned = kept
}

func (s *section) resize(r *entry) { s.setSize(r, measure(r)) }

func (s *section) setSize(r *entry, size int32) {
	grown := int64(size - r.size)
	r.size = size
	switch {
	case grown == 0:
	case r.dirty:
		s.account(usage{pinned: grown, dirty: grown})
	case r.place == pinned:
		s.account(usage{pinned: grown})
	case r.place == clean:
		s.account(usage{clean: grown})
	}
}

func (s *section) account(d usage) {
	s.used.add(d)
	s.store.cache.total.add(d)
}
