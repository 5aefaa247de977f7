package main

import (
	"fmt"
	"iter"
	"time"

	"github.com/kappa/kappa/examples/internal/events"
	"github.com/kappa/kappa/serde"
)

// tick is an amount of some goods, so many minutes after noon.
type tick struct {
	goods          string
	minute, amount int
}

var (
	prices = []tick{{"tea", 0, 310}, {"cocoa", 5, 820}, {"tea", 10, 325}}
	// The last trade arrives after the price of tea has moved on.
	trades = []tick{{"cocoa", 2, 5}, {"cocoa", 7, 1}, {"tea", 12, 40}, {"tea", 9, 15}}
)

// asEvents yields the ticks, with their amounts in the named field.
func asEvents(ticks []tick, field string) iter.Seq2[events.Event, error] {
	return func(yield func(events.Event, error) bool) {
		for _, t := range ticks {
			at := time.Date(2025, time.March, 1, 12, t.minute, 0, 0, time.UTC)
			line := fmt.Sprintf(`{"goods":%q,"time":%q,%q:%d}`, t.goods, at.Format(time.RFC3339), field, t.amount)
			if !yield(events.Event{Key: serde.Some(t.goods), At: at, Line: line}, nil) {
				return
			}
		}
	}
}
