// Package rowmap keeps encoded rows in memory without pointers. A row takes some 20 bytes besides its own, and
// costs the garbage collector nothing.
package rowmap

import (
	"unsafe"

	"github.com/kappa/kappa/internal/state/backend"
)

// MaxSize is the most bytes that a map can be trusted to hold.
const MaxSize = 4 << 30

// Map is rows by key, each either unwritten or a copy of what a backend has. The zero value is empty.
//
// Rows lie in chunks, in the order in which they came, and change in place where they fit. Memory is freed
// a chunk at a time, from the oldest: its rows that are still wanted move to the newest.
type Map struct {
	slots []slot
	// chunks is by number. line has the numbers in use, oldest first, and free the others.
	chunks     []chunk
	line, free []uint16
	// spare is the memory of the last chunk that was freed.
	spare []byte

	rows, unwrittenRows int
	// held is the bytes of the chunks, live those of the cells that are not dead, and unwritten those of some of these.
	held, live, unwritten int
	// touched keeps the compiler from dropping the reads of Foresee.
	touched uint32
}

func (m *Map) cell(p place) cell { return m.chunks[p.chunk].cells[int(p.at)*unit:] }

// Size is the bytes that the map holds.
func (m *Map) Size() int { return m.held + slotSize*len(m.slots) }

// Len is the number of its rows.
func (m *Map) Len() int { return m.rows }

// Unwritten returns how many such rows it has, and their bytes.
func (m *Map) Unwritten() (rows, bytes int) { return m.unwrittenRows, m.unwritten }

// Get returns a copy of a key's value, which is nil if it is known to have none.
func (m *Map) Get(key string) (value []byte, known bool) {
	if m.rows == 0 {
		return nil, false
	}
	_, c := m.find(key, Hash(key))
	if c == nil {
		return nil, false
	}
	if c.setFlags(c.flags() | used); len(c.value()) > 0 {
		value = make([]byte, len(c.value()))
		copy(value, c.value())
	}
	return value, true
}

// Keep adds a row as the backend has it, unless the map has the key.
func (m *Map) Keep(key string, value []byte) {
	hash := Hash(key)
	if i, c := m.find(key, hash); c == nil {
		m.occupy(i, slot{hash, m.append(key, value, cellSize(key, value), 0)})
	}
}

// Put sets an unwritten row, or with nil deletes one. isNew says that the key had no row before.
func (m *Map) Put(key string, hash uint32, value []byte, isNew bool) {
	i, old := m.find(key, hash)
	f, size := unwritten, cellSize(key, value)
	if old != nil && old.flags()&unwritten != 0 {
		f = old.flags()
	} else if isNew && old == nil {
		// A delete that the map has may still be on its way to the backend, so it must not be cancelled.
		f |= created
	}
	cancelled := value == nil && f&created != 0
	switch {
	case old == nil && cancelled:
	case old == nil:
		m.occupy(i, slot{hash, m.append(key, value, size, f)})
	case cancelled:
		m.kill(old)
		m.vacate(i)
	case size <= old.size() && 2*size >= old.size():
		if old.flags()&unwritten == 0 {
			m.noteUnwritten(m.slots[i].place, old.size())
		}
		old.fill(old.size(), len(key), value, f|old.flags()&used)
	default:
		// A row that has grown is likely to go on.
		if m.kill(old); size > old.size() {
			size = roundUp(size + size/16)
		}
		m.slots[i].place = m.append(key, value, size, f)
	}
	if m.held > 2*(m.live+m.newest()) {
		m.freeOldest(false)
	}
}

func (m *Map) noteUnwritten(p place, size int) {
	m.chunks[p.chunk].unwritten = append(m.chunks[p.chunk].unwritten, p.at)
	m.unwrittenRows, m.unwritten = m.unwrittenRows+1, m.unwritten+size
}

func (m *Map) kill(c cell) {
	if m.live -= c.size(); c.flags()&unwritten != 0 {
		m.unwrittenRows, m.unwritten = m.unwrittenRows-1, m.unwritten-c.size()
	}
	c.setFlags(dead)
}

