package operator

import (
	"fmt"
	"slices"
	"time"

	"github.com/kappa/kappa/internal/base/eventtime"
	"github.com/kappa/kappa/internal/graph/flow"
	"github.com/kappa/kappa/internal/graph/plan"
)

// Closing completes n as a node that takes no records behind some time, and returns its rule
// without the task's node. stated is the user's grace, and assumed what is added for want of one.
func Closing(n *plan.Node, stated, assumed, lag int64) flow.Closing {
	c := flow.Closing{Grace: stated + assumed, Lag: lag, Stated: stated + lag}
	if n.Upstream(func(n *plan.Node) bool { return n.DefaultGrace }) {
		c.Stated = stated
	}
	n.Timed, n.Closes, n.Deadline = true, true, &plan.Deadline{Grace: c.Grace}
	n.Set("grace", c.Grace)
	return c
}

// ClosingWindows is [Closing] for a node whose grace is the input's disorder unless it is stated.
func ClosingWindows(n *plan.Node, grace int64, stated bool, disorder, lag int64) flow.Closing {
	if stated {
		disorder = 0
	}
	c := Closing(n, grace, disorder, lag)
	n.DefaultGrace = disorder > 0
	return c
}

// ClosingIn returns the rule for one task.
func ClosingIn(w *plan.Wiring, c flow.Closing) flow.Closing {
	c.Node = w.Node
	return c
}

// LateExit sends late records to the operator's late stream, or sets them aside if nothing reads that.
type LateExit[K, V any] struct {
	node *flow.Node
	emit flow.Emit[K, V]
	read bool
}

// NewLateExit returns the exit to the first of streams. Any others have the same records.
func NewLateExit[K, V any](w *plan.Wiring, streams ...*plan.Stream[K, V]) LateExit[K, V] {
	return LateExit[K, V]{w.Node, streams[0].Port.Emit(w), slices.ContainsFunc(streams, func(s *plan.Stream[K, V]) bool {
		return w.Plan.Graph.Consumed(s.Port)
	})}
}

// Send takes a record whose origin is past deadline, the highest that would have been in time.
func (e LateExit[K, V]) Send(k K, v V, m *flow.Meta, deadline int64) error {
	if !e.read {
		SetAsideLate(e.node, m, deadline)
		return nil
	}
	e.node.Count(flow.Late)
	countOffLog(e.node, m, deadline)
	return e.emit(k, v, m)
}

// SetAsideLate counts and keeps a record whose origin is past deadline.
func SetAsideLate(n *flow.Node, m *flow.Meta, deadline int64) {
	n.SetAside(flow.Late, LateError("the record is late", m, deadline))
	countOffLog(n, m, deadline)
}

func countOffLog(n *flow.Node, m *flow.Meta, deadline int64) {
	if m.LogOrigin <= deadline {
		n.Count(flow.LateOffLog)
	}
}

// LateError says by how much a record missed a deadline, and what would have let it in.
func LateError(what string, m *flow.Meta, deadline int64) error {
	switch over := time.Duration(min(m.Origin, eventtime.Max)-deadline) * time.Millisecond; {
	case m.Origin <= deadline:
		return fmt.Errorf("%s: its time, %s, was closed before the topology last changed; replay the input to include it", what, FormatTime(m.Time))
	case m.LogOrigin <= deadline:
		return fmt.Errorf("%s: its time is %s, and time moved on to %s while its partition was idle; raise the topic's idle timeout", what, FormatTime(m.Time), FormatTime(m.Origin))
	default:
		return fmt.Errorf("%s: its time is %s, and its partition's watermark was %s; it would take %s more of delay or grace", what, FormatTime(m.Time), FormatTime(m.Origin), over)
	}
}

// FormatTime returns a time as errors show it.
func FormatTime(t int64) string { return time.UnixMilli(t).UTC().Format(time.RFC3339Nano) }
