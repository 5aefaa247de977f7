package job

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/kappa/kappa/integration/chaos/spec"
	"github.com/kappa/kappa/kstream"
	"github.com/kappa/kappa/pattern"
	"github.com/kappa/kappa/processor"
	"github.com/kappa/kappa/serde"
	"github.com/kappa/kappa/store"
)

type balance struct {
	Count int64 `json:"count"`
	Sum   int64 `json:"sum"`
}

type streak struct {
	Count int64 `json:"count"`
	// Due is the time of the account's timer.
	Due int64 `json:"due"`
}

var (
	balances = store.NewKeyValue(spec.Balances, serde.String(), serde.JSON[balance]())
	streaks  = store.NewKeyValue(spec.Streaks, serde.String(), serde.JSON[streak]()).WithTTL(spec.TTL)
	timers   = store.NewTimers(spec.Timers, serde.String(), processor.EventTime)
)

func addProcessors(orders events) {
	kstream.Process(orders, "book", book, balances).To(output(spec.Entries))
	ordered, _ := kstream.OrderByTime(orders, spec.Ordered, spec.Grace)
	kstream.Process(ordered, "follow", follow, streaks, timers).To(output(spec.Streaks))

	rises, peaks := pattern.Find(ordered, spec.Rises, pattern.Begin[spec.Event]("order", nil).FollowedBy("larger", nil).
		If(func(e spec.Event, before pattern.Match[spec.Event]) bool {
			return e.Amount > before.First("order").Amount
		}).Within(spec.Quiet))
	kstream.MapValues(rises.Merge(peaks), func(_ string, m pattern.Match[spec.Event]) string {
		return m.First("order").ID + " " + cmp.Or(m.First("larger").ID, spec.None)
	}).To(output(spec.Rises))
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

// follow counts an account's orders in a row that only expiry removes, and moves its timer on with each.
func follow(ctx processor.Context, forward processor.Forward[string, string]) processor.Func[string, spec.Event] {
	rows := streaks.Open(ctx)
	report := func(account, what string, s streak) error {
		return forward(processor.Record[string, string]{Key: account, Value: fmt.Sprintf("%s %d", what, s.Count)})
	}
	alarms := timers.Open(ctx, func(account string, at time.Time) error {
		s, _, err := rows.Get(account)
		if err != nil {
			return err
		}
		return report(account, fmt.Sprintf("quiet@%d", at.UnixMilli()), s)
	})
	return func(r processor.Record[string, spec.Event]) error {
		s, ok, err := rows.Get(r.Key)
		if ok {
			err = alarms.Cancel(r.Key, time.UnixMilli(s.Due))
		}
		if err != nil {
			return err
		}
		due := r.Time.Add(spec.Quiet)
		s = streak{Count: s.Count + 1, Due: due.UnixMilli()}
		if err := errors.Join(rows.Put(r.Key, s), alarms.Set(r.Key, due)); err != nil {
			return err
		}
		return report(r.Key, r.Value.ID, s)
	}
}
