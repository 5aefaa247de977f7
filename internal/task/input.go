package task

import (
	"fmt"
	"sort"

	"github.com/kappa/kappa/internal/base/eventtime"
	"github.com/kappa/kappa/internal/graph/flow"
	"github.com/kappa/kappa/internal/graph/plan"
	"github.com/kappa/kappa/internal/kafka/wire"
	"github.com/kappa/kappa/internal/task/progress"
	"github.com/kappa/kappa/serde"
)

// Input is one partition that a task reads.
type Input struct {
	Partition wire.Partition

	task    *Task
	spec    plan.Input
	node    *node
	reader  plan.Reader
	topicID uint32
	timing  plan.Timing
	mark    progress.Mark

	// records is what is left of the last Feed, and fed the position after it.
	records []wire.Record
	fed     int64
	// rest has the records after those, if there are any. failure is why it cannot give them.
	rest    wire.Supply
	failure error
	// meta is that of records[0], if decoded.
	meta    flow.Meta
	decoded bool
	// turn is the time by which that record takes its turn among the task's inputs.
	turn int64
	head handled
	// end is the last stable offset last heard of, or -1.
	end int64
	// high is the high watermark last heard of. Unlike end, it takes in open transactions.
	high int64
	// fedAt is the wall-clock time of the last Feed, or End until the next step.
	fedAt int64
	// moved says that the position is not where the last Feed left it.
	moved bool
	// backlog is what has yet to come through a repartition. What has come lies before backlogEnd.
	backlog    progress.Backlog
	backlogEnd int64
	// lookups are the tables of the task's other inputs that this one's records need.
	lookups []lookup
	// versions are the versioned tables that they are joined with.
	versions []versionLookup
	// table says that its records are a table's, and so go first on a tie.
	table bool
	// readers are the inputs that look rows up in this one's table, if that is read ahead.
	readers []*Input
	// awaitedAhead says that the lookups of other tasks may be waiting for the records that it forwards.
	awaitedAhead bool
	// after is the forward topic whose first records go before this input's, if there is one.
	after *Input
	// loadTo is the offset up to which the input goes before all others, or -1 until that is known.
	loadTo int64
	// bound is where a bounded run stops, and last the watermark that it adopts there.
	bound, last int64
	// active is the wall-clock time of the last record, or of opening.
	active int64
	// early is as in flow.Node.
	early  int64
	offers []offer
	// timed is the next record with a time of its own, if it has been looked for.
	timed struct{ offset, time int64 }
}

func newInput(t *Task, spec plan.Input, part wire.Partition, cfg Config) *Input {
	in := &Input{
		Partition: part, task: t, spec: spec, topicID: flow.TopicID(part.Topic), timing: spec.Node.Source.Timing,
		mark: cfg.Marks[part], end: -1, bound: eventtime.End, active: t.now, early: eventtime.Unknown, table: spec.Node.Source.Table,
	}
	if !spec.Forward {
		in.awaitUpstream()
	}
	if !t.sub.Forwards(spec.Node) {
		in.mark.AheadWatermark, in.mark.Rescaled = serde.Optional[int64]{}, progress.Sent{}
	} else if spec.Writer == nil && !in.mark.AheadWatermark.Valid {
		// What was read ahead has not been forwarded.
		in.mark.Ahead, in.mark.AheadWatermark = 0, serde.Some(eventtime.Unknown)
	}
	in.fed, in.head = in.mark.Next, handled{in: in, meta: &in.meta}
	if spec.Node.Source.First {
		in.loadTo = -1
	}
	if cfg.Bounds != nil && spec.Writer == nil {
		in.bound, in.last = max(cfg.Bounds.Ends[part], in.fed), cfg.Bounds.Last(part)
	}
	// A backfill must close nothing that the application it works for has open.
	if cfg.Bounds != nil || !spec.Timed || t.ws.plan.Parent != nil {
		in.timing.Idle = 0
	}
	if in.mark.Idle = in.mark.Idle && in.timing.Idle > 0; spec.Forward {
		// It is idle when the partitions of its source are.
		in.timing.Idle = 0
	}
	return in
}

// Mark returns the input's progress, committed or not.
func (in *Input) Mark() progress.Mark { return in.mark }

