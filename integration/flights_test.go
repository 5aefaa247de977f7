package integration

import (
	"compress/gzip"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/kappa/kappa/kstream"
	"github.com/kappa/kappa/serde"
	"github.com/kappa/kappa/topology"
	"github.com/kappa/kappa/window"
)

// flightsVariable may name a gzipped JSON Lines file of flights, each with a "dest" and
// a "scheduled" time in RFC 3339, to use instead of generated ones.
const flightsVariable = "KAPPA_FLIGHTS"

const (
	flightPartitions = 4
	flightDelay      = 30 * time.Minute
)

type flight struct {
	// Number is its place in the log, which tells equal flights apart.
	Number    int       `json:"number"`
	Dest      string    `json:"dest"`
	Scheduled time.Time `json:"scheduled"`
}

// loadFlights returns flights in the order of leaving, and how many a test has to use.
func loadFlights(t *testing.T) (flights []flight, least int) {
	t.Helper()
	path := os.Getenv(flightsVariable)
	if path == "" {
		return generateFlights(200_000), 2000
	}
	f, err := os.Open(path)
	require.NoError(t, err)
	defer func() { require.NoError(t, f.Close()) }()
	lines, err := gzip.NewReader(f)
	require.NoError(t, err)
	for d := json.NewDecoder(lines); d.More(); {
		var next flight
		require.NoError(t, d.Decode(&next))
		next.Number = len(flights)
		flights = append(flights, next)
	}
	return flights, len(flights)
}

// generateFlights has one leave each minute. One in four is behind schedule, by hours at worst.
func generateFlights(n int) []flight {
	random := rand.New(rand.NewPCG(7, 0))
	flights := make([]flight, n)
	for i := range flights {
		minute := i
		if random.IntN(4) == 0 {
			minute -= int(60 * random.ExpFloat64())
		}
		flights[i] = flight{i, fmt.Sprint("dest-", random.IntN(1+random.IntN(30))), time.UnixMilli(epoch).UTC().Add(time.Duration(minute) * time.Minute)}
	}
	return flights
}

// flightWindows is a way to group flights: sessions if it has a gap, and else aligned windows.
type flightWindows struct{ size, advance, gap, grace time.Duration }

var (
	tumblingFlights = flightWindows{size: time.Hour, advance: time.Hour}
	hoppingFlights  = flightWindows{size: time.Hour, advance: 15 * time.Minute}
	sessionFlights  = flightWindows{gap: time.Hour, grace: 15 * time.Minute}
)

func (w flightWindows) spec() window.Spec {
	switch {
	case w.gap > 0:
		return window.Session(w.gap, w.grace)
	case w.advance < w.size:
		return window.Hopping(w.size, w.advance)
	}
	return window.Tumbling(w.size)
}

func lateOf(id string) string { return id + "-late" }

func (w flightWindows) liveJob(id string) *topology.Topology { return w.job(id, inputOf(id)) }

// job counts flights by destination and window, and writes the late ones to a topic.
func (w flightWindows) job(id, input string) *topology.Topology {
	flights := topology.NewTopic(input, serde.Unit(), serde.JSON[flight]()).
		WithEventTime(func(f flight) time.Time { return f.Scheduled }).WithDelay(flightDelay)
	t := topology.New()
	windows := kstream.GroupBy(kstream.From(t, flights), regroupName, serde.String(), func(_ struct{}, f flight) string { return f.Dest }).Window(w.spec())
	windows.Count(storeName).To(topology.NewTopic(outputOf(id), window.KeySerde(w.spec(), serde.String()), serde.Int64()))
	windows.Late().To(topology.NewTopic(lateOf(id), serde.String(), serde.JSON[flight]()))
	return t
}

// outcome is the last count of each window, and the late flights' numbers in order.
type outcome struct {
	windows map[window.Key[string]]int64
	late    []int
}

// expect works out the outcome in a plain loop.
func (w flightWindows) expect(flights []flight) outcome {
	o := outcome{windows: map[window.Key[string]]int64{}}
	var watermarks [flightPartitions]time.Time
	accepted := map[string][]time.Time{}
	for i, f := range flights {
		at, watermark := f.Scheduled.UTC(), &watermarks[i%flightPartitions]
		counted := false
		if w.gap == 0 {
			for start := at.Truncate(w.advance); start.Add(w.size).After(at); start = start.Add(-w.advance) {
				if end := start.Add(w.size); watermark.Before(end) {
					o.windows[window.Key[string]{Key: f.Dest, Start: start, End: end}]++
					counted = true
				}
			}
		} else if counted = !watermark.After(at.Add(w.grace)); counted {
			accepted[f.Dest] = append(accepted[f.Dest], at)
		}
		if !counted {
			o.late = append(o.late, f.Number)
		}
		if next := at.Add(-flightDelay); next.After(*watermark) {
			*watermark = next
		}
	}
	for dest, times := range accepted {
		slices.SortFunc(times, time.Time.Compare)
		first := 0
		for i, at := range times {
			if i+1 == len(times) || times[i+1].Sub(at) > w.gap {
				o.windows[window.Key[string]{Key: dest, Start: times[first], End: at}] = int64(i + 1 - first)
				first = i + 1
			}
		}
	}
	return o
}
