package inspect

import (
	"cmp"
	"slices"

	"github.com/kappa/kappa"
	"github.com/kappa/kappa/internal/runtime/survey"
)

const maxLaggards = 5

// lag is the application's. Total is the offsets from the committed ones to the last readable, in all
// the Partitions but the Unstarted, which have no committed offset.
type lag struct {
	Total      int64     `json:"total"`
	Partitions int       `json:"partitions"`
	Unstarted  int       `json:"unstarted"`
	Laggards   []laggard `json:"laggards,omitempty"`
}

type laggard struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	Lag       int64  `json:"lag"`
}

// peer is an instance. Address is its Config.Address.
type peer struct {
	Instance string `json:"instance,omitempty"`
	Host     string `json:"host,omitempty"`
	Address  string `json:"address,omitempty"`
}

// stall is the tasks that stand still for one cause.
type stall struct {
	Tasks  []string      `json:"tasks"`
	Reason survey.Reason `json:"reason"`
	Detail string        `json:"detail"`
	peer
}

// addLook adds what is known of the whole application.
func (v *view) addLook(look *survey.Look) {
	v.Lag, v.Keys = lagOf(look), look.Placements()
	if look.Roster == nil {
		return
	}
	peers := map[string]peer{}
	for _, m := range look.Roster.Members {
		peers[m.Instance] = peer{m.Instance, m.Host, m.Address}
		for _, p := range look.Reports[m.Instance].Problems {
			if m.Instance != v.Instance {
				v.Elsewhere = append(v.Elsewhere, problem{kappa.ProblemKind(p.Kind), p.Since.UnixMilli(), p.Node, p.Detail, peers[m.Instance]})
			}
		}
	}
	for _, s := range look.Stalls() {
		shown := stall{Reason: s.Reason, Detail: s.Detail, peer: peers[s.Instance]}
		for _, id := range s.Tasks {
			shown.Tasks = append(shown.Tasks, id.String())
		}
		v.Stalls = append(v.Stalls, shown)
	}
}

func lagOf(look *survey.Look) *lag {
	l := &lag{Partitions: len(look.Ends), Unstarted: len(look.Ends) - len(look.Lag)}
	for part, n := range look.Lag {
		if l.Total += n; n > 0 {
			l.Laggards = append(l.Laggards, laggard{part.Topic, part.Index, n})
		}
	}
	slices.SortFunc(l.Laggards, func(a, b laggard) int {
		return cmp.Or(cmp.Compare(b.Lag, a.Lag), cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Partition, b.Partition))
	})
	l.Laggards = l.Laggards[:min(len(l.Laggards), maxLaggards)]
	return l
}
