package main

import (
	"time"

	"github.com/kappa/kappa/kstream"
	"github.com/kappa/kappa/pattern"
	"github.com/kappa/kappa/serde"
	"github.com/kappa/kappa/topology"
)

// steps are the pages that lead to a sale. A visit must see them in this order.
var steps = []string{"home", "product", "cart", "paid"}

var (
	// views has the page of each view, by visitor.
	views = topology.NewTopic("views", serde.String(), serde.String())
	// reached has the number of visits that got to each step.
	reached = topology.NewTopic("reached", serde.String(), serde.Int64())
)

func page(name string) func(string) bool { return func(p string) bool { return p == name } }

// visit begins with each view of the home page, and has half an hour to get to a sale.
var visit = pattern.Begin("home", page("home")).FollowedBy("product", page("product")).
	FollowedBy("cart", page("cart")).FollowedBy("paid", page("paid")).Within(30 * time.Minute)

// funnel counts how far the visits got.
func funnel() *topology.Topology {
	t := topology.New()
	// The pattern puts the views in order. Any that is more than two minutes behind is set aside as late.
	sales, abandoned := pattern.Find(kstream.From(t, views), "visits", visit)
	taken := kstream.FlatMapValues(sales.Merge(abandoned), func(_ string, m pattern.Match[string]) []string { return steps[:len(m)] })
	step := func(_, page string) string { return page }
	kstream.GroupBy(taken, "by-step", serde.String(), step).Count("totals").To(reached)
	return t
}
