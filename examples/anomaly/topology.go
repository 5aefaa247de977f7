package main

import (
	"time"

	"github.com/kappa/kappa/kstream"
	"github.com/kappa/kappa/serde"
	"github.com/kappa/kappa/topology"
	"github.com/kappa/kappa/window"
)

var (
	fiveMinutes = window.Hopping(5*time.Minute, 30*time.Second)
	averageKeys = window.KeySerde(fiveMinutes, serde.String())

	// latencies has each request's milliseconds, by service.
	latencies = topology.NewTopic("latencies", serde.String(), serde.Int64()).WithDelay(10 * time.Second)
	averages  = topology.NewTopic("averages", averageKeys, serde.Float64())
	alerts    = topology.NewTopic("alerts", serde.String(), serde.JSON[alert]())
)

// watchLatency averages each service's last five minutes every 30 seconds, and
// alerts when that average leaves its usual level.
func watchLatency() *topology.Topology {
	t := topology.New()
	// An alert cannot be taken back, so it must come from final results.
	windows := kstream.GroupByKey(kstream.From(t, latencies)).Window(fiveMinutes).EmitFinal()
	means := kstream.Mean(windows, "mean", func(ms int64) int64 { return ms })
	means.To(averages)

	// A window's result is already in its service's partition, and is never late.
	service := func(w window.Key[string], _ float64) string { return w.Key }
	byService := kstream.KeyBy(kstream.FromTable(means), serde.String(), service).AssumePartitioned()
	ordered, _ := kstream.OrderByTime(byService, "in-order", 0)
	kstream.ProcessValues(ordered, "detect", detect, levels).To(alerts)
	return t
}
