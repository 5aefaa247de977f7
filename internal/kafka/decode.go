package kafka

import (
	"cmp"
	"encoding/binary"
	"errors"
	"reflect"
	"slices"
	"time"

	"github.com/IBM/sarama"

	"github.com/kappa/kappa/internal/wire"
	"github.com/kappa/kappa/serde"
)

// recordFootprint is the memory that a wire.Record takes besides its bytes.
var recordFootprint = int(reflect.TypeFor[wire.Record]().Size())

// span is what one partition's part of a fetch answer amounts to.
type span struct {
	records []wire.Record
	// next is the position after the last whole batch.
	next int64
	// size estimates the memory held, aborted records included.
	size int
	// cutOff says that the answer ended within its first batch of records.
	cutOff bool
}

// decodeBlock returns the committed records of block from offset on, in a slice
// that it gets from buffer.
func decodeBlock(block *sarama.FetchResponseBlock, offset int64, buffer func(n int) []wire.Record) (span, error) {
	s := span{next: offset}
	if len(block.RecordsSet) == 0 {
		s.next, s.cutOff = max(offset, afterEmptyBatches(block)), block.Partial
		return s, nil
	}
	n := 0
	for _, set := range block.RecordsSet {
		if set.RecordBatch == nil {
			return s, errors.New("its format predates Kafka 0.11; copy the records to a new topic")
		}
		if !set.RecordBatch.Control {
			n += len(set.RecordBatch.Records)
		}
	}
	if n > 0 {
		s.records = buffer(n)
	}

	aborts := newAbortFilter(block.AbortedTransactions)
	var headers headerSlab
	for _, set := range block.RecordsSet {
		batch := set.RecordBatch
		if batch.PartialTrailingRecord {
			s.next, s.cutOff = max(s.next, batch.FirstOffset), true
			break
		}
		s.next = max(s.next, batch.LastOffset()+1)
		visible := aborts.visible(batch)
		first, appended := toMillis(batch.FirstTimestamp), toMillis(batch.MaxTimestamp)
		for _, r := range batch.Records {
			s.size += recordFootprint + len(r.Key) + len(r.Value)
			for _, h := range r.Headers {
				s.size += len(h.Key) + len(h.Value)
			}
			// Whole batches come back, so the first may begin before offset.
			at := batch.FirstOffset + r.OffsetDelta
			if !visible || at < offset {
				continue
			}
			millis := first + r.TimestampDelta.Milliseconds()
			if batch.LogAppendTime {
				millis = appended
			}
			// Clipped, so that an append cannot overwrite the next record.
			record := wire.Record{Key: slices.Clip(r.Key), Value: slices.Clip(r.Value), Time: millis, Offset: at}
			if len(r.Headers) > 0 {
				record.Headers = headers.convert(r.Headers, n-len(s.records))
			}
			s.records = append(s.records, record)
		}
	}
	return s, nil
}

func toMillis(t time.Time) int64 {
	if t.IsZero() {
		return -1
	}
	return t.UnixMilli()
}

// afterEmptyBatches returns the offset after a block's last batch, or -1.
// Compaction leaves batches without records, which sarama drops, keeping their
// end in a private field. The field is to be trusted only when RecordsSet is
// empty: otherwise it may lie beyond a batch that was cut off.
func afterEmptyBatches(block *sarama.FetchResponseBlock) int64 {
	field := reflect.ValueOf(block).Elem().FieldByName("recordsNextOffset")
	if field.Kind() != reflect.Pointer || !field.Elem().CanInt() {
		return -1
	}
	return field.Elem().Int()
}

// abortFilter follows which producers are inside an aborted transaction.
type abortFilter struct {
	// ahead holds the transactions not reached yet, in order.
	ahead  []*sarama.AbortedTransaction
	inside map[int64]bool
}

func newAbortFilter(aborted []*sarama.AbortedTransaction) abortFilter {
	if len(aborted) == 0 {
		return abortFilter{}
	}
	slices.SortFunc(aborted, func(a, b *sarama.AbortedTransaction) int {
		return cmp.Compare(a.FirstOffset, b.FirstOffset)
	})
	return abortFilter{ahead: aborted, inside: map[int64]bool{}}
}

// visible reports whether batch holds committed data. It must be shown every
// batch, in order.
func (f *abortFilter) visible(batch *sarama.RecordBatch) bool {
	for len(f.ahead) > 0 && f.ahead[0].FirstOffset <= batch.LastOffset() {
		f.inside[f.ahead[0].ProducerID] = true
		f.ahead = f.ahead[1:]
	}
	if !batch.Control {
		return !batch.IsTransactional || !f.inside[batch.ProducerID]
	}
	// A marker's key is a version and a type, two bytes each.
	if key := batch.Records[0].Key; len(key) >= 4 && binary.BigEndian.Uint16(key[2:]) == uint16(sarama.ControlRecordAbort) {
		delete(f.inside, batch.ProducerID)
	}
	return false
}

// headerSlab converts headers with one allocation for many records.
type headerSlab struct {
	free []serde.Header
	// previous lends its key strings to the next record, which mostly has the same.
	previous []serde.Header
}

func (s *headerSlab) convert(from []*sarama.RecordHeader, recordsLeft int) []serde.Header {
	n := len(from)
	if len(s.free) < n {
		s.free = make([]serde.Header, max(n, min(n*recordsLeft, 1024)))
	}
	to := s.free[:n:n]
	s.free = s.free[n:]
	for i, h := range from {
		if i < len(s.previous) && s.previous[i].Key == string(h.Key) {
			to[i].Key = s.previous[i].Key
		} else {
			to[i].Key = string(h.Key)
		}
		to[i].Value = slices.Clip(h.Value)
	}
	s.previous = to
	return to
}
