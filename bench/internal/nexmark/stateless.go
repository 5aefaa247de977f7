package nexmark

import (
	"cmp"
	"strings"

	"github.com/kappa/kappa/bench/internal/input"
	"github.com/kappa/kappa/kstream"
	"github.com/kappa/kappa/ktable"
	"github.com/kappa/kappa/serde"
	"github.com/kappa/kappa/topology"
)

// brief is what most results have of a bid.
type brief[P any] struct {
	Auction, Bidder int64
	Price           P
	Time, Extra     string
}

func briefly(b *bid) brief[int64] { return brief[int64]{b.Auction, b.Bidder, b.Price, b.Time, b.Extra} }

// euros is exact: a float64 prints as the shortest decimal that leads to it.
func euros(b *bid) float64 { return float64(b.Price*908) / 1000 }

func q0(s site) { write(s, s.bids(), func(_ none, b *bid) brief[int64] { return briefly(b) }) }

func q1(s site) {
	write(s, s.bids(), func(_ none, b *bid) brief[float64] {
		return brief[float64]{b.Auction, b.Bidder, euros(b), b.Time, b.Extra}
	})
}

func q2(s site) {
	type row struct{ Auction, Price int64 }
	write(s, s.bids().Filter(func(_ none, b *bid) bool { return b.Auction%123 == 0 }), func(_ none, b *bid) row { return row{b.Auction, b.Price} })
}

func q10(s site) {
	type row struct {
		brief[int64]
		Day, Minute string
	}
	write(s, s.bids(), func(_ none, b *bid) row { return row{briefly(b), b.day(), b.minute()} })
}

func q13(s site) {
	side := ktable.GlobalFrom(s.Topology, topology.NewTopic(s.Source("side"), serde.Int64(), serde.String()))
	write(s, kstream.JoinGlobal(s.bids(), side, func(_ none, b *bid) (int64, bool) { return b.Auction % input.SideRows, true },
		func(_ none, b *bid, value string) brief[int64] {
			return brief[int64]{b.Auction, b.Bidder, b.Price, b.Time, value}
		}), itself)
}

func q14(s site) {
	type row struct {
		Auction, Bidder    int64
		Euros              float64
		Shift, Time, Extra string
		Cs                 int
	}
	large := s.bids().Filter(func(_ none, b *bid) bool { return euros(b) > 1e6 && euros(b) < 5e7 })
	write(s, large, func(_ none, b *bid) row {
		shift := "nightTime"
		if hour := b.minute()[:2]; hour >= "08" && hour <= "18" {
			shift = "dayTime"
		} else if hour == "07" || hour == "19" {
			shift = "otherTime"
		}
		return row{b.Auction, b.Bidder, euros(b), shift, b.Time, b.Extra, strings.Count(b.Extra, "c")}
	})
}

func q21(s site) {
	type row struct {
		Auction, Bidder, Price int64
		Channel, ChannelID     string
	}
	known := map[string]string{"apple": "0", "google": "1", "facebook": "2", "baidu": "3"}
	rows := kstream.MapValues(s.bids(), func(_ none, b *bid) row {
		id := known[strings.ToLower(b.Channel)]
		for parameter := range strings.SplitSeq(b.URL, "&") {
			if value, found := strings.CutPrefix(parameter, "channel_id="); found {
				id = cmp.Or(id, value)
			}
		}
		return row{b.Auction, b.Bidder, b.Price, b.Channel, id}
	})
	write(s, rows.Filter(func(_ none, r row) bool { return r.ChannelID != "" }), itself)
}

func q22(s site) {
	type row struct {
		Auction, Bidder, Price    int64
		Channel, Dir1, Dir2, Dir3 string
	}
	write(s, s.bids(), func(_ none, b *bid) row {
		parts := strings.Split(b.URL, "/")
		return row{b.Auction, b.Bidder, b.Price, b.Channel, parts[3], parts[4], parts[5]}
	})
}
