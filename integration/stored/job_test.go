package stored

import (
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
	out      = events.WithName("out")
	inputs   = []topology.Topic[string, string]{events, others, rows, parents, versions}
)

// input returns the first or the second half of the i-th topic's records. A value starts with some key.
func input(i, half int) (records []record) {
	rng := rand.New(rand.NewPCG(uint64(i), uint64(half)))
	key := func() string { return string(rune('a' + rng.Uint32()%6)) }
	for n := 30 * half; n < 30*half+30; n++ {
		records = append(records, record{
			Key: key(), Value: fmt.Sprint(key(), i, "-", n), Time: time.UnixMilli(1_700_000_000_000 + 1000*int64(n) + int64(i)),
			Headers: []serde.Header{{Key: "n", Value: []byte{byte(n)}}},
		})
	}
	return records
}

// job has every kind of store and repartition. Each key's last value in out is the same however it runs.
func job() *topology.Topology {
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
	report("top", kstream.TopK(tumbling, "top", 2))
	report("tables", ktable.Join(table, parent, "tables", both))
	report("foreign", ktable.JoinForeign(table, parent, "foreign", func(_, v string) (string, bool) { return v[:1], true }, both))
	report("regrouped", ktable.GroupBy(table, "regroup", serde.String(), serde.String(), func(k, v string) (string, string) { return v[:1], k }).Count("regrouped"))

	ordered, _ := kstream.OrderByTime(left, "ordered", span)
	list("ordered", ordered)
	list("once", kstream.Deduplicate(left, "once", span))
	list("inner", kstream.Join(left, right, "inner", kstream.Within(span, span), both))
	list("outer", kstream.OuterJoin(left, right, "outer", kstream.Within(3*time.Second, 3*time.Second),
		func(_ string, l, r serde.Optional[string]) string { return l.Value + "+" + r.Value }))
	list("as-of", kstream.JoinAsOf(left, ktable.VersionedFrom(t, versions, span), "as-of", both))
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
