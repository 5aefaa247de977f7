package kstream_test

import (
	"context"
	"iter"
	"log"
	"strconv"
	"strings"
	"time"

	"github.com/kappa/kappa/internal/testing/topotest"
	"github.com/kappa/kappa/kappatest"
	"github.com/kappa/kappa/kstream"
	"github.com/kappa/kappa/serde"
	"github.com/kappa/kappa/topology"
)

func ExampleFrom() {
	t := topology.New()
	kstream.From(t, in, other).To(out)

	show(runBoth(t, []string{"a=1"}, "b=2"), out)
	// Output: [a=1 b=2]
}

func ExampleFromAt() {
	t := topology.New()
	// A new application passes over what the topic already has.
	kstream.FromAt(t, kstream.Latest(), in).To(out)

	show(run(t, "a=new"), out)
	// Output: [a=new]
}

func ExampleFromPattern() {
	t := topology.New()
	like := topology.NewTopic("regions", serde.String(), serde.String())
	orders := kstream.FromPattern(t, like, `orders-[a-z]+`)
	orders.To(out)

	d, err := kappatest.New(t, kappatest.Config{Partitions: map[string]int32{"orders-east": 1, "orders-west": 2}})
	if err == nil {
		err = kappatest.Pipe(d, like.WithName("orders-west"), topotest.Records("ann=boots")...)
	}
	if err != nil {
		log.Fatal(err)
	}
	show(d, out)
	// Output: [ann=boots]
}

func ExampleStream_To() {
	t := topology.New()
	kstream.From(t, in).To(out)

	show(run(t, "a=1", "null=2"), out)
	// Output: [a=1 null=2]
}

func ExampleStream_Route() {
	t := topology.New()
	kstream.From(t, in).Route(out, func(_, level string) string { return "logs-" + level })

	d, err := kappatest.New(t, kappatest.Config{Partitions: map[string]int32{"logs-error": 1, "logs-info": 1}})
	if err == nil {
		err = kappatest.Pipe(d, in, topotest.Records("db=error", "web=info")...)
	}
	if err != nil {
		log.Fatal(err)
	}
	show(d, out.WithName("logs-error"))
	// Output: [db=error]
}

func ExampleStream_Repartition() {
	t := topology.New()
	kstream.From(t, in).Repartition("wider", 8).To(out)

	show(run(t, "a=1"), out)
	// Output: [a=1]
}

func ExampleTryMap() {
	t := topology.New()
	kstream.TryMap(kstream.From(t, in), func(_ context.Context, _, quoted string) (string, string, error) {
		word, err := strconv.Unquote(quoted)
		return word, quoted, err
	}).To(out)

	show(run(t, `a="tea"`), out)
	// Output: [tea="tea"]
}

func ExampleGroupByKey() {
	t := topology.New()
	kstream.GroupByKey(kstream.From(t, in)).Count("visits").To(numbers)

	show(run(t, "ann=home", "null=home", "ann=cart"), numbers)
	// Output: [ann=1 ann=2]
}

func ExampleFlatMapValuesSeq() {
	t := topology.New()
	kstream.FlatMapValuesSeq(kstream.From(t, in), func(_, line string) iter.Seq[string] { return strings.FieldsSeq(line) }).To(out)

	show(run(t, "a=one two"), out)
	// Output: [a=one a=two]
}

func ExampleFlatMapSeq() {
	t := topology.New()
	kstream.FlatMapSeq(kstream.From(t, in), func(author, followers string) iter.Seq2[string, string] {
		return func(yield func(string, string) bool) {
			for follower := range strings.FieldsSeq(followers) {
				if !yield(follower, author) {
					return
				}
			}
		}
	}).To(out)

	show(run(t, "a=b c"), out)
	// Output: [b=a c=a]
}

func ExampleAsyncMapValues() {
	// This stands for a call to another service.
	shout := func(_ context.Context, _, text string) (string, error) { return strings.ToUpper(text), nil }

	t := topology.New()
	kstream.AsyncMapValues(kstream.From(t, in), "shout", kstream.Async{Concurrency: 100, Timeout: time.Second}, shout).To(out)

	show(run(t, "a=one", "b=two"), out)
	// Output: [a=ONE b=TWO]
}
