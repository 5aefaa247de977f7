package kstream_test

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kappa/kappa/kstream"
	"github.com/kappa/kappa/ktable"
	"github.com/kappa/kappa/processor"
	"github.com/kappa/kappa/serde"
	"github.com/kappa/kappa/store"
	"github.com/kappa/kappa/topology"
	"github.com/kappa/kappa/window"
)

func ExampleStream_Filter() {
	t := topology.New()
	kstream.From(t, in).Filter(func(_, level string) bool { return level != "debug" }).To(out)

	show(run(t, "db=error", "db=debug", "web=info"), out)
	// Output: [db=error web=info]
}

func ExampleStream_Peek() {
	t := topology.New()
	kstream.From(t, in).Peek(func(k, v string) { fmt.Println("saw", k, v) }).To(out)

	show(run(t, "a=1"), out)
	// Output:
	// saw a 1
	// [a=1]
}

func ExampleStream_Branch() {
	t := topology.New()
	urgent, rest := kstream.From(t, in).Branch(func(_, level string) bool { return level == "error" })
	urgent.To(out)
	rest.To(other)

	d := run(t, "db=error", "web=info")
	show(d, out)
	show(d, other)
	// Output:
	// [db=error]
	// [web=info]
}

func ExampleStream_Merge() {
	t := topology.New()
	words := kstream.From(t, in)
	shouted := kstream.MapValues(words, func(_, word string) string { return strings.ToUpper(word) })
	shouted.Merge(words).To(out)

	show(run(t, "a=hey"), out)
	// Output: [a=HEY a=hey]
}

func ExampleMapValues() {
	t := topology.New()
	kstream.MapValues(kstream.From(t, in), func(_, word string) int64 { return int64(len(word)) }).To(numbers)

	show(run(t, "a=stream", "b=table"), numbers)
	// Output: [a=6 b=5]
}

func ExampleTryMapValues() {
	t := topology.New()
	t.OnBadRecord(func(e *processor.RecordError) processor.Action {
		fmt.Println("skipping offset", e.Offset)
		return processor.Skip
	})
	kstream.TryMapValues(kstream.From(t, in), func(_ context.Context, _, text string) (int64, error) {
		return strconv.ParseInt(text, 10, 64)
	}).To(numbers)

	show(run(t, "a=1", "b=two", "c=3"), numbers)
	// Output:
	// skipping offset 1
	// [a=1 c=3]
}

func ExampleFlatMapValues() {
	t := topology.New()
	kstream.FlatMapValues(kstream.From(t, in), func(_, line string) []string { return strings.Fields(line) }).To(out)

	show(run(t, "a=to be", "b=", "c=or"), out)
	// Output: [a=to a=be c=or]
}

func ExampleMap() {
	t := topology.New()
	kstream.Map(kstream.From(t, in), func(user, city string) (string, string) { return city, user }).To(out)

	show(run(t, "ann=Oslo"), out)
	// Output: [Oslo=ann]
}

func ExampleFlatMap() {
	t := topology.New()
	kstream.FlatMap(kstream.From(t, in), func(a, b string) []kstream.Pair[string, string] {
		return []kstream.Pair[string, string]{{Key: a, Value: b}, {Key: b, Value: a}}
	}).To(out)

	show(run(t, "ann=bob"), out)
	// Output: [ann=bob bob=ann]
}

func ExampleKeyBy() {
	t := topology.New()
	kstream.KeyBy(kstream.From(t, in), serde.String(), func(_, word string) string { return word[:1] }).To(out)

	show(run(t, "1=apple", "2=pear"), out)
	// Output: [a=apple p=pear]
}

func ExampleGroupBy() {
	t := topology.New()
	words := kstream.FlatMapValues(kstream.From(t, in), func(_, line string) []string { return strings.Fields(line) }).
		WithValueSerde(serde.String())
	kstream.GroupBy(words, "by-word", serde.String(), func(_, word string) string { return word }).Count("words").To(numbers)

	show(run(t, "1=to be or not to be"), numbers)
	// Output: [to=2 be=2 or=1 not=1]
}

func ExampleGrouped_Count() {
	t := topology.New()
	kstream.GroupByKey(kstream.From(t, in)).Count("visits").To(numbers)

	show(run(t, "ann=home", "bob=home", "ann=cart"), numbers)
	// Output: [ann=1 bob=1 ann=2]
}

func ExampleReduce() {
	t := topology.New()
	kstream.Reduce(kstream.GroupByKey(kstream.From(t, in)), "paths", func(path, page string) string { return path + ">" + page }).To(out)

	show(run(t, "ann=home", "ann=cart"), out)
	// Output: [ann=home ann=home>cart]
}

func ExampleAggregate() {
	pages := topology.NewTopic("pages", serde.String(), serde.JSON[[]string]())
	t := topology.New()
	kstream.Aggregate(kstream.GroupByKey(kstream.From(t, in)), "seen", kstream.Aggregator[string, []string]{
		Serde: serde.JSON[[]string](),
		Add: func(seen []string, page string) []string {
			seen = append(seen, page)
			slices.Sort(seen)
			return slices.Compact(seen)
		},
	}).To(pages)

	show(run(t, "ann=home", "ann=cart", "ann=home"), pages)
	// Output: [ann=[home] ann=[cart home] ann=[cart home]]
}

func ExampleGrouped_Window() {
	minute := window.Tumbling(time.Minute)
	counts := topology.NewTopic("counts", window.KeySerde(minute, serde.String()), serde.Int64())
	t := topology.New()
	kstream.GroupByKey(kstream.From(t, in)).Window(minute).Count("per-minute").To(counts)

	for _, r := range read(run(t, "ann=home@10", "ann=cart@50", "ann=pay@70"), counts) {
		fmt.Println(r.Key.Start.Format("15:04"), r.Key.Key, r.Value)
	}
	// Output:
	// 00:00 ann 2
	// 00:01 ann 1
}

func ExampleFromTable() {
	t := topology.New()
	visits := kstream.GroupByKey(kstream.From(t, in)).Count("visits")
	kstream.FromTable(visits).Filter(func(_ string, n int64) bool { return n > 1 }).To(numbers)

	show(run(t, "ann=home", "bob=home", "ann=cart"), numbers)
	// Output: [ann=2]
}

func ExampleChanges() {
	t := topology.New()
	cities := kstream.Reduce(kstream.GroupByKey(kstream.From(t, in)), "cities", func(_, latest string) string { return latest })
	moves := kstream.Changes(cities).Filter(func(_ string, c ktable.Change[string]) bool { return c.Old.Valid })
	kstream.MapValues(moves, func(_ string, c ktable.Change[string]) string { return c.Old.Value + ">" + c.New.Value }).To(out)

	show(run(t, "ann=Oslo", "ann=Rome"), out)
	// Output: [ann=Oslo>Rome]
}

func ExampleProcess() {
	last := store.NewKeyValue("last", serde.String(), serde.String())
	onlyChanges := func(ctx processor.Context, forward processor.Forward[string, string]) processor.Func[string, string] {
		states := last.Open(ctx)
		return func(r processor.Record[string, string]) error {
			old, ok, err := states.Get(r.Key)
			if err != nil || ok && old == r.Value {
				return err
			}
			if err := states.Put(r.Key, r.Value); err != nil {
				return err
			}
			return forward(r)
		}
	}
	t := topology.New()
	kstream.Process(kstream.From(t, in), "only-changes", onlyChanges, last).To(out)

	show(run(t, "door=open", "door=open", "door=shut"), out)
	// Output: [door=open door=shut]
}
