package task

import (
	"github.com/kappa/kappa/internal/graph/flow"
	"github.com/kappa/kappa/internal/graph/plan"
	"github.com/kappa/kappa/processor"
)

// Counts converts a node's counters for the user.
func Counts(c flow.Counts) processor.Counts {
	return processor.Counts{
		Read: c[flow.Read], Written: c[flow.Written],
		NullKeys: c[flow.NullKeys], NullValues: c[flow.NullValues],
		Late: c[flow.Late], LateOffLog: c[flow.LateOffLog], PartlyLate: c[flow.PartlyLate],
		Skipped: c[flow.Skipped], DeadLettered: c[flow.DeadLettered],
		Clamped: c[flow.Clamped], Duplicates: c[flow.Duplicates], PastRetention: c[flow.PastRetention],
		Unmatched: c[flow.Unmatched], LookupsOffLog: c[flow.LookupsOffLog], Misplaced: c[flow.Misplaced],
		SetAside: c[flow.SetAside], Lost: c[flow.Lost],
	}
}

// OwnCounts adds up the counters that processors have declared, by their names.
func OwnCounts(graph []*plan.Node, counts func(*plan.Node) flow.Counts) map[string]int64 {
	totals := map[string]int64{}
	for _, n := range graph {
		for i, name := range n.Counters {
			totals[name] += counts(n)[int(flow.Own)+i]
		}
	}
	return totals
}
