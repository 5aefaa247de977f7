package rescale

import (
	"slices"

	"github.com/kappa/kappa/internal/base/eventtime"
	"github.com/kappa/kappa/internal/graph/manifest"
	"github.com/kappa/kappa/internal/graph/rowkey"
	"github.com/kappa/kappa/internal/kafka/wire"
	"github.com/kappa/kappa/internal/task/progress"
)

func subOf(m *manifest.Manifest, id string) manifest.Sub {
	return m.Subs[slices.IndexFunc(m.Subs, func(s manifest.Sub) bool { return s.ID == id })]
}

// OldMarks returns one committed mark of each of a sub-topology's old tasks that has any.
func (r *Rescale) OldMarks(id string) map[int32]progress.Mark {
	sub, marks := subOf(r.From, id), map[int32]progress.Mark{}
	for _, in := range sub.Inputs {
		for _, p := range wire.Partitions(in.Topic, in.Partitions) {
			if m, ok := r.board[p]; ok {
				marks[sub.Task(p.Index)] = m
			}
		}
	}
	return marks
}

func (r *Rescale) checkMarks() error {
	for _, t := range r.Topics {
		for _, m := range r.OldMarks(t.Sub) {
			if m.Busy && t.Layout == rowkey.TaskRanking {
				return unsettled("%s was in the midst of emitting its windows", t)
			}
		}
	}
	for _, sub := range r.From.Subs {
		for _, in := range sub.Inputs {
			if in.Repartition || !r.rewritten[sub.ID] {
				continue
			}
			was, _ := r.From.ForwardOf(in)
			now, _ := r.To.ForwardOf(in)
			rehashed := was.Hash != now.Hash
			for _, p := range wire.Partitions(in.Topic, in.Partitions) {
				m := r.board.Mark(p)
				if earlier := m.Rescaled.Until > m.Next; m.SentAhead() && (earlier || rehashed) || earlier && rehashed {
					return unsettled("records of %s have been forwarded ahead of their turn", p)
				}
			}
		}
	}
	return nil
}

// Marks returns those that replace the committed ones. ends has where [Rescale.Copy] has left each partition.
func (r *Rescale) Marks(ends map[wire.Partition]int64) map[wire.Partition]progress.Mark {
	marks := map[wire.Partition]progress.Mark{}
	for _, sub := range r.To.Subs {
		if !r.rewritten[sub.ID] {
			continue
		}
		was := subOf(r.From, sub.ID)
		times := lowestTimes(r.OldMarks(sub.ID), was.Tasks)
		for i, in := range sub.Inputs {
			carried := r.lowestWatermarks(was.Inputs[i])
			for _, p := range wire.Partitions(in.Topic, in.Partitions) {
				m, committed := r.board[p]
				switch {
				case in.Repartition:
					if m = carried; in.Forward {
						m.First = ends[p]
					}
					m.Width = in.Partitions
				case !committed:
					continue
				case m.SentAhead():
					m.Rescaled = progress.Sent{Until: m.Ahead, Tasks: was.Tasks}
				}
				// Each task acts on its watermarks when it opens, which Busy makes known.
				m.Ahead, m.Records, m.Forwarded, m.Busy, m.Times = 0, 0, 0, true, times
				m.Lineage, m.Changelog, m.Stores = r.lineage+uint64(sub.Task(p.Index)), 0, 0
				marks[p] = m
			}
		}
	}
	return marks
}

// lowestWatermarks returns the mark at the start of a new partition of a repartition or forward topic.
func (r *Rescale) lowestWatermarks(was manifest.Input) progress.Mark {
	lowest := progress.Mark{Watermark: eventtime.End, LogWatermark: eventtime.End, Behind: true}
	for _, p := range wire.Partitions(was.Topic, was.Partitions) {
		m := r.board.Mark(p)
		lowest.Watermark, lowest.LogWatermark = min(lowest.Watermark, m.Watermark), min(lowest.LogWatermark, m.LogWatermark)
	}
	return lowest
}

// lowestTimes returns the lowest of each time that all of so many tasks have.
func lowestTimes(marks map[int32]progress.Mark, tasks int32) (times []progress.Time) {
	for _, t := range marks[0].Times {
		having := int32(0)
		for _, m := range marks {
			if time, ok := m.Time(t.ID); ok {
				t.Time, having = min(t.Time, time), having+1
			}
		}
		if having == tasks {
			times = append(times, t)
		}
	}
	return times
}
