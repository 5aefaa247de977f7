package kafka

import (
	"time"

	"github.com/IBM/sarama"

	"github.com/kappa/kappa/internal/wire"
)

// arena holds sarama's form of the records in one round of requests, so that
// converting a record allocates nothing once the slices have grown. Elements
// never change after they are appended, so a pointer into a slice that has
// since been outgrown stays right.
type arena struct {
	records  []sarama.Record
	pointers []*sarama.Record

	headers        []sarama.RecordHeader
	headerPointers []*sarama.RecordHeader
	headerKeys     []byte
}

// add appends r to pointers. Its key and values are not copied.
func (a *arena) add(r *wire.Record, offsetDelta int, millisDelta int64) {
	a.records = append(a.records, sarama.Record{
		Key:            r.Key,
		Value:          r.Value,
		OffsetDelta:    int64(offsetDelta),
		TimestampDelta: time.Duration(millisDelta) * time.Millisecond,
	})
	record := &a.records[len(a.records)-1]
	a.pointers = append(a.pointers, record)
	if len(r.Headers) == 0 {
		return
	}

	if a.headerKeys == nil {
		// An empty header key must not become a null one.
		a.headerKeys = []byte{}
	}
	start := len(a.headerPointers)
	for _, h := range r.Headers {
		at := len(a.headerKeys)
		a.headerKeys = append(a.headerKeys, h.Key...)
		a.headers = append(a.headers, sarama.RecordHeader{Key: a.headerKeys[at:], Value: h.Value})
		a.headerPointers = append(a.headerPointers, &a.headers[len(a.headers)-1])
	}
	record.Headers = a.headerPointers[start:]
}

// reset empties the arena and lets go of the callers' bytes.
func (a *arena) reset() {
	a.records, a.pointers = emptied(a.records), emptied(a.pointers)
	a.headers, a.headerPointers = emptied(a.headers), emptied(a.headerPointers)
	a.headerKeys = a.headerKeys[:0]
}

func emptied[T any](s []T) []T {
	clear(s)
	return s[:0]
}
