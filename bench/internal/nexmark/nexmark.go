// Package nexmark has the queries of the Nexmark benchmark, written with kappa's public API. Their twins are in
// bench/java/flink/nexmark.sql. A result's fields are in the order of that query's columns.
package nexmark

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kappa/kappa/bench/internal/job"
	"github.com/kappa/kappa/kstream"
	"github.com/kappa/kappa/ktable"
	"github.com/kappa/kappa/pattern"
	"github.com/kappa/kappa/serde"
	"github.com/kappa/kappa/topology"
)

// Times are kept as the text that they come as, which sorts as they do.
type (
	person struct {
		ID         int64  `json:"id"`
		Name       string `json:"name"`
		Email      string `json:"emailAddress"`
		CreditCard string `json:"creditCard"`
		City       string `json:"city"`
		State      string `json:"state"`
		Time       string `json:"dateTime"`
		Extra      string `json:"extra"`
	}
	auction struct {
		ID int64 `json:"id"`
		offer
	}
	offer struct {
		Item        string `json:"itemName"`
		Description string `json:"description"`
		InitialBid  int64  `json:"initialBid"`
		Reserve     int64  `json:"reserve"`
		Time        string `json:"dateTime"`
		Expires     string `json:"expires"`
		Seller      int64  `json:"seller"`
		Category    int64  `json:"category"`
		Extra       string `json:"extra"`
	}
	bid struct {
		Auction int64  `json:"auction"`
		Bidder  int64  `json:"bidder"`
		Price   int64  `json:"price"`
		Channel string `json:"channel"`
		URL     string `json:"url"`
		Time    string `json:"dateTime"`
		Extra   string `json:"extra"`
	}
	event struct {
		Type    int      `json:"event_type"`
		Person  *person  `json:"person"`
		Auction *auction `json:"auction"`
		Bid     *bid     `json:"bid"`
	}
)

func (e event) time() time.Time {
	var text string
	switch e.Type {
	case 0:
		text = e.Person.Time
	case 1:
		text = e.Auction.Time
	default:
		text = e.Bid.Time
	}
	t, _ := time.Parse(time.DateTime, text) // kappa refuses the zero time
	return t
}

func stamp(t time.Time) string { return t.UTC().Format("2006-01-02 15:04:05.999") }

func (b *bid) day() string { return b.Time[:10] }

func (b *bid) minute() string { return b.Time[11:16] }

// site is a topology's streams. The events have no keys.
type site struct {
	*topology.Topology
	job.Job
	events kstream.Stream[none, event]
}

type none = struct{}

func only[V any](s site, kind int, part func(event) V) kstream.Stream[none, V] {
	return kstream.MapValues(s.events.Filter(func(_ none, e event) bool { return e.Type == kind }), func(_ none, e event) V { return part(e) })
}

func (s site) persons() kstream.Stream[none, *person] {
	return only(s, 0, func(e event) *person { return e.Person })
}

func (s site) auctions() kstream.Stream[none, *auction] {
	return only(s, 1, func(e event) *auction { return e.Auction })
}

func (s site) bids() kstream.Stream[none, *bid] {
	return only(s, 2, func(e event) *bid { return e.Bid })
}

// byID keys a stream by a number, and cuts its values down to what has to travel.
func byID[K, V, V2 any](s kstream.Stream[K, V], split func(V) (int64, V2)) kstream.Stream[int64, V2] {
	return kstream.Map(s, func(_ K, v V) (int64, V2) { return split(v) }).WithKeySerde(serde.Int64()).WithValueSerde(serde.JSON[V2]())
}

// byName is byID for other keys.
func byName[K, V, V2 any](s kstream.Stream[K, V], split func(V) (string, V2)) kstream.Stream[string, V2] {
	return kstream.Map(s, func(_ K, v V) (string, V2) { return split(v) }).WithKeySerde(serde.String()).WithValueSerde(serde.JSON[V2]())
}

func pair(id int64, rest string) string { return strconv.FormatInt(id, 10) + " " + rest }

// write appends a row, without a key, for each record.
func write[K, V, R any](s site, records kstream.Stream[K, V], row func(K, V) R) {
	kstream.Map(records, func(k K, v V) (key serde.Optional[string], _ R) { return key, row(k, v) }).
		To(topology.NewTopic(s.Output(), serde.Nullable(serde.String()), serde.JSON[R]()))
}

func itself[K, V any](_ K, v V) V { return v }

// update keeps the output equal to a table.
func update[K, V, R any](s site, rows ktable.Table[K, V], keys serde.Serde[K], row func(K, V) R) {
	ktable.MapValues(rows, row).To(topology.NewTopic(s.Output(), keys, serde.JSON[R]()))
}

// Query is one of the benchmark's.
type Query struct {
	Name, Title string
	// Stateless says that a peer's kind of store makes no difference.
	Stateless bool
	build     func(site)
}

// Events returns how many a query is run on. Flink takes too long over a million for the patterns.
func (q Query) Events() int {
	switch {
	case q.Name == "cep3":
		return 100_000
	case strings.HasPrefix(q.Name, "cep"):
		return 500_000
	}
	return 1_000_000
}

// ByProcessingTime is the query whose windows are those of the clock.
const ByProcessingTime = "q12"

// Queries are all that Flink can run, which leaves out q6.
var Queries = []Query{
	{"q0", "pass through", true, q0},
	{"q1", "currency conversion", true, q1},
	{"q2", "selection", true, q2},
	{"q3", "local items", false, q3},
	{"q4", "average price by category", false, q4},
	{"q5", "hot items", false, q5},
	{"q7", "highest bid", false, q7},
	{"q8", "new users", false, q8},
	{"q9", "winning bids", false, q9},
	{"q10", "log", true, q10},
	{"q11", "user sessions", false, q11},
	{"q12", "processing-time windows", false, q12},
	{"q13", "side input", true, q13},
	{"q14", "calculation", true, q14},
	{"q15", "bidding statistics", false, q15},
	{"q16", "channel statistics", false, q16},
	{"q17", "auction statistics", false, q17},
	{"q18", "last bid", false, q18},
	{"q19", "top ten bids", false, q19},
	{"q20", "bids with their auctions", false, q20},
	{"q21", "channel id", true, q21},
	{"q22", "URL directories", true, q22},
	{"q23", "three-way join", false, q23},
	{"cep0", "falling, then rising", false, cep0},
	{"cep1", "cheap runs", false, cheapRuns(pattern.PastLast())},
	{"cep2", "overlapping cheap runs", false, cheapRuns(pattern.ToNext())},
	{"cep3", "price drops", false, cep3},
}

// Build adds a job's query to a topology, and reports whether there is one of that name.
func Build(t *topology.Topology, j job.Job) bool {
	i := slices.IndexFunc(Queries, func(q Query) bool { return q.Name == j.Topology })
	if i < 0 {
		return false
	}
	events := topology.NewTopic(j.Source("events"), serde.Unit(), serde.JSON[event]())
	if j.Topology == ByProcessingTime {
		events = events.WithProcessingTime()
	} else {
		events = events.WithEventTime(event.time).WithDelay(4 * time.Second)
	}
	Queries[i].build(site{t, j, kstream.From(t, events)})
	return true
}
