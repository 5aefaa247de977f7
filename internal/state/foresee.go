package state

func (s *section) foresee(prefix []byte, n int, key func(i int) []byte) {
	t := &s.rows
	if t.count < nearRows {
		return
	}
	var hashes [64]uint32
	var rows [len(hashes)]*entry
	mask := uint32(len(t.slots) - 1)
	s.scratch = append(s.scratch[:0], prefix...)
	for first := 0; first < n; first += len(hashes) {
		some := hashes[:min(len(hashes), n-first)]
		for i := range some {
			s.scratch = append(s.scratch[:len(prefix)], key(first+i)...)
			some[i] = hashOf(view(s.scratch))
		}
		for i, hash := range some {
			rows[i] = t.slots[hash&mask].row
		}
		for i, hash := range some {
			for at := hash & mask; rows[i] != nil && t.slots[at].hash != hash; rows[i] = t.slots[at].row {
				at = (at + 1) & mask
			}
		}
		missing := s.missing[:0]
		for i, r := range rows[:len(some)] {
			if r != nil {
				t.touched += r.Mark + r.size + int32(r.hash)
			} else {
				missing = append(missing, some[i])
			}
		}
		for _, r := range rows[:len(some)] {
			if r != nil && s.values.touch != nil {
				t.touched += int32(s.values.touch(r))
			}
		}
		if s.missing = missing; len(missing) > 0 && s.ceiling != "" && s.store.replica != nil {
			s.store.replica.Foresee(missing)
		}
	}
}

// nearRows is how many rows stay near the processor anyway.
const nearRows = 512
