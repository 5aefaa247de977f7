package flow

import (
	"hash/crc32"

	"github.com/kappa/kappa/serde"
)

// Position is a record's place in one of the user's topics. The zero Position
// is none: a window's result or a timer's output comes from no one record.
type Position struct {
	// Topic is the [TopicID].
	Topic     uint32 `json:"topic"`
	Partition int32  `json:"partition"`
	Offset    int64  `json:"offset"`
}

// TopicID is a topic's short name in stored formats. It is never zero.
func TopicID(topic string) uint32 { return max(crc32.ChecksumIEEE([]byte(topic)), 1) }

// Meta travels with a record. The receiver of a *Meta neither alters nor keeps
// it: an operator that changes a field passes on a copy.
type Meta struct {
	// Time is the event time.
	Time int64
	// Origin is the higher of Time and the source partition's watermark when
	// the record was read. Lateness is decided from it alone.
	Origin int64
	// LogOrigin is what Origin would be had idleness never moved the watermark.
	LogOrigin int64
	// Written is the record's Kafka timestamp in one of the user's topics. Behind a repartition that has not carried it, it is Time.
	Written int64
	Source  Position
	Headers []serde.Header
	NullKey bool
	// NullValue says that the value is null and its type has none, so that it means nothing.
	// Only nodes that pass nulls on get such a record.
	NullValue bool
	// Ahead says that the record is read ahead for a table's first rows, and will come again in its turn.
	Ahead bool
	// ToPlace says that the record is read ahead only to be forwarded, if it is misplaced. Otherwise it need not be decoded.
	ToPlace bool
	// Misplaced says that the record has just been read, and that its key's state is at another task.
	Misplaced bool
	// Made says that an operator made the record, and not of the one that the task is handling.
	Made bool
	// Traced says that the record has a span, and so is not combined with others on its way to another task.
	Traced bool
	// Redriven says that the record is a dead letter that has been put back. Until it has come to the
	// step that failed, Bound says that only the nodes on its way there get it.
	Redriven, Bound bool
}

// At returns the metadata of a record that an operator makes at the given time.
func At(time int64) Meta { return Meta{Time: time, Origin: time, LogOrigin: time, Made: true} }

// SetTime changes the event time. Origins never go back.
func (m *Meta) SetTime(time int64) {
	m.Time, m.Origin, m.LogOrigin = time, max(m.Origin, time), max(m.LogOrigin, time)
}

// Emit passes a record downstream. An error from it has been reported already,
// and ends the task.
type Emit[K, V any] func(key K, value V, m *Meta) error

// Change is what flows along a table's edges. Old is filled in only where
// something downstream has asked for it.
type Change[V any] struct{ Old, New serde.Optional[V] }
