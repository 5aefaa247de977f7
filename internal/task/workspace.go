package task

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync/atomic"

	"github.com/kappa/kappa/internal/base/usercode"
	"github.com/kappa/kappa/internal/graph/flow"
	"github.com/kappa/kappa/internal/graph/plan"
	"github.com/kappa/kappa/internal/graph/storespec"
	"github.com/kappa/kappa/internal/kafka/outbox"
	"github.com/kappa/kappa/internal/kafka/wire"
	"github.com/kappa/kappa/internal/state"
	"github.com/kappa/kappa/internal/task/progress"
	"github.com/kappa/kappa/serde"
)

// Host is the world outside a workspace.
type Host interface {
	// Context ends when the application stops.
	Context() context.Context
	// Describe returns what a writer has to know of a topic.
	Describe(topic string) (outbox.Info, error)
	// Global returns the instance's copy of a global table.
	Global(topic string) flow.Global
	// Wait backs off before another attempt at a call that asked for one. An
	// error ends the task, whatever the policy for bad records.
	Wait(node string, attempt int, cause error) error
	// Spill writes output ahead of its commit, which is the one that the next
	// [Workspace.Seal] returns, and keeps none of its memory. It is called from within
	// Step or Seal when the output has grown to twice Limits.Commit. An error ends the
	// task, whatever the policy for bad records, and the workspace with it.
	Spill(batches []wire.Batch) error
}

// Trace begins a span for a record that is about to be handled, if its headers ask for one. It returns the
// headers that its results get, and the function that ends the span. Otherwise that is nil.
type Trace func(p wire.Partition, offset int64, headers []serde.Header) ([]serde.Header, func(error))

// Limits bounds a workspace.
type Limits struct {
	// Cache is the bytes of state kept in memory.
	Cache int64
	// Commit is the bytes of output and changed state that fill a commit.
	Commit int64
	// Changed is the bytes of changed state at which a record that is still adding to them
	// stops its task. Zero means any number.
	Changed int64
	// Lead is the number of records that a task may read beyond the watermark of
	// the slowest source partition. Zero means any number.
	Lead int64
}

// Workspace is the tasks that commit together, with their output and cache. It
// belongs to one goroutine, except for [Workspace.Running] and [Workspace.Hurry].
type Workspace struct {
	// Trace may be set before the first step.
	Trace Trace

	plan   *plan.Plan
	host   Host
	limits Limits
	outbox *outbox.Outbox
	cache  *state.Cache
	tasks  []*Task
	// steps is the plan's [manifest.Manifest.Steps], once a letter has needed them.
	steps  []uint32
	seq    uint64
	broken bool
	// spilled says that the host has a part of the next commit's output.
	spilled  bool
	spillErr error
	running  atomic.Pointer[flow.Node]
	// last is the node that was running when a task last returned, or its goroutine ended.
	last    *flow.Node
	hurried atomic.Bool
}

// NewWorkspace returns a workspace with no tasks.
func NewWorkspace(p *plan.Plan, host Host, limits Limits) *Workspace {
	w := &Workspace{plan: p, host: host, limits: limits, outbox: outbox.New(host.Describe), cache: state.NewCache(limits.Cache)}
	w.outbox.SpillAbove(2*min(limits.Commit, math.MaxInt64/2), w.spill)
	if limits.Changed > 0 {
		w.cache.LimitDirty(limits.Changed, w.overflow)
	}
	return w
}

// overflow ends the running task, whatever the policy for bad records: half of the record's work is done.
func (w *Workspace) overflow() error {
	err := fmt.Errorf("one record changes more than %d MiB of state, all of which has to stay in memory until it is committed; "+
		"raise Config.Memory, or put a repartition between the step that fans out and this one", w.limits.Changed>>20)
	n := w.running.Load()
	if n == nil {
		return err
	}
	t := (*Task)(n.Task.(*environment))
	return t.fail(n, t.culprit(nil), err)
}

func (w *Workspace) spill(batches []wire.Batch) error {
	if w.spillErr != nil {
		return w.spillErr
	}
	// The time that this takes is no node's.
	defer w.running.Store(w.running.Swap(nil))
	w.spilled = true
	if err := w.host.Spill(batches); err != nil {
		w.spillErr, w.broken = fmt.Errorf("writing output ahead of its commit: %w", err), true
	}
	return w.spillErr
}

// Running names the node that the workspace's goroutine is in, if it is in one. Any
// goroutine may call it.
func (w *Workspace) Running() (id plan.TaskID, node string, ok bool) {
	n := w.running.Load()
	if n == nil {
		return id, "", false
	}
	return n.Task.(*environment).id, n.Name, true
}

func (w *Workspace) leave() { w.last = w.running.Swap(nil) }

// Hurry ends the run of records, timers or results that a task is in, after the present one. The
// rest is left for its next step. Any goroutine may call it.
func (w *Workspace) Hurry() { w.hurried.Store(true) }

// beginRun takes back a call of Hurry, so that slow work of one kind starves no other.
func (w *Workspace) beginRun() { w.hurried.Store(false) }

func (w *Workspace) mustPause() bool { return w.hurried.Load() || w.Full() }

// Exited returns the error for a goroutine that has ended in a call of one of the workspace's tasks.
func (w *Workspace) Exited() error {
	if w.last == nil {
		return usercode.ErrExited
	}
	return (*Task)(w.last.Task.(*environment)).recordError(w.last, nil, usercode.ErrExited)
}

