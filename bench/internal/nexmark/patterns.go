package nexmark

import (
	"encoding/json"
	"strings"
	"time"

	"github.com/kappa/kappa/pattern"
	"github.com/kappa/kappa/serde"
)

// quote is a bid's price at its time.
type quote struct {
	Price int64
	Time  string
}

// noLimit stands in where a query has none, since a pattern that skips needs one.
const noLimit = 24 * time.Hour

type prices = pattern.Match[int64]

type bidding struct{ Auction, Bidder json.Number }

// find writes a row for each match among the prices that one bidder has offered at one auction.
func find[R any](s site, p pattern.Pattern[int64], row func(bidding, prices) R) {
	offers := byName(s.bids(), func(b *bid) (string, int64) { return b.bidding(), b.Price }).WithValueSerde(serde.Int64())
	matches, _ := pattern.Find(offers, "matches", p)
	write(s, matches, func(key string, m prices) R {
		auction, bidder, _ := strings.Cut(key, " ")
		return row(bidding{json.Number(auction), json.Number(bidder)}, m)
	})
}

func cep0(s site) {
	type row struct {
		bidding
		Began, Lowest, Ended string
	}
	v := pattern.Begin[int64]("peak", nil).
		Next("fall", nil).Times(1, pattern.Unlimited).Consecutive().If(func(price int64, before prices) bool { return price < before[len(before)-1].Value }).
		// As the query has it, the rise is measured from the last price but one of the fall.
		Next("rise", nil).If(func(price int64, before prices) bool {
		return len(before) > 2 && price > before[len(before)-2].Value
	})
	find(s, v.Within(noLimit).Skip(pattern.ToLast("rise")), func(b bidding, m prices) row {
		return row{b, stamp(m[0].Time), stamp(m[len(m)-2].Time), stamp(m[len(m)-1].Time)}
	})
}

func sum(m prices) (total int64) {
	for _, e := range m {
		total += e.Value
	}
	return total
}

func cheapRuns(skip pattern.Skip) func(site) {
	type row struct {
		bidding
		Began, Ended string
		Mean         int64
	}
	cheap := func(price int64, before prices) bool { return sum(before)+price < 10_000*int64(len(before)+1) }
	run := pattern.Begin[int64]("cheap", nil).Times(1, pattern.Unlimited).Consecutive().If(cheap).
		Next("other", nil).If(func(price int64, before prices) bool { return !cheap(price, before) })
	return func(s site) {
		find(s, run.Within(noLimit).Skip(skip), func(b bidding, m prices) row {
			m = m[:len(m)-1]
			return row{b, stamp(m[0].Time), stamp(m[len(m)-1].Time), sum(m) / int64(len(m))}
		})
	}
}

func cep3(s site) {
	type row struct {
		bidding
		Dipped string
		Gap    int64
	}
	drop := pattern.Begin[int64]("opening", nil).
		Next("steady", nil).Times(0, pattern.Unlimited).Consecutive().If(func(price int64, before prices) bool { return price > before[0].Value-50 }).
		Next("dip", nil).If(func(price int64, before prices) bool { return price < before[0].Value-50 })
	find(s, drop.Within(5*time.Second).Skip(pattern.PastLast()), func(b bidding, m prices) row {
		last := m[len(m)-1]
		return row{b, stamp(last.Time), m[0].Value - last.Value}
	})
}
