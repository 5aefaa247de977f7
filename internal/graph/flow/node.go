package flow

import (
	"bytes"
	"context"
	"sync/atomic"
	"time"

	"github.com/kappa/kappa/internal/state"
	"github.com/kappa/kappa/serde"
)

// Task is the task as its nodes see it.
type Task interface {
	// Context ends when the application stops.
	Context() context.Context
	// Now is the wall-clock time at the start of the current step.
	Now() int64
	// Partition is the task's partition number.
	Partition() int32
	// TopicName returns the source topic with the given [TopicID], or "".
	TopicName(id uint32) string
	// Store returns one of the task's stores and its changelog's name.
	Store(name string) (store *state.Store, changelog string)
	// Global returns the instance's copy of a global table.
	Global(topic string) Global
	// Full reports that a commit is due, so that long work should pause.
	Full() bool
	// Wait backs off before another attempt at a call that asked for one. An
	// error means that the task is ending.
	Wait(node string, attempt int, cause error) error
	// Reject reports that node could not handle a record and has changed
	// nothing. It returns nil if the record is to be passed over.
	Reject(node *Node, m *Meta, cause error) error
	// SetAside writes a record to the application's topic for those that had no effect. encode
	// gives its bytes, and is called only if the task does not have them. It may be nil.
	SetAside(node *Node, m *Meta, cause error, encode Encode) error
	// Recall makes a stored record the one being handled, so that a rejection is of that record.
	// It returns the one before, which the caller must recall when it has finished.
	Recall(*Stored) (outer *Stored)
	// Fail ends the task, and returns the error to pass up. m may be nil.
	Fail(node *Node, m *Meta, cause error) error
	// Careful reports that the task is going over records again, one of which has failed in the midst of a change of
	// state. That is only ever so if it was when the task was wired.
	Careful() bool
	// Try calls change, which applies a record to the node's stores. If the task is careful, and change passes an
	// [UpdateError] to Fail or leaves a row that cannot be stored, Try undoes it and returns that as the fault.
	Try(node *Node, change func() error) (fault, err error)
	// Count raises a counter, and takes it back if the task stops at the
	// record being handled, which the next start will meet again.
	Count(counter *int64, by int64)
	// Hold notes that the node has taken in the record being handled, in a way that neither a store
	// nor its output shows yet. The node must pass that on by the end of its Flush.
	Hold()
	// Defer lets a node finish with the record being handled after its input has moved on.
	// The node must do so by the end of its Flush.
	Defer(m *Meta) Resume
	// Pause backs off for about d before another attempt at an asynchronous call, unless ctx
	// ends first. Any goroutine may call it. An error from it must end the task.
	Pause(ctx context.Context, node string, attempt int, d time.Duration, cause error) error
	// Err returns what ended the task, if anything has.
	Err() error
}

// UpdateError is a failure of the user's code that may have left state half changed. Given to [Task.Fail], it has the
// task begin again from its last commit, and then be careful.
type UpdateError struct{ Err error }

func (e UpdateError) Error() string { return e.Err.Error() }
func (e UpdateError) Unwrap() error { return e.Err }

// PartialError says that a record has had a part of its effect at a node, so that it must not come there again.
type PartialError struct{ Err error }

func (e PartialError) Error() string { return e.Err.Error() }
func (e PartialError) Unwrap() error { return e.Err }

// Encode returns a record's key and value as bytes, where nil is a null.
type Encode func() (key, value []byte, err error)

// Stored is a record that an operator has taken out of its store.
type Stored struct {
	Meta   *Meta
	Encode Encode
}

// Resume runs fn as a part of the handling of a deferred record, so that a rejection is of that
// record. After an error nothing can commit, since the record's offset has been passed.
type Resume func(fn func() error) error

// Progress is how far time has come on an edge.
type Progress struct {
	// LogWatermark is at most what the log alone, without idleness, makes Watermark. Behind a
	// repartition the two cannot be told apart.
	Watermark, LogWatermark int64
	// Idle says that every partition that feeds the edge in this task is idle. On the table's side of an as-of join,
	// it also says that all that was written to them before the records on the other side has come through.
	Idle bool
}

