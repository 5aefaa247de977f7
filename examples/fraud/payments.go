package main

import (
	"time"

	"github.com/kappa/kappa/examples/internal/demo"
	"github.com/kappa/kappa/processor"
)

type (
	paid      = processor.Record[string, payment]
	confirmed = processor.Record[string, string]
	rule      = processor.Record[string, int64]
)

func afterNoon(minutes int) time.Time {
	return time.Date(2025, time.March, 1, 12, minutes, 0, 0, time.UTC)
}

func pay(id string, minute int, card, category string, cents int64) paid {
	return paid{Key: id, Value: payment{Card: card, Category: category, Cents: cents}, Time: afterNoon(minute)}
}

func confirm(id string, minute int) confirmed {
	return confirmed{Key: id, Value: "app", Time: afterNoon(minute)}
}

// lunchHour returns the rules, and an hour of payments with their confirmations.
func lunchHour() []demo.Feed {
	return []demo.Feed{
		demo.NewFeed(rules, []rule{{Key: "electronics", Value: 500_00}, {Key: "gift cards", Value: 50_00}}),
		demo.NewFeed(payments, []paid{
			pay("p1", 0, "card-1", "electronics", 900_00),
			pay("p2", 1, "card-2", "gift cards", 200_00),
			pay("p3", 3, "card-2", "gift cards", 20_00), // under the limit
			pay("p4", 6, "card-2", "electronics", 1200_00),
			pay("p5", 10, "card-3", "electronics", 650_00),
			pay("p6", 20, "card-4", "groceries", 800_00),  // no rule
			pay("p7", 45, "card-2", "gift cards", 100_00), // a new case
		}),
		demo.NewFeed(confirmations, []confirmed{confirm("p1", 2), confirm("p5", 18)}), // the second is too slow
	}
}
