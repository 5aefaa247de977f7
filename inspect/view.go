package inspect

import (
	"cmp"
	"slices"
	"time"

	"github.com/kappa/kappa"
	"github.com/kappa/kappa/internal/graph/flow"
	"github.com/kappa/kappa/internal/graph/manifest"
	"github.com/kappa/kappa/internal/graph/plan"
	"github.com/kappa/kappa/internal/runtime/instance"
	"github.com/kappa/kappa/internal/runtime/survey"
)

// view is what the instance knows without waiting for the brokers. Times are epoch milliseconds.
type view struct {
	App      string `json:"app"`
	Instance string `json:"instance"`
	Phase    string `json:"phase"`
	Now      int64  `json:"now"`
	Lookup   bool   `json:"lookup"`
	// SetAside and DeadLetters are topics.
	SetAside    string `json:"setAside"`
	DeadLetters string `json:"deadLetters"`

	Graph *drawing `json:"graph"`
	// Nodes is in the order of the graph's.
	Nodes   []traffic `json:"nodes,omitempty"`
	Read    figure    `json:"read"`
	Written figure    `json:"written"`
	History []sample  `json:"history,omitempty"`

	// Lag is nil if it is not known, and Unknown then says why.
	Lag     *lag   `json:"lag"`
	Unknown string `json:"unknown,omitempty"`
	// Elsewhere has the other instances' problems.
	Elsewhere []problem          `json:"elsewhere,omitempty"`
	Stalls    []stall            `json:"stalls,omitempty"`
	Keys      []survey.Placement `json:"keys,omitempty"`

	// Fates counts the records of each class of incident.
	Fates      map[string]fate `json:"fates"`
	Incidents  []incident      `json:"incidents,omitempty"`
	Watermarks []watermark     `json:"watermarks,omitempty"`
	Problems   []problem       `json:"problems,omitempty"`
	Restores   []restore       `json:"restores,omitempty"`
}

// figure is a count since the start, and its rate if that is known.
type figure struct {
	Total int64    `json:"total"`
	Rate  *float64 `json:"rate"`
}

type traffic struct {
	In  figure `json:"in"`
	Out figure `json:"out"`
}

// incident is the records that one thing has happened to at one node.
type incident struct {
	figure
	What string `json:"what"`
	// Class is "late", "failed", "aside" or "other".
	Class string `json:"class"`
	Node  string `json:"node"`
	// Index is the node's in the graph, or -1 for a global table.
	Index int `json:"index"`
}

var incidentKinds = []struct {
	counter     flow.Counter
	class, what string
}{
	{flow.DeadLettered, "failed", "Sent to dead letters"},
	{flow.Skipped, "failed", "Skipped as bad"},
	{flow.Late, "late", "Late"},
	{flow.SetAside, "aside", "Set aside"},
	{flow.LateOffLog, "other", "Late, but perhaps not in a replay"},
	{flow.PartlyLate, "other", "Late for some windows"},
	{flow.Lost, "other", "Offsets lost to retention"},
	{flow.PastRetention, "other", "Stamped anew for retention"},
	{flow.Clamped, "other", "Time lowered"},
	{flow.LookupsOffLog, "other", "Looked up in an idle table"},
	{flow.NullKeys, "other", "No key"},
	{flow.NullValues, "other", "No value"},
	{flow.Unmatched, "other", "Dropped: no match"},
	{flow.Duplicates, "other", "Dropped: duplicate"},
}

type watermark struct {
	Node      string           `json:"node"`
	Time      *int64           `json:"time"`
	Topic     string           `json:"topic"`
	Partition int32            `json:"partition"`
	Reason    kappa.HoldReason `json:"reason"`
	Detail    string           `json:"detail"`
}

type problem struct {
	Kind   kappa.ProblemKind `json:"kind"`
	Since  int64             `json:"since"`
	Node   string            `json:"node"`
	Detail string            `json:"detail"`
	peer
}

// restore is a task that is not running yet, or a standby that has not caught up.
type restore struct {
	Task string `json:"task"`
	// Role is "task", "warm-up" or "standby".
	Role string `json:"role"`
	// Changelog is empty while it waits for its turn, and once it only has Lag to make up.
	Changelog string  `json:"changelog"`
	Snapshot  bool    `json:"snapshot"`
	Done      int64   `json:"done"`
	Total     int64   `json:"total"`
	Rate      float64 `json:"rate"`
	Left      int64   `json:"left"`
	Lag       int64   `json:"lag"`
}

