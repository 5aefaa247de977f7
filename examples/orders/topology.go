package main

import (
	"github.com/kappa/kappa/ktable"
	"github.com/kappa/kappa/serde"
	"github.com/kappa/kappa/topology"
)

type order struct {
	Customer string `json:"customer"`
	Cents    int64  `json:"cents"`
	Status   string `json:"status"`
}

type customer struct {
	Name string `json:"name"`
	City string `json:"city"`
}

type parcel struct {
	To    customer `json:"to"`
	Cents int64    `json:"cents"`
}

// The inputs are captured from a database: a row's new state under its primary key, or a
// tombstone when it is deleted.
var (
	orders    = topology.NewTopic("orders", serde.String(), serde.JSON[order]())
	customers = topology.NewTopic("customers", serde.String(), serde.JSON[customer]())
	// toShip has a parcel for each order that is waiting, and a tombstone once it is not.
	toShip = topology.NewTopic("to-ship", serde.String(), serde.JSON[parcel]())
)

// enrich keeps up to date the answer to
//
//	SELECT ... FROM orders JOIN customers ON customer = customers.id WHERE status = 'paid'
func enrich() *topology.Topology {
	t := topology.New()
	paid := ktable.From(t, orders, "orders").Filter(func(_ string, o order) bool { return o.Status == "paid" })
	// A change to a customer reaches all their orders, whichever partitions those are in.
	ktable.JoinForeign(paid, ktable.From(t, customers, "customers"), "with-customer",
		func(_ string, o order) (string, bool) { return o.Customer, o.Customer != "" },
		func(_ string, o order, c customer) parcel { return parcel{To: c, Cents: o.Cents} },
	).To(toShip)
	return t
}
