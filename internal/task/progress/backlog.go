package progress

import (
	"github.com/kappa/kappa/internal/graph/plan"
	"github.com/kappa/kappa/internal/kafka/wire"
)

// Backlog follows the input that was waiting in front of a repartition or forward topic at some
// moment. Until that has come through, the end of that topic's partition means nothing.
type Backlog struct {
	plan *plan.Plan
	// stages have yet to be seen past their ends, the one nearest to the user's topics first.
	stages []plan.Stage
	// ends are those of the first one's inputs, taken once those before it had passed theirs.
	ends   map[wire.Partition]int64
	bounds *Bounds
	// since is the moment, by the wall clock.
	since int64
}

// NewBacklog returns the backlog that is now in front of an input. bounds may be nil.
func NewBacklog(p *plan.Plan, in plan.Input, bounds *Bounds, now int64) Backlog {
	return Backlog{plan: p, stages: in.Upstream, bounds: bounds, since: now}
}

// Pending reports that some of it has not been written to the repartition yet.
func (b *Backlog) Pending() bool { return len(b.stages) > 0 }

// Hear takes in news, which is of use if it has the high watermarks of the upstream inputs.
// Once the backlog is not pending, all of it lies below that news's high watermarks.
func (b *Backlog) Hear(news *News) {
	for ; b.Pending() && news.Now >= b.since; b.stages, b.ends = b.stages[1:], nil {
		if b.ends == nil && !b.takeEnds(news) {
			return
		}
		for part, end := range b.ends {
			if m := news.Board.Mark(part); m.Next < end && (b.stages[0].Source == nil || !m.AheadWatermark.Valid || m.Ahead < end) {
				return
			}
		}
	}
}

func (b *Backlog) takeEnds(news *News) bool {
	ends := map[wire.Partition]int64{}
	for in, part := range b.plan.StageInputs(b.stages[0]) {
		end, asked := news.Highs[part]
		if !asked {
			return false
		}
		if b.bounds != nil && in.Writer == nil {
			end = b.bounds.Ends[part]
		}
		ends[part] = end
	}
	b.ends = ends
	return true
}
