package appsim

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/kappa/kappa"
	"github.com/kappa/kappa/internal/testing/appsim/job"
)

// A drill has one fault that lasts, in an application that is otherwise healthy. What its
// instances must say and do is then known.
var drills = []struct {
	name string
	run  func(*world)
}{
	{"cut", (*world).drillCut},
	{"quota", (*world).drillQuota},
	{"slow function", (*world).drillSlowFunction},
	{"hung function", (*world).drillHungFunction},
	{"stop while stuck", (*world).drillStopWhileStuck},
}

// calm waits until nothing of earlier faults is left, and returns an instance that reads the source.
func (w *world) calm(drill string) (reader *process, partition int32) {
	w.history.note("DRILL %s", drill)
	var generation int32
	var since time.Time
	w.within(settleBound, "the group has not come to rest", func() bool {
		info, tasks := w.cluster.GroupInfo(job.ID), 0
		for _, p := range w.live() {
			for _, t := range p.app.Status().Tasks {
				if t.State != kappa.Running {
					continue
				}
				if tasks++; t.Inputs[0].Topic == job.Sales {
					reader, partition = p, t.Inputs[0].Partition
				}
			}
		}
		if info.State != "Stable" || info.Epoch != generation || len(info.Members) != len(w.hosts)-1 || len(w.running) != len(info.Members) ||
			tasks != int(w.partitions+2*w.tasks) || w.complaint() != "" || w.network.busy.Load() > 0 ||
			slices.ContainsFunc(w.running, func(p *process) bool { return !p.cancelled.IsZero() }) {
			generation, since = info.Epoch, time.Now()
		}
		return time.Since(since) > w.config.SessionTimeout
	})
	return reader, partition
}

// noticeBound is the time within which an instance must report what holds it up.
func (w *world) noticeBound() time.Duration { return w.config.SessionTimeout + 3*time.Second }

// demandProblem fails unless an instance soon reports a problem of a kind, and none of the false kinds.
func (w *world) demandProblem(p *process, want kappa.ProblemKind, node string, never ...kappa.ProblemKind) kappa.Problem {
	for end := time.Now().Add(w.noticeBound()); ; w.pass(tick) {
		w.forbidProblems(p, never...)
		problems := p.app.Status().Problems
		if i := slices.IndexFunc(problems, func(p kappa.Problem) bool { return p.Kind == want && p.Node == node }); i >= 0 {
			return problems[i]
		}
		if time.Now().After(end) {
			w.failf("a missing problem: after %v, %s does not report %q, but %+v", w.noticeBound(), p.name, want, problems)
		}
	}
}

func (w *world) forbidProblems(p *process, kinds ...kappa.ProblemKind) {
	for _, problem := range p.app.Status().Problems {
		if slices.Contains(kinds, problem.Kind) {
			w.failf("a false problem: %s reports %+v", p.name, problem)
		}
	}
}

// demandProgress fails unless each of the inputs soon has a further offset committed.
func (w *world) demandProgress(inputs []input, bound time.Duration, despite string) {
	before := w.cluster.offsets()
	for end := time.Now().Add(bound); len(inputs) > 0; w.pass(tick) {
		if time.Now().After(end) {
			w.failf("no progress: nothing was committed for %v within %v, because of %s", inputs, bound, despite)
		}
		now := w.cluster.offsets()
		inputs = slices.DeleteFunc(slices.Clone(inputs), func(in input) bool { return now[in] > before[in] })
	}
}

func (w *world) sources() (all []input) {
	for p := range w.partitions {
		all = append(all, input{job.Sales, p})
	}
	return all
}

// drillCut demands that an instance without brokers says so, and that the others take its tasks.
func (w *world) drillCut() {
	p, _ := w.calm("cut")
	w.history.fault("cut", p.name, "for good")
	for b := range brokers {
		p.cut[b].shut(forever)
	}
	w.demandProblem(p, kappa.BrokersFailing, "", kappa.NodeBlocked, kappa.StorageStalled, kappa.Throttled)
	w.demandProgress(w.sources(), 3*w.config.SessionTimeout+w.config.TransactionTimeout, "an instance that is cut off")
}

// drillQuota demands that an instance names a quota, and goes on under it.
func (w *world) drillQuota() {
	p, _ := w.calm("quota")
	w.history.fault("quota", p.name, "for good")
	p.quota.Store(w.config.SessionTimeout.Milliseconds() / 4)
	p.throttled.shut(forever)
	w.demandProblem(p, kappa.Throttled, "", kappa.NodeBlocked, kappa.StorageStalled, kappa.BrokersFailing)
	w.demandProgress(w.sources(), 4*w.config.SessionTimeout, "a quota")
}

// drillSlowFunction demands regular commits, and no blame, from a function that turns slow under a backlog.
func (w *world) drillSlowFunction() {
	p, partition := w.calm("slow function")
	backlog := slices.Repeat([]int32{partition}, 100)
	w.sell(backlog...)
	w.pass(feedEvery)
	delay := w.config.SessionTimeout / 10
	w.history.fault("slow function", p.name, "for good", delay)
	p.delay.Store(int64(delay))
	p.slow.shut(forever)
	w.sell(backlog...)
	for range 3 {
		// Each of the worker's tasks may have a turn before the commit.
		w.demandProgress([]input{{job.Sales, partition}}, 30*delay, "a slow function")
		w.forbidProblems(p, kappa.NodeBlocked, kappa.BrokersFailing, kappa.StorageStalled)
	}
}

// hang makes a call hang for good, and demands that its instance names the node.
func (w *world) hang(p *process) (task string) {
	w.history.fault("hung function", p.name, "for good")
	p.hung.shut(forever)
	p.toHang.Store(new(job.First))
	return w.demandProblem(p, kappa.NodeBlocked, job.First, kappa.BrokersFailing, kappa.StorageStalled, kappa.Throttled).Task
}

// drillHungFunction demands that a hung call holds up no task but its own, also when a rebalance follows.
func (w *world) drillHungFunction() {
	p, _ := w.calm("hung function")
	task := w.hang(p)
	w.history.fault("newcomer")
	w.spare().off.open()
	w.pass(w.config.SessionTimeout + 2*time.Second)
	others := slices.DeleteFunc(slices.Collect(maps.Keys(w.cluster.offsets())), func(in input) bool {
		return fmt.Sprintf("%s/%d", in.topic, in.partition) == task || !w.getsRecords(in)
	})
	w.demandProgress(others, 4*w.config.SessionTimeout+10*time.Second, "a hung call in "+task)

	// Once the call returns, the node is not to blame for a wait further on.
	for b := range brokers {
		p.cut[b].shut(forever)
	}
	p.hung.open()
	w.checkBlame()
}

// drillStopWhileStuck demands that Run returns although a function or the disk does not.
func (w *world) drillStopWhileStuck() {
	p, _ := w.calm("stop while stuck")
	if w.oneIn(2) {
		w.hang(p)
	} else {
		w.history.fault("stalled disk", p.name, "for good")
		p.host.disk.stalled.shut(forever)
		w.pass(3 * feedEvery)
	}
	w.history.fault("stop", p.name)
	p.host.off.shut(forever)
	// The supervisor holds it to the bound.
	for p.stop(); !isClosed(p.done); {
		w.step()
	}
}
