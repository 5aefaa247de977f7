package task

import (
	"github.com/kappa/kappa/internal/base/eventtime"
	"github.com/kappa/kappa/internal/graph/flow"
	"github.com/kappa/kappa/internal/graph/plan"
	"github.com/kappa/kappa/internal/kafka/wire"
	"github.com/kappa/kappa/internal/task/progress"
	"github.com/kappa/kappa/serde"
)

// maxOffers bounds the watermarks that wait for a backlog to be read. Beyond it,
// each new one replaces the last.
const maxOffers = 4096

// offer is watermarks that hold from an offset on.
type offer struct {
	progress.Offer
	offset int64
}

// clockSkew is how far a producer's clock may be ahead of the instance's and still be believed, in
// milliseconds. Within it the log alone moves the watermark, so that a replay does the same.
const clockSkew = 10_000

// shownTime returns how far the decoded record shows time to have come. That is no further than
// when it was written, however far ahead its own time is.
func (in *Input) shownTime(r *wire.Record) int64 {
	t := in.meta.Time
	if in.spec.Writer != nil || in.spec.Node.Source.ProcessingTime {
		return t
	}
	if r.Time >= 0 {
		t = min(t, r.Time)
	}
	if t > in.task.now+clockSkew {
		return in.task.now
	}
	return t
}

// untimed reports that r is a tombstone among records that have their times in their values.
func (in *Input) untimed(r *wire.Record) bool {
	return r.Value == nil && in.spec.Node.Source.UntimedNulls
}

// findTimed looks for the next record that has a time of its own. A tombstone takes its turn no later
// than that one, or a Kafka timestamp far past the values' times would hold up all that is behind it.
func (in *Input) findTimed() {
	if in.records[0].Offset < in.timed.offset {
		return
	}
	rest := in.rest.Rest()
	// A supply's error is reported when the input comes to it.
	for run := in.records; len(run) > 0; run, _ = rest.More() {
		for i := range run {
			if r := &run[i]; r.Value != nil && !in.skipped(r) && in.decode(r) == nil && r.Value != nil {
				in.timed.offset, in.timed.time = r.Offset, in.shownTime(r)
				return
			}
		}
	}
	if in.timed.offset, in.timed.time = in.fed, eventtime.End; in.awaited() {
		in.timed.time = in.mark.LogWatermark
	}
}

// progress returns the input's part in its node's.
func (in *Input) progress() flow.Progress {
	p := flow.Progress{Watermark: in.mark.Watermark, LogWatermark: in.mark.LogWatermark, Idle: in.mark.Idle && in.atEnd()}
	if in.spec.Writer != nil && !in.spec.Forward {
		p.LogWatermark = p.Watermark
	}
	return p
}

// atEnd reports that the partition has nothing left to read, not even behind an open transaction.
func (in *Input) atEnd() bool {
	return len(in.records) == 0 && !in.awaited() && (in.Done() || in.fed >= in.high) && in.task.ahead.input != in
}

func (in *Input) hear(news *progress.News) {
	high, asked := news.Highs[in.Partition]
	if !asked {
		return
	}
	if in.backlog.Pending() {
		in.backlog.Hear(news)
		if in.high, in.backlogEnd = max(in.high, high), high; in.loadTo < 0 && in.spec.Forward && !in.backlog.Pending() {
			in.loadTo = high
		}
	} else if in.awaitedAhead {
		in.high = max(in.high, high)
	}
	offered, ok := news.Offer(in.task.sub.Flow, in.spec)
	if ok && in.spec.Forward && !offered.Idle {
		in.wake()
	}
	switch n := len(in.offers); {
	case !ok || !offered.Moves(in.spec, &in.mark, in.early):
	case in.spec.Writer == nil:
		in.follow(offered.Watermark, high, news.Now)
	case n > 0 && offered == in.offers[n-1].Offer:
	case n == maxOffers:
		in.offers[n-1] = offer{offered, high}
	default:
		in.offers = append(in.offers, offer{offered, high})
	}
}

// wake ends the idleness of a forward topic at once, where it begins only when that has been read far enough.
func (in *Input) wake() {
	in.task.changed, in.mark.Idle = in.task.changed || in.mark.Idle, false
	for i := range in.offers {
		in.offers[i].Idle = false
	}
}

// follow raises an idle partition to the others' watermark, if it was found at its end after they were seen.
func (in *Input) follow(watermark, high, now int64) {
	switch {
	case !in.mark.Idle:
	case in.mark.Next < high:
		in.mark.Idle, in.high, in.task.changed = false, max(in.high, high), true
	case in.spec.Patient && now < in.active+plan.Disorder:
		// Its producer may still be retrying.
		in.early = max(in.early, watermark)
	default:
		in.mark.Watermark, in.task.changed = watermark, true
	}
}

// idleAt returns the wall-clock time at which the input will turn idle, or End.
func (in *Input) idleAt() int64 {
	if in.timing.Idle == 0 || in.mark.Idle || in.paused() || !in.atEnd() {
		return eventtime.End
	}
	return in.active + in.timing.Idle
}

// settle brings the mark up to date after a run of records.
func (in *Input) settle() {
	if in.task.ahead.input == in {
		return
	}
	m := &in.mark
	was := *m
	if len(in.records) == 0 {
		m.Next = in.fed
	}
	for len(in.offers) > 0 && in.offers[0].offset <= m.Next {
		o := in.offers[0]
		if m.Watermark, in.early, in.offers = max(m.Watermark, o.Watermark), max(in.early, o.Early), in.offers[1:]; in.spec.Forward {
			m.LogWatermark, m.Idle = max(m.LogWatermark, o.LogWatermark), o.Idle
		}
	}
	if m.Early = (serde.Optional[int64]{}); in.early > m.Watermark && in.spec.Writer == nil && in.task.sub.Forwards(in.spec.Node) {
		m.Early = serde.Some(in.early)
	}
	if m.Next >= in.bound {
		if m.Watermark = max(m.Watermark, in.last); in.last == eventtime.End {
			m.LogWatermark = eventtime.End
		}
	}
	if in.end >= 0 || in.Done() {
		m.Behind = len(in.records) > 0 || !in.Done() && in.fed < in.end
	}
	m.Idle = m.Idle && len(in.records) == 0 && in.fed >= in.high || in.idleAt() <= in.task.now
	if m.Next != was.Next || m.Watermark != was.Watermark || m.Behind != was.Behind || m.Idle != was.Idle || m.Early != was.Early || m.LogWatermark != was.LogWatermark {
		in.task.changed = true
	}
}
