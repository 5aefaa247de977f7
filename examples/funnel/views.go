package main

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/kappa/kappa/processor"
)

type view = processor.Record[string, string]

var noon = time.Date(2025, time.March, 1, 12, 0, 0, 0, time.UTC)

// shopViews returns the views of 1,000 visits by 500 visitors, the same on every run.
// 600 visits see a product, 250 the cart, and 100 pay. A view takes up to 90 s to
// arrive, so many overtake the one before.
func shopViews() []view {
	type delivery struct {
		view
		arrives time.Time
	}
	random := rand.New(rand.NewPCG(1, 2))
	var deliveries []delivery
	for visit := range 1000 {
		for i, percent := range []int{100, 60, 25, 10} {
			if visit%100 < percent {
				at := noon.Add(time.Duration(10*visit+20*i) * time.Second)
				v := view{Key: fmt.Sprint("visitor-", visit%500), Value: steps[i], Time: at}
				deliveries = append(deliveries, delivery{v, at.Add(time.Duration(random.IntN(90)) * time.Second)})
			}
		}
	}
	slices.SortStableFunc(deliveries, func(a, b delivery) int { return a.arrives.Compare(b.arrives) })
	all := make([]view, len(deliveries))
	for i, d := range deliveries {
		all[i] = d.view
	}
	return all
}
