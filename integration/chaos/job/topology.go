package job

import (
	"fmt"
	"time"

	"github.com/kappa/kappa/integration/chaos/spec"
	"github.com/kappa/kappa/kstream"
	"github.com/kappa/kappa/processor"
	"github.com/kappa/kappa/serde"
	"github.com/kappa/kappa/store"
	"github.com/kappa/kappa/topology"
	"github.com/kappa/kappa/window"
)

type balance struct {
	Count int64 `json:"count"`
	Sum   int64 `json:"sum"`
}

var balances = store.NewKeyValue(spec.Balances, serde.String(), serde.JSON[balance]())

// input never turns idle, so that the log alone decides what is late.
func input(name string) topology.Topic[string, spec.Event] {
	return topology.NewTopic(name, serde.String(), serde.JSON[spec.Event]()).
		WithEventTime(func(e spec.Event) time.Time { return time.UnixMilli(e.Millis) }).
		WithDelay(spec.Delay).WithIdleTimeout(0)
}

func output(name string) topology.Topic[string, string] {
	return topology.NewTopic(name, serde.String(), serde.String())
}

// Topology returns the application that package spec describes.
func Topology() *topology.Topology {
	t := topology.New()
	byCard := kstream.From(t, input(spec.Orders))
	orders := kstream.KeyBy(byCard, serde.String(), func(_ string, e spec.Event) string { return e.Account }).
		Repartition("by-account", spec.Partitions)

	kstream.Process(orders, "book", book, balances).To(output(spec.Entries))

	tumbling := window.Tumbling(spec.Window).WithGrace(spec.Grace)
	windows := kstream.GroupByKey(orders).Window(tumbling).EmitFinal()
	kstream.Aggregate(windows, spec.Windows, kstream.Aggregator[spec.Event, int64]{
		Serde: serde.Int64(),
		Add:   func(sum int64, e spec.Event) int64 { return sum + e.Amount },
	}).To(topology.NewTopic(spec.Totals, window.KeySerde(tumbling, serde.String()), serde.Int64()))
	kstream.MapValues(windows.Late(), func(_ string, e spec.Event) string { return e.ID }).To(output(spec.Late))

	within := kstream.Within(spec.Reach, spec.Reach).WithGrace(spec.Grace)
	kstream.LeftJoin(orders, kstream.From(t, input(spec.Payments)), spec.Waiting, within, match).To(output(spec.Matches))
	return t
}

// book reports the balance after every order, so a row that is wrong shows as soon as it is used.
func book(ctx processor.Context, forward processor.Forward[string, string]) processor.Func[string, spec.Event] {
	rows := balances.Open(ctx)
	return func(r processor.Record[string, spec.Event]) error {
		b, _, err := rows.Get(r.Key)
		if err != nil {
			return err
		}
		b = balance{Count: b.Count + 1, Sum: b.Sum + r.Value.Amount}
		if r.Value.Last {
			err = rows.Delete(r.Key)
		} else {
			err = rows.Put(r.Key, b)
		}
		if err != nil {
			return err
		}
		return forward(processor.Record[string, string]{Key: r.Key, Value: fmt.Sprintf("%s %d %d", r.Value.ID, b.Count, b.Sum)})
	}
}

func match(_ string, order spec.Event, payment serde.Optional[spec.Event]) string {
	if !payment.Valid {
		return order.ID + " none"
	}
	return order.ID + " " + payment.Value.ID
}
