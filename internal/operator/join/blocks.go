package join

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/kappa/kappa/internal/graph/flow"
	"github.com/kappa/kappa/internal/operator"
	"github.com/kappa/kappa/internal/state"
)

// tagBlock is followed by a side's tag and a serial number in 8 bytes. The row's time is the latest
// of its records'. For each, the value has two fields: the key that its own row would have, but
// for the serial number, and that row's value.
const tagBlock = "b"

const (
	// blockSize is the size at which a block is closed.
	blockSize = 8 << 10
	// maxInBlocksPerKey is how many of a key's records may be in blocks. A probe looks at them all, whatever
	// their times, so the rest get rows of their own.
	maxInBlocksPerKey = 16
)

// blocks keeps the records of a join's side by the dozen in a row, in the order of their coming, and
// finds them through an index in memory. A row of its own costs a record ten times as much, in the
// cache, the changelog and the backend. Blocks take records that never change, while the cache has
// room for their index.
type blocks struct {
	store *state.Store
	rows  *state.Section[struct{}]
	tag   string
	size  int
	index blockIndex
	// closed has the blocks that have rows, oldest first, and gone counts those before them.
	closed []block
	gone   uint32
	// open is the block after those, and bytes is its value.
	open  block
	bytes []byte
	key   []byte
}

type block struct {
	// Serial numbers rise. Without transactions, a crash can leave gaps between them.
	serial  uint64
	records int
	latest  int64
}

// blockRecord is a record in a block.
type blockRecord struct{ stem, held []byte }

func (r blockRecord) time() int64 {
	return state.TimeAt(string(r.stem[len(r.stem)-operator.SourceSize-8:][:8]), 0)
}

// group is the side's tag and the sized key.
func (r blockRecord) group() []byte { return r.stem[:len(r.stem)-operator.SourceSize-8] }

func readBlockRecord(f *operator.Fields) blockRecord {
	r := blockRecord{f.Bytes(), f.Bytes()}
	if len(r.stem) < len(tagLeft)+2+8+operator.SourceSize {
		f.Fail(operator.ErrFields)
	}
	return r
}

func openBlocks(store *state.Store, side string) (_ *blocks, err error) {
	l := &blocks{store: store, tag: tagBlock + side, size: min(blockSize, store.MaxRow()/2)}
	if l.rows, err = state.NewSection[struct{}](store, l.tag, state.Nothing{}); err != nil {
		return nil, err
	}
	return l, l.load()
}

// load indexes the blocks that have rows.
func (l *blocks) load() error {
	for row, err := range l.rows.Scan("", "", false) {
		if err != nil {
			return err
		}
		l.open.serial = binary.BigEndian.Uint64([]byte(row.Key()[len(l.tag):]))
		value, err := l.rows.Bytes(row)
		for f := (operator.Fields{Rest: value}); len(f.Rest) > 0 && err == nil; err = f.Err {
			at := len(value) - len(f.Rest)
			if r := readBlockRecord(&f); f.Err == nil {
				l.enter(r, at)
			}
		}
		if err != nil {
			return err
		}
		l.closed, l.open = append(l.closed, l.open), block{serial: l.open.serial + 1}
	}
	return nil
}

func (l *blocks) rowKey(serial uint64) []byte {
	l.key = binary.BigEndian.AppendUint64(append(l.key[:0], l.tag...), serial)
	return l.key
}

// enter notes a record at an offset in the open block.
func (l *blocks) enter(r blockRecord, offset int) {
	t := r.time()
	l.index.add(blockEntry{time: t, hash: blockHash(r.group()), block: l.gone + uint32(len(l.closed)), offset: uint32(offset)})
	l.open.records, l.open.latest = l.open.records+1, max(l.open.latest, t)
	l.store.Borrow(blockEntrySize)
}

// add takes a record, if it can. It may be called on nil.
func (l *blocks) add(r blockRecord) (taken bool, err error) {
	if l == nil || len(r.stem)+len(r.held) > l.size/4 || l.store.Credit() < blockEntrySize || l.index.count(blockHash(r.group())) >= maxInBlocksPerKey {
		return false, nil
	}
	l.enter(r, len(l.bytes))
	l.store.NoteWrite()
	if l.bytes = operator.AppendField(operator.AppendField(l.bytes, r.stem), r.held); len(l.bytes) >= l.size {
		return true, l.close()
	}
	return true, nil
}

// close gives the open block its row. It must come before each commit, and may be called on nil.
func (l *blocks) close() error {
	if l == nil || l.open.records == 0 {
		return nil
	}
	err := l.rows.PutBytes(l.rowKey(l.open.serial), l.open.latest, l.bytes)
	l.closed, l.open, l.bytes = append(l.closed, l.open), block{serial: l.open.serial + 1}, l.bytes[:0]
	return err
}

func (l *blocks) value(serial uint64) ([]byte, error) {
	row, err := l.rows.Find(l.rowKey(serial))
	if row == nil {
		if err == nil {
			err = operator.ErrFields
		}
		return nil, err
	}
	return l.rows.Bytes(row)
}

// find appends the records of a group from one time to another, in the order that their rows
// would have. Their bytes never change. It may be called on nil.
func (l *blocks) find(found []blockRecord, group []byte, from, to int64) (_ []blockRecord, err error) {
	if l == nil {
		return found, nil
	}
	for e := range l.index.newestFirst(blockHash(group)) {
		if e.time < from || e.time > to {
			continue
		}
		value, i := l.bytes, int(e.block-l.gone)
		if i < len(l.closed) {
			if value, err = l.value(l.closed[i].serial); err != nil {
				return nil, err
			}
		}
		r := readBlockRecord(&operator.Fields{Rest: value[e.offset:]})
		if i == len(l.closed) {
			r = blockRecord{bytes.Clone(r.stem), bytes.Clone(r.held)}
		}
		if bytes.Equal(r.group(), group) {
			found = append(found, r)
		}
	}
	slices.Reverse(found)
	slices.SortStableFunc(found, func(a, b blockRecord) int { return bytes.Compare(a.stem, b.stem) })
	return found, nil
}

// shed removes the oldest blocks while their records are all before a time, until the task is full.
// Blocks also go while the index is far over its budget, as it may be after a move to another
// instance; their records are then given to keep. It may be called on nil.
func (l *blocks) shed(n *flow.Node, before int64, keep func(blockRecord) error) (done bool, err error) {
	for l != nil && len(l.closed) > 0 {
		oldest := l.closed[0]
		if oldest.latest >= before && !l.store.Overdrawn() {
			break
		}
		if n.Task.Full() {
			return false, nil
		}
		if oldest.latest >= before {
			value, err := l.value(oldest.serial)
			for f := (operator.Fields{Rest: value}); len(f.Rest) > 0 && err == nil; {
				err = keep(readBlockRecord(&f))
			}
			if err != nil {
				return false, err
			}
		}
		l.rows.Delete(string(l.rowKey(oldest.serial)))
		l.index.dropOldest(oldest.records)
		l.store.Borrow(-blockEntrySize * int64(oldest.records))
		l.closed, l.gone = l.closed[1:], l.gone+1
	}
	return true, nil
}
