package badgerstore

import (
	"bytes"
	"errors"
	"fmt"
	"math"

	"github.com/dgraph-io/badger/v4"
)

var errChecksum = errors.New("an entry does not match its checksum")

// get returns a copy of a key's value, or nil.
func (e *engine) get(key []byte) (value []byte, err error) {
	if err := e.use(); err != nil {
		return nil, err
	}
	defer e.done()
	defer func() {
		if r := recover(); r != nil {
			value, err = nil, e.readFailed(fmt.Errorf("panic: %v", r))
		}
	}()
	txn := e.db.NewTransactionAt(math.MaxUint64, false)
	defer txn.Discard()
	item, err := txn.Get(key)
	if err := e.confirm(); err != nil {
		return nil, err
	}
	if errors.Is(err, badger.ErrKeyNotFound) {
		return nil, nil
	}
	if err == nil {
		value, err = readValue(item, nil)
	}
	if err != nil {
		return nil, e.readFailed(err)
	}
	return value, nil
}

// confirm returns an error unless the tables that a read has just taken hold of are complete.
func (e *engine) confirm() error {
	if err := e.audit.confirm(); err != nil {
		return e.stop(err)
	}
	return e.err()
}

// readFailed takes a failure for damage, unless the engine has stopped: a commit that could not
// create a log leaves Badger unable to read.
func (e *engine) readFailed(cause error) error {
	e.commitMu.Lock()
	defer e.commitMu.Unlock()
	if err := e.err(); err != nil {
		return err
	}
	return e.damaged(cause)
}

func readValue(item *badger.Item, buffer []byte) ([]byte, error) {
	value, err := item.ValueCopy(buffer)
	if err == nil && checksum(item.Key(), value) != item.UserMeta() {
		return nil, errChecksum
	}
	return value, err
}

// scan visits the entries in [lower, upper), which share an id and a tag, and
// passes each key's suffix.
//
// It asks Badger for all versions and picks the newest itself. Otherwise an
// iterator would read ahead to the next live entry, however many deleted ones
// lie beyond the bound.
func (e *engine) scan(lower, upper []byte, reverse bool, visit func(suffix, value []byte) bool) (err error) {
	if bytes.Compare(lower, upper) >= 0 {
		return nil
	}
	if err := e.use(); err != nil {
		return err
	}
	defer e.done()
	s := scanner{lower: lower, upper: upper, visit: visit}
	defer func() {
		if s.visiting {
			return // The panic is the caller's own.
		}
		if r := recover(); r != nil {
			err = fmt.Errorf("panic: %v", r)
		}
		if err != nil {
			err = e.readFailed(err)
		}
	}()
	defer e.versions.unpin(e.versions.pin())
	txn := e.db.NewTransactionAt(math.MaxUint64, false)
	defer txn.Discard()
	s.it = txn.NewIterator(badger.IteratorOptions{AllVersions: true, Reverse: reverse, Prefix: commonPrefix(lower, upper)})
	defer s.it.Close()
	if err := e.confirm(); err != nil {
		return err
	}
	if reverse {
		return s.descend()
	}
	return s.ascend()
}

type scanner struct {
	it           *badger.Iterator
	lower, upper []byte
	visit        func(suffix, value []byte) bool
	visiting     bool

	// The newest version seen of the key in hand.
	key, value []byte
	live       bool
}

// Stepping over this many old versions costs about as much as a seek.
const versionsPerSeek = 16

// ascend meets each key's newest version first.
func (s *scanner) ascend() error {
	skipped := 0
	for s.it.Seek(s.lower); s.it.Valid(); {
		item := s.it.Item()
		switch {
		case bytes.Compare(item.Key(), s.upper) >= 0:
			return nil
		case !bytes.Equal(item.Key(), s.key):
			if err := s.take(item); err != nil || !s.emit() {
				return err
			}
			skipped = 0
		case skipped == versionsPerSeek:
			s.it.Seek(append(s.key, 0))
			continue
		default:
			skipped++
		}
		s.it.Next()
	}
	return nil
}

// descend meets each key's newest version last.
func (s *scanner) descend() error {
	for s.it.Seek(s.upper); s.it.Valid(); s.it.Next() {
		item := s.it.Item()
		if bytes.Equal(item.Key(), s.upper) {
			continue
		}
		if bytes.Compare(item.Key(), s.lower) < 0 {
			break
		}
		if !bytes.Equal(item.Key(), s.key) && !s.emit() {
			return nil
		}
		if err := s.take(item); err != nil {
			return err
		}
	}
	s.emit()
	return nil
}

func (s *scanner) take(item *badger.Item) (err error) {
	s.key, s.live = item.KeyCopy(s.key), !item.IsDeletedOrExpired()
	if s.live {
		s.value, err = readValue(item, s.value)
	}
	return err
}

// emit visits the key in hand unless it is deleted, and reports whether to go on.
func (s *scanner) emit() bool {
	if !s.live {
		return true
	}
	suffix := s.key[prefixSize:]
	s.visiting = true
	more := s.visit(suffix, s.value)
	s.visiting = false
	return more
}

func commonPrefix(a, b []byte) []byte {
	n := 0
	for n < min(len(a), len(b)) && a[n] == b[n] {
		n++
	}
	return a[:n]
}
