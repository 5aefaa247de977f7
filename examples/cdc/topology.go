package main

import (
	"time"

	"github.com/kappa/kappa/kstream"
	"github.com/kappa/kappa/ktable"
	"github.com/kappa/kappa/serde"
	"github.com/kappa/kappa/serde/debezium"
	"github.com/kappa/kappa/topology"
	"github.com/kappa/kappa/window"
)

type customer struct {
	Country string
}

type order struct {
	CustomerID int64
	// Total is a numeric(10,2), and so counts cents.
	Total  int64 `debezium:"scale=2"`
	Placed time.Time
}

type sale struct {
	Country string
	Cents   int64
}

// revenue is a row in ClickHouse.
type revenue struct {
	Country string `json:"country"`
	Minute  int64  `json:"minute"`
	Cents   int64  `json:"cents"`
}

// revenueByCountry adds up the orders of each minute by their customers' countries. Debezium writes the topics that begin with prefix.
func revenueByCountry(prefix, output string) *topology.Topology {
	format := debezium.JSON()
	customerRows := topology.NewTopic(prefix+".customers", debezium.Key[int64](format), debezium.Row[customer](format))
	orderRows := topology.NewTopic(prefix+".orders", debezium.Key[int64](format), debezium.Row[order](format)).
		WithEventTime(func(o order) time.Time { return o.Placed })

	t := topology.New()
	customers := ktable.From(t, customerRows, "customers")
	// Orders are only ever inserted, so each row is a sale.
	orders := kstream.KeyBy(kstream.From(t, orderRows), serde.JSON[int64](), func(_ int64, o order) int64 { return o.CustomerID })
	sales := kstream.JoinTable(orders, customers, "by-customer", func(_ int64, o order, c customer) sale { return sale{c.Country, o.Total} })
	byCountry := kstream.GroupBy(sales.WithValueSerde(serde.JSON[sale]()), "by-country", serde.String(), func(_ int64, s sale) string { return s.Country })
	sums := kstream.Sum(byCountry.Window(window.Tumbling(time.Minute)).EmitFinal(), "revenue", func(s sale) int64 { return s.Cents })
	// ClickHouse reads only values, so those have every column.
	kstream.Map(kstream.FromTable(sums), func(w window.Key[string], cents int64) (string, revenue) {
		return w.Key, revenue{w.Key, w.Start.Unix(), cents}
	}).To(topology.NewTopic(output, serde.String(), serde.JSON[revenue]()))
	return t
}
