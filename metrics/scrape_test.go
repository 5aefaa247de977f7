package metrics

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kappa/kappa"
	"github.com/kappa/kappa/internal/graph/flow"
	"github.com/kappa/kappa/internal/graph/plan"
	"github.com/kappa/kappa/internal/testing/listing"
	"github.com/kappa/kappa/processor"
)

func TestRestoresStandbysAndUnknowns(t *testing.T) {
	s := scrape{}
	s.addWork(kappa.Status{
		Tasks: []kappa.TaskStatus{
			{ID: "in/0", State: kappa.Restoring, Restore: &kappa.RestoreStatus{Changelog: "log", Done: 25, Total: 100, Left: 3 * time.Second}},
			{ID: "in/1", State: kappa.Paused, Inputs: []kappa.InputStatus{{Position: processor.Position{Topic: "in", Partition: 1}, Lag: -1}}},
		},
		Standbys: []kappa.StandbyStatus{
			{ID: "in/2", Lag: -1, Restore: &kappa.RestoreStatus{Changelog: "log"}}, {ID: "in/3", Lag: 7}, {ID: "in/4", CaughtUp: true},
		},
		Watermarks: []kappa.Watermark{{Node: "unknown"}, {Node: "twice", Time: time.UnixMilli(1500)}, {Node: "twice", Time: time.UnixMilli(9000)}},
	})
	assert.Equal(t, scrape{
		running.of(): 1, tasks.of("restoring"): 1, tasks.of("paused"): 1,
		restoreRatio.of("in/0", "log"): 0.25, restoreLeft.of("in/0", "log"): 3,
		standbys.of("restoring"): 1, standbys.of("behind"): 1, standbys.of("caught_up"): 1,
		standbyLag.of("in/3"): 7, standbyLag.of("in/4"): 0,
		watermark.of("twice"): 1.5,
	}, s)
}

func TestProblemsAreCountedByKind(t *testing.T) {
	s := scrape{}
	s.addInstance(kappa.Status{Problems: []kappa.Problem{{Kind: kappa.NodeBlocked}, {Kind: kappa.NodeBlocked}}})
	assert.InDelta(t, 2, s[problems.of("blocked")], 0)
	assert.Contains(t, s, problems.of("brokers"))
}

func TestEveryCounterIsReportedOnce(t *testing.T) {
	node := &plan.Node{Name: "n", Source: &plan.Source{Topic: "in", SkipLost: true}, Counters: strings.Split("abcdefgh", "")}
	for counter := range flow.NumCounters {
		var counts flow.Counts
		counts[counter] = 1
		s, sum := scrape{}, 0.0
		s.addNode(node, counts)
		for _, value := range s {
			sum += value
		}
		assert.InDelta(t, 1, sum, 0, "counter %d", counter)
	}
}

func TestEveryMetricIsDocumented(t *testing.T) {
	page, err := os.ReadFile("../docs/observing.md")
	require.NoError(t, err)
	for _, f := range slices.Concat(families, sinkFamilies, sourceFamilies) {
		assert.Contains(t, string(page), "`"+f.name+"`")
	}
	for _, reason := range reasons {
		assert.Contains(t, string(page), "`"+reason.label+"`")
	}
}

func TestEveryMetricPassesTheLinter(t *testing.T) {
	registry := prometheus.NewPedanticRegistry()
	for _, f := range slices.Concat(families, sinkFamilies, sourceFamilies) {
		metric := prometheus.MustNewConstMetric(prometheus.NewDesc(f.name, f.help, f.labels, nil), f.kind, 1, f.labels...)
		registry.MustRegister(prometheus.CollectorFunc(func(out chan<- prometheus.Metric) { out <- metric }))
	}
	faults, err := testutil.GatherAndLint(registry)
	require.NoError(t, err)
	assert.Empty(t, faults)
}

func TestMetricsAreAsListed(t *testing.T) {
	var lines []string
	for _, f := range slices.Concat(families, sinkFamilies, sourceFamilies) {
		lines = append(lines, fmt.Sprintf("%s%v %s", f.name, f.labels, f.kind.ToDTO()))
	}
	for _, reason := range reasons {
		lines = append(lines, "reason "+reason.label)
	}
	listing.Check(t, "../api/metrics.txt", lines)
}
