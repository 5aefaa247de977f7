package progress

import (
	"errors"
	"fmt"

	"github.com/kappa/kappa/internal/base/eventtime"
	"github.com/kappa/kappa/internal/graph/plan"
	"github.com/kappa/kappa/internal/kafka/wire"
)

// Board is the committed marks of an application's input partitions.
type Board map[wire.Partition]Mark

// NewBoard parses a group's offsets, leaving out those that are not kappa's.
func NewBoard(offsets map[wire.Partition]wire.Offset) (Board, error) {
	b := make(Board, len(offsets))
	for p, o := range offsets {
		switch m, err := Parse(o); {
		case err == nil:
			b[p] = m
		case !errors.Is(err, ErrForeign):
			return nil, fmt.Errorf("partition %s: %w", p, err)
		}
	}
	return b, nil
}

// Mark returns a partition's mark. One that nobody has committed holds time back.
func (b Board) Mark(p wire.Partition) Mark {
	if m, ok := b[p]; ok {
		return m
	}
	return Start(-1)
}

// Offer returns what the readers of a repartition or forward topic may adopt: the lowest that
// its writers have committed.
func (b Board) Offer(p *plan.Plan, in plan.Input) Offer {
	o := Offer{Watermark: eventtime.End, Early: eventtime.End, LogWatermark: eventtime.End, Idle: in.Forward}
	watermarkID, earlyID := WatermarkID(in.Topic), EarlyID(in.Topic)
	for read, part := range p.AllInputs([]*plan.Sub{in.Writer}) {
		// A task commits all its marks together. So if they differ, it has yet to read a new partition.
		switch m := b.Mark(part); {
		case !in.Forward:
			watermark, _ := m.Time(watermarkID)
			early, _ := m.Time(earlyID)
			o.lower(watermark, early, watermark)
		case read.Node == in.Node && !read.Forward:
			early := m.Watermark
			if m.Early.Valid {
				early = m.Early.Value
			}
			o.lower(m.Watermark, early, m.LogWatermark)
			o.Idle = o.Idle && m.Idle
		}
	}
	return o
}

// Sources sums up the partitions of the user's topics in one flow.
type Sources struct {
	// IdleTarget is how far an idle partition may be raised: to the lowest
	// watermark of the active ones, or to the highest if all are idle.
	IdleTarget int64
	AllIdle    bool
	// Slowest is the lowest watermark of those with unread records, or End.
	Slowest int64
}

// Sources reads a flow's source partitions off the board.
func (b Board) Sources(p *plan.Plan, flow *plan.Flow) Sources {
	s := Sources{IdleTarget: eventtime.End, AllIdle: true, Slowest: eventtime.End}
	highest := eventtime.Unknown
	for in, part := range p.AllInputs(flow.Subs) {
		if in.Writer != nil || !in.Timed {
			continue
		}
		m := b.Mark(part)
		highest = max(highest, m.Watermark)
		if !m.Idle {
			s.IdleTarget, s.AllIdle = min(s.IdleTarget, m.Watermark), false
		}
		if m.Behind {
			s.Slowest = min(s.Slowest, m.Watermark)
		}
	}
	if s.AllIdle {
		s.IdleTarget = highest
	}
	return s
}

// Bounds is the extent of a bounded run.
type Bounds struct {
	// Ends has the offset to stop before in each partition of the user's topics.
	Ends map[wire.Partition]int64
	// Watermarks has any that a partition adopts there.
	Watermarks map[wire.Partition]int64
	// Close says that time ends with the input.
	Close bool
}

// Last returns the watermark that a partition adopts at its end.
func (b *Bounds) Last(p wire.Partition) int64 {
	switch watermark, ok := b.Watermarks[p]; {
	case b.Close:
		return eventtime.End
	case ok:
		return watermark
	default:
		return eventtime.Unknown
	}
}

// Finished reports whether a bounded run is over. highs has the high watermark
// of every repartition partition, asked for after the board was read.
//
// One look is enough, in any order and through cycles. Whatever the commits on
// the board wrote lies below highs; if those same commits have read up to highs
// and adopted each other's watermarks, nothing is left to cause another.
func (b Board) Finished(p *plan.Plan, bounds *Bounds, highs map[wire.Partition]int64) bool {
	watermarks := map[string]int64{}
	for in, part := range p.AllInputs(p.Subs) {
		m, ok := b[part]
		switch {
		case !ok || m.Busy:
			return false
		case in.Writer == nil:
			if m.Next < bounds.Ends[part] || m.Watermark < bounds.Last(part) {
				return false
			}
		case m.Next < highs[part]:
			return false
		case in.Timed:
			if part.Index == 0 {
				watermarks[in.Topic] = b.Offer(p, in).Watermark
			}
			if m.Watermark < watermarks[in.Topic] {
				return false
			}
		}
	}
	return true
}

// Bounds returns those at which the board stands.
func (b Board) Bounds() *Bounds {
	bounds := &Bounds{Ends: map[wire.Partition]int64{}, Watermarks: map[wire.Partition]int64{}}
	for p, m := range b {
		bounds.Ends[p], bounds.Watermarks[p] = m.Next, m.Watermark
	}
	return bounds
}

// SentAhead reports that some records have been forwarded before their turn.
func (b Board) SentAhead() bool {
	for _, m := range b {
		if m.SentAhead() || m.Rescaled.Until > m.Next {
			return true
		}
	}
	return false
}
