package main

import (
	"time"

	"github.com/kappa/kappa/kstream"
	"github.com/kappa/kappa/serde"
	"github.com/kappa/kappa/topology"
	"github.com/kappa/kappa/window"
)

type Sale struct {
	Shop  string    `json:"shop"`
	Cents int64     `json:"cents"`
	At    time.Time `json:"at"`
}

var (
	sales = topology.NewTopic("sales", serde.String(), serde.JSON[Sale]()).
		WithEventTime(func(s Sale) time.Time { return s.At }).
		WithDelay(time.Minute)
	takings = topology.NewTopic("takings", serde.String(), serde.JSON[int64]()).WithWriteTimestamps()
)

func build() *topology.Topology {
	t := topology.New()
	hours := kstream.GroupByKey(kstream.From(t, sales)).Window(window.Tumbling(time.Hour))
	sums := kstream.Sum(hours, "hourly", func(s Sale) int64 { return s.Cents })
	kstream.Map(kstream.FromTable(sums), func(w window.Key[string], cents int64) (string, int64) {
		return w.Key + " " + w.Start.Format("2006-01-02 15:04"), cents
	}).To(takings)
	return t
}
