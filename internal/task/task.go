package task

import (
	"slices"

	"github.com/kappa/kappa/internal/base/eventtime"
	"github.com/kappa/kappa/internal/graph/flow"
	"github.com/kappa/kappa/internal/graph/plan"
	"github.com/kappa/kappa/internal/state"
	"github.com/kappa/kappa/internal/task/progress"
	"github.com/kappa/kappa/internal/task/request"
)

// Task is one sub-topology on one partition.
type Task struct {
	ws     *Workspace
	id     plan.TaskID
	sub    *plan.Sub
	nodes  []*node // each after its inputs
	inputs []*Input
	// live are the inputs that may have a record in the current step.
	live   []*Input
	stores []*state.Store
	lead   lead
	ahead  ahead
	bounds *progress.Bounds
	// idleChecks are those of its nodes.
	idleChecks []*idleCheck
	// asking says that an input has begun to await its upstream.
	asking bool

	// leading is what Paused reported when the step began.
	leading bool
	// steering is never nil. redriving says that the record being handled is a letter that has been put back.
	steering  *request.Steering
	redriving bool
	// read counts the records that the step has taken from the user's topics.
	read int

	now int64
	// due is when the wall clock next gives a node work.
	due int64
	// busy says that some node has not finished with its watermark. No record is
	// taken meanwhile.
	busy bool
	// changed says that there is something to commit.
	changed bool
	// current is the record being handled, if any.
	current *handled
	// recalled is the stored record being handled within that or on its own, if any.
	recalled *flow.Stored
	// counted has the counters that it has raised.
	counted []raise
	// deferrals rises whenever a record is put off or taken up again.
	deferrals uint64
	// lastAside has the input record that each node set aside last.
	lastAside map[*flow.Node]inputOffset
	// carefulUntil is a wall-clock time, and trying the node whose change is being tracked.
	carefulUntil int64
	trying       *flow.Node
	err          error
}

// raise is what the current record has added to a counter.
type raise struct {
	counter *int64
	by      int64
}

type node struct {
	flow.Node
	inputs []*node
	stores []*state.Store
	// sources are the partitions that the node reads, if it does.
	sources []*Input
	// idleCheck is set if they feed a versioned table.
	idleCheck *idleCheck
	// These name its times in the task's marks, and are 0 for those that it does not have.
	watermarkID, earlyID, closedID uint32
	// early is as in flow.Node.
	watermark, early int64
	// logWatermark and idle are as in flow.Progress.
	logWatermark int64
	idle         bool
}

// Inputs returns the task's input partitions.
func (t *Task) Inputs() []*Input { return t.inputs }

// Busy reports that Step has work left that needs no input.
func (t *Task) Busy() bool { return t.busy }

// Asks reports, once, that the task has begun to wait for news: see [Input.AwaitsUpstream].
func (t *Task) Asks() (asks bool) {
	asks, t.asking = t.asking, false
	return asks
}

// Awaits returns the input that keeps the task from records that it has in hand, because more is on
// its way to that input's repartition. It is nil if there is none.
func (t *Task) Awaits() *Input {
	if i := slices.IndexFunc(t.inputs, (*Input).AwaitsUpstream); i >= 0 && t.HasRecords() {
		return t.inputs[i]
	}
	return nil
}

// HasRecords reports that some input has been fed records that it has not handled.
func (t *Task) HasRecords() bool {
	return slices.ContainsFunc(t.inputs, func(in *Input) bool { return len(in.records) > 0 })
}

// Due returns the wall-clock time by which Step must be called again.
func (t *Task) Due() int64 {
	due := t.due
	for _, in := range t.inputs {
		due = min(due, in.idleAt())
	}
	return due
}

// Release is [state.Store.Release] for the sub-topology's i-th store.
func (t *Task) Release(i int, committed, applied uint64) { t.stores[i].Release(committed, applied) }

// Hear tells the task how far the others are.
func (t *Task) Hear(news *progress.News) {
	if s, ok := news.Sources[t.sub.Flow]; ok {
		t.lead.hear(s.Slowest)
	}
	for _, in := range t.inputs {
		in.hear(news)
	}
	for _, c := range t.idleChecks {
		c.hear(news)
	}
}

// Step handles up to limit records, then acts on the watermarks. It stops early
// when the workspace is full or hurried, and returns the number of records taken.
func (t *Task) Step(now int64, limit int) (taken int, err error) {
	if t.err != nil {
		return 0, t.err
	}
	t.now = now
	for _, in := range t.inputs {
		in.fedAt = min(in.fedAt, now)
		in.followPause()
	}
	before := t.effects()
	defer func() {
		t.changed = t.changed || taken > 0 || t.effects() != before
		t.ws.leave()
	}()

	if t.busy {
		if err := t.advance(false); err != nil || t.busy {
			return 0, err
		}
	}
	if t.leading, t.read = t.Paused(), 0; !t.leading && t.pausable() {
		limit = int(min(int64(limit), t.ws.limits.Lead-t.lead.records()+stepSize))
	}
	if in, _, _ := t.Requested(); in != nil {
		limit = 0
	}
	t.findLive()
	t.ws.beginRun()
	for taken < limit && !t.ws.mustPause() {
		ok, err := t.take()
		if err != nil {
			return taken, err
		}
		if !ok {
			break
		}
		taken++
	}
	for _, in := range t.inputs {
		in.settle()
	}
	for _, c := range t.idleChecks {
		c.renew()
	}
	if t.pausable() {
		t.lead.note(t.watermark(), t.read)
	}
	if err := t.advance(false); err != nil {
		return taken, err
	}
	return taken, t.tick()
}

