package sink

import (
	"context"
	"time"

	"github.com/kappa/kappa/internal/kafka"
	"github.com/kappa/kappa/internal/kafka/wire"
	"github.com/kappa/kappa/internal/runtime/consume"
	"github.com/kappa/kappa/processor"
)

// recordOverhead is what a record adds to a batch's size besides its bytes.
const recordOverhead = 64

// reader cuts one partition into batches of decoded records.
type reader[K, V any] struct {
	*claim
	decoder  *consume.Decoder[K, V]
	identify func(*claim, *wire.Record) string
	// next is the offset after all that has been collected.
	next int64
	// chunk is the last that was fetched, and rest its records from next on.
	chunk kafka.Chunk
	rest  []wire.Record
}

func (r *reader[K, V]) seek(offset int64) {
	r.next, r.chunk, r.rest = offset, kafka.Chunk{}, nil
	r.fetcher.Add(r.part, offset)
}

// collect returns the next batch once it is full or due. With an error, it returns the
// records that precede the cause. If nothing comes for a session's timeout, it returns no records.
func (r *reader[K, V]) collect(ctx context.Context) (records []Record[K, V], _ error) {
	from, size := r.next, 0
	quiet := r.session
	if r.owed {
		// The commit that follows a batch must not wait for a record.
		quiet = min(quiet, commitTimeout)
	}
	due, begun := time.NewTimer(quiet), false
	defer due.Stop()
	for {
		for len(r.rest) > 0 {
			raw := &r.rest[0]
			raw.RestoreTime()
			if record, bad := r.decode(ctx, raw); bad == nil {
				records = append(records, record)
			} else if err := r.judge(ctx, bad); err != nil {
				return records, err
			}
			r.rest, r.next = r.rest[1:], raw.Offset+1
			if size += sizeOf(raw); size >= r.BatchBytes {
				return records, nil
			}
		}
		if r.chunk.Err != nil {
			return records, r.chunk.Err
		}
		r.next = max(r.next, r.chunk.Next)
		r.chunk.Recycle()
		if !begun && r.next > from {
			due.Reset(r.BatchWait)
			begun = true
		}

		var fetched bool
		if r.chunk, fetched = r.fetcher.Take(r.part); fetched {
			// The select then blocks on nothing, but still notices that the batch is due.
			r.ready.Raise()
			if r.chunk.Err == nil {
				r.end.Store(new(r.chunk.Stable))
			}
		}
		r.rest = r.chunk.Records
		select {
		case <-r.ready:
		case <-due.C:
			return records, nil
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func sizeOf(r *wire.Record) int {
	size := recordOverhead + len(r.Key) + len(r.Value)
	for _, h := range r.Headers {
		size += len(h.Key) + len(h.Value)
	}
	return size
}

func (r *reader[K, V]) decode(ctx context.Context, raw *wire.Record) (Record[K, V], *processor.RecordError) {
	record := Record[K, V]{Position: processor.Position{Topic: r.topic, Partition: r.part.Index, Offset: raw.Offset}, idempotencyKey: r.identify(r.claim, raw)}
	err := r.retry(ctx, func() (err error) {
		record.Record, err = r.decoder.Decode(raw)
		return err
	})
	if record.Tombstone = raw.Value == nil; err != nil {
		return record, &processor.RecordError{Position: record.Position, Node: r.name, Err: err}
	}
	return record, nil
}