// End returns the last stable offset last heard of, or -1.
func (in *Input) End() int64 { return in.end }

// Position returns the offset that the next Feed starts at.
func (in *Input) Position() int64 { return in.fed }

// Moved reports, once, that the position has changed other than by a Feed. Whatever has been
// fetched for the next one is then of no use.
func (in *Input) Moved() (moved bool) {
	moved, in.moved = in.moved, false
	return moved
}

// awaitUpstream makes the input wait for all that is now on its way to its repartition, if a lookup needs that.
// A task that is alone forwards nothing.
func (in *Input) awaitUpstream() {
	if t := in.task; len(in.spec.Upstream) > 0 && (!in.spec.Forward || t.sub.Tasks > 1) {
		in.backlog, t.asking = progress.NewBacklog(t.ws.plan, in.spec, t.bounds, t.now), true
	}
}

// AwaitsUpstream reports that the input needs the high watermarks of its own partition and of all
// that its plan.Input's Upstream reads.
func (in *Input) AwaitsUpstream() bool { return in.backlog.Pending() || in.node.idleCheck.pending() }

// Hungry reports that the input is ready for another Feed.
func (in *Input) Hungry() bool {
	ahead := &in.task.ahead
	return len(in.records) == 0 && !in.Done() && in.failure == nil && (ahead.input != in || ahead.rest == nil)
}

// Done reports that the input has been fed up to its bound.
func (in *Input) Done() bool { return in.fed >= in.bound }

// Feed hands over the next committed records, which are decoded as the input comes to them. It reads them
// until it is hungry again, and keeps only their headers beyond that. next is the position after them, in a
// partition with the given last stable offset and high watermark.
func (in *Input) Feed(s wire.Supply, next, stable, high int64) {
	in.rest, in.fed, in.end, in.high, in.fedAt = s, min(next, in.bound), stable, max(in.high, high), eventtime.End
	if in.loadTo < 0 && !in.spec.Forward {
		in.loadTo = high
	}
	in.refill()
}

func (in *Input) refill() {
	records, err := in.rest.More()
	if err != nil {
		records, in.fed, in.failure = nil, in.mark.Next, fmt.Errorf("read %v at offset %d: %w", in.Partition, in.mark.Next, err)
	}
	in.records = records[:sort.Search(len(records), func(i int) bool { return records[i].Offset >= in.bound })]
	in.reader.Foresee(in.records)
}

// SkipsLost reports that the input's topic allows [Input.Skip].
func (in *Input) SkipsLost() bool { return in.spec.Node.Source.SkipLost && !in.spec.Forward }

// Skip moves a hungry input on to an offset, or to its bound if that comes first, because
// the records before it are gone. It counts the offsets passed over, and never moves back.
func (in *Input) Skip(to int64) {
	if to = min(to, in.bound); to > in.fed {
		in.node.Counts[flow.Lost] += to - in.mark.Next
		in.fed, in.mark.Next, in.task.changed = to, to, true
	}
}

// before reports whether in's decoded record goes before other's.
func (in *Input) before(other *Input) bool {
	if loading := in.loading(); loading != other.loading() {
		return loading
	}
	return in.turn < other.turn || in.turn == other.turn && in.table && !other.table
}

// loading reports that the decoded record goes before those of inputs that are not.
func (in *Input) loading() bool {
	return in.loadTo < 0 || in.records[0].Offset < in.loadTo
}

// awaited reports that records are on their way, or may be. A task does not wait here for what has yet
// to be forwarded, as that may be its own to do.
func (in *Input) awaited() bool {
	return !in.Done() && (in.end < 0 || in.fed < max(in.end, in.backlogEnd) || in.backlog.Pending() && !in.spec.Forward)
}

