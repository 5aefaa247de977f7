package operator

import (
	"bytes"
	"encoding/binary"
	"slices"
)

// A waiting record is a stem and a [Held]. The stem is tagWaiting, the record's time, its source, its sized key and
// a serial number, so stems sort as records leave. A row has the stem of its first record as its key. Its value is
// blockMark, and then both fields of each of its records, in order. A row without the mark is a single Held.
const (
	tagWaiting = "o"
	// tagSerial has one row, with the last serial number given, while any record waits.
	tagSerial = "t"
	// blockMark is no number, and so begins no Held.
	blockMark = "\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff"
	// firstSerial sorts above the serial numbers of single rows, which have four bytes.
	firstSerial = 1 << 56
	stemKeyAt   = len(tagWaiting) + 8 + SourceSize
)

// WaitingRecord is one of a row's.
type WaitingRecord struct{ Stem, Held []byte }

// Time is the record's.
func (r WaitingRecord) Time() int64 {
	return int64(binary.BigEndian.Uint64(r.Stem[len(tagWaiting):]) ^ 1<<63)
}

func (r WaitingRecord) key() []byte {
	return r.Stem[stemKeyAt+2:][:binary.BigEndian.Uint16(r.Stem[stemKeyAt:])]
}

func (r WaitingRecord) valid() bool {
	return len(r.Stem) >= stemKeyAt+2 && len(r.Stem) >= stemKeyAt+2+int(binary.BigEndian.Uint16(r.Stem[stemKeyAt:]))
}

// AppendWaiting adds a record to the value of a row, which is empty at first.
func AppendWaiting(block []byte, r WaitingRecord) []byte {
	if len(block) == 0 {
		block = append(block, blockMark...)
	}
	return AppendField(AppendField(block, r.Stem), r.Held)
}

// WaitingRecords returns those of a row.
func WaitingRecords(key, value []byte) (all []WaitingRecord, err error) {
	c := openBlock(key, value)
	for more := c.rest.Err == nil; more; more = c.advance() {
		all = append(all, c.head)
	}
	return all, c.rest.Err
}

// blockCursor walks over a row's records.
type blockCursor struct {
	head WaitingRecord
	rest Fields
}

func openBlock(key, value []byte) *blockCursor {
	c := &blockCursor{head: WaitingRecord{key, value}}
	records, isBlock := bytes.CutPrefix(value, []byte(blockMark))
	if c.rest.Rest = records; !isBlock {
		c.rest.Rest = nil
	}
	if isBlock && !c.advance() || !c.head.valid() {
		c.rest.Fail(ErrFields)
	}
	return c
}

// advance reports whether there is another record.
func (c *blockCursor) advance() bool {
	if len(c.rest.Rest) == 0 {
		return false
	}
	if c.head = (WaitingRecord{c.rest.Bytes(), c.rest.Bytes()}); !c.head.valid() {
		c.rest.Fail(ErrFields)
	}
	return c.rest.Err == nil
}

// openBlocks is a heap, with the cursor of the earliest record on top.
type openBlocks []*blockCursor

func (h openBlocks) Len() int           { return len(h) }
func (h openBlocks) Less(i, j int) bool { return bytes.Compare(h[i].head.Stem, h[j].head.Stem) < 0 }
func (h openBlocks) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *openBlocks) Push(c any)        { *h = append(*h, c.(*blockCursor)) }

func (h *openBlocks) Pop() any {
	*h = slices.Delete(*h, len(*h)-1, len(*h))
	return nil
}
