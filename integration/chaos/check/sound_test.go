package check

import (
	"encoding/binary"
	"encoding/json"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kappa/kappa/integration/chaos/spec"
)

func text(key, value string) *kgo.Record { return &kgo.Record{Key: []byte(key), Value: []byte(value)} }

func number(n uint64) string { return string(binary.BigEndian.AppendUint64(nil, n)) }

func stamp(millis uint64) string { return number(millis ^ 1<<63) }

// aside returns a record of partition 0 as a step sets it aside.
func aside(step, topic string, offset int, id string) *kgo.Record {
	r := text("", `{"id":"`+id+`"}`)
	for key, value := range map[string]string{
		"kappa-error": "a cause", "kappa-node": step, "kappa-topic": topic, "kappa-partition": "0", "kappa-offset": strconv.Itoa(offset),
	} {
		r.Headers = append(r.Headers, kgo.RecordHeader{Key: key, Value: []byte(value)})
	}
	return r
}

// example is a small input with its results worked out by hand.
type example struct {
	t *testing.T
	Log
}

func (x example) add(topic string, records ...*kgo.Record) {
	x.Log[topic] = append(x.Log[topic], records...)
}

// input returns the last event's value. One without an id is a tombstone.
func (x example) input(topic string, partition int, events ...spec.Event) string {
	var value []byte
	for _, e := range events {
		r := &kgo.Record{Partition: int32(partition), Offset: int64(len(x.Log[topic])), Key: []byte(e.Account), Timestamp: time.UnixMilli(e.Millis)}
		if e.ID != "" {
			var err error
			value, err = json.Marshal(e)
			require.NoError(x.t, err)
			r.Value = value
		}
		x.add(topic, r)
	}
	return string(value)
}

func sound(t *testing.T) Log {
	x := example{t, Log{}}
	x.orders()
	x.tables()
	x.ending()
	x.visits()
	x.pings()
	return x.Log
}

// orders has o3 end its balance and lack a payment, and o4 late. The last order is still followed at the end.
func (x example) orders() {
	x.input(spec.Orders, 0,
		spec.Event{ID: "o1", Account: "a", Amount: 500, Millis: 3000, Ref: "t"},
		spec.Event{ID: "o2", Account: "a", Amount: 200, Millis: 3700, Ref: "t"},
		spec.Event{ID: "o3", Account: "a", Amount: 700, Millis: 7000, Ref: "t", Last: true},
		spec.Event{ID: "o4", Account: "a", Amount: 100, Millis: 3500, Ref: "unknown"},
		spec.Event{ID: "o5", Account: "a", Amount: 300, Millis: 59_000, Ref: "t", Settled: true})
	x.input(spec.Payments, 0,
		spec.Event{ID: "p1", Account: "a", Amount: 10, Millis: 4000},
		spec.Event{ID: "p2", Account: "a", Amount: 20, Millis: 5500},
		spec.Event{ID: "p3", Account: "a", Amount: 40, Millis: 4100})
	// r2 is out of order, so it comes too late for o1. r4 is late.
	x.input(spec.Rates, 0,
		spec.Event{ID: "r1", Account: "a", Millis: 2000},
		spec.Event{ID: "r0", Account: "z", Millis: 3200},
		spec.Event{ID: "r2", Account: "a", Millis: 2900},
		spec.Event{Account: "a", Millis: 7000},
		spec.Event{ID: "r4", Account: "a", Millis: 6000})

	x.add(spec.Entries, text("a", "o1 1 500"), text("a", "o2 2 700"), text("a", "o3 3 1400"), text("a", "o4 1 100"), text("a", "o5 2 400"))
	x.add(spec.BalancesLog, text("a", `{"count":1,"sum":500}`), text("a", `{"count":2,"sum":400}`), text("gone", "{}"), &kgo.Record{Key: []byte("gone")})
	x.add(spec.Totals, text("a"+number(2000), number(700)), text("a"+number(6000), number(700)))
	x.add(spec.WindowsLog, text("c", "cursor"), text("w"+stamp(59_999)+stamp(58_000)+"a", number(300)))
	x.add(spec.Late, text("a", "o4"))
	x.add(spec.Matches, text("a", "o1 p1"), text("a", "o2 p1"), text("a", "o3 none"))
	x.add(spec.Sprees, text("a"+number(3700)+number(3000), number(7)), text("a"+number(7000)+number(7000), number(7)))
	x.add(spec.Bursts, text("a"+number(2500), number(10)), text("a"+number(4000), number(30)), text("a"+number(4001), number(20)))
	x.add(spec.Streaks, text("a", "o1 1"), text("a", "o2 2"), text("a", "quiet@4700 2"), text("a", "o3 1"), text("a", "quiet@8000 1"), text("a", "o5 1"))
	x.add(spec.Rises, text("a", "o1 none"), text("a", "o2 none"), text("a", "o3 none"))
	x.add(spec.StreaksLog, text("expired", "{}"), &kgo.Record{Key: []byte("expired")}, text("a", `{"count":1,"due":60000}`))
	x.add(spec.TimersLog, text("t"+stamp(60_000)+"a", ""))
	x.add(spec.Rated, text("a", "o1 r1"), text("a", "o2 r2"), text("a", "o3 none"), text("a", "o5 none"))
	for _, step := range []string{spec.Waiting, spec.Sprees, spec.Ordered, spec.Rated} {
		x.add(spec.SetAside, aside(step, spec.Orders, 3, "o4"))
	}
	x.add(spec.SetAside, aside(spec.Waiting, spec.Payments, 2, "p3"), aside(spec.Bursts, spec.Payments, 2, "p3"),
		aside(spec.Rated, spec.Rates, 2, "r2"), aside("versions-7", spec.Rates, 4, "r4"))
	x.waits("l", "a", 59_000, `{"id":"o5"}`)
}

