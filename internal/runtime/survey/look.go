package survey

import (
	"iter"
	"time"

	"github.com/kappa/kappa/internal/base/eventtime"
	"github.com/kappa/kappa/internal/graph/manifest"
	"github.com/kappa/kappa/internal/graph/plan"
	"github.com/kappa/kappa/internal/kafka/wire"
	"github.com/kappa/kappa/internal/runtime/control"
	"github.com/kappa/kappa/internal/runtime/roster"
	"github.com/kappa/kappa/internal/task/progress"
)

// Look is an application at one moment. With only Manifest and Board set, it knows how far time has
// come, but not why.
type Look struct {
	Manifest *manifest.Manifest
	At       time.Time
	Board    progress.Board
	// Ends has each input's last stable offset, and Lag the offsets up to there, if it has a committed one.
	Ends, Lag map[wire.Partition]int64
	// Reports has those of the members, by instance. Departed is the others that have left one behind.
	Reports  map[string]control.Report
	Departed []string
	// Roster is nil if it was not asked for.
	Roster *roster.Roster

	offsets map[wire.Partition]wire.Offset
	highs   map[wire.Partition]int64
	// standing is since when each task with work has had the offsets that it has.
	standing map[plan.TaskID]time.Time
	// pinned has the partitions that had the same open transaction at the last look.
	pinned map[wire.Partition]bool
}

// inputs yields the partitions that a sub-topology reads.
func inputs(sub manifest.Sub) iter.Seq2[manifest.Input, wire.Partition] {
	return func(yield func(manifest.Input, wire.Partition) bool) {
		for _, in := range sub.Inputs {
			for i := range in.Partitions {
				if !yield(in, wire.Partition{Topic: in.Topic, Index: i}) {
					return
				}
			}
		}
	}
}

// compare finds what has not moved since the last look.
func (l *Look) compare(last *Look) {
	l.standing, l.pinned = map[plan.TaskID]time.Time{}, map[wire.Partition]bool{}
	moved := map[plan.TaskID]bool{}
	for _, sub := range l.Manifest.Subs {
		offered := map[string]int64{}
		for _, in := range sub.Inputs {
			offered[in.Topic] = l.offered(sub, in)
		}
		for in, part := range inputs(sub) {
			id, mark := plan.TaskID{Sub: sub.ID, Partition: sub.Task(part.Index)}, l.Board.Mark(part)
			due := offered[in.Topic] > mark.Watermark && (in.Repartition || mark.Idle && !in.Patient)
			if due || mark.Next < 0 || l.Lag[part] > 0 && mark.Pause == progress.Running {
				l.standing[id] = l.At
			}
			moved[id] = moved[id] || l.offsets[part] != last.offsets[part]
			l.pinned[part] = l.open(part) && last.open(part) && l.Ends[part] == last.Ends[part]
		}
	}
	for id, since := range last.standing {
		if _, still := l.standing[id]; still && !moved[id] {
			l.standing[id] = since
		}
	}
}

// open reports that a partition has records which an open transaction keeps from being read.
func (l *Look) open(part wire.Partition) bool { return l.Ends[part] < l.highs[part] }

// Pinned reports that a partition has had one transaction open since the last look.
func (l *Look) Pinned(part wire.Partition) bool { return l.pinned[part] }

// Standing returns for how long a task has been seen to have work and to commit nothing, and
// whether it has work.
func (l *Look) Standing(id plan.TaskID) (time.Duration, bool) {
	since, ok := l.standing[id]
	if !ok {
		return 0, false
	}
	return l.At.Sub(since), true
}

func (l *Look) longestStanding() (longest time.Duration) {
	for _, since := range l.standing {
		longest = max(longest, l.At.Sub(since))
	}
	return longest
}

// offered returns the watermark that an input's partitions may adopt, once they are read to their ends
// or, in one of the user's topics, idle.
func (l *Look) offered(sub manifest.Sub, in manifest.Input) int64 {
	switch {
	case !in.Timed:
		return eventtime.Unknown
	case in.Repartition:
		return l.Board.Written(l.Manifest, sub, in)
	}
	if active, ok := l.slowestActive(sub.Flow); ok {
		return active.mark.Watermark
	}
	highest := eventtime.Unknown
	for p := range l.sources(sub.Flow) {
		highest = max(highest, p.mark.Watermark)
	}
	return highest
}
