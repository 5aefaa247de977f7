package rowmap

import (
	"encoding/binary"
	"unsafe"
)

// cell is a header, a key and a value, and then room for the value to grow. It is followed by the rest of its chunk.
type cell []byte

// A header has the cell's size in units, the lengths of its key and its value, and flags.
const (
	unit       = 8
	headerSize = 8

	sizeBits, keyBits, valueBits = 19, 17, 21
)

type flags byte

const (
	// dead cells have been replaced or removed.
	dead flags = 1 << iota
	unwritten
	// created says that nothing beneath an unwritten row has one for the key, so that a delete cancels it.
	created
	// used says that the row has been read since it was placed.
	used
)

// flagsAt leaves the header's low bits to the lengths.
const flagsAt = sizeBits + keyBits + valueBits

func (c cell) header() uint64 { return binary.LittleEndian.Uint64(c) }

func (c cell) size() int { return int(c.header()&(1<<sizeBits-1)) * unit }

func (c cell) keyEnd() int { return headerSize + int(c.header()>>sizeBits&(1<<keyBits-1)) }

func (c cell) key() string { return unsafe.String(&c[headerSize-1], c.keyEnd()-headerSize+1)[1:] }

// value is empty for a delete.
func (c cell) value() []byte {
	return c[c.keyEnd():][:c.header()>>(sizeBits+keyBits)&(1<<valueBits-1)]
}

func (c cell) flags() flags { return flags(c.header() >> flagsAt) }

func (c cell) setFlags(f flags) {
	binary.LittleEndian.PutUint64(c, c.header()&(1<<flagsAt-1)|uint64(f)<<flagsAt)
}

// fill writes all but the key.
func (c cell) fill(size, keySize int, value []byte, f flags) {
	binary.LittleEndian.PutUint64(c, uint64(size/unit)|uint64(keySize)<<sizeBits|uint64(len(value))<<(sizeBits+keyBits)|uint64(f)<<flagsAt)
	copy(c[headerSize+keySize:], value)
}

func cellSize(key string, value []byte) int { return roundUp(headerSize + len(key) + len(value)) }

func roundUp(size int) int { return (size + unit - 1) &^ (unit - 1) }

// chunk is cells, one after another. A cell that is larger than maxChunk has one to itself.
type chunk struct {
	cells []byte
	// unwritten has the places of the cells that became so. Some may have died since.
	unwritten []uint16
}

// Chunks start small, since an instance may have thousands of maps.
const minChunk, maxChunk = 1 << 10, 256 << 10

// place is a chunk's number and a cell's offset there, in units. No chunk has the number 0.
type place struct{ chunk, at uint16 }
