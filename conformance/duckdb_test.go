package conformance

import (
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/kappa/kappa/internal/testing/topotest"
	"github.com/kappa/kappa/kappatest"
	"github.com/kappa/kappa/kstream"
	"github.com/kappa/kappa/ktable"
	"github.com/kappa/kappa/processor"
	"github.com/kappa/kappa/serde"
	"github.com/kappa/kappa/stat"
	"github.com/kappa/kappa/topology"
	"github.com/kappa/kappa/window"
)

type flight struct {
	Scheduled time.Time `json:"scheduled"`
	Carrier   string    `json:"carrier"`
	Tailnum   string    `json:"tailnum"`
	Origin    string    `json:"origin"`
	Dest      string    `json:"dest"`
	Delay     *int64    `json:"dep_delay"`
	// Line is its place in the file.
	Line int64 `json:"line"`
}

// loadFlights reads the file that KAPPA_FLIGHTS names, or makes up flights. It leaves out those that were cancelled.
func loadFlights(t *testing.T) (flights []flight) {
	t.Helper()
	path := os.Getenv("KAPPA_FLIGHTS")
	if path == "" {
		rng := rand.New(rand.NewPCG(19, 19))
		name := func(kind string, n int) string { return fmt.Sprint(kind, rng.IntN(1+rng.IntN(n))) }
		for i := range int64(20_000) {
			flights = append(flights, flight{time.Unix(1e9+i/5*300+rng.Int64N(4)*3600, 0).UTC(), name("c", 9), name("t", 2000), name("o", 3), name("d", 60), new(int64(rng.ExpFloat64()*20) - 9), i})
		}
		return flights
	}
	file, err := os.Open(path)
	require.NoError(t, err)
	defer func() { require.NoError(t, file.Close()) }()
	text, err := gzip.NewReader(file)
	require.NoError(t, err)
	for lines := json.NewDecoder(text); lines.More(); {
		f := flight{Line: int64(len(flights))}
		if require.NoError(t, lines.Decode(&f)); f.Delay != nil {
			flights = append(flights, f)
		}
	}
	return flights
}

type delays struct {
	Flights, Total, Planes, About, First, Last int64
	Mean                                       float64
	Percentiles                                []float64
}

func delayOf(f flight) int64  { return *f.Delay }
func planeOf(f flight) string { return f.Tailnum }
func lineOf(f flight) int64   { return f.Line }

var delayStats = stat.Several(
	stat.Into(stat.Count[flight](), func(d *delays, n int64) { d.Flights = n }),
	stat.Into(stat.Sum(delayOf), func(d *delays, n int64) { d.Total = n }),
	stat.Into(stat.Mean(delayOf), func(d *delays, x float64) { d.Mean = x }),
	stat.Into(stat.Distinct(serde.String(), planeOf), func(d *delays, n int64) { d.Planes = n }),
	stat.Into(stat.ApproxDistinct(serde.String(), planeOf), func(d *delays, n int64) { d.About = n }),
	stat.Into(stat.First(serde.Int64(), lineOf), func(d *delays, n int64) { d.First = n }),
	stat.Into(stat.Last(serde.Int64(), lineOf), func(d *delays, n int64) { d.Last = n }),
	stat.Into(stat.Quantiles([]float64{0.25, 0.5, 0.95, 0.99}, delayOf), func(d *delays, xs []float64) { d.Percentiles = xs }),
)

// The figures of [delays] in SQL, and flights numbered by their sessions.
const (
	delaysSQL = `{Flights: count(*), Total: sum(dep_delay)::BIGINT, Mean: avg(dep_delay), Planes: count(DISTINCT tailnum), First: first(line ORDER BY scheduled, line),
		Last: last(line ORDER BY scheduled, line), Percentiles: quantile_disc(dep_delay, [0.25, 0.5, 0.95, 0.99])}`
	sessionsSQL = `(SELECT *, sum(begins) OVER (PARTITION BY dest ORDER BY scheduled) AS session FROM
		(SELECT *, coalesce(scheduled - lag(scheduled) OVER (PARTITION BY dest ORDER BY scheduled) > INTERVAL 3 HOUR, true)::INT AS begins FROM flights))`
)

