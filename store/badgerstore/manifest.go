package badgerstore

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"

	"github.com/dgraph-io/badger/v4"
	"github.com/dgraph-io/badger/v4/pb"
	"google.golang.org/protobuf/proto"
)

// manifestTail counts the compactions that are committed to an open database's manifest.
//
// After a header, the file has a record for each flush and compaction: a length, a checksum, and the
// tables created and deleted. Now and then a record is not appended, and the file is replaced by one
// whose first record lists all the tables after that change.
type manifestTail struct {
	dir       string
	file      *os.File
	opened    os.FileInfo
	offset    int64
	tables    map[uint64]bool
	committed tally // since begin
}

const manifestHeader, recordHeader = 8, 8

func (m *manifestTail) path() string { return filepath.Join(m.dir, badger.ManifestFilename) }

// begin does nothing the second time.
func (m *manifestTail) begin() error {
	if m.file != nil {
		return nil
	}
	err := m.open()
	m.committed = tally{}
	return err
}

func (m *manifestTail) open() error {
	file, err := os.Open(m.path())
	if err != nil {
		return err
	}
	m.close()
	m.file, m.offset = file, manifestHeader
	if m.opened, err = file.Stat(); err != nil {
		return err
	}
	return m.read()
}

func (m *manifestTail) close() {
	if m.file != nil {
		_ = m.file.Close() // It was only read.
	}
}

// follow reads what is new.
func (m *manifestTail) follow() error {
	now, err := os.Stat(m.path())
	if err != nil {
		return err
	}
	replaced := !os.SameFile(now, m.opened)
	if !replaced && now.Size() == m.offset {
		return nil
	}
	if err := m.read(); err != nil || !replaced {
		return err
	}
	return m.open()
}

// read stops before a record that is still being written.
func (m *manifestTail) read() error {
	info, err := m.file.Stat()
	if err != nil {
		return err
	}
	data := make([]byte, max(info.Size()-m.offset, 0))
	if _, err := m.file.ReadAt(data, m.offset); err != nil {
		return err
	}
	for len(data) >= recordHeader {
		end := recordHeader + int(binary.BigEndian.Uint32(data))
		if end > len(data) || crc32.Checksum(data[recordHeader:end], castagnoli) != binary.BigEndian.Uint32(data[4:]) {
			break
		}
		var record pb.ManifestChangeSet
		if err := proto.Unmarshal(data[recordHeader:end], &record); err != nil {
			return fmt.Errorf("read %s: %w", m.path(), err)
		}
		m.apply(record.GetChanges(), m.offset == manifestHeader)
		data, m.offset = data[end:], m.offset+int64(end)
	}
	return nil
}

func (m *manifestTail) apply(changes []*pb.ManifestChange, listsAll bool) {
	before, count, created := m.tables, len(m.tables), 0
	if listsAll {
		m.tables = make(map[uint64]bool)
	}
	for _, change := range changes {
		if change.GetOp() == pb.ManifestChange_DELETE {
			delete(m.tables, change.GetId())
			continue
		}
		if !before[change.GetId()] {
			created++
		}
		m.tables[change.GetId()] = true
	}
	// A flush deletes nothing.
	if len(m.tables) < count+created {
		m.committed.compactions++
		m.committed.tables += created
	}
}
