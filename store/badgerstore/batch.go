package badgerstore

import (
	"errors"
	"math"
	"os"
	"runtime"

	"github.com/dgraph-io/badger/v4"
)

// Each transaction costs a sync, which favours large ones. But Badger shuffles
// a transaction's entries, which loses the locality of a sorted batch.
const entriesPerTxn = 4096

// batch writes entries in order, in as many transactions as they need. A crash
// keeps a prefix of those transactions, so the last entry implies the others.
// A batch that is abandoned holds nothing that needs releasing.
type batch struct {
	engine *engine
	txn    *badger.Txn
	count  int

	// Badger keeps what it is given until the commit. These are spare room to
	// cut keys and entries from, in place of two allocations for each.
	keys    []byte
	entries []badger.Entry
}

// put sets a key, or deletes it if value is nil.
func (b *batch) put(id uint64, tag byte, suffix string, value []byte) error {
	size := prefixSize + len(suffix)
	if len(b.keys) < size {
		b.keys = make([]byte, max(size, 4096))
	}
	key := appendKey(b.keys[:0:size], id, tag, suffix)
	b.keys = b.keys[size:]

	err := b.add(key, value)
	if errors.Is(err, badger.ErrTxnTooBig) {
		if err := b.commit(); err != nil {
			return err
		}
		return b.add(key, value)
	}
	return err
}

func (b *batch) add(key, value []byte) error {
	if b.count == entriesPerTxn {
		return badger.ErrTxnTooBig
	}
	if b.txn == nil {
		b.txn = b.engine.db.NewTransactionAt(math.MaxUint64, true)
		if err := b.txn.Set(stampKey, nil); err != nil {
			return err
		}
	}
	b.count++
	if value == nil {
		return b.txn.Delete(key)
	}
	if len(b.entries) == 0 {
		b.entries = make([]badger.Entry, 32)
	}
	entry := &b.entries[0]
	b.entries = b.entries[1:]
	entry.Key, entry.Value, entry.UserMeta = key, value, checksum(key, value)
	return b.txn.SetEntry(entry)
}

// finish commits the last transaction. Badger syncs a log's contents, but not
// the directory entry of a new one; without this a power cut could lose an
// earlier log and keep a later one.
func (b *batch) finish() error {
	if err := syncDir(b.engine.dir); err != nil {
		return unfit(b.engine.dir, err)
	}
	return b.commit()
}

func (b *batch) commit() error {
	e, txn := b.engine, b.txn
	b.txn, b.count = nil, 0
	if txn == nil {
		return nil
	}
	e.commitMu.Lock()
	defer e.commitMu.Unlock()
	if err := e.err(); err != nil {
		return err
	}
	if err := e.headroom.check(); err != nil {
		return e.stop(err)
	}
	if err := txn.CommitAt(e.versions.next(), nil); err != nil {
		// Badger may be left without a memtable, and would end the process at the next commit.
		return e.stop(unfit(e.dir, err))
	}
	e.db.SetDiscardTs(e.versions.advance())
	return nil
}

func syncDir(path string) error {
	if runtime.GOOS == "windows" {
		return nil // It cannot sync a directory.
	}
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}
