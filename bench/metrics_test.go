//go:build unix

package main

import (
	"context"
	"flag"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/stretchr/testify/require"

	"github.com/kappa/kappa"
	"github.com/kappa/kappa/bench/internal/input"
	"github.com/kappa/kappa/internal/testing/kafkatest"
	"github.com/kappa/kappa/kstream"
	"github.com/kappa/kappa/metrics"
	"github.com/kappa/kappa/serde"
	"github.com/kappa/kappa/topology"
)

var metricsRecords = flag.Int("metrics-records", 10_000_000, "the size of BenchmarkMetrics's input")

// BenchmarkMetrics compares a count whose collector is scraped every second with one that has
// none. An iteration is a pair of runs over the same input, which take turns to go first. It
// reports the medians of the pairs' ratios, so give it several: -benchtime 7x.
func BenchmarkMetrics(b *testing.B) {
	brokers, prefix := loadInput(b, input.Clicks(*metricsRecords, input.FewKeys))
	clicks := prefix + "-clicks"
	run := func(scraped bool) countCost {
		id := kafkatest.Name(b, prefix)
		kafkatest.CreateTopic(b, brokers, id+"-out", input.Partitions, nil)
		return timeCount(b, brokers, id, clicks, scraped)
	}
	run(false) // warms the brokers
	var throughput, cpu, rates []float64
	for b.Loop() {
		first := len(cpu)%2 == 0
		costs := map[bool]countCost{first: run(first)}
		costs[!first] = run(!first)
		throughput = append(throughput, costs[true].rate/costs[false].rate)
		cpu = append(cpu, costs[true].cpu.Seconds()/costs[false].cpu.Seconds())
		rates = append(rates, costs[false].rate)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(median(rates), "plain-records/s")
	b.ReportMetric(median(throughput), "throughput-ratio")
	b.ReportMetric(median(cpu), "cpu-ratio")
}

// countCost has the records a second from the first commit to the last, and the whole run's CPU time.
type countCost struct {
	rate float64
	cpu  time.Duration
}

func timeCount(b *testing.B, brokers []string, id, clicks string, scraped bool) countCost {
	b.Helper()
	t := topology.New()
	kstream.GroupByKey(kstream.From(t, topology.NewTopic(clicks, serde.String(), serde.String()))).
		Count("counts").To(topology.NewTopic(id+"-out", serde.String(), serde.Int64()))
	app, err := kappa.New(t, kappa.Config{
		ID: id, Brokers: brokers, StateDir: b.TempDir(), Workers: 1, Logger: slog.New(slog.DiscardHandler),
	})
	require.NoError(b, err)
	var scrapes <-chan time.Time
	registry := prometheus.NewRegistry()
	handler := promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
	if scraped {
		registry.MustRegister(metrics.NewCollector(app))
		scrapes = time.Tick(time.Second)
	}

	ctx, cancel := context.WithCancel(b.Context())
	defer cancel()
	began, done := cpuTime(b), make(chan error, 1)
	go func() { done <- app.Run(ctx) }()
	// Both kinds of run are timed by this poll, so that joining the group does not dilute the ratio.
	polls := time.Tick(20 * time.Millisecond)
	var first, read int64
	var firstAt time.Time
	for read < int64(*metricsRecords) {
		select {
		case err := <-done:
			require.FailNow(b, "the count ended early", "%v", err)
		case <-scrapes:
			w := httptest.NewRecorder()
			handler.ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/metrics", nil))
			require.Equal(b, http.StatusOK, w.Code)
		case <-polls:
			if read = app.Status().Counts.Read; first == 0 {
				first, firstAt = read, time.Now()
			}
		}
	}
	cost := countCost{rate: float64(read-first) / time.Since(firstAt).Seconds(), cpu: cpuTime(b) - began}
	cancel()
	require.NoError(b, <-done)
	require.Greater(b, read, first, "one commit took all the input; raise -metrics-records")
	return cost
}
