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
	"async":    asyncJob,
	"gaining":  gainingJob,

	"tumbling flights": tumblingFlights.liveJob,
	"hopping flights":  hoppingFlights.liveJob,
	"session flights":  sessionFlights.liveJob,
	"departures":       departuresJob,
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
	kstream.GroupByKey(kstream.From(t, textTopic(inputOf(id)))).Count(storeName).To(countsTopic(id))
	return t
}

// regroupJob counts records by value, which takes a repartition.
func regroupJob(id string) *topology.Topology {
	t := topology.New()
	in := kstream.From(t, textTopic(inputOf(id)))
	kstream.GroupBy(in, regroupName, serde.String(), func(_, v string) string { return v }).Count(storeName).To(countsTopic(id))
	return t
}

func gainedTopic(id string) topology.Topic[string, int64] {
	return countsTopic(id).WithName(id + "-gained")
}

// gainingJob is [countJob] with a second count, whose records take a while.
func gainingJob(id string) *topology.Topology {
	t := topology.New()
	in := kstream.From(t, textTopic(inputOf(id)))
	kstream.GroupByKey(in).Count(storeName).To(countsTopic(id))
	slow := in.Peek(func(string, string) { time.Sleep(time.Millisecond) })
	kstream.GroupBy(slow, regroupName, serde.String(), func(_, v string) string { return v }).Count("gained").To(gainedTopic(id))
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

func eventsTopic(id string) topology.Topic[struct{}, event] {
	return topology.NewTopic(inputOf(id), serde.Unit(), serde.JSON[event]()).
		WithEventTime(func(e event) time.Time { return time.UnixMilli(e.Millis) }).WithDelay(eventDelay)
}

// countEvents counts events, which have no keys, by ad and window.
func countEvents(id string, events kstream.Stream[struct{}, event], size time.Duration) {
	spec := window.Tumbling(size)
	byAd := kstream.GroupBy(events, regroupName, serde.String(), func(_ struct{}, e event) string { return e.Ad })
	byAd.Window(spec).Count(storeName).To(topology.NewTopic(outputOf(id), window.KeySerde(spec, serde.String()), serde.Int64()))
}

// tumblingJob counts events by ad and minute.
func tumblingJob(id string) *topology.Topology { return tumblingJobOn(id, eventsTopic(id), windowSize) }

func tumblingJobOn(id string, events topology.Topic[struct{}, event], size time.Duration) *topology.Topology {
	t := topology.New()
	countEvents(id, kstream.From(t, events), size)
	return t
}
