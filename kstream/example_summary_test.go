package kstream_test

import (
	"fmt"
	"strings"
	"time"

	"github.com/kappa/kappa/kstream"
	"github.com/kappa/kappa/processor"
	"github.com/kappa/kappa/serde"
	"github.com/kappa/kappa/stat"
	"github.com/kappa/kappa/store"
)

func ExampleSummarize() {
	t := build(func(s stream) {
		kstream.Summarize(kstream.GroupByKey(s), "first", stat.First(serde.String(), strings.ToUpper)).To(out)
	})
	show(run(t, "ann=rome@5", "ann=oslo@2"), out)
	// Output: [ann=ROME ann=OSLO]
}

func ExampleCountDistinct() {
	t := build(func(s stream) {
		kstream.CountDistinct(kstream.GroupByKey(s), "cities", serde.String(), strings.ToLower).To(numbers)
	})
	show(run(t, "ann=Rome", "ann=rome", "ann=Oslo"), numbers)
	// Output: [ann=1 ann=1 ann=2]
}

func ExampleMapRecords() {
	t := build(func(s stream) {
		kstream.MapRecords(s, func(r processor.Record[string, string]) string {
			return fmt.Sprint(r.Value, " at ", r.Time.Format(time.TimeOnly), " with ", len(r.Headers), " headers")
		}).To(out)
	})
	show(run(t, "door=open@90"), out)
	// Output: [door=open at 00:01:30 with 0 headers]
}

func ExampleProcessValues() {
	trails := store.NewKeyValue("trails", serde.String(), serde.JSON[[]string]())
	follow := func(ctx processor.Context, forward func(int64) error) processor.Func[string, string] {
		trails := trails.Open(ctx)
		return func(r processor.Record[string, string]) error {
			var length int64
			err := trails.Update(r.Key, func(pages *[]string, _ bool) (keep bool) {
				*pages = append(*pages, r.Value)
				length = int64(len(*pages))
				return r.Value != "logout"
			})
			if err != nil {
				return err
			}
			return forward(length)
		}
	}
	t := build(func(s stream) { kstream.ProcessValues(s, "follow", follow, trails).To(numbers) })
	show(run(t, "ann=home", "ann=logout", "ann=home"), numbers)
	// Output: [ann=1 ann=2 ann=1]
}

func ExampleProcessTable() {
	online := func(_ processor.Context, set func(serde.Optional[string]) error) processor.Func[string, string] {
		return func(r processor.Record[string, string]) error {
			return set(serde.Optional[string]{Value: r.Value, Valid: r.Value != "logout"})
		}
	}
	t := build(func(s stream) { kstream.ProcessTable(s, "online", serde.String(), online).To(out) })
	show(run(t, "ann=home", "ann=logout"), out)
	// Output: [ann=home ann=null]
}