// tables has customer a move to another plan, and y lose its own.
func (x example) tables() {
	x.input(spec.Customers, 0,
		spec.Event{ID: "c1", Account: "a", Ref: "old"}, spec.Event{Account: "a"}, spec.Event{ID: "c2", Account: "a", Ref: "new"},
		spec.Event{ID: "c3", Account: "y", Ref: "old"})
	x.input(spec.Plans, 0, spec.Event{ID: "n1", Account: "old"}, spec.Event{ID: "n2", Account: "new"}, spec.Event{Account: "old"})
	x.input(spec.Tariffs, 0, spec.Event{ID: "t1", Account: "t"}, spec.Event{ID: "t2", Account: "t"})

	x.add(spec.Bills, text("a", "o1 5 c1 t2"), text("a", "o2 2 none t1"), text("a", "o3 7 c2 t1"), text("a", "o4 1 c2 none"), text("a", "o5 3 c2 t2"))
	x.add(spec.CustomersLog, text("a", `{"id":"c2"}`), text("y", `{"id":"c3"}`))
	x.add(spec.Profiles, text("y", "c3 0 n1"), &kgo.Record{Key: []byte("y")}, text("a", "c2 70 n2"))
}

// ending has an event at 60 s in every partition.
func (x example) ending() {
	for partition := range spec.Partitions {
		buyer, payer := string(rune('b'+partition)), string(rune('p'+partition))
		x.waits("l", buyer, 60_000, x.input(spec.Orders, partition, spec.Event{ID: "end", Account: buyer, Amount: 2, Millis: 60_000}))
		x.waits("r", payer, 60_000, x.input(spec.Payments, partition, spec.Event{ID: "end", Account: payer, Millis: 60_000}))
		x.input(spec.Rates, partition, spec.Event{ID: "end", Account: payer, Millis: 60_000})
		x.add(spec.Entries, text(buyer, "end 1 2"))
		x.add(spec.Bills, text(buyer, "end 0 none none"))
		x.add(spec.BalancesLog, text(buyer, `{"count":1,"sum":2}`))
		x.add(spec.WindowsLog, text("w"+stamp(61_999)+stamp(60_000)+buyer, number(2)))
	}
}

// waits adds a record that the join holds: in a block for the account p, and otherwise in a row of its own.
func (x example) waits(side, account string, millis uint64, value string) {
	row := side + "\x00\x01" + account + stamp(millis) + string(make([]byte, 20))
	field := func(s string) string { return string(binary.AppendUvarint(nil, uint64(len(s)+1))) + s }
	if held := "\x00\x00\x00" + field(value); account == "p" {
		x.add(spec.WaitingLog, text("br\x00\x00\x00\x00\x00\x00\x00\x07", field(row[:len(row)-4])+field(held)))
	} else {
		x.add(spec.WaitingLog, text(row, held), text("x"+stamp(millis+1000)+row, ""))
	}
}

// visits has v3 just within the default grace, v4 late for the join alone, v5 late for both steps,
// and v6 and v7 without a key.
func (x example) visits() {
	x.input(spec.Visits, 0,
		spec.Event{ID: "v1", Account: "a", Millis: 70_000},
		spec.Event{ID: "v2", Account: "a", Millis: 200_000},
		spec.Event{ID: "v3", Account: "a", Millis: 80_000, Sale: true},
		spec.Event{ID: "v4", Account: "a", Millis: 79_999, Sale: true},
		spec.Event{ID: "v5", Account: "a", Millis: 59_999},
		spec.Event{ID: "v6", Millis: 200_000},
		spec.Event{ID: "v7", Millis: 200_000, Sale: true},
		spec.Event{ID: "end", Account: "a", Millis: 900_000})
	x.add(spec.Traffic, text("a"+number(60_000), number(1)), text("a"+number(60_000), number(3)), text("a"+number(180_000), number(1)))
	x.add(spec.Leads, text("a", "v1 v3"), text("", "v6 none"), text("a", "v2 none"))
	x.add(spec.SetAside, aside(spec.Leads, spec.Visits, 3, "v4"), aside(spec.Leads, spec.Visits, 4, "v5"), aside(spec.Leads, spec.Visits, 6, "v7"),
		aside(spec.Traffic, spec.Visits, 4, "v5"), aside(spec.Traffic, spec.Visits, 5, "v6"), aside(spec.Traffic, spec.Visits, 6, "v7"))
}

// pings has g3 late by idleness alone, and g4 by the log.
func (x example) pings() {
	x.input(spec.Pings, 0,
		spec.Event{ID: "g1", Account: "d", Millis: 2000},
		spec.Event{ID: "g2", Account: "d", Millis: 2500},
		spec.Event{ID: "g3", Account: "d", Millis: 3000},
		spec.Event{ID: "g0", Account: "d", Millis: 4000},
		spec.Event{ID: "g4", Account: "d", Millis: 3500})
	x.input(spec.Pings, 1, spec.Event{ID: "end", Account: "e", Millis: 9000})
	x.add(spec.Heard, text("d"+number(2000), "g1 g2 "), text("d"+number(4000), "g0 "))
	x.add(spec.SetAside, aside(spec.Heard, spec.Pings, 2, "g3"), aside(spec.Heard, spec.Pings, 4, "g4"))
}
