package main

import (
	"time"

	"github.com/kappa/kappa/kstream"
	"github.com/kappa/kappa/serde"
	"github.com/kappa/kappa/topology"
	"github.com/kappa/kappa/window"
)

// steps are the pages that lead to a sale. A visit must see them in this order.
var steps = []string{"home", "product", "cart", "paid"}

var (
	// views has the page of each view, by visitor.
	views = topology.NewTopic("views", serde.String(), serde.String())
	// reached has the number of visits that got to each step.
	reached = topology.NewTopic("reached", serde.String(), serde.Int64())
)

// depth is how many steps a visit has taken.
var depth = kstream.Aggregator[string, int64]{
	Serde: serde.Int64(),
	Add: func(n int64, page string) int64 {
		if n < int64(len(steps)) && page == steps[n] {
			n++
		}
		return n
	},
	// Views in time order only ever extend a visit, and never join two.
	Merge: func(a, b int64) int64 { return max(a, b) },
}

// funnel cuts each visitor's views into visits, and counts how far those got.
func funnel() *topology.Topology {
	t := topology.New()
	// Views arrive out of order, and depth depends on order. Any that is more than
	// two minutes behind is dropped, and counted as late.
	ordered, _ := kstream.OrderByTime(kstream.From(t, views), "in-order", 2*time.Minute)
	visits := kstream.GroupByKey(ordered).Window(window.Session(30*time.Minute, 0)).EmitFinal()
	depths := kstream.FromTable(kstream.Aggregate(visits, "visits", depth))

	taken := kstream.FlatMapValues(depths, func(_ window.Key[string], n int64) []string { return steps[:n] })
	step := func(_ window.Key[string], page string) string { return page }
	kstream.GroupBy(taken.WithValueSerde(serde.String()), "by-step", serde.String(), step).Count("totals").To(reached)
	return t
}
