package docs_test

import (
	"errors"
	"fmt"
	"log"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kappa/kappa/internal/testing/topotest"
	"github.com/kappa/kappa/kappatest"
	"github.com/kappa/kappa/kstream"
	"github.com/kappa/kappa/ktable"
	"github.com/kappa/kappa/pattern"
	"github.com/kappa/kappa/processor"
	"github.com/kappa/kappa/serde"
	"github.com/kappa/kappa/stat"
	"github.com/kappa/kappa/store"
	"github.com/kappa/kappa/topology"
	"github.com/kappa/kappa/window"
)

// play runs a topology on records written as "key=value@seconds", ends time, and prints what it writes to results.
func play(build func(in kstream.Stream[string, string]), records ...string) {
	t := topology.New()
	build(kstream.From(t, topotest.Text("in")))
	d, err := kappatest.New(t, kappatest.Config{})
	if err != nil {
		log.Fatal(err)
	}
	err = errors.Join(kappatest.Pipe(d, topotest.Text("in"), topotest.Records(records...)...), d.Finish())
	written, failure := kappatest.Read(d, results)
	if err = errors.Join(err, failure); err != nil {
		log.Fatal(err)
	}
	fmt.Println(written)
}

var results = topotest.Text("results")

func write[K, V any](s kstream.Stream[K, V], key func(K) string) {
	kstream.Map(s, func(k K, v V) (string, string) { return key(k), fmt.Sprint(v) }).To(results)
}

func inner(k window.Key[string]) string { return k.Key }

func amounts(in kstream.Stream[string, string]) kstream.Stream[string, int64] {
	return kstream.MapValues(in, func(_, v string) int64 {
		n, _ := strconv.ParseInt(v, 10, 64)
		return n
	}).WithValueSerde(serde.Int64())
}

func Example_threeInARow() {
	play(func(logins kstream.Stream[string, string]) {
		failed := func(outcome string) bool { return outcome == "failed" }
		thrice := pattern.Begin("failures", failed).Times(3, 3).Consecutive().Within(time.Minute).Skip(pattern.PastLast())
		alerts, _ := pattern.Find(logins, "lockouts", thrice)

		write(kstream.MapValues(alerts, func(_ string, m pattern.Match[string]) int64 { return m[0].Time.Unix() }), strings.Clone)
	}, "ann=failed@1", "ann=ok@2", "ann=failed@3", "ann=failed@5", "ann=failed@4", "ann=failed@6", "bob=failed@7")
	// Output: [ann=3]
}

func Example_absence() {
	play(func(events kstream.Stream[string, string]) {
		is := func(kind string) func(string) bool { return func(event string) bool { return event == kind } }
		unpaid, _ := pattern.Find(events, "unpaid",
			pattern.Begin("placed", is("placed")).NotFollowedBy("paid", is("paid")).Within(10*time.Minute))

		write(kstream.MapValues(unpaid, func(_ string, m pattern.Match[string]) string { return m.First("placed") }), strings.Clone)
	}, "o1=placed@0", "o2=placed@1", "o1=paid@599", "o2=paid@601")
	// Output: [o2=placed]
}

func Example_earlierSteps() {
	play(func(in kstream.Stream[string, string]) {
		payments := amounts(in)
		probe := pattern.Begin("small", func(cents int64) bool { return cents < 100 }).
			FollowedBy("large", nil).
			If(func(cents int64, before pattern.Match[int64]) bool { return cents > 1000*before.First("small") }).
			Within(time.Hour)
		suspect, _ := pattern.Find(payments, "probes", probe)

		write(kstream.MapValues(suspect, func(_ string, m pattern.Match[int64]) []int64 { return append(m.All("small"), m.Last("large")) }), strings.Clone)
	}, "card=50@1", "card=2000@2", "card=90000@3")
	// Output: [card=[50 90000]]
}

func Example_dashboard() {
	play(func(in kstream.Stream[string, string]) {
		latencies := amounts(in)
		type row struct {
			Requests int64
			P95      float64
			Latest   int64
		}
		ms := func(ms int64) int64 { return ms }
		perMinute := kstream.GroupByKey(latencies).Window(window.Tumbling(time.Minute))
		rows := kstream.Summarize(perMinute, "latency", stat.Several(
			stat.Into(stat.Count[int64](), func(r *row, n int64) { r.Requests = n }),
			stat.Into(stat.Quantile(0.95, ms), func(r *row, p95 float64) { r.P95 = p95 }),
			stat.Into(stat.Last(serde.Int64(), ms), func(r *row, last int64) { r.Latest = last }),
		))

		write(kstream.FromTable(rows), inner)
	}, "api=20@9", "api=300@1", "api=10@2")
	// Output: [api={3 300 20}]
}

