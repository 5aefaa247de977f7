package survey

import (
	"fmt"
	"slices"
	"time"

	"github.com/kappa/kappa/internal/graph/plan"
	"github.com/kappa/kappa/internal/runtime/roster"
)

// Reason is why a task or a watermark stands still. Its values are stored in reports, and
// kappa.HoldReason explains each.
type Reason string

// The reasons.
const (
	Unknown     Reason = "not known"
	Unstarted   Reason = "not started"
	Backlog     Reason = "unread records"
	Transaction Reason = "open transaction"
	Quiet       Reason = "waiting for input"
	Awaited     Reason = "waiting for a silent partition"
	Paused      Reason = "paused"
	Idle        Reason = "idle"
	Ended       Reason = "ended"
	Lookup      Reason = "waiting for a table"
	Restoring   Reason = "restoring"
	Blocked     Reason = "blocked worker"
	Problem     Reason = "owner has a problem"
	OwnerSilent Reason = "owner is silent"
	NoOwner     Reason = "no owner"
)

// Cause is a reason with its particulars.
type Cause struct {
	Reason Reason
	// Detail is a clause for people, in lower case and without a full stop.
	Detail string
	// Instance is the task's owner, if the cause lies there.
	Instance string
}

// Stall is the tasks that stand still for one cause.
type Stall struct {
	Tasks []plan.TaskID
	Cause
}

// Stalls returns the tasks that stand still for a known cause.
func (l *Look) Stalls() (all []Stall) {
	for _, sub := range l.Manifest.Subs {
		for i := range sub.Tasks {
			id := plan.TaskID{Sub: sub.ID, Partition: i}
			cause, ok := l.stall(id)
			if !ok {
				continue
			}
			at := slices.IndexFunc(all, func(s Stall) bool { return s.Cause == cause })
			if at < 0 {
				at, all = len(all), append(all, Stall{Cause: cause})
			}
			all[at].Tasks = append(all[at].Tasks, id)
		}
	}
	return all
}

// Explained reports that each task which had work at an earlier look has since committed, has none
// left, or stands still for a known cause.
func (l *Look) Explained(earlier *Look) bool {
	for id, since := range l.standing {
		if _, known := l.stall(id); !known && !since.After(earlier.At) {
			return false
		}
	}
	return true
}

// silentAfter leaves a task's owner time to notice that it stands, and to say so.
func (l *Look) silentAfter() time.Duration {
	return ReportAfter + 3*Interval(l.Manifest, len(l.Roster.Members))
}

func (l *Look) stall(id plan.TaskID) (Cause, bool) {
	if l.Roster == nil {
		return Cause{}, false
	}
	members, name := l.Roster.Members, id.String()
	stood, hasWork := l.Standing(id)
	for _, m := range members {
		// A wait for a backlog may be left in a report after the task has moved on.
		if wait, ok := l.Reports[m.Instance].Waits[name]; ok && (hasWork || Reason(wait.Reason) != Backlog) {
			return Cause{Reason(wait.Reason), wait.Detail, m.Instance}, true
		}
	}
	if len(members) == 0 {
		return Cause{Reason: NoOwner, Detail: "no instance is running"}, true
	}
	if stood < l.silentAfter() {
		return Cause{}, false
	}
	switch owner := slices.IndexFunc(members, func(m roster.Member) bool { return slices.Contains(m.Run, id) }); {
	case !l.Roster.Stable():
		return Cause{Reason: NoOwner, Detail: "the group is rebalancing, and no instance answers for the task; a member that has died is waited for until its session ends"}, true
	case owner < 0:
		return Cause{Reason: NoOwner, Detail: "the task is assigned to no instance"}, true
	default:
		instance := members[owner].Instance
		return Cause{OwnerSilent, fmt.Sprintf("the owner, instance %s, commits nothing and reports nothing, so it has died, is frozen or "+
			"cannot reach the brokers; its tasks move when its session ends", instance), instance}, true
	}
}
