package kappatest_test

import (
	"fmt"
	"log"
	"time"

	"github.com/kappa/kappa/kappatest"
	"github.com/kappa/kappa/kstream"
	"github.com/kappa/kappa/processor"
	"github.com/kappa/kappa/serde"
	"github.com/kappa/kappa/topology"
	"github.com/kappa/kappa/window"
)

func Example() {
	minute := window.Tumbling(time.Minute)
	clicks := topology.NewTopic("clicks", serde.String(), serde.String())
	counts := topology.NewTopic("clicks-per-ad", window.KeySerde(minute, serde.String()), serde.Int64())

	t := topology.New()
	byAd := kstream.GroupBy(kstream.From(t, clicks), "by-ad", serde.String(), func(_, ad string) string { return ad })
	byAd.Window(minute).Count("per-minute").To(counts)

	d, err := kappatest.New(t, kappatest.Config{Partitions: map[string]int32{"clicks": 3}})
	if err != nil {
		log.Fatal(err)
	}
	noon := time.Date(2026, time.March, 1, 12, 0, 0, 0, time.UTC)
	err = kappatest.Pipe(d, clicks, []processor.Record[string, string]{
		{Key: "ann", Value: "boots", Time: noon},
		{Key: "bob", Value: "boots", Time: noon.Add(20 * time.Second)},
		{Key: "ann", Value: "boots", Time: noon.Add(70 * time.Second)},
	}...)
	if err != nil {
		log.Fatal(err)
	}
	if err := d.Finish(); err != nil {
		log.Fatal(err)
	}
	results, err := kappatest.Read(d, counts)
	if err != nil {
		log.Fatal(err)
	}
	for _, r := range results {
		fmt.Println(r.Key.Start.Format("15:04"), r.Key.Key, r.Value)
	}
	// Output:
	// 12:00 boots 2
	// 12:01 boots 1
}
