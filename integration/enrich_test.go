//go:build unix

package integration

import (
	"cmp"
	"encoding/json"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kappa/kappa/internal/testing/kafkatest"
)

func TestJoinsWithAKillEqualPlainLoop(t *testing.T) {
	t.Parallel()
	a := loadAirport(t)
	r := newRig(t, flightPartitions)
	kafkatest.CreateTopic(t, r.brokers, airlinesOf(r.id), 2, forever)
	kafkatest.CreateTopic(t, r.brokers, planesOf(r.id), flightPartitions, forever)
	kafkatest.CreateTopic(t, r.brokers, weatherOf(r.id), flightPartitions, forever)
	// These are stamped with the present, years after the flights.
	r.produce(placeRows(airlinesOf(r.id), 2, a.airlines...)...)
	r.produce(placeRows(planesOf(r.id), flightPartitions, a.planes...)...)
	fleet := []*process{r.spawn("departures", t.TempDir()), r.spawn("departures", t.TempDir())}
	r.await("both have tasks", func() bool { return fleet[0].status().Tasks > 0 && fleet[1].status().Tasks > 0 })

	// The weather is hours behind the flights, so the kill finds many of them waiting.
	weather := slices.SortedStableFunc(slices.Values(a.weather), func(a, b row) int { return a.at.Compare(b.at) })
	// It is never idle, so every partition needs some.
	var turn int32
	inTurn := func(rows ...row) []*kgo.Record {
		records := placeRows(weatherOf(r.id), flightPartitions, rows...)
		for _, rec := range records {
			rec.Partition, turn = turn%flightPartitions, turn+1
		}
		return records
	}
	var sent atomic.Int64
	stopFlow := r.flow(func() (records []*kgo.Record) {
		rest := a.flights[sent.Load():]
		for _, d := range rest[:min(len(rest), max(20, a.least/1000))] {
			value, _ := json.Marshal(d) // a departure always encodes
			records = append(records, &kgo.Record{Topic: r.in, Partition: int32(d.Number % flightPartitions), Value: value})
			for ; len(weather) > 0 && weather[0].at.Add(3*time.Hour).Before(d.Scheduled); weather = weather[1:] {
				records = append(records, inTurn(weather[0])...)
			}
			sent.Add(1)
		}
		return records
	})
	r.await("half are joined", func() bool { return fleet[0].status().Written+fleet[1].status().Written >= int64(a.least/2) })
	// The one that writes more is sure to have flights waiting.
	slices.SortFunc(fleet, func(a, b *process) int { return cmp.Compare(b.status().Written, a.status().Written) })
	fleet[0].freezeInTransaction()
	fleet[0].kill()
	killedAt := sent.Load()
	fleet[0] = fleet[0].respawn(true)
	r.await("more flights follow the kill", func() bool { return sent.Load() >= max(int64(a.least), killedAt+500) })
	stopFlow()

	want := a.expect(int(sent.Load()))
	// A last reading in each partition releases the flights that still wait.
	end := slices.MaxFunc(want, func(a, b departure) int { return a.Scheduled.Compare(b.Scheduled) }).Scheduled.Add(3 * time.Minute)
	weather = slices.DeleteFunc(weather, func(w row) bool { return w.at.After(end) })
	r.produce(inTurn(append(weather, slices.Repeat([]row{{"nowhere", "last", end}}, flightPartitions)...)...)...)
	r.awaitConsumed()
	r.values(r.out, len(want))
	for _, p := range fleet {
		p.stop()
	}

	var got []departure
	for _, rec := range r.readSettled(r.out) {
		var d departure
		require.NoError(t, json.Unmarshal(rec.Value, &d))
		got = append(got, d)
	}
	slices.SortFunc(got, func(a, b departure) int { return cmp.Compare(a.Number, b.Number) })
	require.Len(t, got, len(want), "each flight is written once")
	var noPlane, noWeather int
	for i, d := range got {
		require.Equal(t, want[i], d)
		if d.Plane == "" {
			noPlane++
		}
		if d.Weather == "" {
			noWeather++
		}
	}
	assert.Positive(t, noPlane)
	t.Logf("%d flights, killed after %d: %d without a plane, %d without weather", len(got), killedAt, noPlane, noWeather)
}