// append makes a cell, which no slot has yet.
func (m *Map) append(key string, value []byte, size int, f flags) place {
	var number uint16
	if len(m.line) > 0 {
		number = m.line[len(m.line)-1]
	}
	if number == 0 || len(m.chunks[number].cells)+size > cap(m.chunks[number].cells) {
		number = m.newChunk(size)
	}
	cells := &m.chunks[number].cells
	p := place{number, uint16(len(*cells) / unit)}
	*cells = (*cells)[:len(*cells)+size]
	c := m.cell(p)
	copy(c[headerSize:], key)
	if c.fill(size, len(key), value, f); f&unwritten != 0 {
		m.noteUnwritten(p, size)
	}
	m.live += size
	return p
}

func (m *Map) newChunk(least int) uint16 {
	size := min(max(m.held/8, 8*least, minChunk), maxChunk)
	if least > maxChunk/2 {
		size = least
	}
	cells := m.spare
	if m.spare = nil; cap(cells) != size {
		cells = make([]byte, 0, size)
	}
	for len(m.free) == 0 || m.free[len(m.free)-1] == 0 {
		m.free, m.chunks = append(m.free[:0], uint16(len(m.chunks))), append(m.chunks, chunk{})
	}
	number := m.free[len(m.free)-1]
	m.free, m.line, m.held = m.free[:len(m.free)-1], append(m.line, number), m.held+size
	m.chunks[number].cells = cells
	return number
}

// Evictable reports whether [Map.Evict] would get anywhere.
func (m *Map) Evictable() bool { return len(m.line) > 1 && m.held-m.unwritten > m.held/4+m.newest() }

// newest returns the size of the chunk that is being filled.
func (m *Map) newest() int {
	if len(m.line) == 0 {
		return 0
	}
	return cap(m.chunks[m.line[len(m.line)-1]].cells)
}

// Evict frees the oldest chunk. Its rows are dropped, unless they are unwritten or have been read since they were placed.
func (m *Map) Evict() { m.freeOldest(true) }

func (m *Map) freeOldest(evict bool) {
	if len(m.line) < 2 {
		return
	}
	number := m.line[0]
	m.line = m.line[1:]
	cells := m.chunks[number].cells
	var some [64]cell
	var hashes [len(some)]uint32
	for rest := cell(cells); len(rest) > 0; {
		n := 0
		for ; len(rest) > 0 && n < len(some); rest = rest[rest.size():] {
			if rest.flags()&dead == 0 {
				some[n], hashes[n] = rest, Hash(rest.key())
				m.touched += m.slots[hashes[n]&uint32(len(m.slots)-1)].hash
				n++
			}
		}
		for j, c := range some[:n] {
			i, _ := m.find(c.key(), hashes[j])
			f := c.flags()
			if m.kill(c); evict && f&(unwritten|used) == 0 {
				m.vacate(i)
			} else {
				m.slots[i].place = m.append(c.key(), c.value(), c.size(), f&^used)
			}
		}
	}
	m.chunks[number], m.free, m.held, m.spare = chunk{}, append(m.free, number), m.held-cap(cells), cells[:0]
}

// Changes returns copies of the unwritten rows, in no order. With written, they count as that from now on.
func (m *Map) Changes(written bool) []backend.Change {
	changes, slab := make([]backend.Change, 0, m.unwrittenRows), make([]byte, 0, m.unwritten-headerSize*m.unwrittenRows)
	for _, number := range m.line {
		ch := &m.chunks[number]
		for _, at := range ch.unwritten {
			c := m.cell(place{number, at})
			if c.flags()&dead != 0 {
				continue
			}
			start, keySize := len(slab), len(c.key())
			slab = append(slab, c[headerSize:c.keyEnd()+len(c.value())]...)
			change := backend.Change{Key: unsafe.String(unsafe.SliceData(slab[start:]), keySize)}
			if len(c.value()) > 0 {
				change.Value = slab[start+keySize : len(slab) : len(slab)]
			}
			if changes = append(changes, change); written {
				c.setFlags(c.flags() & used)
			}
		}
		if written {
			ch.unwritten = ch.unwritten[:0]
		}
	}
	if written {
		m.unwrittenRows, m.unwritten = 0, 0
	}
	return changes
}
