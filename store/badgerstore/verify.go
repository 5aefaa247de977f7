package badgerstore

import (
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"

	"github.com/dgraph-io/badger/v4"
	"github.com/dgraph-io/badger/v4/table"
	"github.com/dgraph-io/ristretto/v2/z"
)

// verifyTables checks every block of a closed database against its checksum.
// Once the database is open, a block that cannot be parsed reads as holding no
// keys. Badger can verify tables too, but on goroutines where a damaged one
// panics beyond recovery. It returns the highest version in any table.
func verifyTables(o badger.Options) (flushed uint64, err error) {
	file, err := os.Open(filepath.Join(o.Dir, badger.ManifestFilename))
	if errors.Is(err, os.ErrNotExist) {
		return 0, nil
	}
	if err != nil {
		return 0, err
	}
	manifest, _, err := badger.ReplayManifestFile(file, o.ExternalMagicVersion, o)
	if err := errors.Join(err, file.Close()); err != nil {
		return 0, err
	}
	for id, listed := range manifest.Tables {
		path := table.NewFilename(id, o.Dir)
		version, err := verifyTable(path, table.Options{BlockSize: o.BlockSize, Compression: listed.Compression})
		if err != nil {
			return 0, fmt.Errorf("verify table %s: %w", path, err)
		}
		flushed = max(flushed, version)
	}
	return flushed, nil
}

func verifyTable(path string, o table.Options) (version uint64, err error) {
	file, err := z.OpenMmapFile(path, os.O_RDONLY, 0)
	if err != nil {
		return 0, err
	}
	defer func() {
		if r := recover(); r != nil {
			err = fmt.Errorf("panic: %v", r)
		}
		// Not the table's DecrRef, which would delete the file.
		_ = file.Close(-1)
	}()
	t, err := table.OpenTable(file, o)
	if err != nil {
		return 0, err
	}
	return t.MaxVersion(), t.VerifyChecksum()
}

// verifyLogs checks that a database which has just replayed its logs, and discarded nothing yet, has
// every transaction after those in its tables. Badger cuts a log at its first bad record and goes on
// to the next log, which would leave checkpoints ahead of their data.
func verifyLogs(db *badger.DB, flushed, latest uint64) error {
	txn := db.NewTransactionAt(math.MaxUint64, false)
	defer txn.Discard()
	it := txn.NewKeyIterator(stampKey, badger.IteratorOptions{})
	defer it.Close()
	it.Rewind()
	for version := latest; version > flushed; version-- {
		if !it.Valid() || it.Item().Version() != version {
			return fmt.Errorf("its logs reach transaction %d, but lack transaction %d", latest, version)
		}
		// A log may have been flushed, and be replayed all the same.
		for it.Valid() && it.Item().Version() == version {
			it.Next()
		}
	}
	return nil
}