// sqlCheck runs one topology and its queries.
type sqlCheck struct {
	*testing.T
	duckDB, file string
	driver       *kappatest.Driver
	checks       []func()
}

// equals compares a table's last rows with a query's, whose columns are k and v.
func equals[K, V any](c *sqlCheck, table ktable.Table[K, V], keys serde.Serde[K], key func(K) string, query string, compare func(key string, want, got V)) {
	topic := topology.NewTopic(fmt.Sprint("out-", len(c.checks)), keys, serde.JSON[V]())
	table.To(topic)
	c.checks = append(c.checks, func() {
		got := map[string]V{}
		for _, o := range topotest.Outputs(c, c.driver, topic) {
			if got[key(o.Key)] = o.Value; o.Tombstone {
				delete(got, key(o.Key))
			}
		}
		cmd := exec.CommandContext(c.Context(), c.duckDB, "-list", "-noheader", "-c", fmt.Sprintf(
			`CREATE TABLE flights AS SELECT * REPLACE (scheduled::TIMESTAMP AS scheduled) FROM read_json('%s'); SELECT to_json(map(list(k), list(v))) FROM (%s)`, c.file, query))
		cmd.Stderr = c.Output()
		answer, err := cmd.Output()
		require.NoError(c, err)
		var want map[string]V
		require.NoError(c, json.Unmarshal(answer, &want))
		require.NotEmpty(c, want)
		require.Equal(c, slices.Sorted(maps.Keys(want)), slices.Sorted(maps.Keys(got)), query)
		for k := range want {
			compare(k, want[k], got[k])
		}
		c.Logf("%d rows are equal in %s", len(want), topic.Name())
	})
}

func exactly[V any](t *testing.T) func(string, V, V) {
	return func(key string, want, got V) { require.Equal(t, want, got, key) }
}

