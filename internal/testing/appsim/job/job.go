// Package job is the application that package appsim runs.
package job

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/kappa/kappa/kstream"
	"github.com/kappa/kappa/serde"
	"github.com/kappa/kappa/topology"
	"github.com/kappa/kappa/window"
)

// ID is the application's.
const ID = "shop"

// The job reads Sales. It writes each sale to Copies, and after a repartition to Arrivals. It
// writes each shop's running sum to Totals, and its sum in each window to Windows.
// Tips has the same records, keyed by shop and in any partition. Each shop's sum of those goes to Tipped.
const (
	Sales    = "sales"
	Copies   = "copies"
	Arrivals = "arrivals"
	Totals   = "totals"
	Windows  = "windows"
	Tips     = "tips"
	Tipped   = "tipped"
)

// These nodes, one on each side of the repartition, are where functions are slow or hang.
const (
	First  = "first"
	Second = "second"
)

// WindowSize is that of the tumbling windows.
const WindowSize = 10 * time.Second

// Sale is an input record. Its value is the result of String.
type Sale struct {
	// ID numbers the sales in the order in which they were written.
	ID        int64
	Partition int32
	Shop      int64
	Amount    int64
	// At is the event time in milliseconds.
	At int64
}

func (s Sale) String() string {
	return fmt.Sprintf("%d %d %d %d %d", s.ID, s.Partition, s.Shop, s.Amount, s.At)
}

// Parse undoes [Sale.String].
func Parse(text string) Sale {
	var fields [5]int64
	for i, field := range strings.Fields(text) {
		fields[i], _ = strconv.ParseInt(field, 10, 64)
	}
	return Sale{fields[0], int32(fields[1]), fields[2], fields[3], fields[4]}
}

// New returns the topology. It calls visit with a node's name for each record that passes there.
func New(visit func(node string)) *topology.Topology {
	t := topology.New()
	text := func(name string) topology.Topic[int64, string] {
		return topology.NewTopic(name, serde.Int64(), serde.String())
	}
	source := topology.NewTopic(Sales, serde.Unit(), serde.String()).
		WithEventTime(func(s string) time.Time { return time.UnixMilli(Parse(s).At) }).WithDelay(0)
	sales := kstream.FromAt(t, kstream.Latest(), source).Peek(func(struct{}, string) { visit(First) }).Named(First)

	keyed := kstream.KeyBy(sales, serde.Int64(), func(_ struct{}, s string) int64 { return Parse(s).Shop })
	keyed.To(text(Copies))
	arrived := keyed.Repartition("by-shop", 0).Peek(func(int64, string) { visit(Second) }).Named(Second)
	arrived.To(text(Arrivals))

	shops := kstream.GroupByKey(arrived)
	amount := func(s string) int64 { return Parse(s).Amount }
	kstream.Sum(shops, "total", amount).To(topology.NewTopic(Totals, serde.Int64(), serde.Int64()))
	spec := window.Tumbling(WindowSize)
	sums := kstream.FromTable(kstream.Sum(shops.Window(spec), "per-window", amount))
	kstream.Map(sums, func(k window.Key[int64], sum int64) (int64, string) {
		return k.Key, fmt.Sprintf("%d %d", k.Start.UnixMilli(), sum)
	}).To(text(Windows))

	kstream.Sum(kstream.GroupByKey(kstream.From(t, text(Tips))), Tipped, amount).To(topology.NewTopic(Tipped, serde.Int64(), serde.Int64()))
	return t
}
