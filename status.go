package kappa

import (
	"cmp"
	"slices"
	"time"

	"github.com/kappa/kappa/internal/base/eventtime"
	"github.com/kappa/kappa/internal/graph/flow"
	"github.com/kappa/kappa/internal/graph/plan"
	"github.com/kappa/kappa/internal/runtime/survey"
	"github.com/kappa/kappa/internal/runtime/worker"
	"github.com/kappa/kappa/internal/state/local"
	"github.com/kappa/kappa/internal/task"
	"github.com/kappa/kappa/processor"
)

// Status is a look at one instance.
type Status struct {
	// Instance is its identity in the consumer group, once it has started.
	Instance string
	// Tasks are those that it has now.
	Tasks []TaskStatus
	// Standbys are the tasks that run elsewhere and whose state it keeps a copy of.
	Standbys []StandbyStatus
	// Problems is empty while the instance is healthy.
	Problems []Problem
	// Watermarks has an entry for each node that acts on time, over all the
	// application's instances, as committed about a second ago.
	Watermarks []Watermark
	// Backfill is set while new stores or output tables are being filled from their sources' history.
	Backfill *Backfill
	// Counts is what this App has committed, over all nodes. It can fall short by
	// a commit whose outcome the App never learned.
	Counts processor.Counts
	// Nodes has the same counts by the name of the node that made them.
	Nodes map[string]processor.Counts
	// Counters has each processor.Counter by its name, over all the processors that declare it.
	Counters map[string]int64
	// Traffic has the records that passed through each node in those commits, by its name.
	Traffic map[string]Traffic
	// Commits is the number of commits that this App has made.
	Commits int64
}

// Backfill is the progress of one, over all the application's instances.
type Backfill struct {
	// Stores and Outputs are what is being filled.
	Stores  []string `json:"stores,omitempty"`
	Outputs []string `json:"outputs,omitempty"`
	// Done and Total count the offsets of their sources.
	Done  int64 `json:"done"`
	Total int64 `json:"total"`
}

// Traffic counts the records that came to a node, and those that it passed on to others. A
// source has only Out, and a sink only In. On a table's edges a record is a change of a row.
type Traffic struct{ In, Out int64 }

// TaskStatus describes one sub-topology on one partition.
type TaskStatus struct {
	// ID is the sub-topology's first input topic and the partition: "clicks/3".
	ID    string
	State TaskState
	// Inputs is empty while the task is restoring.
	Inputs []InputStatus
	// Restore is set while it reads a changelog or a snapshot.
	Restore *RestoreStatus
}

// StandbyStatus describes a copy of a task's state.
type StandbyStatus struct {
	// ID is the task's.
	ID string
	// WarmingUp says that the task will move here once the copy has caught up.
	WarmingUp bool
	// CaughtUp says that the copy is within about a second of its changelogs' ends.
	CaughtUp bool
	// Lag is the number of changelog offsets that it has yet to read, or -1 until it has
	// been restored.
	Lag int64
	// Restore is set while it is being restored.
	Restore *RestoreStatus
}

// RestoreStatus is the progress of a restore. A task restores one store after another.
type RestoreStatus struct {
	// Changelog is the topic of the store that it has come to.
	Changelog string
	// Snapshot says that the figures count a snapshot's bytes, and not the changelog's offsets.
	Snapshot    bool
	Done, Total int64
	// Rate is per second. It and Left are zero until they can be estimated.
	Rate float64
	Left time.Duration
}

// TaskState is what a task is doing.
type TaskState string

// The states of a task.
const (
	// Restoring is finding its offsets and catching up with its changelogs.
	Restoring TaskState = "restoring"
	// Running is processing records, or waiting for some.
	Running TaskState = "running"
	// Paused is waiting for slower source partitions: see [Config.MaxLead].
	Paused TaskState = "paused"
)

// InputStatus describes a partition that a task reads.
type InputStatus struct {
	// Position is the next record to be processed.
	processor.Position
	// Lag is the number of offsets from there to the last readable one, or -1 until that
	// is known. It keeps growing while the task is held up.
	Lag int64
	// Watermark is the partition's, as in [Watermark].
	Watermark time.Time
}

// Watermark says how far event time has come at a node, and why no further.
type Watermark struct {
	Node string
	// Time is the lowest watermark of the partitions that the node's tasks read for it.
	// It is zero while one of them has none, and the end of the year 9999 once a bounded
	// run has ended time.
	Time time.Time
	// HeldBy is the partition that holds it back, and its committed offset or -1.
	HeldBy processor.Position
	Reason HoldReason
	// Detail says the same for people, with the instance, node or offset concerned.
	Detail string
}

// HoldReason is why a partition's watermark is no higher.
type HoldReason string

