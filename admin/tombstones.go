package admin

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/kappa/kappa/internal/kafka"
	"github.com/kappa/kappa/internal/kafka/wire"
	"github.com/kappa/kappa/internal/runtime/reset"
)

const (
	// keyMemory bounds the keys that are held. Beyond it a key may get several tombstones.
	keyMemory = 32 << 20
	// keyOverhead estimates what a key costs besides its bytes, in the map and as a record.
	keyOverhead = 200
)

// deleteKeys writes a tombstone for each key that has a value, to the partition that has it.
func (c *Client) deleteKeys(ctx context.Context, tables []string, report reset.Report) error {
	spans, _, err := c.positions(ctx, tables, nil)
	if err != nil || len(spans) == 0 {
		return err
	}
	w, err := c.newWriter(ctx)
	if err != nil {
		return err
	}
	defer w.Close()
	sweep := &keySweep{limit: keyMemory, live: map[string]int64{}}
	return c.scan(ctx, spans, "deleting the keys of outputs", report, func(p wire.Partition, records []wire.Record, last bool) error {
		if !sweep.add(records) && !last {
			return nil
		}
		return w.write(ctx, p, sweep.take(time.Now().UnixMilli()))
	})
}

// keySweep gathers the keys that have values.
type keySweep struct {
	limit, held int
	// live has the event time of each key's last record.
	live map[string]int64
}

// add reports whether the sweep is full.
func (s *keySweep) add(records []wire.Record) bool {
	for _, r := range records {
		r.RestoreTime()
		switch _, known := s.live[string(r.Key)]; {
		case r.Key == nil:
		case r.Value == nil:
			delete(s.live, string(r.Key))
		default:
			if s.live[string(r.Key)] = r.Time; !known {
				s.held += len(r.Key) + keyOverhead
			}
		}
	}
	return s.held >= s.limit
}

// take empties the sweep. A tombstone has the time of the value that it deletes, since a later
// one would move readers' watermarks past the results that are about to be written again.
func (s *keySweep) take(now int64) []wire.Record {
	tombstones := make([]wire.Record, 0, len(s.live))
	for _, key := range slices.Sorted(maps.Keys(s.live)) {
		r := wire.Record{Key: []byte(key), Time: s.live[key]}
		if r.Time < 0 {
			r.Time = now
		}
		tombstones = append(tombstones, r)
	}
	s.live, s.held = map[string]int64{}, 0
	return tombstones
}

// scan hands visit the committed records between each span's start and end, one partition after
// another. last is true in each partition's last call.
func (c *Client) scan(ctx context.Context, spans []Move, step string, report reset.Report, visit func(p wire.Partition, records []wire.Record, last bool) error) error {
	var done, total int64
	for _, s := range spans {
		total += s.End - s.Start
	}
	report(step, 0, total)
	for _, s := range spans {
		err := c.kafka.Read(ctx, s.partition(), s.Start, s.End, func(chunk kafka.Chunk) error {
			defer chunk.Recycle()
			report(step, done+chunk.Next-s.Start, total)
			return visit(s.partition(), chunk.Records, false)
		})
		if err == nil {
			err = visit(s.partition(), nil, true)
		}
		if err != nil {
			return err
		}
		done += s.End - s.Start
	}
	return nil
}
