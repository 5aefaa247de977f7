package progress

import (
	"github.com/kappa/kappa/internal/graph/plan"
	"github.com/kappa/kappa/internal/kafka/wire"
)

// News is one look at the application's progress, digested for its tasks. It is
// never changed once it is handed out.
type News struct {
	Board Board
	// Repartitions has each timed repartition and forward topic's watermarks.
	Repartitions map[string]Offer
	// Sources has an entry for each timed flow.
	Sources map[*plan.Flow]Sources
	// Now is the wall clock from before Highs was asked for.
	Now int64
	// Highs has high watermarks, asked for after the board was read. A task
	// learns nothing about a partition that is not in it.
	Highs map[wire.Partition]int64
}

// Offer is the watermarks that a partition may adopt. Early is at least Watermark.
type Offer struct {
	Watermark, Early int64
	// LogWatermark and Idle are as in flow.Progress. Behind a repartition, neither says more than Watermark.
	LogWatermark int64
	Idle         bool
}

func (o *Offer) lower(watermark, early, logWatermark int64) {
	o.Watermark, o.Early, o.LogWatermark = min(o.Watermark, watermark), min(o.Early, max(early, watermark)), min(o.LogWatermark, logWatermark)
}

// Moves reports whether the offer is news to an input with the given mark and early watermark.
func (o Offer) Moves(in plan.Input, m *Mark, early int64) bool {
	return o.Watermark > m.Watermark || o.Early > max(early, m.Watermark) || in.Forward && (o.LogWatermark > m.LogWatermark || o.Idle != m.Idle)
}

// Digest returns the board's news, still without Highs.
func (b Board) Digest(p *plan.Plan, now int64) *News {
	news := &News{Board: b, Repartitions: map[string]Offer{}, Sources: map[*plan.Flow]Sources{}, Now: now}
	for _, sub := range p.Subs {
		if !sub.Flow.Timed {
			continue
		}
		if _, ok := news.Sources[sub.Flow]; !ok {
			news.Sources[sub.Flow] = b.Sources(p, sub.Flow)
		}
		for _, in := range sub.Inputs {
			if in.Writer != nil && in.Timed {
				news.Repartitions[in.Topic] = b.Offer(p, in)
			}
		}
	}
	return news
}

// wallClockStep is how far the wall clock moves a watermark at a time, in
// milliseconds. Each step costs a commit.
const wallClockStep = 1000

// Offer returns what a partition may adopt once it has been read
// to its entry in Highs. For one of the user's topics, it also has to be idle.
func (n *News) Offer(flow *plan.Flow, in plan.Input) (offer Offer, ok bool) {
	if in.Writer != nil {
		offer, ok = n.Repartitions[in.Topic]
		return offer, ok
	}
	s, ok := n.Sources[flow]
	watermark := s.IdleTarget
	if timing := in.Node.Source.Timing; s.AllIdle && timing.WallClock {
		watermark = max(watermark, n.Now-n.Now%wallClockStep-timing.Delay)
	}
	return Offer{Watermark: watermark, Early: watermark}, ok && in.Timed
}
