package main

import (
	"math/rand/v2"
	"time"

	"github.com/kappa/kappa/processor"
)

type request = processor.Record[string, int64]

var morning = time.Date(2025, time.March, 1, 9, 0, 0, 0, time.UTC)

// morningRequests returns half an hour of requests, the same on every run. Checkout
// is slow from 09:10 to 09:15, and one search at 09:05 takes three seconds.
func morningRequests() (all []request) {
	random := rand.New(rand.NewPCG(1, 2))
	for second := range 1800 {
		checkout, search := 90+random.Int64N(21), 35+random.Int64N(11)
		if second >= 600 && second < 900 {
			checkout += 300
		}
		if second == 300 {
			search = 3000
		}
		at := morning.Add(time.Duration(second) * time.Second)
		all = append(all, request{Key: "checkout", Value: checkout, Time: at}, request{Key: "search", Value: search, Time: at})
	}
	return all
}
