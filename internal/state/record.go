package state

import (
	"encoding/binary"

	"github.com/kappa/kappa/internal/kafka/wire"
	"github.com/kappa/kappa/serde"
)

// TimeHeader holds a row's time in its changelog record, big-endian, where the timestamp cannot.
const TimeHeader = "kappa-time"

// Record returns the changelog record of a row, whose value is nil for a delete. It shares their memory.
func Record(key, value []byte, time, now int64) wire.Record {
	r := wire.Record{Key: key, Value: value, Time: now}
	switch {
	case value == nil:
	case time >= 0 && time <= now:
		r.Time = time
	default:
		r.Headers = []serde.Header{{Key: TimeHeader, Value: binary.BigEndian.AppendUint64(nil, uint64(time))}}
	}
	return r
}
