package changelog

import (
	"encoding/binary"
	"unsafe"

	"github.com/kappa/kappa/internal/kafka/wire"
	"github.com/kappa/kappa/internal/state"
)

// Records returns the changelog records for a commit's changes. They share the
// changes' memory, and must only be read.
func Records(changes []state.Change, now int64) []wire.Record {
	records := wire.NewRecords(len(changes))[:len(changes)]
	for i, c := range changes {
		key := []byte{}
		if c.Key != "" {
			key = unsafe.Slice(unsafe.StringData(c.Key), len(c.Key))
		}
		var time int64
		var value []byte
		if c.Row != nil {
			time, value = state.Split(c.Row)
		}
		records[i] = state.Record(key, value, time, now)
	}
	return records
}

// row is the inverse of Records. It copies the record's bytes.
func row(r *wire.Record) []byte {
	if r.Value == nil {
		return nil
	}
	return appendRow(make([]byte, 0, state.TimeSize+len(r.Value)), r)
}

// appendRow appends what [state.Join] makes of a record that has a value.
func appendRow(dst []byte, r *wire.Record) []byte {
	return append(binary.BigEndian.AppendUint64(dst, uint64(RowTime(r))), r.Value...)
}

// RowTime returns the time of a record's row.
func RowTime(r *wire.Record) int64 {
	for _, h := range r.Headers {
		if h.Key == state.TimeHeader && len(h.Value) == state.TimeSize {
			return int64(binary.BigEndian.Uint64(h.Value))
		}
	}
	return r.Time
}