func TestAggregatesEqualDuckDB(t *testing.T) {
	c := &sqlCheck{T: t, duckDB: os.Getenv("KAPPA_DUCKDB"), file: filepath.Join(t.TempDir(), "flights.json")}
	if c.duckDB == "" {
		t.Skip("set KAPPA_DUCKDB to DuckDB's command")
	}
	flights := loadFlights(t)
	text, err := json.Marshal(flights)
	require.NoError(t, errors.Join(err, os.WriteFile(c.file, text, 0o600)))

	const week = 7 * 24 * time.Hour
	top, in := topology.New(), topology.NewTopic("flights", serde.String(), serde.JSON[flight]()).WithDelay(2*24*time.Hour).WithIdleTimeout(0)
	all := kstream.From(top, in)
	by := func(name string, key func(flight) string) kstream.Grouped[string, flight] {
		return kstream.GroupBy(all, name, serde.String(), func(_ string, f flight) string { return key(f) })
	}
	origins, dests := by("origin", func(f flight) string { return f.Origin }), by("dest", func(f flight) string { return f.Dest })
	var worstQuantile, worstDistinct float64
	within := func(key string, want, got delays) {
		for i, x := range want.Percentiles {
			require.InDelta(t, x, got.Percentiles[i], math.Abs(x)*0.01+1e-12, key)
			worstQuantile = max(worstQuantile, math.Abs(got.Percentiles[i]-x)/max(math.Abs(x), 1))
		}
		require.InEpsilon(t, want.Planes, got.About, 3*0.0081, key)
		require.InDelta(t, want.Mean, got.Mean, 1e-9, key)
		worstDistinct = max(worstDistinct, math.Abs(float64(got.About)/float64(want.Planes)-1))
		got.Percentiles, got.About, got.Mean = want.Percentiles, 0, want.Mean
		require.Equal(t, want, got, key)
	}
	started := func(k window.Key[string]) string { return fmt.Sprint(k.Key, " ", k.Start.Unix()) }
	days, weeks, sessions := window.Tumbling(24*time.Hour), window.Tumbling(week), window.Session(3*time.Hour, 0)
	const weekly, perSession = "SELECT origin || ' ' || epoch(scheduled)::BIGINT // 604800 * 604800 AS k, %s AS v FROM flights GROUP BY k",
		"SELECT dest || ' ' || epoch(min(scheduled))::BIGINT AS k, %s AS v FROM " + sessionsSQL + " GROUP BY dest, session"

	equals(c, kstream.Summarize(dests, "ever", delayStats), serde.String(), strings.Clone, "SELECT dest AS k, "+delaysSQL+" AS v FROM flights GROUP BY k", within)
	daily := kstream.Summarize(origins.Window(days), "days", stat.Partial(delayStats))
	equals(c, kstream.Summarize(kstream.Rewindow(daily, weeks), "weeks", stat.Merged(delayStats)), window.KeySerde(weeks, serde.String()), started, fmt.Sprintf(weekly, delaysSQL), within)
	equals(c, kstream.Summarize(dests.Window(sessions), "sessions", delayStats), window.KeySerde(sessions, serde.String()), started, fmt.Sprintf(perSession, delaysSQL), within)

	const planes = "count(DISTINCT tailnum)"
	equals(c, kstream.CountDistinct(origins, "planes", serde.String(), planeOf), serde.String(), strings.Clone, "SELECT origin AS k, "+planes+" AS v FROM flights GROUP BY k", exactly[int64](t))
	equals(c, kstream.CountDistinct(origins.Window(weeks), "weekly-planes", serde.String(), planeOf), window.KeySerde(weeks, serde.String()), started, fmt.Sprintf(weekly, planes), exactly[int64](t))
	equals(c, kstream.CountDistinct(dests.Window(sessions), "session-planes", serde.String(), planeOf), window.KeySerde(sessions, serde.String()), started, fmt.Sprintf(perSession, planes), exactly[int64](t))

	// Each plane is ranked at the airport that it last flew to, so rows rise, fall and move all the time.
	type stay struct {
		Dest  string
		Delay int64
	}
	stays := kstream.Summarize(by("plane", planeOf), "stays", stat.Last(serde.JSON[stay](), func(f flight) stay { return stay{f.Dest, *f.Delay} }))
	equals(c, ktable.TopN(stays, "latest", 5, serde.String(), func(_ string, s stay) (string, int64) { return s.Dest, s.Delay }), serde.String(), strings.Clone,
		`SELECT s.Dest AS k, list({Key: tailnum, Value: s} ORDER BY s.Delay DESC, tailnum)[:5] AS v
		FROM (SELECT tailnum, last({Dest: dest, Delay: dep_delay} ORDER BY scheduled, line) AS s FROM flights GROUP BY tailnum) GROUP BY k`, exactly[[]ktable.Ranked[string, stay]](t))

	late, others := kstream.KeyBy(all, serde.String(), func(_ string, f flight) string { return f.Tailnum }).Branch(func(_ string, f flight) bool { return *f.Delay > 30 })
	for name, join := range map[string]struct {
		window kstream.JoinWindow
		on     string
	}{"forever": {kstream.Forever(), "true"}, "for-a-week": {kstream.Within(week, week), "abs(epoch(l.scheduled - r.scheduled)) <= 604800"}} {
		pairs := kstream.Join(late, others, name, join.window, func(_ string, l, r flight) int64 { return l.Line * r.Line })
		equals(c, kstream.Sum(kstream.GroupByKey(pairs), name+"-sum", func(n int64) int64 { return n }), serde.String(), strings.Clone,
			"SELECT tailnum AS k, sum(l.line * r.line)::BIGINT AS v FROM flights l JOIN flights r USING (tailnum) WHERE l.dep_delay > 30 AND r.dep_delay <= 30 AND "+join.on+" GROUP BY k", exactly[int64](t))
	}

	c.driver = topotest.Start(t, top, nil)
	for i, part := range slices.Collect(slices.Chunk(flights, 500)) {
		var records []processor.Record[string, flight]
		for _, f := range part {
			records = append(records, processor.Record[string, flight]{Key: f.Carrier, Value: f, Time: f.Scheduled})
		}
		if require.NoError(t, c.driver.Batch(func() error { return kappatest.Pipe(c.driver, in, records...) })); i%20 == 19 {
			require.NoError(t, c.driver.Restart())
		}
	}
	require.NoError(t, c.driver.Finish())
	require.Zero(t, c.driver.Counts().SetAside)
	for _, check := range c.checks {
		check()
	}
	t.Logf("%d flights; the worst percentile is off by %.2f%%, and the worst distinct count by %.2f%%", len(flights), 100*worstQuantile, 100*worstDistinct)
}
