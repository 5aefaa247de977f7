package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/kappa/kappa/internal/graph/envelope"
	"github.com/kappa/kappa/internal/graph/flow"
	"github.com/kappa/kappa/internal/kafka"
	"github.com/kappa/kappa/internal/kafka/wire"
	"github.com/kappa/kappa/internal/runtime/control"
	"github.com/kappa/kappa/internal/runtime/reset"
	"github.com/kappa/kappa/processor"
)

// ErrHandled means that a record cannot be passed over, since it has had its effect.
var ErrHandled = errors.New("the record has been handled")

// SkipPlan is what [Client.Skip] will do. It is for showing: changing it has no effect.
type SkipPlan struct {
	ID        string `json:"id"`
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	Offset    int64  `json:"offset"`
	// Key and Value are the record's.
	Key   []byte `json:"key"`
	Value []byte `json:"value"`
	// SetAside is the topic that will keep it.
	SetAside string `json:"setAside"`
	// Moves has the offsets that another tool has set since the application stopped, and that are put back.
	Moves    []Move   `json:"moves"`
	Warnings []string `json:"warnings"`

	s  stored
	at processor.Position
}

// PlanSkip works out how to pass over one record of a source, and changes nothing.
//
// The record is set aside unread, and all state is kept. If it has failed behind a repartition, it is passed over
// there, and keeps the effects that it has had before.
func (c *Client) PlanSkip(ctx context.Context, id string, at processor.Position) (*SkipPlan, error) {
	s, err := c.load(ctx, id)
	if err == nil {
		err = s.requireDetailed()
	}
	if err != nil {
		return nil, err
	}
	part := wire.Partition{Topic: at.Topic, Index: at.Partition}
	if !slices.Contains(s.SourcePartitions(), part) {
		return nil, fmt.Errorf("application %q reads no partition %s; give the position that its error names", id, part)
	}
	p := &SkipPlan{ID: id, Topic: at.Topic, Partition: at.Partition, Offset: at.Offset, SetAside: s.SetAside, Moves: []Move{}, Warnings: []string{}, s: s, at: at}
	offsets, err := c.kafka.GroupOffsets(ctx, id, false)
	if err != nil {
		return nil, err
	}
	stopped := s.log.Stopped(reset.Moved(s.Manifest, offsets))
	for _, moved := range slices.SortedFunc(maps.Keys(stopped), wire.Partition.Compare) {
		p.Moves = append(p.Moves, Move{Topic: moved.Topic, Partition: moved.Index, From: offsets[moved].Next, To: stopped[moved].Next})
	}
	maps.Copy(offsets, stopped)
	found, err := c.readSkipped(ctx, p)
	switch {
	case err != nil:
		return nil, err
	case s.log.Get(control.Skip(at).Key) != nil:
		p.Warnings = append(p.Warnings, "the application has been told to pass over this record already")
	case at.Offset >= offsets[part].Next && !found:
		return nil, fmt.Errorf("%s has no committed record at offset %d; give the position that the application's error names", part, at.Offset)
	case at.Offset < offsets[part].Next:
		err = c.requireUnderWay(ctx, s, offsets, at)
	}
	if err != nil {
		return nil, err
	}
	running, err := c.running(ctx, id)
	if running {
		p.Warnings = append(p.Warnings, "the application is running, and handles the record as usual if it comes to it within the next second")
	}
	return p, err
}

func (c *Client) readSkipped(ctx context.Context, p *SkipPlan) (found bool, _ error) {
	spans, _, err := c.positions(ctx, []string{p.Topic}, nil)
	if err != nil || int(p.Partition) >= len(spans) || p.Offset < spans[p.Partition].Start || p.Offset >= spans[p.Partition].End {
		return false, err
	}
	err = c.kafka.Read(ctx, spans[p.Partition].partition(), p.Offset, p.Offset+1, func(chunk kafka.Chunk) error {
		for _, r := range chunk.Records {
			p.Key, p.Value, found = r.Key, r.Value, true
		}
		return nil
	})
	return found, err
}

var errFound = errors.New("found")

// requireUnderWay refuses a record that has been read, unless it is still to come at some step.
func (c *Client) requireUnderWay(ctx context.Context, s stored, offsets map[wire.Partition]wire.Offset, at processor.Position) error {
	if pending, err := c.pendingRequests(ctx, s); pending > 0 || s.Backfill != nil || err != nil {
		return err
	}
	spans, _, err := c.positions(ctx, slices.DeleteFunc(s.InputTopics(), func(topic string) bool { return slices.Contains(s.Sources(), topic) }), offsets)
	if err != nil {
		return err
	}
	for i, span := range spans {
		spans[i].Start = min(max(span.To, span.Start), span.End)
	}
	source := flow.Position{Topic: flow.TopicID(at.Topic), Partition: at.Partition, Offset: at.Offset}
	err = c.scan(ctx, spans, "", reporter(nil), func(_ wire.Partition, records []wire.Record, _ bool) error {
		for _, r := range records {
			var m flow.Meta
			if _, err := envelope.Open(r.Value, &m); err != nil || m.Source != source {
				continue
			}
			if envelope.Combined(r.Value) {
				return fmt.Errorf("%w: it has been added up with others on its way, and cannot be taken out; fix the code, or repair its key with `kappa state put`", ErrHandled)
			}
			return errFound
		}
		return nil
	})
	if errors.Is(err, errFound) {
		return nil
	}
	return cmp.Or(err, fmt.Errorf("%w: %s:%d@%d is in the state already; mend what it has changed with `kappa state put` or `kappa state delete`", ErrHandled, at.Topic, at.Partition, at.Offset))
}

// Skip carries out a plan from [Client.PlanSkip]. The record is set aside when the application comes to it. It can be
// repeated. progress may be nil.
func (c *Client) Skip(ctx context.Context, plan *SkipPlan, progress func(Progress)) error {
	report := reporter(progress)
	return c.steer(ctx, plan.s, report, func(ctx context.Context, s stored) error {
		report("telling the application", 0, 0)
		if err := control.Write(ctx, c.kafka, s.App, control.Skip(plan.at)); err != nil {
			return err
		}
		offsets, err := c.kafka.GroupOffsets(ctx, s.App, false)
		stopped := s.log.Stopped(reset.Moved(s.Manifest, offsets))
		if err != nil || len(stopped) == 0 {
			return err
		}
		report("putting the offsets back", 0, 0)
		if err := reset.Stopped(ctx, c.kafka, s.App); err != nil {
			return err
		}
		return c.kafka.CommitOffsets(ctx, s.App, stopped)
	})
}
