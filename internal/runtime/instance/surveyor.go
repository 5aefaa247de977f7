package instance

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/kappa/kappa/internal/base/retry"
	"github.com/kappa/kappa/internal/graph/plan"
	"github.com/kappa/kappa/internal/kafka/wire"
	"github.com/kappa/kappa/internal/runtime/control"
	"github.com/kappa/kappa/internal/runtime/survey"
	"github.com/kappa/kappa/internal/runtime/worker"
)

const (
	lookTimeout = 4 * time.Second
	// rewordAfter is how long a report stands when only its details have changed.
	rewordAfter = 5 * time.Minute
	// hourlyReports is how many an instance writes before it leaves the harmless waits in them. Tasks that
	// commit rarely would otherwise fill the control topic, which every start reads.
	hourlyReports = 30
)

// Finding is an instance's latest look at its application. It is never changed.
type Finding struct {
	// Look is nil if there is none, and Unknown then says why.
	Look    *survey.Look
	Unknown string
	Holds   []survey.Hold
}

// surveyor keeps looking at the application, and tells the others what holds this instance up.
// Processing does not depend on it, so it never fails.
type surveyor struct {
	in      *Instance
	running *running
	finding atomic.Pointer[Finding]
	// reported has the times at which it wrote its report in the last hour.
	reported []time.Time
}

func newSurveyor(in *Instance, c *running) *surveyor {
	s := &surveyor{in: in, running: c}
	s.finding.Store(&Finding{Unknown: "the brokers have not been asked yet"})
	return s
}

func (s *surveyor) run(ctx context.Context) error {
	defer s.finding.Store(&Finding{Unknown: "this instance has stopped"})
	live, ok := s.in.Live()
	if !ok {
		return nil
	}
	series := survey.New(live.Client, live.Manifest, s.in.plan.InputPartitions())
	for retry.Sleep(ctx, survey.Interval(live.Manifest, s.running.membership.standing().members)) == nil {
		s.look(ctx, live, series)
	}
	return nil
}

func (s *surveyor) look(ctx context.Context, live Live, series *survey.Survey) {
	ctx, cancel := context.WithTimeout(ctx, lookTimeout)
	defer cancel()
	look, err := series.Look(ctx)
	if err != nil {
		s.finding.Store(&Finding{Unknown: fmt.Sprintf("the brokers gave no answer: %v", err)})
		return
	}
	s.finding.Store(&Finding{Look: look, Holds: look.Holds()})
	// The others would delete the report of an instance that is not in the group.
	if !s.running.membership.standing().outside.IsZero() {
		return
	}
	var records []control.Record
	for _, instance := range look.Departed {
		records = append(records, control.Report{}.Record(instance))
	}
	if report := s.report(look); s.revise(report, look.Reports[live.ID], look.At) {
		records = append(records, report.Record(live.ID))
	}
	if len(records) == 0 {
		return
	}
	if err := control.Write(ctx, live.Client, live.Manifest.App, records...); err != nil {
		s.in.log.Debug("cannot tell the other instances what holds this one up", "cause", err)
	}
}

// revise reports whether a report should replace the stored one. It may add waits to it.
func (s *surveyor) revise(report, stored control.Report, now time.Time) bool {
	s.reported = slices.DeleteFunc(s.reported, func(t time.Time) bool { return now.Sub(t) > time.Hour })
	if len(s.reported) >= hourlyReports {
		for task, wait := range stored.Waits {
			if _, ok := report.Waits[task]; !ok && wait.Reason == string(survey.Backlog) {
				report.Waits[task] = wait
			}
		}
	}
	words := len(s.reported) == 0 || now.Sub(s.reported[len(s.reported)-1]) > rewordAfter
	if alike(report, stored, words) {
		return false
	}
	s.reported = append(s.reported, now)
	return true
}

// alike reports whether two reports name the same causes, and if asked, in the same words.
func alike(a, b control.Report, words bool) bool {
	return slices.EqualFunc(a.Problems, b.Problems, func(p, q control.Problem) bool {
		return p.Kind == q.Kind && p.Node == q.Node && (!words || p.Detail == q.Detail)
	}) && maps.EqualFunc(a.Waits, b.Waits, func(v, w control.Wait) bool {
		return v.Reason == w.Reason && (!words || v.Detail == w.Detail)
	})
}

