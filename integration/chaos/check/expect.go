package check

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/kappa/kappa/integration/chaos/spec"
)

var (
	delay = spec.Delay.Milliseconds()
	size  = spec.Window.Milliseconds()
	reach = spec.Reach.Milliseconds()
	grace = spec.Grace.Milliseconds()
)

// facts is what each topic must hold.
type facts map[string][]fact

func (f facts) add(topic, id, value string) { f[topic] = append(f[topic], fact{id, value}) }

func (f facts) setAside(step string, e event) { f.add(spec.SetAside, asideID(step, e.position), e.ID) }

// admit returns the events that a step can use, and expects the others to be set aside.
func (f facts) admit(step string, events []event, grace int64) (admitted []event) {
	for _, e := range events {
		if e.Account == "" || e.late(grace) {
			f.setAside(step, e)
		} else {
			admitted = append(admitted, e)
		}
	}
	return admitted
}

// expect returns all that the input alone decides.
func expect(in map[string]stream) facts {
	f, orders, payments := facts{}, in[spec.Orders], in[spec.Payments]
	f.balances(orders.events)
	f.streaks(orders)
	f.totals(orders)
	f.sprees(orders)
	f.bursts(payments)
	f.traffic(in[spec.Visits])
	f.matches(orders, payments)
	f.leads(in[spec.Visits])
	f.rated(orders, in[spec.Rates])
	f.profiles(in[spec.Customers], in[spec.Plans], payments)
	for _, o := range orders.events {
		f.add(spec.Bills, o.Account+" "+o.ID, fmt.Sprint(fee(o)))
	}
	return f
}

func fee(order event) int64 { return order.Amount / 100 }

func (f facts) balances(orders []event) {
	counts, sums := map[string]int64{}, map[string]int64{}
	for _, o := range orders {
		counts[o.Account]++
		sums[o.Account] += o.Amount
		f.add(spec.Entries, o.Account+" "+o.ID, fmt.Sprint(counts[o.Account], sums[o.Account]))
		if o.Last {
			delete(counts, o.Account)
			delete(sums, o.Account)
		}
	}
	for account := range counts {
		f.add(spec.BalancesLog, account, fmt.Sprintf(`{"count":%d,"sum":%d}`, counts[account], sums[account]))
	}
}

// streaks has the rules for ordering by time, for timers and for expiry.
func (f facts) streaks(orders stream) {
	now, quiet, ttl := orders.watermark-grace, spec.Quiet.Milliseconds(), spec.TTL.Milliseconds()
	released := slices.DeleteFunc(f.admit(spec.Ordered, orders.events, grace), func(e event) bool { return e.Millis >= now })
	for account, own := range byAccount(byTime(released)) {
		f.rises(account, own, now)
		count := 0
		for i, o := range own {
			count++
			f.add(spec.Streaks, account+" "+o.ID, fmt.Sprint(count))
			// next is how far time comes before anything else happens to the account.
			due, last, next := o.Millis+quiet, i == len(own)-1, now
			if !last {
				next = own[i+1].Millis
			}
			if next >= due {
				f.add(spec.Streaks, fmt.Sprintf("%s quiet@%d", account, due), fmt.Sprint(count))
			} else if last {
				f.add(spec.TimersLog, windowID(account, due), "")
			}
			if next >= o.Millis+ttl {
				count = 0
			} else if last {
				f.add(spec.StreaksLog, account, fmt.Sprintf(`{"count":%d,"due":%d}`, count, due))
			}
		}
	}
}

// rises takes an account's orders in order of time, up to now.
func (f facts) rises(account string, orders []event, now int64) {
	for i, o := range orders {
		due := o.Millis + spec.Quiet.Milliseconds()
		if at := slices.IndexFunc(orders[i:], func(later event) bool { return later.Amount > o.Amount && later.Millis < due }); at >= 0 {
			f.add(spec.Rises, account+" "+o.ID, orders[i+at].ID)
		} else if due <= now {
			f.add(spec.Rises, account+" "+o.ID, spec.None)
		}
	}
}

// byTime sorts events in place, and keeps the order of those that tie.
func byTime(events []event) []event {
	slices.SortStableFunc(events, func(a, b event) int { return cmp.Compare(a.Millis, b.Millis) })
	return events
}

func windowID(account string, start int64) string { return fmt.Sprintf("%s from %d", account, start) }

func sessionID(account string, first, last int64) string {
	return fmt.Sprintf("%s to %d", windowID(account, first), last)
}

func waitingID(side, account string, millis int64) string {
	return fmt.Sprintf("%s %s at %d", side, account, millis)
}

func asideID(step, position string) string { return position + " by " + step }
