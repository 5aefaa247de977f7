package pulsarsource

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/apache/pulsar-client-go/pulsar"

	"github.com/kappa/kappa"
	"github.com/kappa/kappa/serde"
	"github.com/kappa/kappa/source"
)

// quiet is how long a partition has to bring nothing before the broker is asked whether it has more.
const quiet = 250 * time.Millisecond

type record = source.Record[string, []byte]

func (o *origin) Read(ctx context.Context, partition, stored string, emit func(record) error) error {
	at, err := parsePosition(stored)
	if err == nil && at == beginning {
		err = o.hold(ctx, partition, at)
	}
	if err != nil {
		return err
	}
	reader, err := await(ctx, func() (pulsar.Reader, error) {
		return o.client.CreateReader(pulsar.ReaderOptions{Topic: partition, StartMessageID: at.entry(), StartMessageIDInclusive: true, ReceiverQueueSize: 200})
	}, pulsar.Reader.Close)
	if err != nil {
		return err
	}
	defer func() { go reader.Close() }() // It waits for a broker that may be down.
	r := partitionReader{reader: reader, at: at, found: at == beginning, emit: emit}
	for err == nil {
		err = r.step(ctx)
	}
	return err
}

// partitionReader begins with the last message that was copied. The subscription keeps that, so if it is gone, later ones may be too.
type partitionReader struct {
	reader pulsar.Reader
	at     position
	// found says that the reader has met that message, and caughtUp that it has reported having no more.
	found, caughtUp bool
	// goal is the last message that the partition had when the reader first looked, if it has looked.
	goal *position
	emit func(record) error
}

func (r *partitionReader) step(ctx context.Context) error {
	if r.goal == nil {
		last, err := await(ctx, r.reader.GetLastMessageID, nil)
		if err != nil {
			return err
		}
		r.goal = new(positionOf(last))
	}
	wait, cancel := ctx, context.CancelFunc(func() {})
	if !r.caughtUp {
		wait, cancel = context.WithTimeout(ctx, quiet)
	}
	message, err := r.reader.Next(wait)
	cancel()
	switch {
	case err == nil:
		return r.take(message)
	case ctx.Err() != nil || !errors.Is(err, context.DeadlineExceeded):
		return cmp.Or(ctx.Err(), outage(err))
	case r.reached():
		r.caughtUp = true
		return r.emit(record{Position: r.at.String(), Absent: true, CaughtUp: true})
	}
	return nil
}

// reached reports that the goal has been read, or that the partition had no entry.
func (r *partitionReader) reached() bool {
	return r.goal[1] < 0 || slices.Compare(r.at[:], r.goal[:]) >= 0
}

func (r *partitionReader) take(m pulsar.Message) error {
	next := positionOf(m.ID())
	if order := slices.Compare(next[:], r.at[:]); order <= 0 {
		if !r.found && slices.Compare(next[:2], r.at[:2]) < 0 {
			return fmt.Errorf("the partition has gone back before position %v, so the topic may have been created again; a new Options.Name reads it from its beginning", r.at)
		}
		r.found = true
		return nil
	}
	if !r.found {
		r.found = true
		lost := fmt.Errorf("%w: Pulsar no longer has message %v, and those between it and %v; keep the subscription, and raise the topic's TTL and backlog quota", kappa.ErrInputLost, r.at, next)
		if err := r.emit(record{Position: r.at.String(), Fault: lost}); err != nil {
			return err
		}
	}
	r.at, r.caughtUp = next, false
	out := record{Position: next.String(), Tombstone: m.IsNullValue(), CaughtUp: next == *r.goal}
	out.Key, out.NullKey, out.Value, out.Time = m.Key(), m.Key() == "", m.Payload(), m.PublishTime()
	// Without one, it is the zero Time or the start of 1970.
	if m.EventTime().UnixMilli() > 0 {
		out.Time = m.EventTime()
	}
	properties := m.Properties()
	for _, name := range slices.Sorted(maps.Keys(properties)) {
		out.Headers = append(out.Headers, serde.Header{Key: name, Value: []byte(properties[name])})
	}
	return r.emit(out)
}
