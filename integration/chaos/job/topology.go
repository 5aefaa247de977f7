package job

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/kappa/kappa/integration/chaos/spec"
	"github.com/kappa/kappa/kstream"
	"github.com/kappa/kappa/ktable"
	"github.com/kappa/kappa/serde"
	"github.com/kappa/kappa/topology"
	"github.com/kappa/kappa/window"
)

type (
	events  = kstream.Stream[string, spec.Event]
	partner = serde.Optional[spec.Event]
)

// input has default settings.
func input(name string) topology.Topic[string, spec.Event] {
	return topology.NewTopic(name, serde.String(), serde.JSON[spec.Event]())
}

// strict never turns idle, so that the log alone decides what is late.
func strict(name string) topology.Topic[string, spec.Event] {
	return input(name).WithDelay(spec.Delay).WithIdleTimeout(0)
}

func output(name string) topology.Topic[string, string] {
	return topology.NewTopic(name, serde.String(), serde.String())
}

func windowed[V any](name string, windows window.Spec, values serde.Serde[V]) topology.Topic[window.Key[string], V] {
	return topology.NewTopic(name, window.KeySerde(windows, serde.String()), values)
}

// Topology returns the application that package spec describes.
func Topology() *topology.Topology {
	t := topology.New()
	timeOf := func(e spec.Event) time.Time { return time.UnixMilli(e.Millis) }
	byCard := kstream.From(t, strict(spec.Orders).WithEventTime(timeOf))
	orders := kstream.KeyBy(byCard, serde.String(), func(_ string, e spec.Event) string { return e.Account }).
		Repartition("by-account", 0)
	payments := kstream.From(t, strict(spec.Payments).WithEventTime(timeOf))
	fees := kstream.AsyncMapValues(orders, "fee", kstream.Async{Backoff: 5 * time.Millisecond}, fee)

	addProcessors(orders)
	addWindows(orders, fees, payments)
	within := kstream.Within(spec.Reach, spec.Reach).WithGrace(spec.Grace)
	kstream.LeftJoin(orders, payments, spec.Waiting, within, match).To(output(spec.Matches))
	kstream.LeftJoinAsOf(orders, ktable.VersionedFrom(t, strict(spec.Rates), spec.Grace), spec.Rated, match).To(output(spec.Rated))
	addTables(t, fees, payments)
	addVisits(t)
	addPings(t)
	return t
}

// fee is a service whose calls end out of order, and sometimes have to be repeated.
func fee(_ context.Context, _ string, order spec.Event) (spec.Event, error) {
	time.Sleep(rand.N(2 * time.Millisecond))
	if rand.N(50) == 0 {
		return spec.Event{}, serde.ErrTryAgain
	}
	order.Amount /= 100
	return order, nil
}

func amount(e spec.Event) int64 { return e.Amount }

func idOf(p partner) string {
	if !p.Valid {
		return spec.None
	}
	return p.Value.ID
}

func match(_ string, e spec.Event, p partner) string { return e.ID + " " + idOf(p) }

func addWindows(orders, fees, payments events) {
	sum := func(s events, windows window.Spec, store, topic string) kstream.Windowed[string, spec.Event] {
		grouped := kstream.GroupByKey(s).Window(windows).EmitFinal()
		kstream.Sum(grouped, store, amount).To(windowed(topic, windows, serde.Int64()))
		return grouped
	}
	late := sum(orders, window.Tumbling(spec.Window).WithGrace(spec.Grace), spec.Windows, spec.Totals).Late()
	kstream.MapValues(late, func(_ string, e spec.Event) string { return e.ID }).To(output(spec.Late))
	sum(fees, window.Session(spec.Gap, spec.Grace), spec.Sprees, spec.Sprees)
	sum(payments, window.Sliding(spec.Slide).WithGrace(spec.Grace), spec.Bursts, spec.Bursts)
}

func addTables(t *topology.Topology, fees, payments events) {
	customers := ktable.From(t, input(spec.Customers), spec.Customers)
	ref := func(_ string, e spec.Event) (string, bool) { return e.Ref, true }

	named := kstream.LeftJoinTable(fees, customers, "customer-of", func(_ string, e spec.Event, customer partner) spec.Event {
		e.ID = fmt.Sprintf("%s %d %s", e.ID, e.Amount, idOf(customer))
		return e
	})
	kstream.LeftJoinGlobal(named, ktable.GlobalFrom(t, input(spec.Tariffs)), ref, match).To(output(spec.Bills))

	paid := kstream.Sum(kstream.GroupByKey(payments), "paid", amount)
	standing := ktable.LeftJoin(customers, paid, "standing", func(_ string, customer spec.Event, paid serde.Optional[int64]) spec.Event {
		customer.Amount = paid.Value
		return customer
	}).WithValueSerde(serde.JSON[spec.Event]())
	ktable.JoinForeign(standing, ktable.From(t, input(spec.Plans), spec.Plans), spec.Profiles, ref, func(_ string, customer, plan spec.Event) string {
		return fmt.Sprintf("%s %d %s", customer.ID, customer.Amount, plan.ID)
	}).To(output(spec.Profiles))
}

// addVisits states no delay, grace, idle timeout or mode of emission.
func addVisits(t *topology.Topology) {
	visits := kstream.From(t, input(spec.Visits))
	windows := window.Tumbling(spec.VisitWindow)
	kstream.GroupByKey(visits).Window(windows).Count(spec.Traffic).To(windowed(spec.Traffic, windows, serde.Int64()))
	sales, rest := visits.Branch(func(_ string, e spec.Event) bool { return e.Sale })
	kstream.LeftJoin(rest, sales, spec.Leads, kstream.Within(spec.VisitReach, spec.VisitReach), match).To(output(spec.Leads))
}

// addPings lists each window's records, so that the checker can tell the fate of each.
func addPings(t *topology.Topology) {
	pings := kstream.From(t, input(spec.Pings).WithDelay(0).WithIdleTimeout(spec.Idle))
	windows := window.Tumbling(spec.Window).WithGrace(0)
	kstream.Aggregate(kstream.GroupByKey(pings).Window(windows).EmitFinal(), spec.Heard, kstream.Aggregator[spec.Event, string]{
		Serde: serde.String(),
		Add:   func(ids string, e spec.Event) string { return ids + e.ID + " " },
	}).To(windowed(spec.Heard, windows, serde.String()))
}
