package main

import (
	"time"

	"github.com/kappa/kappa/bench/internal/input"
	"github.com/kappa/kappa/bench/internal/reference"
	"github.com/kappa/kappa/bench/internal/trial"
)

// workload returns a topology's input of about n records, and its reference.
func workload(topology string, n int, commit time.Duration) trial.Work {
	w := trial.Work{Topology: topology, Commit: commit, Input: input.Clicks(n, input.FewKeys)}
	switch clicks := w.Input.Records; topology {
	case "copy":
		w.Want = reference.Copy(clicks)
	case "count":
		w.Want = reference.Count(clicks)
	case "count-many":
		w.Topology, w.Input = "count", input.Clicks(n, input.ManyKeys)
		w.Want = reference.Count(w.Input.Records)
	case "tumbling":
		w.Want = reference.Windows(clicks, time.Minute)
	case "hopping":
		w.Want = reference.Windows(clicks, 10*time.Second)
	case "session":
		w.Want = reference.Sessions(clicks)
	case "final":
		w.Input, w.Want = input.ClosedClicks(n), reference.Final(clicks)
	case "pattern":
		w.Input, w.Want = input.ClosedClicks(n), reference.Pattern(clicks)
	case "rekey":
		w.Want = reference.ByAd(n)
	case "table-join":
		w.Input = input.Lookups(n/10, n-n/10)
		w.Want = reference.TableJoin(w.Input.Records)
	case "stream-join":
		w.Input = input.Pairs(n)
		w.Want = reference.StreamJoin(w.Input.Records)
	case "q3":
		w.Input, w.Want = input.Sales(n), reference.Q3(input.SaleEvents(n))
	case "q5":
		w.Input, w.Want = input.Bids(n), reference.Q5(input.BidEvents(n))
	case "q8":
		w.Input, w.Want = input.Sales(n), reference.Q8(input.SaleEvents(n))
	}
	return w
}
