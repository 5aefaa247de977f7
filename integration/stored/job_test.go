package stored

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/kappa/kappa/kstream"
	"github.com/kappa/kappa/ktable"
	"github.com/kappa/kappa/processor"
	"github.com/kappa/kappa/serde"
	"github.com/kappa/kappa/store"
	"github.com/kappa/kappa/topology"
	"github.com/kappa/kappa/window"
)

// The fixtures hold this job's state, so it must not change.

type (
	stream = kstream.Stream[string, string]
	record = processor.Record[string, string]
)

const partitions = 2

var (
	events   = topology.NewTopic("events", serde.String(), serde.String()).WithIdleTimeout(0)
	others   = events.WithName("others")
	rows     = events.WithName("rows")
	parents  = events.WithName("parents")
	versions = events.WithName("versions")
	out      = events.WithName("out").WithWriteTimestamps()
	rules    = events.WithName("rules")
	inputs   = []topology.Topic[string, string]{events, others, rows, parents, versions}
)

// The input has three parts. A fixture has dealt with the first, and has the second on its way
// through repartitions. The last comes when it is taken up.
const parts = 3

// input returns a part of the i-th topic's records. A value starts with some key.
func input(i, part int) (records []record) {
	rng := rand.New(rand.NewPCG(uint64(i), uint64(part)))
	key := func() string { return string(rune('a' + rng.Uint32()%6)) }
	for n := 20 * part; n < 20*part+20; n++ {
		records = append(records, record{
			Key: key(), Value: fmt.Sprint(key(), i, "-", n), Time: time.UnixMilli(1_700_000_000_000 + 1000*int64(n) + int64(i)),
			Headers: []serde.Header{{Key: "n", Value: []byte{byte(n)}}},
		})
	}
	return records
}

// ruleRows are the global table's, which never changes.
var ruleRows = []record{{Key: "a", Value: "first"}, {Key: "b", Value: "second"}, {Key: "c", Value: "third"}}

// job has every kind of store and repartition. Each key's last value in out is the same however it runs.
//
// With input that sarama has placed, it has no foreign-key joins: those were wrong for it.
func job(bySarama bool) *topology.Topology {
	t := topology.New()
	left, right := kstream.From(t, events), kstream.From(t, others)
	table, parent := ktable.From(t, rows, "rows"), ktable.From(t, parents, "parents")
	both := func(_, l, r string) string { return l + "+" + r }
	const span = 20 * time.Second

	byKey := kstream.GroupByKey(left)
	totals := byKey.Count("totals")
	report("totals", totals)
	report("calm", ktable.Suppress(totals, "calm", span, processor.EventTime))
	report("fours", kstream.CountWindow(byKey, 4).Count("fours"))
	report("sessions", byKey.Window(window.Session(4*time.Second, 0)).Count("sessions"))
	report("sliding", byKey.Window(window.Sliding(span)).Count("sliding"))
	tumbling := kstream.GroupBy(left, "rekeyed", serde.String(), func(_, v string) string { return v[:1] }).Window(window.Tumbling(span)).Count("tumbling")
	report("tumbling", tumbling)
	report("minutes", kstream.Sum(kstream.Rewindow(tumbling, window.Tumbling(time.Minute)), "minutes", func(n int64) int64 { return n }))
	hopping := byKey.Window(window.Hopping(4*time.Second, 2*time.Second)).Count("hopping")
	report("top", kstream.TopK(hopping, "top", 2))
	report("tables", ktable.Join(table, parent, "tables", both))
	first := func(_, v string) (string, bool) { return v[:1], true }
	if !bySarama {
		report("asked", ktable.JoinForeign(table, parent, "asked", first, both))
		report("answered", ktable.JoinForeign(table, parent, "answered", first, both))
	}
	report("regrouped", ktable.GroupBy(table, "regroup", serde.String(), serde.String(), func(k, v string) (string, string) { return v[:1], k }).Count("regrouped"))

	ordered, _ := kstream.OrderByTime(left, "ordered", span)
	list("ordered", ordered)
	list("once", kstream.Deduplicate(left, "once", span))
	list("inner", kstream.Join(left, right, "inner", kstream.Within(span, span), both))
	list("outer", kstream.OuterJoin(left, right, "outer", kstream.Within(3*time.Second, 3*time.Second),
		func(_ string, l, r serde.Optional[string]) string { return l.Value + "+" + r.Value }))
	versioned := ktable.VersionedFrom(t, versions, span)
	list("as-of", kstream.JoinAsOf(left, versioned, "as-of", both))
	report("latest", versioned.Latest("latest"))
	global := ktable.GlobalFrom(t, rules)
	list("global", kstream.JoinGlobal(left, global, first, both))
	list("watched", watch(right, global))
	list("custom", custom(left, span))
	return t
}

// custom reports, a while after each record, what its stores held when that came.
func custom(in stream, wait time.Duration) stream {
	last := store.NewKeyValue("last", serde.String(), serde.String()).WithTTL(time.Hour)
	recent := store.NewWindow("recent", serde.String(), serde.String(), time.Hour)
	visits := store.NewSession("visits", serde.String(), serde.String(), time.Hour)
	timers := store.NewTimers("timers", serde.String(), processor.EventTime)
	return kstream.Process(in, "custom", func(ctx processor.Context, forward processor.Forward[string, string]) processor.Func[string, string] {
		last, recent, visits := last.Open(ctx), recent.Open(ctx), visits.Open(ctx)
		due := timers.Open(ctx, func(seen string, _ time.Time) error { return forward(record{Key: "timer", Value: seen}) })
		return func(r record) error {
			seen, _, err := last.Get(r.Key)
			for _, v := range recent.Scan(r.Key, r.Time.Add(-wait), r.Time) {
				seen += " " + v
			}
			for _, v := range visits.Overlapping(r.Key, store.Span{Start: r.Time.Add(-wait), End: r.Time}) {
				seen += " " + v
			}
			for _, failure := range []error{
				err, last.Put(r.Key, r.Value), recent.Put(r.Key, r.Time, r.Value),
				visits.Put(r.Key, store.Span{Start: r.Time, End: r.Time}, r.Value), due.Set(r.Value+": "+seen, r.Time.Add(wait)),
			} {
				if failure != nil {
					return failure
				}
			}
			return nil
		}
	}, last, recent, visits, timers)
}

// watch reports whether each row that it is told of is new to it.
func watch(in stream, global ktable.Global[string, string]) stream {
	changes, told := kstream.Watch(global, "watched"), store.NewKeyValue("told", serde.String(), serde.String())
	return kstream.Process(in, "watch", func(ctx processor.Context, forward processor.Forward[string, string]) processor.Func[string, string] {
		told := told.Open(ctx)
		changes.Handle(ctx, func(r processor.Record[string, ktable.Change[string]]) error {
			_, again, err := told.Get(r.Key)
			return errors.Join(err, told.Put(r.Key, ""), forward(record{Key: r.Key, Value: fmt.Sprint(again)}))
		})
		return func(record) error { return nil }
	}, changes, told)
}

func report[K, V any](name string, table ktable.Table[K, V]) {
	kstream.Map(kstream.Changes(table), func(k K, c ktable.Change[V]) (string, string) {
		if !c.New.Valid {
			return fmt.Sprint(name, " ", k), ""
		}
		return fmt.Sprint(name, " ", k), fmt.Sprint(c.New.Value)
	}).To(out)
}

func list(name string, s stream) {
	kstream.Map(s, func(k, v string) (string, string) { return name + " " + k + " " + v, "seen" }).To(out)
}
