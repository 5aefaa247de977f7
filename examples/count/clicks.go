package main

import (
	"fmt"
	"iter"
	"math/rand/v2"
	"time"

	"github.com/kappa/kappa/examples/internal/events"
	"github.com/kappa/kappa/serde"
)

const clickCount = 3000

// clicks yields five minutes of ad clicks in time order, the same on every run.
func clicks() iter.Seq2[events.Event, error] {
	return func(yield func(events.Event, error) bool) {
		ads := []string{"boots", "boots", "boots", "coffee", "coffee", "tents"}
		random := rand.New(rand.NewPCG(1, 2))
		start := time.Date(2025, time.March, 1, 12, 0, 0, 0, time.UTC)
		for i := range clickCount {
			ad, at := ads[random.IntN(len(ads))], start.Add(time.Duration(i)*5*time.Minute/clickCount)
			line := fmt.Sprintf(`{"ad":%q,"time":%q}`, ad, at.Format(time.RFC3339Nano))
			if !yield(events.Event{Key: serde.Some(ad), At: at, Line: line}, nil) {
				return
			}
		}
	}
}