// Close closes the tasks that are left.
func (w *Workspace) Close() (err error) {
	for len(w.tasks) > 0 {
		err = errors.Join(err, w.tasks[0].Close())
	}
	return err
}

// LimitCommits replaces Limits.Commit as the size at which the workspace is full.
func (w *Workspace) LimitCommits(bytes int64) { w.limits.Commit = bytes }

// Full reports that the next commit is as large as it should get.
func (w *Workspace) Full() bool { return w.spilled || w.commitBytes() >= w.limits.Commit }

// commitBytes is the size of the next commit. Changed rows count for a quarter while the cache
// has that much unused, which the commit may then borrow: a commit that is cut short writes
// the same busy rows again in the next.
func (w *Workspace) commitBytes() int64 {
	dirty := w.cache.Dirty()
	if dirty <= w.limits.Cache-w.cache.Size() {
		dirty /= 4
	}
	return w.outbox.Bytes() + dirty
}

// Cache returns the one that the tasks share. Its pinned rows wait for [Task.Release].
func (w *Workspace) Cache() *state.Cache { return w.cache }

// Changed reports whether there is anything to commit.
func (w *Workspace) Changed() bool {
	for _, t := range w.tasks {
		if t.changed {
			return true
		}
	}
	return w.spilled
}

// Intact reports that no error has left work half done. A task that stopped at
// a record before that had any effect is intact, so the work before it can
// still be sealed.
func (w *Workspace) Intact() bool { return !w.broken }

var errBroken = errors.New("an error has left work half done, which must not commit; begin again from the last commit")

// Commit is what has to be committed atomically.
type Commit struct {
	// Seq numbers a workspace's commits from 1.
	Seq uint64
	// Bytes is its size, as Limits.Commit counts it.
	Bytes  int64
	Output outbox.Parcel
	// Tasks has every task that did anything. Each one's marks are committed,
	// even if they are unchanged, since that is what fences its output.
	Tasks []Sealed
}

// Sealed is one task's part in a commit.
type Sealed struct {
	ID    plan.TaskID
	Marks map[wire.Partition]progress.Mark
	// Changes has an entry for each of the sub-topology's stores.
	Changes [][]state.Change
	// Counts has an entry for each of its nodes.
	Counts []flow.Counts
}

// Seal flushes every task and returns all that they have done since the last
// call. It refuses unless the workspace is intact.
func (w *Workspace) Seal(now int64) (*Commit, error) {
	if w.broken {
		return nil, errBroken
	}
	defer w.leave()
	w.seq++
	c := &Commit{Seq: w.seq, Bytes: w.commitBytes()}
	for _, t := range w.tasks {
		if !t.changed {
			continue
		}
		sealed, err := t.seal(now, w.seq)
		if err != nil {
			w.broken = true
			return nil, err
		}
		c.Tasks = append(c.Tasks, sealed)
	}
	c.Output, w.spilled = w.outbox.Take(), false
	return c, nil
}

func (t *Task) seal(now int64, seq uint64) (Sealed, error) {
	// A stop that left the task intact is the owner's to report.
	t.now, t.err = now, nil
	if err := t.advance(true); err != nil {
		return Sealed{}, err
	}
	// What was flushed may have given a node work by the wall clock.
	if slices.ContainsFunc(t.nodes, func(n *node) bool { return n.Tick != nil }) {
		t.due = min(t.due, now)
	}
	s := Sealed{ID: t.id, Marks: make(map[wire.Partition]progress.Mark, len(t.inputs))}
	for i, store := range t.stores {
		t.owner(t.sub.Stores[i]).Enter()
		changes, err := store.Seal(seq)
		if err != nil {
			return Sealed{}, cmp.Or(t.redo(err), fmt.Errorf("store %q, partition %d: %w", t.sub.Stores[i].Name, t.id.Partition, err))
		}
		s.Changes = append(s.Changes, changes)
	}
	times := t.times()
	for _, n := range t.nodes {
		s.Counts = append(s.Counts, n.Counts)
		n.Counts = flow.Counts{}
	}
	for _, in := range t.inputs {
		m := in.mark
		m.Busy, m.Times = t.busy, times
		s.Marks[in.Partition] = m
	}
	t.changed = t.busy
	return s, nil
}

// times returns those of the task's marks. Early watermarks only hasten results, so they
// are the ones to go where there is no room.
func (t *Task) times() (times []progress.Time) {
	var early []progress.Time
	for _, n := range t.nodes {
		if n.watermarkID != 0 {
			times = append(times, progress.Time{ID: n.watermarkID, Time: n.watermark})
		}
		if n.closedID != 0 {
			times = append(times, progress.Time{ID: n.closedID, Time: n.Closed.Value})
		}
		if n.earlyID != 0 && n.early > n.watermark {
			early = append(early, progress.Time{ID: n.earlyID, Time: n.early})
		}
	}
	return append(times, early[:min(len(early), plan.MaxTimes-len(times))]...)
}

// owner returns the first node that has the store, and so names its serdes.
func (t *Task) owner(store *storespec.Spec) *node {
	return t.nodes[slices.IndexFunc(t.sub.Nodes, func(n *plan.Node) bool { return slices.Contains(n.Stores, store) })]
}