// findLive leaves out the inputs that have nothing to read. It also leaves out those that
// have to wait, unless lookups need the others to keep in step with them.
func (t *Task) findLive() {
	t.live = t.live[:0]
	for _, in := range t.inputs {
		empty := len(in.records) == 0 && !in.awaited() && in.failure == nil && t.ahead.input != in
		if waits := in.waits() && len(in.lookups) == 0 && !in.table; !empty && !waits {
			t.live = append(t.live, in)
		}
	}
}

// waits reports that the input is one of the user's topics, and is paused or in a task that is.
func (in *Input) waits() bool { return in.task.leading && in.spec.Writer == nil || in.paused() }

// take handles one record, if there is one whose turn it is.
func (t *Task) take() (bool, error) {
	if t.ahead.input != nil {
		return t.readAhead()
	}
	switch in, err := t.next(); {
	case err != nil:
		return false, err
	case in == nil || in.waits():
	case (len(in.lookups) == 0 || in.mayLookUp()) && (len(in.readers) == 0 || in.mayDelete()) && (len(in.versions) == 0 || in.mayJoin()):
		return true, in.deliver()
	}
	if t.ahead.input == nil {
		t.forwardAhead()
	}
	if t.ahead.input != nil {
		return t.readAhead()
	}
	return false, nil
}

// next returns the input with the earliest decoded head, or nil. An input with
// records that have not arrived yet is waited for, so that the order does not
// depend on which fetch returns first.
func (t *Task) next() (*Input, error) {
	var first *Input
	for _, in := range t.live {
		if in.after != nil && in.after.mark.Next < in.after.mark.First {
			continue
		}
		ok, err := in.peek()
		switch {
		case err != nil:
			return nil, err
		case !ok && in.awaited():
			return nil, nil
		case ok && (first == nil || in.before(first)):
			first = in
		}
	}
	return first, nil
}

// advance carries the watermarks through the nodes, flushing each first if asked.
func (t *Task) advance(flush bool) error {
	t.ws.beginRun()
	t.busy = false
	for _, n := range t.nodes {
		all, early := t.sourceProgress(n)
		for i, in := range n.inputs {
			n.Inputs[i] = flow.Progress{Watermark: in.watermark, LogWatermark: in.logWatermark, Idle: in.idle}
			all, early = lowest(all, n.Inputs[i]), min(early, max(in.early, in.watermark))
		}
		watermark := all.Watermark
		n.Early = early
		if flush && n.Flush != nil {
			n.Enter()
			if err := n.Flush(); err != nil {
				return t.fail(&n.Node, nil, err)
			}
		}
		if n.Advance != nil {
			n.Enter()
			out, done, err := n.Advance(watermark)
			if err != nil {
				return t.fail(&n.Node, nil, err)
			}
			if out < watermark || !done {
				// What it holds back would be missing from early results.
				n.Early = eventtime.Unknown
			}
			watermark, t.busy = out, t.busy || !done
		}
		if (watermark > n.watermark || n.Early > max(n.early, n.watermark)) && (n.Holding == nil || !n.Holding()) {
			n.watermark, n.early = max(n.watermark, watermark), max(n.early, n.Early)
			t.changed = t.changed || n.watermarkID != 0
		}
		// A node that holds its watermark back still has something to emit.
		n.logWatermark, n.idle = min(all.LogWatermark, n.watermark), all.Idle && n.watermark >= all.Watermark
	}
	return nil
}

func (t *Task) tick() error {
	t.due = eventtime.End
	for _, n := range t.nodes {
		if n.Tick != nil {
			t.ws.beginRun()
			n.Enter()
			next, err := n.Tick(t.now)
			if err != nil {
				return t.fail(&n.Node, nil, err)
			}
			t.due = min(t.due, next)
		}
	}
	return nil
}

// effects rises whenever a task of the workspace writes a record, or this one
// changes a store or defers a record.
func (t *Task) effects() uint64 {
	n := t.ws.outbox.Added() + t.deferrals
	for _, s := range t.stores {
		n += s.Writes()
	}
	return n
}

// watermark is the lowest of the user's partitions whose time matters.
func (t *Task) watermark() int64 {
	watermark := eventtime.End
	for _, in := range t.inputs {
		if in.spec.Timed && in.spec.Writer == nil {
			watermark = min(watermark, in.mark.Watermark)
		}
	}
	return watermark
}

// pausable reports whether reading ahead would pile up state, which waits for the watermarks of other
// tasks. A task that reads a repartition never pauses: it is what drains the pile.
func (t *Task) pausable() bool {
	return t.ws.limits.Lead > 0 && !t.sub.Unpaused &&
		(len(t.sub.Flow.Subs) > 1 || slices.ContainsFunc(t.inputs, func(in *Input) bool { return in.spec.Forward })) &&
		slices.ContainsFunc(t.inputs, func(in *Input) bool { return in.spec.Timed }) &&
		!slices.ContainsFunc(t.inputs, func(in *Input) bool { return in.spec.Writer != nil && !in.spec.Forward })
}

// Paused reports that the task waits for slower source partitions.
func (t *Task) Paused() bool { return t.pausable() && t.lead.records() > t.ws.limits.Lead }
