package input

import (
	"encoding/binary"
	"fmt"
	"math"
	"strings"
	"sync"
	"time"
)

// Of every 50 Nexmark events, the first is a person, the next 3 are auctions and the rest are bids.
const (
	cycle         = 50
	cycleAuctions = 3
	// firstID is that of the first person, and of the first auction.
	firstID = 1000
	// SideRows is the size of the table in which q13 looks bids up.
	SideRows = 10_000
)

// Nexmark is n events in one topic, without keys, and then one for each partition that is late enough to close all windows.
// They are a millisecond apart, so that no result depends on how a tie in time is broken.
func Nexmark(n int) Input {
	return Input{Name: fmt.Sprint("nexmark-", n), Topics: []string{"events", "side"}, Records: func(yield func(Record) bool) {
		for key := range SideRows {
			if !yield(Record{Topic: "side", Key: Long(int64(key)), Value: fmt.Append(nil, key), Time: Epoch}) {
				return
			}
		}
		for i := range n + Partitions {
			r := Record{Topic: "events", Time: Epoch + int64(i)}
			if i < n {
				r.Value = event(i).json(r.Time)
			} else {
				r.Time += time.Minute.Milliseconds()
				r.Value = fmt.Appendf(nil, `{"event_type":3,"bid":{"dateTime":"%s"}}`, stamp(r.Time))
			}
			if !yield(r) {
				return
			}
		}
	}}
}

// stamp writes a time as Flink's JSON format does.
func stamp(t int64) string { return time.UnixMilli(t).UTC().Format("2006-01-02 15:04:05.999") }

// event is an index, from which all that the event has is drawn.
type event int

func (e event) draw(salt uint64, n int) int { return draw(int(e), salt, n) }

// id returns mostly the hot one, which changes every 100, or else one of the last few or the next ten.
func (e event) id(salt uint64, newest, few, hotPercent, hotOffset int) int {
	if e.draw(salt, 100) < hotPercent {
		return firstID + newest/100*100 + hotOffset
	}
	few = min(few, newest+1)
	return firstID + newest + 1 - few + e.draw(salt+1, few+10)
}

// price is spread evenly over six powers of ten.
func (e event) price(salt uint64) int {
	return int(math.Round(100 * math.Pow(10, float64(e.draw(salt, 6e9))/1e9)))
}

var letters = sync.OnceValue(func() string {
	b := make([]byte, 1<<16)
	for i := range b {
		b[i] = byte('a' + draw(i, 9, 26))
	}
	return string(b)
})

func (e event) text(salt uint64, least, most int) string {
	return letters()[e.draw(salt, len(letters())-most):][:least+e.draw(salt+1, most-least+1)]
}

// extra pads an event by about so many bytes.
func (e event) extra(size int) string { return e.text(40, size*4/5, size*6/5) }

func (e event) pick(salt uint64, words string) string {
	all := strings.Split(words, ",")
	return all[e.draw(salt, len(all))]
}

func (e event) json(now int64) []byte {
	person := int(e) / cycle
	switch place := int(e) % cycle; {
	case place == 0:
		return fmt.Appendf(nil, `{"event_type":0,"person":{"id":%d,"name":"%s %s","emailAddress":"%s@%s.example","creditCard":"%019d","city":"%s","state":"%s","dateTime":"%s","extra":"%s"},"auction":null,"bid":null}`,
			firstID+person, e.text(10, 4, 6), e.text(12, 5, 7), e.text(14, 3, 6), e.text(16, 3, 4), e.draw(18, 1e18),
			e.pick(19, "Phoenix,Fresno,Boise,Portland,Seattle,Cheyenne"), e.pick(20, "AZ,CA,ID,OR,WA,WY"), stamp(now), e.extra(140))
	case place <= cycleAuctions:
		// An auction lasts, on average, until 100 more have opened.
		expires := now + 1 + int64(e.draw(21, 2*100*cycle/cycleAuctions))
		return fmt.Appendf(nil, `{"event_type":1,"person":null,"auction":{"id":%d,"itemName":"%s","description":"%s","initialBid":%d,"reserve":%d,"dateTime":"%s","expires":"%s","seller":%d,"category":%d,"extra":"%s"},"bid":null}`,
			firstID+person*cycleAuctions+place-1, e.text(10, 3, 19), e.text(12, 3, 99), e.price(14), e.price(14)+e.price(15), stamp(now), stamp(expires),
			e.id(16, person, 1000, 75, 0), 10+e.draw(18, 5), e.extra(390))
	}
	// Half of the bids come through four channels, and the rest through 10,000.
	site, query := event(e.draw(10, 4)), ""
	channel := []string{"Google", "Facebook", "Baidu", "Apple"}[site]
	if e.draw(11, 2) == 0 {
		site = event(4 + e.draw(12, 10_000))
		if channel = fmt.Sprint("channel-", site); site.draw(30, 10) > 0 {
			query = fmt.Sprint("&channel_id=", site.draw(31, 1<<31))
		}
	}
	return fmt.Appendf(nil, `{"event_type":2,"person":null,"auction":null,"bid":{"auction":%d,"bidder":%d,"price":%d,"channel":"%s","url":"https://auctions.example/%s/%s/%s/item.htm?query=1%s","dateTime":"%s","extra":"%s"}}`,
		e.id(13, (person+1)*cycleAuctions-1, 100, 50, 0), e.id(15, person, 1000, 75, 1), e.price(17), channel,
		site.text(32, 3, 4), site.text(34, 3, 4), site.text(36, 3, 4), query, stamp(now), e.extra(68))
}

// Long returns numbers as Kafka's serializers write them, one after another.
func Long(numbers ...int64) []byte {
	b := make([]byte, 0, 8*len(numbers))
	for _, n := range numbers {
		b = binary.BigEndian.AppendUint64(b, uint64(n))
	}
	return b
}
