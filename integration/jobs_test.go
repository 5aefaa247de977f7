package integration

import (
	"time"

	"github.com/kappa/kappa/kstream"
	"github.com/kappa/kappa/serde"
	"github.com/kappa/kappa/topology"
	"github.com/kappa/kappa/window"
)

// jobs are the topologies that a child process can run. Each is built from the
// application's ID, after which its topics are named.
var jobs = map[string]func(id string) *topology.Topology{
	"count":    countJob,
	"tumbling": tumblingJob,
}

const (
	storeName   = "counts"
	regroupName = "regrouped"
)

func inputOf(id string) string  { return id + "-in" }
func outputOf(id string) string { return id + "-out" }

func textTopic(name string) topology.Topic[string, string] {
	return topology.NewTopic(name, serde.String(), serde.String())
}

func countsTopic(id string) topology.Topic[string, int64] {
	return topology.NewTopic(outputOf(id), serde.String(), serde.Int64())
}

func copyJob(id string) *topology.Topology {
	t := topology.New()
	kstream.From(t, textTopic(inputOf(id))).To(textTopic(outputOf(id)))
	return t
}

// countJob counts records by key.
func countJob(id string) *topology.Topology {
	t := topology.New()
	kstream.From(t, textTopic(inputOf(id))).GroupByKey().Count(storeName).To(countsTopic(id))
	return t
}

// regroupJob counts records by value, which takes a repartition.
func regroupJob(id string) *topology.Topology {
	t := topology.New()
	in := kstream.From(t, textTopic(inputOf(id)))
	kstream.GroupBy(in, regroupName, serde.String(), func(_, v string) string { return v }).Count(storeName).To(countsTopic(id))
	return t
}

type event struct {
	Ad     string `json:"ad"`
	Millis int64  `json:"millis"`
}

const (
	windowSize = time.Minute
	eventDelay = 10 * time.Second
)

// tumblingJob counts events, which have no keys, by ad and minute.
func tumblingJob(id string) *topology.Topology {
	minute := window.Tumbling(windowSize)
	events := topology.NewTopic(inputOf(id), serde.Unit(), serde.JSON[event]()).
		WithEventTime(func(e event) time.Time { return time.UnixMilli(e.Millis) }).WithDelay(eventDelay)
	counts := topology.NewTopic(outputOf(id), window.KeySerde(minute, serde.String()), serde.Int64())

	t := topology.New()
	byAd := kstream.GroupBy(kstream.From(t, events), regroupName, serde.String(), func(_ struct{}, e event) string { return e.Ad })
	byAd.Window(minute).Count(storeName).To(counts)
	return t
}
