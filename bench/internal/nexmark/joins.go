package nexmark

import (
	"github.com/kappa/kappa/kstream"
	"github.com/kappa/kappa/ktable"
	"github.com/kappa/kappa/serde"
)

func inCategory(_ none, a *auction) bool { return a.Category == 10 }

func q3(s site) {
	type home struct{ Name, City, State string }
	type row struct {
		home
		Auction int64
	}
	locals := s.persons().Filter(func(_ none, p *person) bool { return p.State == "CA" || p.State == "ID" || p.State == "OR" })
	write(s, kstream.Join(
		byID(locals, func(p *person) (int64, home) { return p.ID, home{p.Name, p.City, p.State} }),
		byID(s.auctions().Filter(inCategory), func(a *auction) (int64, int64) { return a.Seller, a.ID }),
		"listings", kstream.Forever(), func(_ int64, h home, id int64) row { return row{h, id} }), itself)
}

// sale is an auction and its best bid so far. Bids that overtake their auction wait in it.
type sale[A, B any] struct {
	Auction *A
	Best    *B
	Early   []B
}

// sales returns those that have a bid. better reports whether b is valid for a, and beats best unless that is nil.
func sales[A, B any](auctions kstream.Stream[int64, A], bids kstream.Stream[int64, B], better func(a *A, b, best *B) bool) ktable.Table[int64, sale[A, B]] {
	addBid := func(s sale[A, B], b B) sale[A, B] {
		if s.Auction == nil {
			s.Early = append(s.Early, b)
		} else if better(s.Auction, &b, s.Best) {
			s.Best = &b
		}
		return s
	}
	addAuction := func(s sale[A, B], a A) sale[A, B] {
		opened := sale[A, B]{Auction: &a}
		for _, b := range s.Early {
			opened = addBid(opened, b)
		}
		return opened
	}
	both := kstream.Cogroup(kstream.Adding(kstream.GroupByKey(auctions), "auctions", addAuction), kstream.Adding(kstream.GroupByKey(bids), "bids", addBid))
	return kstream.Aggregate(both, "sales", kstream.Updating(serde.JSON[sale[A, B]]())).Filter(func(_ int64, s sale[A, B]) bool { return s.Best != nil })
}

func q4(s site) {
	type period struct {
		Category      int64
		Time, Expires string
	}
	type total struct{ Sum, Count int64 }
	type row struct{ Category, Mean int64 }
	sold := sales(
		byID(s.auctions(), func(a *auction) (int64, period) { return a.ID, period{a.Category, a.Time, a.Expires} }),
		byID(s.bids(), func(b *bid) (int64, quote) { return b.Auction, quote{b.Price, b.Time} }),
		func(a *period, b, best *quote) bool {
			return b.Time >= a.Time && b.Time <= a.Expires && (best == nil || b.Price > best.Price)
		})
	prices := ktable.GroupBy(sold, "by-category", serde.Int64(), serde.Int64(), func(_ int64, s sale[period, quote]) (int64, int64) {
		return s.Auction.Category, s.Best.Price
	})
	totals := ktable.Aggregate(prices, "totals", ktable.Aggregator[int64, total]{
		Serde:  serde.JSON[total](),
		Add:    func(t total, price int64) total { return total{t.Sum + price, t.Count + 1} },
		Remove: func(t total, price int64) total { return total{t.Sum - price, t.Count - 1} },
	})
	update(s, totals, serde.Int64(), func(category int64, t total) row { return row{category, t.Sum / max(t.Count, 1)} })
}

func q9(s site) {
	type row struct {
		auction
		Auction, Bidder, Price int64
		BidTime, BidExtra      string
	}
	sold := sales(
		byID(s.auctions(), func(a *auction) (int64, auction) { return a.ID, *a }),
		byID(s.bids(), func(b *bid) (int64, brief[int64]) { return b.Auction, briefly(b) }),
		func(a *auction, b, best *brief[int64]) bool {
			return b.Time >= a.Time && b.Time <= a.Expires && (best == nil || b.Price > best.Price || b.Price == best.Price && b.Time < best.Time)
		})
	update(s, sold, serde.Int64(), func(id int64, s sale[auction, brief[int64]]) row {
		return row{*s.Auction, id, s.Best.Bidder, s.Best.Price, s.Best.Time, s.Best.Extra}
	})
}

func q20(s site) {
	type row struct {
		Auction, Bidder, Price          int64
		Channel, URL, BidTime, BidExtra string
		offer
	}
	write(s, kstream.Join(
		byID(s.bids(), func(b *bid) (int64, bid) { return b.Auction, *b }),
		byID(s.auctions().Filter(inCategory), func(a *auction) (int64, offer) { return a.ID, a.offer }),
		"pairs", kstream.Forever(), func(_ int64, b bid, o offer) row {
			return row{b.Auction, b.Bidder, b.Price, b.Channel, b.URL, b.Time, b.Extra, o}
		}), itself)
}

func q23(s site) {
	type bidding struct {
		Bidder, Price          int64
		Channel, URL, BidExtra string
	}
	type member struct {
		ID                                                int64
		Name, Email, CreditCard, City, State, PersonExtra string
	}
	type seller struct {
		member
		offer
	}
	type row struct {
		bidding
		seller
	}
	sellers := kstream.Join(
		byID(s.persons(), func(p *person) (int64, member) {
			return p.ID, member{p.ID, p.Name, p.Email, p.CreditCard, p.City, p.State, p.Extra}
		}),
		byID(s.auctions(), func(a *auction) (int64, offer) { return a.Seller, a.offer }),
		"sellers", kstream.Forever(), func(_ int64, m member, o offer) seller { return seller{m, o} })
	write(s, kstream.Join(
		byID(s.bids(), func(b *bid) (int64, bidding) { return b.Bidder, bidding{b.Bidder, b.Price, b.Channel, b.URL, b.Extra} }),
		sellers.WithValueSerde(serde.JSON[seller]()),
		"triples", kstream.Forever(), func(_ int64, b bidding, s seller) row { return row{b, s} }), itself)
}
