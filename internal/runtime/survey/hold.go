package survey

import (
	"cmp"
	"fmt"
	"iter"

	"github.com/kappa/kappa/internal/base/eventtime"
	"github.com/kappa/kappa/internal/graph/manifest"
	"github.com/kappa/kappa/internal/graph/plan"
	"github.com/kappa/kappa/internal/kafka/wire"
	"github.com/kappa/kappa/internal/task/progress"
)

// Hold says how far time has come at a node, and why no further.
type Hold struct {
	Node manifest.Node
	// Watermark is the lowest of the input partitions that feed the node's tasks.
	Watermark int64
	// Partition holds it back, and has the given mark. Next is -1 if it has none.
	Partition wire.Partition
	Mark      progress.Mark
	Cause
}

// Holds has an entry for each node that acts on time.
func (l *Look) Holds() (all []Hold) {
	for i, n := range l.Manifest.Nodes {
		if !n.Timed {
			continue
		}
		if lowest, ok := l.slowest(l.feeding(i, nil)); ok {
			p := l.holder(lowest)
			all = append(all, Hold{n, lowest.mark.Watermark, p.part, p.mark, l.cause(p)})
		}
	}
	return all
}

// place is an input partition.
type place struct {
	sub  manifest.Sub
	in   manifest.Input
	part wire.Partition
	mark progress.Mark
}

func (p place) task() plan.TaskID {
	return plan.TaskID{Sub: p.sub.ID, Partition: p.sub.Task(p.part.Index)}
}

// holder follows a watermark upstream: across repartitions, and from an idle partition to the one that
// it follows. Under load each on the way is a little behind, so it returns the first whose task stands
// still, or else the one with most to read.
func (l *Look) holder(p place) place {
	var behind []place
	// The bound is for cycles.
	for range 2 * len(l.Manifest.Nodes) {
		if !p.in.Repartition {
			break
		}
		offered := l.Board.Written(l.Manifest, p.sub, p.in)
		if offered > p.mark.Watermark {
			behind = append(behind, p)
		}
		upstream, ok := l.slowest(l.writing(p, offered))
		if !ok {
			break
		}
		p = upstream
	}
	if active, ok := l.slowestActive(p.sub.Flow); ok && p.mark.Idle && active.mark.Watermark <= p.mark.Watermark {
		p = active
	}
	_, sourceStalled := l.stall(p.task())
	for _, q := range behind {
		if q.in.Forward && sourceStalled {
			continue // the user's own partition says more
		}
		if _, stalled := l.stall(q.task()); stalled && (len(l.Roster.Members) > 0 || l.Lag[q.part] > 0) {
			return q
		}
	}
	if !sourceStalled {
		for _, q := range behind {
			if l.Lag[q.part] > l.Lag[p.part] {
				p = q
			}
		}
	}
	return p
}

// writing yields the partitions that give a repartition or forward topic the watermark that it is offered.
func (l *Look) writing(p place, offered int64) iter.Seq[place] {
	if p.in.Forward {
		return l.places(p.sub, func(q place) bool { return !q.in.Forward && q.in.Node() == p.in.Node() })
	}
	return l.feeding(l.Manifest.Writer(p.in.Topic), func(q place) bool {
		watermark, _ := q.mark.Time(progress.WatermarkID(p.in.Topic))
		return watermark == offered
	})
}

// feeding yields the partitions that feed a node within its sub-topology, the wanted ones or all.
func (l *Look) feeding(node int, wanted func(place) bool) iter.Seq[place] {
	if node < 0 {
		return func(func(place) bool) {}
	}
	nodes := l.Manifest.Nodes
	reached, topics := map[int]bool{node: true}, map[string]bool{}
	for i := node; i >= 0; i-- {
		if reached[i] && nodes[i].Sub == nodes[node].Sub {
			topics[nodes[i].Reads] = true
			for _, in := range nodes[i].Inputs {
				reached[in] = true
			}
		}
	}
	return l.places(l.Manifest.Subs[nodes[node].Sub], func(p place) bool { return topics[p.in.Node()] && (wanted == nil || wanted(p)) })
}