func (h *handler) view() view {
	status, p := h.app.Status(), h.instance.Plan()
	_, live := h.instance.Live()
	v := view{App: p.App, Instance: status.Instance, Now: time.Now().UnixMilli(), Lookup: h.lookup != nil}
	v.Phase = phase(h.instance.Phase(), live, h.instance.Standing(), status.Tasks)
	if m := h.history.lastManifest(); m != nil {
		v.Graph, v.SetAside = draw(m), m.SetAside
		if i := slices.IndexFunc(m.Outputs, func(o manifest.Output) bool { return o.DeadLetters }); i >= 0 {
			v.DeadLetters = m.Outputs[i].Topic
		}
	}
	var r rates
	if v.History, r = h.history.read(); live {
		v.addRestores(status)
	} else {
		r = nil
	}
	v.addCounts(p.Graph.Nodes, h.instance.Counts(), r)
	v.Fates = fates(p.Graph.Nodes, v.Incidents)
	finding := h.instance.Finding()
	if v.Unknown = finding.Unknown; finding.Look != nil {
		v.addLook(finding.Look)
	}
	if r != nil {
		// The chart ends at the same look as the tile has.
		v.History = append(v.History, newSample(time.UnixMilli(v.Now), r, finding.Look))
	}
	for _, w := range status.Watermarks {
		mark := watermark{Node: w.Node, Topic: w.HeldBy.Topic, Partition: w.HeldBy.Partition, Reason: w.Reason, Detail: w.Detail}
		if !w.Time.IsZero() {
			mark.Time = new(w.Time.UnixMilli())
		}
		v.Watermarks = append(v.Watermarks, mark)
	}
	for _, p := range status.Problems {
		v.Problems = append(v.Problems, problem{Kind: p.Kind, Since: p.Since.UnixMilli(), Node: p.Node, Detail: p.Detail})
	}
	return v
}

func phase(p instance.Phase, live bool, s instance.Standing, tasks []kappa.TaskStatus) string {
	switch {
	case p == instance.Unstarted:
		return "unstarted"
	case p == instance.Ended:
		return "stopped"
	case !live:
		return "starting"
	case s.Leaving:
		return "draining"
	case !s.Member:
		return "joining"
	case len(tasks) < len(s.Tasks) || slices.ContainsFunc(tasks, func(t kappa.TaskStatus) bool { return t.State == kappa.Restoring }):
		return "restoring"
	default:
		return "running"
	}
}

func (v *view) addCounts(graph []*plan.Node, counts map[*plan.Node]flow.Counts, r rates) {
	of := func(c flow.Counter, nodes ...*plan.Node) (f figure) {
		var rate float64
		for _, n := range nodes {
			f.Total += counts[n][c]
			rate += r[n][c]
		}
		if r != nil {
			f.Rate = new(rounded(rate))
		}
		return f
	}
	v.Read, v.Written = of(flow.Read, graph...), of(flow.Written, graph...)
	for _, n := range graph {
		v.Nodes = append(v.Nodes, traffic{In: of(flow.Received, n), Out: of(flow.Sent, n)})
	}
	for _, kind := range incidentKinds {
		first := len(v.Incidents)
		for n, c := range counts {
			if c[kind.counter] > 0 {
				v.Incidents = append(v.Incidents, incident{figure: of(kind.counter, n), What: kind.what, Class: kind.class, Node: n.Name, Index: slices.Index(graph, n)})
			}
		}
		slices.SortFunc(v.Incidents[first:], func(a, b incident) int { return cmp.Or(a.Index-b.Index, cmp.Compare(a.Node, b.Node)) })
	}
}

// addRestores puts those that are reading first.
func (v *view) addRestores(status kappa.Status) {
	var waiting []restore
	add := func(r restore, progress *kappa.RestoreStatus) {
		if progress == nil {
			waiting = append(waiting, r)
			return
		}
		r.Changelog, r.Snapshot, r.Done, r.Total = progress.Changelog, progress.Snapshot, progress.Done, progress.Total
		r.Rate, r.Left = progress.Rate, progress.Left.Milliseconds()
		v.Restores = append(v.Restores, r)
	}
	for _, t := range status.Tasks {
		if t.State == kappa.Restoring {
			add(restore{Task: t.ID, Role: "task", Lag: -1}, t.Restore)
		}
	}
	for _, s := range status.Standbys {
		switch {
		case s.WarmingUp:
			add(restore{Task: s.ID, Role: "warm-up", Lag: s.Lag}, s.Restore)
		case !s.CaughtUp:
			add(restore{Task: s.ID, Role: "standby", Lag: s.Lag}, s.Restore)
		}
	}
	v.Restores = append(v.Restores, waiting...)
}
