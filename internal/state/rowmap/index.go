package rowmap

import "hash/maphash"

var seed = maphash.MakeSeed()

// Hash is that of a key. It differs from one process to the next.
func Hash(key string) uint32 { return uint32(maphash.String(seed, key)) }

// slot is empty if its place is zero. The index probes linearly, and is at most three quarters full.
type slot struct {
	hash uint32
	place
}

const slotSize, leastSlots = 8, 16

// find returns the key's slot and cell. If it has none, the slot is the empty one where it belongs.
func (m *Map) find(key string, hash uint32) (uint32, cell) {
	if len(m.slots) == 0 {
		m.slots = make([]slot, leastSlots)
	}
	mask := uint32(len(m.slots) - 1)
	for i := hash & mask; ; i = (i + 1) & mask {
		if s := m.slots[i]; s.chunk == 0 {
			return i, nil
		} else if s.hash == hash {
			if c := m.cell(s.place); c.key() == key {
				return i, c
			}
		}
	}
}

// occupy fills an empty slot.
func (m *Map) occupy(i uint32, s slot) {
	m.slots[i] = s
	if m.rows++; 4*m.rows > 3*len(m.slots) {
		m.resize(2 * len(m.slots))
	}
}

// vacate empties a slot. A later one moves into the hole, unless that would put it before its own.
func (m *Map) vacate(hole uint32) {
	mask := uint32(len(m.slots) - 1)
	for i := (hole + 1) & mask; m.slots[i].chunk != 0; i = (i + 1) & mask {
		if (i-m.slots[i].hash)&mask >= (i-hole)&mask {
			m.slots[hole], hole = m.slots[i], i
		}
	}
	m.slots[hole] = slot{}
	if m.rows--; 16*m.rows < len(m.slots) && len(m.slots) > 1<<12 {
		m.resize(len(m.slots) / 2)
	}
}

func (m *Map) resize(size int) {
	old, mask := m.slots, uint32(size-1)
	m.slots = make([]slot, size)
	for _, s := range old {
		if s.chunk == 0 {
			continue
		}
		i := s.hash & mask
		for m.slots[i].chunk != 0 {
			i = (i + 1) & mask
		}
		m.slots[i] = s
	}
}

// Foresee brings the rows with some hashes near the processor. Lookups one by one would each wait
// for memory twice; here the trips overlap.
func (m *Map) Foresee(hashes []uint32) {
	if m.rows < nearRows {
		return
	}
	mask := uint32(len(m.slots) - 1)
	for _, hash := range hashes {
		m.touched += m.slots[hash&mask].hash
	}
	for _, hash := range hashes {
		i := hash & mask
		for m.slots[i].chunk != 0 && m.slots[i].hash != hash {
			i = (i + 1) & mask
		}
		if s := m.slots[i]; s.chunk != 0 {
			c := m.cell(s.place)
			m.touched += uint32(c[0]) + uint32(c[min(len(c)-1, 63)])
		}
	}
}

// nearRows is how many rows stay near the processor anyway.
const nearRows = 2048
