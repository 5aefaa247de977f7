package main

import (
	"time"

	"github.com/kappa/kappa/kstream"
	"github.com/kappa/kappa/serde"
	"github.com/kappa/kappa/topology"
	"github.com/kappa/kappa/window"
)

var (
	minute = window.Tumbling(time.Minute)

	// failures has the address of each failed login, by user.
	failures = topology.NewTopic("failed-logins", serde.String(), serde.String())
	alerts   = topology.NewTopic("alerts", window.KeySerde(minute, serde.String()), serde.Int64())
)

// watchLogins alerts when a user fails to log in five times within a minute.
func watchLogins() *topology.Topology {
	t := topology.New()
	// With final results a user and a minute occur once, so they can identify the alert.
	counts := kstream.GroupByKey(kstream.From(t, failures)).Window(minute).EmitFinal().Count("failures")
	kstream.FromTable(counts).Filter(func(_ window.Key[string], n int64) bool { return n >= 5 }).To(alerts)
	return t
}