// report has a wait for each of the instance's tasks that stands still, whatever the cause. That is
// how the others know that it lives.
func (s *surveyor) report(look *survey.Look) control.Report {
	status, r := s.in.Status(), control.Report{Waits: map[string]control.Wait{}}
	for _, p := range status.Problems {
		r.Problems = append(r.Problems, control.Problem{Kind: string(p.Kind), Since: p.Since, Node: p.Node, Detail: p.Detail})
	}
	waits := func(id plan.TaskID, reason survey.Reason, detail string) {
		r.Waits[id.String()] = control.Wait{Reason: string(reason), Detail: detail}
	}
	stands := func(id plan.TaskID) bool {
		stood, _ := look.Standing(id)
		return stood >= survey.ReportAfter
	}
	for _, id := range s.in.Standing().Tasks {
		if stands(id) {
			waits(id, survey.Unstarted, fmt.Sprintf("instance %s has been given the task, and no worker has taken it up yet", status.ID))
		}
	}
	for _, w := range s.running.workers {
		vitals := w.Health()
		blocked := slices.IndexFunc(status.Problems, func(p Problem) bool { return p.Node != "" && vitals.Node != "" && p.Task == vitals.Task })
		for _, t := range w.Status() {
			if blocked >= 0 {
				// Even a task with nothing to read is held up, since it cannot turn idle.
				r.Waits[t.ID.String()] = blame(status.ID, status.Problems[blocked])
			} else if stands(t.ID) {
				reason, detail := s.diagnose(look, status, t, vitals.Node)
				waits(t.ID, reason, detail)
			}
		}
	}
	// A task stays blocked when its worker has gone on without it.
	for _, p := range status.Problems {
		if p.Node != "" {
			r.Waits[p.Task.String()] = blame(status.ID, p)
		}
	}
	return r
}

func blame(instance string, p Problem) control.Wait {
	if p.Kind == Blocked {
		return control.Wait{Reason: string(survey.Blocked), Detail: fmt.Sprintf("a worker of instance %s is blocked: %s", instance, p.Detail)}
	}
	return control.Wait{Reason: string(survey.Problem), Detail: fmt.Sprintf("instance %s has a problem: %s", instance, p.Detail)}
}

// diagnose says why a task stands still. node is the one that its worker is in, if any.
func (s *surveyor) diagnose(look *survey.Look, status Status, t worker.TaskStatus, node string) (survey.Reason, string) {
	// The problems that are left out may be another task's. Those of this one are found below.
	if i := slices.IndexFunc(status.Problems, func(p Problem) bool {
		return p.Node == "" && p.Kind != Upstream && (p.Kind != Transaction || !t.Running)
	}); i >= 0 {
		wait := blame(status.ID, status.Problems[i])
		return survey.Reason(wait.Reason), wait.Detail
	}
	switch part, hidden := s.hidden(look, t); {
	case !t.Running && node == "":
		return survey.Restoring, fmt.Sprintf("instance %s is restoring the task", status.ID)
	case hidden:
		return survey.Transaction, fmt.Sprintf("the task needs the records of %s from offset %d on, which are behind a writer's open transaction", part, look.Ends[part])
	case t.AwaitsUpstream:
		return survey.Lookup, "a lookup waits for the records that are on their way to its table from other tasks"
	case t.Paused:
		return survey.Backlog, "the task is paused until slower partitions have caught up, as Config.MaxLead asks"
	case node != "":
		return survey.Backlog, fmt.Sprintf("the task has work, and its worker in instance %s is busy in node %q", status.ID, node)
	default:
		return survey.Backlog, fmt.Sprintf("the task has work, and instance %s has not committed any of it yet", status.ID)
	}
}

// hidden returns an input that a task cannot go on without, and whose records are behind an open transaction.
func (s *surveyor) hidden(look *survey.Look, t worker.TaskStatus) (wire.Partition, bool) {
	sub := s.in.plan.Sub(t.ID.Sub)
	for _, in := range t.Inputs {
		needed := slices.ContainsFunc(sub.Inputs, func(spec plan.Input) bool {
			return spec.Topic == in.Partition.Topic && (sub.LooksUp(spec) || spec.Writer != nil && in.Mark.Next >= look.Ends[in.Partition])
		})
		if needed && look.Pinned(in.Partition) {
			return in.Partition, true
		}
	}
	return wire.Partition{}, false
}