func (l *Look) places(sub manifest.Sub, wanted func(place) bool) iter.Seq[place] {
	return func(yield func(place) bool) {
		for in, part := range inputs(sub) {
			if p := (place{sub, in, part, l.Board.Mark(part)}); wanted(p) && !yield(p) {
				return
			}
		}
	}
}

// sources yields the partitions of the user's topics that give a flow its time.
func (l *Look) sources(flow int) iter.Seq[place] {
	return func(yield func(place) bool) {
		for _, sub := range l.Manifest.Subs {
			for in, part := range inputs(sub) {
				if sub.Flow == flow && in.Timed && !in.Repartition && !yield(place{sub, in, part, l.Board.Mark(part)}) {
					return
				}
			}
		}
	}
}

// slowestActive returns the source that a flow's idle partitions follow, unless all are idle.
func (l *Look) slowestActive(flow int) (place, bool) {
	return l.slowest(func(yield func(place) bool) {
		for p := range l.sources(flow) {
			if !p.mark.Idle && !yield(p) {
				return
			}
		}
	})
}

// slowest returns the partition with the lowest watermark. Of several, it is the one that is most likely the cause.
func (l *Look) slowest(all iter.Seq[place]) (lowest place, found bool) {
	for p := range all {
		if !found || cmp.Or(cmp.Compare(p.mark.Watermark, lowest.mark.Watermark), l.urgency(lowest)-l.urgency(p)) < 0 {
			lowest, found = p, true
		}
	}
	return lowest, found
}

func (l *Look) urgency(p place) int {
	switch stood, _ := l.Standing(p.task()); {
	case stood >= ReportAfter || p.mark.Pause != progress.Running:
		return 4
	case l.Lag[p.part] > 0:
		return 3
	case l.open(p.part):
		return 2
	case !p.mark.Idle:
		return 1
	default:
		return 0
	}
}

func (l *Look) cause(p place) Cause {
	stall, stalled := l.stall(p.task())
	switch lag := l.Lag[p.part]; {
	case p.mark.Watermark == eventtime.End:
		return Cause{Reason: Ended, Detail: "a bounded run has ended time"}
	case p.mark.Pause == progress.Asked:
		return Cause{Reason: Paused, Detail: "its source is paused until `kappa resume`"}
	case p.mark.Pause == progress.Switching:
		return Cause{Reason: Paused, Detail: "it is paused for a moment, while a backfill ends"}
	case p.mark.Pause == progress.Exporting:
		return Cause{Reason: Paused, Detail: "it is paused while `kappa state export` reads the changelogs"}
	case l.Ends == nil:
		return Cause{Reason: Unknown}
	case stalled && stall.Reason == NoOwner && lag > 0:
		return Cause{Reason: NoOwner, Detail: "it has unread records, and " + stall.Detail}
	case stalled:
		return stall
	case p.mark.Next < 0:
		return Cause{Reason: Unstarted, Detail: "no instance has committed anything for it"}
	case lag > 0:
		return Cause{Reason: Backlog, Detail: fmt.Sprintf("it has unread records, with a lag of %d", lag)}
	case l.open(p.part):
		return Cause{Reason: Transaction, Detail: fmt.Sprintf("its records from offset %d on are behind a writer's open transaction", l.Ends[p.part])}
	case !p.mark.Idle:
		return Cause{Reason: Quiet, Detail: "it is read to its end, and waits for input"}
	case l.offered(p.sub, p.in) <= p.mark.Watermark:
		return Cause{Reason: Idle, Detail: "it is idle, and no other partition has anything newer"}
	case p.in.Patient:
		return Cause{Reason: Awaited, Detail: "it is silent, and windows stay open for up to two minutes of that, in case its producer is retrying"}
	default:
		return Cause{Reason: Quiet, Detail: "it is idle, and about to follow the other partitions"}
	}
}
