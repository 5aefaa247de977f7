package main

import (
	"github.com/kappa/kappa/examples/internal/demo"
	"github.com/kappa/kappa/processor"
)

type (
	orderChange    = processor.Record[string, order]
	customerChange = processor.Record[string, customer]
)

// changes returns a morning's changes to a shop's database.
func changes() []demo.Feed {
	return []demo.Feed{
		demo.NewFeed(customers, []customerChange{
			{Key: "c1", Value: customer{"Bakery", "Lyon"}},
			{Key: "c2", Value: customer{"Florist", "Ghent"}},
			{Key: "c3", Value: customer{"Garage", "Turin"}},
			{Key: "c1", Value: customer{"Bakery", "Nantes"}}, // it moves
		}, "c3"),
		demo.NewFeed(orders, []orderChange{
			{Key: "o1", Value: order{"c1", 1250, "new"}},
			{Key: "o2", Value: order{"c1", 400, "paid"}},
			{Key: "o3", Value: order{"c2", 9900, "paid"}},
			{Key: "o4", Value: order{"c3", 3000, "paid"}}, // its customer is deleted
			{Key: "o5", Value: order{"c1", 720, "paid"}},
			{Key: "o6", Value: order{"c2", 150, "paid"}}, // it is deleted
			{Key: "o1", Value: order{"c1", 1250, "paid"}},
			{Key: "o3", Value: order{"c2", 9900, "shipped"}},
			{Key: "o5", Value: order{"c2", 720, "paid"}}, // it goes to another customer
		}, "o6"),
	}
}