// The reasons for a watermark to stand where it does.
const (
	// HoldUnowned means that no instance has begun to work on the partition.
	HoldUnowned HoldReason = "not started"
	// HoldBacklog means that it has unread records.
	HoldBacklog HoldReason = "unread records"
	// HoldTransaction means that its next records, or those of a table that its task looks rows
	// up in, are behind a writer's open transaction.
	HoldTransaction HoldReason = "open transaction"
	// HoldQuiet means that it is read to its end, and has not been silent for long
	// enough to be idle.
	HoldQuiet HoldReason = "waiting for input"
	// HoldAwaited means that it is idle while others have moved on. Unless its topic states an idle
	// timeout, windows stay open for two minutes of its silence.
	HoldAwaited HoldReason = "waiting for a silent partition"
	// HoldPaused means that its source has been paused, by `kappa pause`, for an export, or for the end of a backfill.
	HoldPaused HoldReason = "paused"
	// HoldIdle means that it is idle, and nothing newer has come from any other.
	HoldIdle HoldReason = "idle"
	// HoldLookup means that its task waits for records that are on their way to a table.
	HoldLookup HoldReason = "waiting for a table"
	// HoldRestoring means that its task is being restored.
	HoldRestoring HoldReason = "restoring"
	// HoldBlocked means that its task's worker has the problem [NodeBlocked].
	HoldBlocked HoldReason = "blocked worker"
	// HoldProblem means that its task stands still in an instance that has another [Problem].
	HoldProblem HoldReason = "owner has a problem"
	// HoldOwnerSilent means that its task has work, and the instance that has the task neither commits
	// nor says why. That instance has died, is frozen, or cannot reach the brokers.
	HoldOwnerSilent HoldReason = "owner is silent"
	// HoldNoOwner means that no instance has its task.
	HoldNoOwner HoldReason = "no owner"
	// HoldEnded means that time has ended.
	HoldEnded HoldReason = "ended"
	// HoldUnknown means that this instance cannot tell: it has just started, has stopped, or gets
	// no answer from the brokers.
	HoldUnknown HoldReason = "not known"
)

// Status may be called from any goroutine, before, during and after a run. It never
// waits for the brokers.
func (a *App) Status() Status {
	inner := a.instance().Status()
	s := Status{Instance: inner.ID, Nodes: map[string]processor.Counts{}, Traffic: map[string]Traffic{}, Commits: inner.Commits}
	var total flow.Counts
	named := map[string]flow.Counts{}
	for node, counts := range inner.Counts {
		sum := named[node.Name]
		for i, n := range counts {
			total[i] += n
			sum[i] += n
		}
		named[node.Name], s.Nodes[node.Name] = sum, task.Counts(sum)
		s.Traffic[node.Name] = Traffic{In: sum[flow.Received], Out: sum[flow.Sent]}
	}
	s.Counts = task.Counts(total)
	s.Counters = task.OwnCounts(a.instance().Plan().Graph.Nodes, func(n *plan.Node) flow.Counts { return inner.Counts[n] })
	for _, h := range inner.Holds {
		s.Watermarks = append(s.Watermarks, Watermark{
			Node: h.Node.Name, Time: watermarkTime(h.Watermark), Reason: HoldReason(h.Reason), Detail: cmp.Or(h.Detail, inner.Unknown),
			HeldBy: processor.Position{Topic: h.Partition.Topic, Partition: h.Partition.Index, Offset: h.Mark.Next},
		})
	}
	for _, t := range inner.Tasks {
		status := taskStatus(t, inner.Look)
		if !t.Running {
			status.Restore = restoreStatus(inner.Restores[t.ID])
		}
		s.Tasks = append(s.Tasks, status)
	}
	for _, c := range inner.Standbys {
		s.Standbys = append(s.Standbys, StandbyStatus{
			ID: c.ID.String(), WarmingUp: c.Awaited, CaughtUp: c.CaughtUp, Lag: c.Lag, Restore: restoreStatus(inner.Restores[c.ID]),
		})
	}
	if b := inner.Backfill; b != nil {
		s.Backfill = &Backfill{Stores: slices.Clone(b.Stores), Outputs: slices.Clone(b.Outputs), Done: inner.Filled.Done, Total: inner.Filled.Total}
	}
	for _, p := range inner.Problems {
		s.Problems = append(s.Problems, problem(p))
	}
	return s
}

func restoreStatus(r local.Restore) *RestoreStatus {
	if r.Changelog.Topic == "" {
		return nil
	}
	return &RestoreStatus{Changelog: r.Changelog.Topic, Snapshot: r.Snapshot, Done: r.Done, Total: r.Total, Rate: r.Rate, Left: r.Left}
}

// taskStatus takes a look, or nil, since a task that is held up fetches nothing.
func taskStatus(t worker.TaskStatus, look *survey.Look) TaskStatus {
	s := TaskStatus{ID: t.ID.String(), State: Running}
	switch {
	case !t.Running:
		s.State = Restoring
	case t.Paused:
		s.State = Paused
	}
	for _, in := range t.Inputs {
		status := InputStatus{Position: processor.Position{Topic: in.Partition.Topic, Partition: in.Partition.Index, Offset: in.Mark.Next}, Lag: -1}
		status.Watermark = watermarkTime(in.Mark.Watermark)
		if look != nil {
			in.End = max(in.End, look.Ends[in.Partition])
		}
		if in.End >= 0 {
			status.Lag = max(in.End-in.Mark.Next, 0)
		}
		s.Inputs = append(s.Inputs, status)
	}
	return s
}

func watermarkTime(watermark int64) time.Time {
	if watermark == eventtime.Unknown {
		return time.Time{}
	}
	return eventtime.Time(min(watermark, eventtime.Max))
}