// peek decodes the next record that is not skipped, if there is one.
func (in *Input) peek() (bool, error) {
	if !in.decoded && len(in.records) > 0 && in.paused() {
		return in.peekPaused(), in.failure
	}
	for !in.decoded && len(in.records) > 0 {
		r := &in.records[0]
		if in.begin(); in.skipped(r) {
			if err := in.passOver(in.setSkippedAside()); err != nil {
				return false, err
			}
			continue
		}
		untimed := in.untimed(r)
		if untimed && len(in.task.inputs) > 1 {
			in.findTimed()
		}
		err := in.decode(r)
		if !untimed && in.untimed(r) {
			// Decoding has shown it to be a delete.
			continue
		}
		if in.turn = in.shownTime(r); untimed {
			in.turn = min(in.turn, in.timed.time)
		}
		if in.decoded = err == nil; in.decoded {
			in.task.current = nil
			break
		}
		in.node.Enter()
		// Decoding has no effects, and neither has a rejection that stops the task.
		if err := in.passOver(in.node.Reject(&in.meta, err)); err != nil {
			return false, err
		}
	}
	return in.decoded, in.failure
}

// passOver drops the next record, unless err says that the task ends there.
func (in *Input) passOver(err error) error {
	if in.task.current = nil; err == nil {
		in.pop()
		in.task.changed = true
	}
	return err
}

func (in *Input) decode(r *wire.Record) error {
	// The fields are set in place, since a literal would be built apart and then copied.
	m := &in.meta
	*m = flow.Meta{}
	m.Headers, m.ToPlace = r.Headers, in.task.ahead.input == in && !in.spec.Node.ReadsAhead && !in.spec.Timed
	if in.spec.Writer == nil {
		m.Source.Topic, m.Source.Partition, m.Source.Offset = in.topicID, in.Partition.Index, r.Offset
	}
	return in.reader.Decode(r, m)
}

// deliver sends the decoded record through the topology, or to the task of its key.
func (in *Input) deliver() (err error) {
	r, m, mark := &in.records[0], &in.meta, &in.mark
	moves := in.spec.Writer == nil && in.setOrigins(r, mark.Watermark, mark.LogWatermark)
	before := in.task.effects()
	in.begin()
	var endSpan func(error)
	if len(m.Headers) > 0 && in.task.ws.Trace != nil {
		var headers []serde.Header
		if headers, endSpan = in.task.ws.Trace(in.Partition, r.Offset, m.Headers); endSpan != nil {
			m.Headers, m.Traced = headers, true
		}
	}
	switch {
	case in.sentBeforeRescale(r):
	case !m.Misplaced:
		err = in.reader.Deliver(m)
	case r.Offset >= mark.Ahead:
		err = in.forward(r)
	}
	if endSpan != nil {
		endSpan(err)
	}
	if err := in.finish(err, before); err != nil {
		return err
	}
	if moves {
		mark.LogWatermark = max(mark.LogWatermark, in.turn-in.timing.Delay)
		mark.Watermark = max(mark.Watermark, mark.LogWatermark)
	}
	in.pop()
	return nil
}

// setOrigins completes a decoded record of the user's topic, given the watermarks before it. It
// reports whether the record moves them.
func (in *Input) setOrigins(r *wire.Record, watermark, logWatermark int64) bool {
	m, untimed := &in.meta, in.untimed(r)
	if untimed {
		// It is where the log has it, and so not late.
		m.Time = max(m.Time, logWatermark)
	}
	m.Origin, m.LogOrigin = max(m.Time, watermark), max(m.Time, logWatermark)
	return !m.NullValue && !untimed
}

func (in *Input) begin() {
	in.head.record = &in.records[0]
	in.task.current, in.task.counted = &in.head, in.task.counted[:0]
}

// finish ends the handling of the head record. If that failed after having an
// effect, nothing in the workspace may commit.
func (in *Input) finish(err error, effectsBefore uint64) error {
	t := in.task
	t.current = nil
	if err != nil {
		t.ws.broken = t.ws.broken || t.effects() != effectsBefore
		for _, c := range t.counted {
			*c.counter -= c.by
		}
	}
	return err
}

func (in *Input) pop() {
	if in.spec.Writer == nil {
		in.node.Counts[flow.Read]++
		in.task.read++
	}
	in.mark.Records++
	in.mark.Next, in.mark.Idle = in.records[0].Offset+1, false
	in.active = in.task.now
	in.dropHead()
}

func (in *Input) dropHead() {
	if in.records, in.decoded = in.records[1:], false; len(in.records) == 0 {
		in.refill()
	}
}
