package integration

import (
	"bufio"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/kappa/kappa/kstream"
	"github.com/kappa/kappa/ktable"
	"github.com/kappa/kappa/serde"
	"github.com/kappa/kappa/topology"
)

// airportVariable may name a directory with flights, airlines, planes and weather, each
// as NAME.jsonl.gz with the fields read below, to use instead of generated ones.
const airportVariable = "KAPPA_FLIGHTS_DIR"

// departure is a flight, and the rows that were found for it.
type departure struct {
	Number                   int
	Carrier, Tailnum, Origin string
	Scheduled                time.Time
	Airline, Plane, Weather  string
}

// row is a line of a table. Only the weather has times.
type row struct {
	key, line string
	at        time.Time
}

type airport struct {
	flights []departure
	// least is how many of the flights a test has to use.
	least            int
	airlines, planes []row
	// weather is in order of time for each origin.
	weather []row
}

func loadAirport(t *testing.T) airport {
	t.Helper()
	dir := os.Getenv(airportVariable)
	if dir == "" {
		return generateAirport(100_000)
	}
	table := func(name, key string) (rows []row) {
		for _, line := range readLines(t, filepath.Join(dir, name+".jsonl.gz")) {
			var fields map[string]json.RawMessage
			require.NoError(t, json.Unmarshal([]byte(line), &fields))
			r := row{line: line}
			require.NoError(t, json.Unmarshal(fields[key], &r.key))
			if at, ok := fields["time"]; ok {
				require.NoError(t, json.Unmarshal(at, &r.at))
			}
			rows = append(rows, r)
		}
		return rows
	}
	a := airport{airlines: table("airlines", "carrier"), planes: table("planes", "tailnum"), weather: table("weather", "origin")}
	for i, line := range readLines(t, filepath.Join(dir, "flights.jsonl.gz")) {
		d := departure{Number: i}
		require.NoError(t, json.Unmarshal([]byte(line), &d))
		a.flights = append(a.flights, d)
	}
	a.least = len(a.flights)
	return a
}

func readLines(t *testing.T, path string) (all []string) {
	t.Helper()
	f, err := os.Open(path)
	require.NoError(t, err)
	defer func() { require.NoError(t, f.Close()) }()
	text, err := gzip.NewReader(f)
	require.NoError(t, err)
	lines := bufio.NewScanner(text)
	for lines.Scan() {
		all = append(all, lines.Text())
	}
	require.NoError(t, lines.Err())
	return all
}

// generateAirport leaves one plane in six unknown, and the first hours and some others
// without weather.
func generateAirport(n int) airport {
	const carriers, planes, origins = 8, 300, 3
	random := rand.New(rand.NewPCG(11, 0))
	a := airport{least: 2000}
	for _, f := range generateFlights(n) {
		a.flights = append(a.flights, departure{
			Number: f.Number, Scheduled: f.Scheduled, Carrier: fmt.Sprint("carrier-", random.IntN(carriers)),
			Tailnum: fmt.Sprint("tail-", random.IntN(planes*6/5)), Origin: fmt.Sprint("origin-", random.IntN(origins)),
		})
	}
	for i := range carriers {
		a.airlines = append(a.airlines, row{key: fmt.Sprint("carrier-", i), line: fmt.Sprint("airline ", i)})
	}
	for i := range planes {
		a.planes = append(a.planes, row{key: fmt.Sprint("tail-", i), line: fmt.Sprint("plane ", i)})
	}
	for i := 2 * origins; i < n/60*origins; i++ {
		if random.IntN(10) > 0 {
			at := time.UnixMilli(epoch).Add(time.Duration(i/origins) * time.Hour)
			a.weather = append(a.weather, row{fmt.Sprint("origin-", i%origins), fmt.Sprint("reading ", i), at})
		}
	}
	return a
}

func airlinesOf(id string) string { return id + "-airlines" }
func planesOf(id string) string   { return id + "-planes" }
func weatherOf(id string) string  { return id + "-weather" }

// departuresJob adds each flight's airline, its plane, and the weather at its origin as of
// its scheduled time.
func departuresJob(id string) *topology.Topology {
	values := serde.JSON[departure]()
	flights := topology.NewTopic(inputOf(id), serde.String(), values).
		WithEventTime(func(d departure) time.Time { return d.Scheduled }).WithDelay(flightDelay)
	t := topology.New()
	airlines := ktable.GlobalFrom(t, textTopic(airlinesOf(id)))
	planes := ktable.Preloaded(t, textTopic(planesOf(id)), "planes")
	// The weather is never idle, so a flight waits for it however long the feed stalls.
	weather := ktable.VersionedFrom(t, textTopic(weatherOf(id)).WithIdleTimeout(0), 48*time.Hour)

	s := kstream.JoinGlobal(kstream.From(t, flights), airlines,
		func(_ string, d departure) (string, bool) { return d.Carrier, true },
		func(_ string, d departure, airline string) departure { d.Airline = airline; return d })
	s = kstream.KeyBy(s.WithValueSerde(values), serde.String(), func(_ string, d departure) string { return d.Tailnum })
	s = kstream.LeftJoinTable(s, planes, "by-plane",
		func(_ string, d departure, plane serde.Optional[string]) departure { d.Plane = plane.Value; return d })
	s = kstream.KeyBy(s.WithValueSerde(values), serde.String(), func(_ string, d departure) string { return d.Origin })
	s = kstream.LeftJoinAsOf(s, weather, "by-origin",
		func(_ string, d departure, w serde.Optional[string]) departure { d.Weather = w.Value; return d })
	s.To(topology.NewTopic(outputOf(id), serde.String(), values))
	return t
}

// expect joins the first n flights in a plain loop.
func (a *airport) expect(n int) []departure {
	last := func(rows []row, key string, at time.Time) string {
		for _, r := range slices.Backward(rows) {
			if !r.at.After(at) && r.key == key {
				return r.line
			}
		}
		return ""
	}
	want := slices.Clone(a.flights[:n])
	for i := range want {
		d := &want[i]
		d.Airline = last(a.airlines, d.Carrier, d.Scheduled)
		d.Plane = last(a.planes, d.Tailnum, d.Scheduled)
		d.Weather = last(a.weather, d.Origin, d.Scheduled)
	}
	return want
}
