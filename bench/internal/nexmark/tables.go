package nexmark

import (
	"cmp"
	"encoding/json"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/kappa/kappa/kstream"
	"github.com/kappa/kappa/ktable"
	"github.com/kappa/kappa/processor"
	"github.com/kappa/kappa/serde"
	"github.com/kappa/kappa/store"
	"github.com/kappa/kappa/topology"
)

// rankOf returns 1, 2 or 3.
func rankOf(price int64) int {
	switch {
	case price < 10_000:
		return 1
	case price < 1_000_000:
		return 2
	}
	return 3
}

// statistics counts bids, and different bidders and auctions: of any price, and then of each rank.
type statistics struct {
	Minute                  string
	Bids, Bidders, Auctions [4]int64
}

type counts struct{ Bids, Bids1, Bids2, Bids3, Bidders, Bidders1, Bidders2, Bidders3, Auctions, Auctions1, Auctions2, Auctions3 int64 }

func (s *statistics) counts() counts {
	return counts{
		s.Bids[0], s.Bids[1], s.Bids[2], s.Bids[3], s.Bidders[0], s.Bidders[1], s.Bidders[2], s.Bidders[3],
		s.Auctions[0], s.Auctions[1], s.Auctions[2], s.Auctions[3],
	}
}

// statisticsBy keeps a bit for each rank in which a bidder or an auction has been seen, where eight distinct counts would each have a row.
func statisticsBy(s site, key func(*bid) string) ktable.Table[string, statistics] {
	type ranked struct {
		Auction, Bidder int64
		Rank            int
		Minute          string
	}
	bids := byName(s.bids(), func(b *bid) (string, ranked) { return key(b), ranked{b.Auction, b.Bidder, rankOf(b.Price), b.minute()} })
	totals, seen := store.NewKeyValue("totals", serde.String(), serde.JSON[statistics]()), store.NewMap("seen", serde.String(), serde.Int64(), serde.Int32())
	count := func(ctx processor.Context, set func(serde.Optional[statistics]) error) processor.Func[string, ranked] {
		totals, seen := totals.Open(ctx), seen.Open(ctx)
		note := func(key string, id int64, rank int, counts *[4]int64) error {
			ranks, known, err := seen.Get(key, id)
			if err != nil || ranks>>rank&1 == 1 {
				return err
			}
			if counts[rank]++; !known {
				counts[0]++
			}
			return seen.Put(key, id, ranks|1<<rank)
		}
		return func(r processor.Record[string, ranked]) (err error) {
			b := r.Value
			return errors.Join(totals.Update(r.Key, func(t *statistics, _ bool) bool {
				t.Minute, t.Bids[0], t.Bids[b.Rank] = max(t.Minute, b.Minute), t.Bids[0]+1, t.Bids[b.Rank]+1
				err = errors.Join(note(r.Key, b.Bidder, b.Rank, &t.Bidders), note(r.Key, -b.Auction, b.Rank, &t.Auctions), set(serde.Some(*t)))
				return true
			}), err)
		}
	}
	return kstream.ProcessTable(bids, "statistics", serde.JSON[statistics](), count, totals, seen)
}

func q15(s site) {
	type row struct {
		Day string
		counts
	}
	update(s, statisticsBy(s, (*bid).day), serde.String(), func(day string, t statistics) row { return row{day, t.counts()} })
}

func q16(s site) {
	type row struct {
		Channel, Day, Minute string
		counts
	}
	update(s, statisticsBy(s, func(b *bid) string { return b.Channel + " " + b.day() }), serde.String(), func(key string, t statistics) row {
		channel, day, _ := strings.Cut(key, " ")
		return row{channel, day, t.Minute, t.counts()}
	})
}

func q17(s site) {
	type figures struct {
		Bids           [4]int64
		Low, High, Sum int64
	}
	type row struct {
		Auction                                         json.Number
		Day                                             string
		Bids, Bids1, Bids2, Bids3, Low, High, Mean, Sum int64
	}
	merge := func(a, b figures) figures {
		for rank, n := range b.Bids {
			a.Bids[rank] += n
		}
		return figures{a.Bids, min(cmp.Or(a.Low, b.Low), b.Low), max(a.High, b.High), a.Sum + b.Sum}
	}
	prices := byName(s.bids(), func(b *bid) (string, int64) { return pair(b.Auction, b.day()), b.Price }).WithValueSerde(serde.Int64())
	all := kstream.Aggregate(kstream.GroupByKey(prices), "figures", kstream.Aggregator[int64, figures]{
		Serde: serde.JSON[figures](), Merge: merge, Add: func(f figures, price int64) figures {
			one := figures{[4]int64{1}, price, price, price}
			one.Bids[rankOf(price)] = 1
			return merge(f, one)
		},
	})
	update(s, all, serde.String(), func(key string, f figures) row {
		id, day, _ := strings.Cut(key, " ")
		return row{json.Number(id), day, f.Bids[0], f.Bids[1], f.Bids[2], f.Bids[3], f.Low, f.High, f.Sum / f.Bids[0], f.Sum}
	})
}

func (b *bid) bidding() string { return pair(b.Auction, strconv.FormatInt(b.Bidder, 10)) }

func q18(s site) {
	bids := kstream.GroupByKey(byName(s.bids(), func(b *bid) (string, bid) { return b.bidding(), *b }))
	kstream.Reduce(bids, "latest", func(a, b bid) bid {
		if b.Time > a.Time {
			return b
		}
		return a
	}).To(topology.NewTopic(s.Output(), serde.String(), serde.JSON[bid]()))
}

// q19 has one record for an auction's ten rows.
func q19(s site) {
	type row struct {
		bid
		Place int
	}
	add := func(top []bid, b bid) []bid {
		at, _ := slices.BinarySearchFunc(top, b, func(a, b bid) int { return cmp.Or(cmp.Compare(b.Price, a.Price), cmp.Compare(a.Time, b.Time)) })
		if at == 10 {
			return top
		}
		return slices.Insert(top[:min(len(top), 9)], at, b)
	}
	bids := kstream.GroupByKey(byID(s.bids(), func(b *bid) (int64, bid) { return b.Auction, *b }))
	tops := kstream.Aggregate(bids, "tops", kstream.Aggregator[bid, []bid]{Serde: serde.JSON[[]bid](), Add: add, Merge: func(top, others []bid) []bid {
		for _, b := range others {
			top = add(top, b)
		}
		return top
	}})
	update(s, tops, serde.Int64(), func(_ int64, top []bid) []row {
		rows := make([]row, len(top))
		for i, b := range top {
			rows[i] = row{b, i + 1}
		}
		return rows
	})
}
