package metrics

import (
	"strconv"
	"strings"
	"time"

	"github.com/kappa/kappa"
	"github.com/kappa/kappa/internal/graph/flow"
	"github.com/kappa/kappa/internal/graph/plan"
)

// scrape has each series once. Prometheus refuses a scrape that repeats one, and nodes may
// share a name, as two workers may share a task for the moment of a handover.
type scrape map[series]float64

type series struct {
	family *family
	labels [2]string
}

func (f *family) of(labels ...string) series {
	s := series{family: f}
	for i, label := range labels {
		s.labels[i] = strings.ToValidUTF8(label, "\uFFFD")
	}
	return s
}

func (s scrape) add(at series, n int64) { s[at] += float64(n) }

// earliest leaves out a time that is not known yet.
func (s scrape) earliest(at series, t time.Time) {
	seconds := float64(t.UnixMilli()) / 1000
	if other, ok := s[at]; !t.IsZero() && (!ok || seconds < other) {
		s[at] = seconds
	}
}

// addNodes gives the graph's nodes their series from the start, so that the first increase shows.
func (s scrape) addNodes(graph []*plan.Node, counts map[*plan.Node]flow.Counts) {
	for _, n := range graph {
		s.addNode(n, flow.Counts{})
	}
	for n, c := range counts {
		s.addNode(n, c)
	}
}

func (s scrape) addNode(n *plan.Node, c flow.Counts) {
	s.add(received.of(n.Name), c[flow.Received])
	s.add(sent.of(n.Name), c[flow.Sent])
	if n.Source != nil && n.Source.Repartition == nil {
		s.add(read.of(n.Name), c[flow.Read])
	}
	if n.Source != nil && n.Source.SkipLost {
		s.add(lost.of(n.Name), c[flow.Lost])
	}
	if n.Kind == "sink" || c[flow.Written] > 0 {
		s.add(written.of(n.Name), c[flow.Written])
	}
	for i, name := range n.Counters {
		s.add(own.of(n.Name, name), c[int(flow.Own)+i])
	}
	for counter, reason := range reasons {
		s.add(reason.family.of(n.Name, reason.label), c[counter])
	}
}

// addInstance adds the series that there always are.
func (s scrape) addInstance(status kappa.Status) {
	s.add(running.of(), 0)
	s.add(commits.of(), status.Commits)
	for _, kind := range problemKinds {
		s.add(problems.of(string(kind)), 0)
	}
	for _, p := range status.Problems {
		s.add(problems.of(string(p.Kind)), 1)
	}
	for _, state := range taskStates {
		s.add(tasks.of(string(state)), 0)
	}
	for _, state := range standbyStates {
		s.add(standbys.of(state), 0)
	}
}

// addWork adds what holds only while the App runs.
func (s scrape) addWork(status kappa.Status) {
	s.add(running.of(), 1)
	for _, w := range status.Watermarks {
		s.earliest(watermark.of(w.Node), w.Time)
	}
	for _, t := range status.Tasks {
		s.add(tasks.of(string(t.State)), 1)
		s.addRestore(t.ID, t.Restore)
		for _, in := range t.Inputs {
			partition := strconv.Itoa(int(in.Partition))
			if in.Lag >= 0 {
				s[lag.of(in.Topic, partition)] = float64(in.Lag)
			}
			s.earliest(inputWatermark.of(in.Topic, partition), in.Watermark)
		}
	}
	for _, c := range status.Standbys {
		s.add(standbys.of(standbyState(c)), 1)
		s.addRestore(c.ID, c.Restore)
		if c.Lag >= 0 {
			s[standbyLag.of(c.ID)] = float64(c.Lag)
		}
	}
}

func standbyState(c kappa.StandbyStatus) string {
	switch {
	case c.Lag < 0:
		return standbyRestoring
	case c.CaughtUp:
		return standbyCaughtUp
	default:
		return standbyBehind
	}
}

func (s scrape) addRestore(task string, r *kappa.RestoreStatus) {
	if r != nil && r.Total > 0 {
		s[restoreRatio.of(task, r.Changelog)] = min(float64(r.Done)/float64(r.Total), 1)
	}
	if r != nil && r.Left > 0 {
		s[restoreLeft.of(task, r.Changelog)] = r.Left.Seconds()
	}
}
