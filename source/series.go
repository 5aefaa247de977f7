package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"
	"unicode/utf8"

	"github.com/kappa/kappa"
	"github.com/kappa/kappa/internal/base/usercode"
	"github.com/kappa/kappa/internal/graph/flow"
	"github.com/kappa/kappa/internal/graph/plan"
	"github.com/kappa/kappa/internal/kafka/wire"
	"github.com/kappa/kappa/internal/runtime/produce"
	"github.com/kappa/kappa/processor"
	"github.com/kappa/kappa/serde"
)

// series reads some splits one after another. While it is busy, its fields are its reader's.
type series struct {
	round *round
	busy  bool
	// reached has the progress that its last run has queued.
	reached map[string]progress
	holdUp  holdUp
}

// assigned is a split to read, and where from.
type assigned struct {
	Split
	from progress
}

// encoded is a record as it goes to Kafka. Its serdes' bytes may be null.
type encoded = processor.Record[serde.Optional[[]byte], serde.Optional[[]byte]]

// placed is a record and its partition.
type placed struct {
	encoded
	partition int32
	size      int
}

// step is what an origin has emitted, without its types. encode is nil if it is absent.
type step struct {
	position string
	caughtUp bool
	fault    error
	// encode also returns the partition of the record's key, or -1 if it has none.
	encode func(partitions int32) (wire.Record, int32, error)
}

// reader is [Origin.Read].
type reader func(ctx context.Context, split, position string, emit func(step) error) error

func readerOf[K, V any](origin Origin[K, V], topic plan.Topic[K, V]) reader {
	return func(ctx context.Context, split, position string, emit func(step) error) error {
		var current Record[K, V]
		placement := flow.NewPlacement(topic.Partitioner, topic.Keys)
		encode := func(partitions int32) (r wire.Record, partition int32, err error) {
			defer usercode.Recover(&err)
			r, err = produce.Records[K, V]{Topic: topic, Tombstones: current.Tombstone}.Encode(&current.Record, time.Now().UnixMilli())
			if partition = -1; err == nil && r.Key != nil {
				partition, err = placement.Partition(r.Key, partitions)
			}
			return r, partition, err
		}
		return origin.Read(ctx, split, position, func(r Record[K, V]) error {
			s := step{position: r.Position, caughtUp: r.CaughtUp, fault: r.Fault}
			if current = r; !r.Absent && r.Fault == nil {
				s.encode = encode
			}
			return emit(s)
		})
	}
}

// run returns nil once the splits have ended, or one is held up. It is then given them afresh.
func (s *series) run(ctx context.Context, splits []assigned) error {
	s.reached = map[string]progress{}
	for _, split := range splits {
		err := s.copy(ctx, split)
		if ctx.Err() == nil && errors.Is(err, serde.ErrTryAgain) {
			s.holdUp.note(fmt.Errorf("split %s: %w", split.Name, err))
			_ = whileHeldUp.Wait(ctx, s.holdUp.call.Since) // the select notices
			break
		}
		if _, bad := errors.AsType[*RecordError](err); bad {
			// The next start then meets that record first.
			return cmp.Or(s.round.queue.drain(ctx), err)
		}
		if err != nil {
			return fmt.Errorf("split %s: %w", split.Name, err)
		}
	}
	select {
	case s.round.returned <- s:
	case <-ctx.Done():
	}
	return ctx.Err()
}

func (s *series) copy(ctx context.Context, split assigned) error {
	r, at, status := s.round, split.from, &SplitStatus{Name: split.Name, Position: split.from.Position}
	r.board.change(func() { r.board.reading[split.Name] = status })
	defer r.board.change(func() { delete(r.board.reading, split.Name) })
	// failure stands even if the origin does not pass it on.
	var failure error
	moved := false
	defer func() {
		if moved {
			s.reached[split.Name] = at
		}
	}()
	err := usercode.Do(func() error {
		return r.read(ctx, split.Name, at.Position, func(next step) error {
			if failure != nil {
				return failure
			}
			var record *placed
			if record, failure = s.accept(split.Split, next); failure != nil {
				return failure
			}
			if next.position != at.Position {
				s.holdUp.end()
			}
			at.Position, at.CaughtUp, moved = next.position, at.CaughtUp || next.caughtUp, true
			r.board.change(func() {
				if status.Position, status.CaughtUp = next.position, next.caughtUp; record != nil {
					status.Time = record.Time
				}
			})
			if next.caughtUp {
				s.holdUp.end()
			}
			failure = r.queue.add(ctx, split.Name, at, record)
			return failure
		})
	})
	// An origin that returns nil because its context has ended has not come to its end.
	if err = cmp.Or(failure, err, ctx.Err()); err != nil {
		return err
	}
	s.holdUp.end()
	at.Ended, moved = true, true
	return r.queue.add(ctx, split.Name, at, nil)
}

// accept returns the record to write, if there is one.
func (s *series) accept(split Split, next step) (record *placed, err error) {
	r := s.round
	if next.position == "" || !utf8.ValidString(next.position) {
		return nil, fmt.Errorf("the origin has given the position %q; each must be text in UTF-8, and not empty", next.position)
	}
	if err = next.fault; next.encode != nil {
		record, err = r.place(split, next)
	}
	switch lost := errors.Is(err, kappa.ErrInputLost); {
	case err == nil || errors.Is(err, serde.ErrTryAgain):
		return record, err
	case lost && !r.skipLost:
		return nil, fmt.Errorf("%w; give the topic WithSkipLostInput to go on without them", err)
	case lost:
		r.log.Warn("passing over records that the origin no longer has", "split", split.Name, "cause", err)
		return nil, nil
	}
	bad, action := &RecordError{Split: split.Name, Position: next.position, Err: err}, processor.Stop
	if r.OnBadRecord != nil {
		action = r.OnBadRecord(bad)
	}
	if action != processor.Skip {
		return nil, fmt.Errorf("%w; mend the record, or have Options.OnBadRecord return Skip", bad)
	}
	r.log.Warn("the source has skipped a bad record", "split", split.Name, "position", next.position, "error", err, "skipped", r.board.skipped.Add(1))
	return nil, nil
}

// place encodes a record, and refuses it if the topic would.
func (r *round) place(split Split, next step) (*placed, error) {
	target := r.target.Load()
	raw, partition, err := next.encode(target.Partitions)
	if err == nil {
		err = target.Check(r.topic, raw)
	}
	if err != nil {
		return nil, err
	}
	if split.Partition.Valid {
		partition = split.Partition.Value
	} else if partition < 0 {
		partition = int32(r.queue.keyless.Add(1) % uint32(target.Partitions))
	}
	return &placed{partition: partition, size: raw.Size(), encoded: encoded{
		Key: serde.Optional[[]byte]{Value: raw.Key, Valid: raw.Key != nil}, Value: serde.Optional[[]byte]{Value: raw.Value, Valid: raw.Value != nil},
		Time: time.UnixMilli(raw.Time), Headers: raw.Headers,
	}}, nil
}
