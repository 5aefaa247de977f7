package nexmark

import (
	"time"

	"github.com/kappa/kappa/kstream"
	"github.com/kappa/kappa/serde"
	"github.com/kappa/kappa/window"
)

var tenSeconds = window.Tumbling(10 * time.Second)

// leaders keeps the values that have a group's highest score.
func leaders[V any](score func(V) int64) kstream.Aggregator[V, []V] {
	add := func(best []V, v V) []V {
		switch {
		case len(best) == 0 || score(v) > score(best[0]):
			return []V{v}
		case score(v) == score(best[0]):
			return append(best, v)
		}
		return best
	}
	return kstream.Aggregator[V, []V]{Serde: serde.JSON[[]V](), Add: add, Merge: func(best, others []V) []V {
		for _, v := range others {
			best = add(best, v)
		}
		return best
	}}
}

// writeLeaders writes those of each window, whatever their keys.
func writeLeaders[K, V any](s site, values kstream.Stream[K, V], windows window.Spec, score func(V) int64) {
	all := kstream.GroupByKey(byID(values, func(v V) (int64, V) { return 1, v })).Window(windows).EmitFinal()
	write(s, kstream.FlatMapValues(kstream.FromTable(kstream.Aggregate(all, "leaders", leaders(score))), itself), itself)
}

func countBids(s site, by func(*bid) int64, windows window.Spec) kstream.Stream[window.Key[int64], int64] {
	groups := kstream.GroupBy(s.bids(), "by-id", serde.Int64(), func(_ none, b *bid) int64 { return by(b) })
	return kstream.FromTable(groups.Window(windows).EmitFinal().Count("counts"))
}

func q5(s site) {
	type row struct{ Auction, Bids int64 }
	counts := countBids(s, func(b *bid) int64 { return b.Auction }, window.Hopping(10*time.Second, 2*time.Second))
	rows := kstream.MapValues(counts, func(w window.Key[int64], n int64) row { return row{w.Key, n} })
	// A count has its window's last instant, so each two seconds hold those of one window.
	writeLeaders(s, rows, window.Tumbling(2*time.Second), func(r row) int64 { return r.Bids })
}

func q7(s site) {
	bids := kstream.MapValues(s.bids(), func(_ none, b *bid) brief[int64] { return briefly(b) })
	writeLeaders(s, bids, tenSeconds, func(b brief[int64]) int64 { return b.Price })
}

func q8(s site) {
	type newcomer struct {
		Name  string
		Sells bool
	}
	type row struct {
		ID          int64
		Name, Start string
	}
	names := byID(s.persons(), func(p *person) (int64, string) { return p.ID, p.Name })
	sellers := byID(s.auctions(), func(a *auction) (int64, bool) { return a.Seller, true })
	both := kstream.Cogroup(
		kstream.Adding(kstream.GroupByKey(names), "names", func(n newcomer, name string) newcomer { return newcomer{name, n.Sells} }),
		kstream.Adding(kstream.GroupByKey(sellers), "sellers", func(n newcomer, _ bool) newcomer { return newcomer{n.Name, true} }))
	all := kstream.FromTable(kstream.Aggregate(both.Window(tenSeconds).EmitFinal(), "newcomers", kstream.Updating(serde.JSON[newcomer]())))
	write(s, all.Filter(func(_ window.Key[int64], n newcomer) bool { return n.Name != "" && n.Sells }), func(w window.Key[int64], n newcomer) row {
		return row{w.Key, n.Name, stamp(w.Start)}
	})
}

// countByBidder adds gap to each window's end, as Flink does for sessions.
func countByBidder(s site, windows window.Spec, gap time.Duration) {
	type row struct {
		Bidder, Bids int64
		Start, End   string
	}
	write(s, countBids(s, func(b *bid) int64 { return b.Bidder }, windows), func(w window.Key[int64], n int64) row {
		return row{w.Key, n, stamp(w.Start), stamp(w.End.Add(gap))}
	})
}

func q11(s site) { countByBidder(s, window.Session(10*time.Second, 0), 10*time.Second) }

func q12(s site) { countByBidder(s, tenSeconds, 0) }