// Node is one operator within one task. The operator sets the hooks it needs
// while it is wired.
type Node struct {
	Name   string
	Task   Task
	Counts Counts
	// Inputs has the progress of each of the node's inputs, as of the call to Advance.
	Inputs []Progress
	// Early is how far time would have come without the partitions that have only just turned idle.
	// Results that can be corrected may go out up to it, but nothing may close on it. It is set for
	// each call to Advance, which may lower it for the nodes behind.
	Early int64
	// Closed is the time before which the node takes no more records. It is committed with the
	// offsets, so that it does not go back when a grace period grows.
	Closed serde.Optional[int64]
	// Strict says that no record may be skipped here.
	Strict bool
	// Leads says that the node is on the way of a record that is [Meta.Bound], and Awaits that it is its end.
	Leads, Awaits bool
	// Aside is why the record that the node is handling has to be set aside, if it has to. The
	// port that brought the record sees to that, once the node has returned.
	Aside error
	// Running is where the goroutine that runs the task shows others which node it is in.
	Running *atomic.Pointer[Node]

	// Advance is called after each batch of records with the lowest watermark of
	// the node's inputs. It returns the node's own: a time below which it will
	// emit nothing more, but for the lag of its stream. An operator that stops
	// because the task is full returns done as false, and is called again after
	// the commit and before any record. Without Advance the watermark passes.
	Advance func(watermark int64) (out int64, done bool, err error)
	// Flush emits what the operator has held back for the commit. Holding says
	// whether there is any; until it is gone, the node's watermark stays put.
	Flush   func() error
	Holding func() bool
	// Tick runs what is due by the wall clock, and returns when more will be:
	// End for never.
	Tick func(now int64) (next int64, err error)
	// Put, if set, takes an operator's change to a row of the node's first store, so that it can be passed on. A nil
	// value deletes the row. It leaves to the task those that it does not handle.
	Put func(rowKey, value []byte, time int64) (handled bool, err error)
	// Forget, if set, is called before all rows of one of the user's keys are deleted from any of its stores.
	Forget func(key Forgotten, time int64) error
	// Close ends what the operator has started, and waits for it.
	Close func()

	shared map[any]any
}

// Forgotten is one of the user's keys, which in a store may be followed by so many bytes of a window.
type Forgotten struct {
	Key    []byte
	Suffix int
}

// Is reports whether a key in the store is that one.
func (f Forgotten) Is(key []byte) bool {
	return len(key) == len(f.Key)+f.Suffix && bytes.HasPrefix(key, f.Key)
}

// Enter shows that the node is running. The task and the ports call it, so an operator has to
// only after a record has gone to a port's Tail.
func (n *Node) Enter() { n.Running.Store(n) }

// Count is [Task.Count] for one of this node's counters.
func (n *Node) Count(c Counter) { n.Task.Count(&n.Counts[c], 1) }

// SetAside counts the record that the node is handling, and has it kept with its cause.
func (n *Node) SetAside(c Counter, cause error) {
	n.Count(c)
	n.Aside = cause
}

// WriteAside is [Task.SetAside] for what [Node.SetAside] has asked, if anything.
func (n *Node) WriteAside(m *Meta, encode Encode) error {
	cause := n.Aside
	if cause == nil {
		return nil
	}
	n.Aside = nil
	return n.Task.SetAside(n, m, cause, encode)
}

// Reject is [Task.Reject] for this node.
func (n *Node) Reject(m *Meta, cause error) error { return n.Task.Reject(n, m, cause) }

// Fail is [Task.Fail] for this node.
func (n *Node) Fail(m *Meta, cause error) error { return n.Task.Fail(n, m, cause) }

// Share makes the nodes see the same values through [Shared].
func Share(nodes []*Node) {
	shared := map[any]any{}
	for _, n := range nodes {
		n.shared = shared
	}
}

// Shared returns the task's one value for key, made by the first node to ask.
func Shared[T any](n *Node, key any, create func() (T, error)) (T, error) {
	if v, ok := n.shared[key].(T); ok {
		return v, nil
	}
	v, err := create()
	if err == nil {
		n.shared[key] = v
	}
	return v, err
}
