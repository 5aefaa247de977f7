package kafkasource

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/kappa/kappa"
	"github.com/kappa/kappa/internal/base/wake"
	"github.com/kappa/kappa/internal/kafka"
	"github.com/kappa/kappa/internal/kafka/wire"
	"github.com/kappa/kappa/internal/runtime/consume"
	"github.com/kappa/kappa/internal/tool/sinkformat"
	"github.com/kappa/kappa/source"
)

// quiet is the most time between two looks at whether compaction has overtaken a reader.
const quiet = 10 * time.Second

// reader reads one partition. Its positions have the format of a sink's, so that it can go on where a sink has come to.
type reader[K, V any] struct {
	*link
	decoder  *consume.Decoder[K, V]
	part     wire.Partition
	emit     func(source.Record[K, V]) error
	at       sinkformat.Position
	caughtUp bool
}

func (r *reader[K, V]) resume(ctx context.Context, position string) (err error) {
	id := sinkformat.TopicID(r.info.ID)
	if position == "" {
		r.at = sinkformat.Position{Topic: r.part.Topic, TopicID: id}
		if r.at.Next, err = r.start(ctx); err != nil {
			return err
		}
		// From here on, what retention removes is noticed.
		return r.report(source.Record[K, V]{Absent: true})
	}
	switch r.at, err = sinkformat.ParsePosition(position); {
	case err != nil:
		return err
	case r.at.Topic != r.part.Topic:
		return fmt.Errorf("the position is in topic %s, not in %s; give this source an Options.Name of its own", r.at.Topic, r.part.Topic)
	case r.at.TopicID != id && r.at.TopicID != "" && id != "":
		return fmt.Errorf("%v: %w (its id was %s and is %s), or this is another cluster, so the position means nothing", r.part, kappa.ErrTopicRemade, r.at.TopicID, id)
	}
	return nil
}

func (r *reader[K, V]) start(ctx context.Context) (int64, error) {
	starts, err := r.client.StartOffsets(ctx, []wire.Partition{r.part})
	return starts[r.part], err
}

func (r *reader[K, V]) report(record source.Record[K, V]) error {
	record.Position = r.at.String()
	return r.emit(record)
}

// follow returns only with an error, which may be that of ctx.
func (r *reader[K, V]) follow(ctx context.Context) error {
	ready := wake.New()
	r.readers.Store(r.part, ready)
	defer r.readers.Delete(r.part)
	r.fetcher.Add(r.part, r.at.Next)
	defer r.fetcher.Remove(r.part)
	tombstones := consume.Tombstones{Client: r.client, Partition: r.part, Life: consume.TombstoneLife(r.info), Pause: quiet}
	for {
		chunk, fetched := r.fetcher.Take(r.part)
		checked := r.at.Checked
		err := tombstones.Check(ctx, r.at.Next, &r.at.Checked, kappa.ErrInputLost)
		switch {
		case errors.Is(err, kappa.ErrInputLost):
			r.at.Checked = 0
			err = r.report(source.Record[K, V]{Fault: err})
		case err == nil && checked != r.at.Checked && !fetched:
			err = r.report(source.Record[K, V]{Absent: true, CaughtUp: r.caughtUp})
		}
		if err == nil && fetched {
			err = r.take(ctx, chunk)
			ready.Raise()
		}
		if err != nil {
			return err
		}
		select {
		case <-ready:
		case <-time.After(quiet):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (r *reader[K, V]) take(ctx context.Context, chunk kafka.Chunk) error {
	defer chunk.Recycle()
	for i := range chunk.Records {
		raw := &chunk.Records[i]
		raw.RestoreTime()
		decoded, fault := r.decoder.Decode(raw)
		// The timestamp also bounds how far an event time may move the watermark.
		if raw.Time >= 0 {
			decoded.Time = time.UnixMilli(raw.Time)
		}
		r.at.Next = raw.Offset + 1
		if err := r.report(source.Record[K, V]{Record: decoded, Tombstone: raw.Value == nil, Fault: fault}); err != nil {
			return err
		}
	}
	if chunk.Err == nil {
		r.at.Next = max(r.at.Next, chunk.Next)
		r.caughtUp = r.at.Next >= chunk.Stable
		return r.report(source.Record[K, V]{Absent: true, CaughtUp: r.caughtUp})
	}
	if !errors.Is(chunk.Err, kafka.ErrOffsetOutOfRange) {
		return chunk.Err
	}
	start, err := r.start(ctx)
	if err != nil {
		return err
	}
	if start <= r.at.Next {
		return fmt.Errorf("the position, offset %d, is past the end of %v: the log was truncated, or is another cluster's", r.at.Next, r.part)
	}
	lost := fmt.Errorf("%w: offsets %d to %d of %v were removed before they were copied", kappa.ErrInputLost, r.at.Next, start-1, r.part)
	r.at.Next = start
	r.fetcher.Add(r.part, start)
	return r.report(source.Record[K, V]{Fault: lost})
}
