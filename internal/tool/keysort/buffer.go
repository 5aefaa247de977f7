package keysort

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"slices"
	"unsafe"
)

// buffer holds rows without pointers, so that the garbage collector has nothing to follow.
type buffer struct {
	bytes   []byte
	entries []entry
}

// entry is a row whose key and value are in its buffer's bytes.
type entry struct {
	// lead is the first bytes in which keys differ. Most comparisons need no more.
	lead            uint64
	at              int
	offset, time    int64
	side, partition int32
	// value is -1 for a tombstone.
	key, value int32
}

func (b *buffer) add(r Row) {
	e := entry{at: len(b.bytes), offset: r.Offset, time: r.Time, side: r.Side, partition: r.Partition, key: int32(len(r.Key)), value: int32(len(r.Value))}
	if r.Value == nil {
		e.value = -1
	}
	b.bytes, b.entries = append(append(b.bytes, r.Key...), r.Value...), append(b.entries, e)
}

func (b *buffer) size() int64 {
	return int64(len(b.bytes) + len(b.entries)*int(unsafe.Sizeof(entry{})))
}

func (b *buffer) reset() { b.bytes, b.entries = b.bytes[:0], b.entries[:0] }

func (b *buffer) key(e *entry) []byte { return b.bytes[e.at : e.at+int(e.key)] }

func (b *buffer) compareSlots(e, f *entry) int {
	if e.lead != f.lead {
		return cmp.Compare(e.lead, f.lead)
	}
	return cmp.Or(bytes.Compare(b.key(e), b.key(f)), cmp.Compare(e.side, f.side), cmp.Compare(e.partition, f.partition))
}

func (b *buffer) setLeads() {
	var shared []byte
	for i := range b.entries {
		key := b.key(&b.entries[i])
		if i == 0 {
			shared = key
		}
		for !bytes.HasPrefix(key, shared) {
			shared = shared[:len(shared)-1]
		}
	}
	for i := range b.entries {
		var lead [8]byte
		copy(lead[:], b.key(&b.entries[i])[len(shared):])
		b.entries[i].lead = binary.BigEndian.Uint64(lead[:])
	}
}

// sorted yields each slot's last row. Its value is valid until the buffer is reset.
func (b *buffer) sorted(yield func(Row, error) bool) {
	b.setLeads()
	slices.SortFunc(b.entries, func(e, f entry) int {
		if order := b.compareSlots(&e, &f); order != 0 {
			return order
		}
		return cmp.Compare(e.offset, f.offset)
	})
	for i := range b.entries {
		e := &b.entries[i]
		if i+1 < len(b.entries) && b.compareSlots(e, &b.entries[i+1]) == 0 {
			continue
		}
		r := Row{Slot{string(b.key(e)), e.side, e.partition}, Update{Offset: e.offset, Time: e.time}}
		if e.value >= 0 {
			r.Value = []byte{}
		}
		if e.value > 0 {
			r.Value = b.bytes[e.at+int(e.key):][:e.value:e.value]
		}
		if !yield(r, nil) {
			return
		}
	}
}