func Example_hoursFromMinutes() {
	play(func(in kstream.Stream[string, string]) {
		perMinute := kstream.GroupByKey(amounts(in)).Window(window.Tumbling(time.Minute))
		median := stat.Quantile(0.5, func(ms int64) int64 { return ms })
		minutes := kstream.Summarize(perMinute, "minutes", stat.Partial(median))
		hours := kstream.Summarize(kstream.Rewindow(minutes, window.Tumbling(time.Hour)), "hours", stat.Merged(median))

		write(kstream.FromTable(ktable.MapValues(hours, func(_ window.Key[string], ms float64) float64 { return math.Round(ms) })), inner)
	}, "api=10@1", "api=10@2", "api=10@3", "api=500@61", "api=900@121")
	// Output: [api=10]
}

func Example_uniqueVisitors() {
	play(func(views kstream.Stream[string, string]) {
		visitor := func(id string) string { return id }
		daily := kstream.GroupByKey(views).Window(window.Tumbling(24 * time.Hour))
		exact := kstream.CountDistinct(daily, "visitors", serde.String(), visitor)
		estimated := kstream.Summarize(daily, "about", stat.ApproxDistinct(serde.String(), visitor))

		write(kstream.FromTable(exact).Merge(kstream.FromTable(estimated)), inner)
	}, "home=ann@1", "home=bob@2", "home=ann@3")
	// Output: [home=2 home=2]
}

func Example_leaderboard() {
	play(func(in kstream.Stream[string, string]) {
		scores := kstream.ToTable(amounts(in), "scores")
		best := ktable.TopN(scores, "best", 2, serde.String(), func(player string, points int64) (string, int64) {
			league, _, _ := strings.Cut(player, "/")
			return league, points
		})

		write(kstream.FromTable(best), strings.Clone)
	}, "a/ann=9", "a/bob=7", "a/cy=5", "a/ann=1")
	// Output: [a=[{a/ann 9}] a=[{a/ann 9} {a/bob 7}] a=[{a/bob 7} {a/cy 5}]]
}

func Example_manyToMany() {
	play(func(in kstream.Stream[string, string]) {
		posts, followers := in.Branch(func(_, v string) bool { return strings.HasPrefix(v, "post") })
		feed := kstream.Join(posts, followers, "feed", kstream.Forever(), func(_, post, follower string) string {
			return follower + " sees " + post
		})

		feed.To(results)
	}, "ann=post1@1", "ann=bob@99999999", "ann=post2@2")
	// Output: [ann=bob sees post1 ann=bob sees post2]
}

func Example_recentItems() {
	play(func(views kstream.Stream[string, string]) {
		recent, seen := store.NewList("recent", serde.String(), serde.String()), processor.NewCounter("views")
		lastThree := func(ctx processor.Context, forward func(string) error) processor.Func[string, string] {
			lists := recent.Open(ctx)
			return func(r processor.Record[string, string]) error {
				seen.Add(ctx, 1)
				if err := errors.Join(lists.Append(r.Key, r.Value), lists.Trim(r.Key, 3)); err != nil {
					return err
				}
				return forward(strings.Join(slices.Collect(lists.Scan(r.Key)), ","))
			}
		}
		ordered, _ := kstream.OrderByTime(views, "in-order", time.Minute)
		trails := kstream.ProcessValues(ordered, "trails", lastThree, recent, seen)

		trails.To(results)
	}, "ann=a@1", "ann=c@3", "ann=b@2", "ann=d@4")
	// Output: [ann=a ann=a,b ann=a,b,c ann=b,c,d]
}

func Example_tableOfYourOwn() {
	play(func(clicks kstream.Stream[string, string]) {
		carts := store.NewMap("carts", serde.String(), serde.String(), serde.Unit())
		toggle := func(ctx processor.Context, set func(serde.Optional[int64]) error) processor.Func[string, string] {
			items := carts.Open(ctx)
			return func(r processor.Record[string, string]) (err error) {
				if item, removed := strings.CutPrefix(r.Value, "-"); removed {
					err = items.Delete(r.Key, item)
				} else {
					err = items.Put(r.Key, item, struct{}{})
				}
				n, failure := items.Len(r.Key)
				if err = errors.Join(err, failure); err != nil {
					return err
				}
				return set(serde.Optional[int64]{Value: int64(n), Valid: n > 0})
			}
		}
		sizes := kstream.ProcessTable(clicks, "sizes", serde.Int64(), toggle, carts)

		ktable.MapValues(sizes, func(_ string, n int64) string { return fmt.Sprint(n) }).To(results)
	}, "ann=hat", "ann=hat", "ann=-hat")
	// Output: [ann=1 ann=1 ann=null]
}
