// Package report holds the benchmark's figures, judges them against its targets, and draws them as tables and a chart.
package report

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"slices"
)

// Metric is something measured, named with its unit.
type Metric string

// The metrics.
const (
	PerCPU      Metric = "records per CPU-second"
	PerSecond   Metric = "records per second"
	BrokerCPU   Metric = "broker CPU per record, µs"
	Memory      Metric = "peak memory, MB"
	Median      Metric = "median latency, ms"
	P99         Metric = "99th percentile, ms"
	FirstOutput Metric = "time to first output, s"
	Restore     Metric = "time to restore, s"
	Recovery    Metric = "time to recover, s"
	Span        Metric = "time measured, s"
)

var metrics = []Metric{PerCPU, PerSecond, BrokerCPU, Median, P99, FirstOutput, Restore, Recovery, Memory, Span}

// Run is what one run of one contender measured.
type Run map[Metric]float64

// Row is a comparison of kappa with its peers. Runs with the same index are of the same round.
type Row struct {
	Name, Title string
	// Nexmark says that it is one of those queries.
	Nexmark bool
	// Targets has the least ratios to the best peer that will do.
	Targets map[Metric]float64
	Ours    []Run
	Peers   []Peer
}

// Peer is another contender's part in a row.
type Peer struct {
	Name string
	Runs []Run
}

// The targets that no single ratio has: the geometric mean of Nexmark's, and the MB that kappa may hold, which is twice its budget.
const (
	nexmarkTarget = 3
	mostMemory    = 2 * 256 << 20 / 1e6
)

// best returns the peer with the most records per CPU-second.
func (r Row) best() (best Peer) {
	for i, p := range r.Peers {
		if i == 0 || median(values(p.Runs, PerCPU)) > median(values(best.Runs, PerCPU)) {
			best = p
		}
	}
	return best
}

// nexmark returns the geometric mean of those queries' ratios, or NaN if there are none.
func nexmark(rows []Row) float64 {
	var logs, n float64
	for _, r := range rows {
		if r.Nexmark && len(r.Peers) > 0 {
			logs, n = logs+math.Log(median(r.ratios(PerCPU))), n+1
		}
	}
	return math.Exp(logs / n)
}

func (r Row) tooLarge() bool { return median(values(r.Ours, Memory)) > mostMemory }

func values(runs []Run, m Metric) []float64 {
	var all []float64
	for _, run := range runs {
		if v, measured := run[m]; measured {
			all = append(all, v)
		}
	}
	return all
}

// ratios returns how many times better kappa was in each round.
func (r Row) ratios(m Metric) []float64 {
	over, under := values(r.best().Runs, m), values(r.Ours, m)
	if m == PerCPU || m == PerSecond {
		over, under = under, over
	}
	all := make([]float64, min(len(over), len(under)))
	for i := range all {
		all[i] = over[i] / under[i]
	}
	return all
}

func median(values []float64) float64 {
	if len(values) == 0 {
		return math.NaN()
	}
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// misses reports whether a target was missed. One that could not be measured beside the peer is missed too.
func (r Row) misses(m Metric) bool {
	target, set := r.Targets[m]
	met := median(r.ratios(m)) >= target
	return set && len(r.Peers) > 0 && !met
}

// Judge returns an error that names each missed target.
func Judge(rows []Row) error {
	var missed []error
	for _, r := range rows {
		for _, m := range metrics {
			if r.misses(m) {
				missed = append(missed, fmt.Errorf("missed: %s, against %s: %s: the ratio is %.2f, and the target %.3g", r.Name, r.best().Name, m, median(r.ratios(m)), r.Targets[m]))
			}
		}
		if r.tooLarge() {
			missed = append(missed, fmt.Errorf("missed: %s: kappa has held over %.0f MB", r.Name, mostMemory))
		}
	}
	if mean := nexmark(rows); mean < nexmarkTarget {
		missed = append(missed, fmt.Errorf("missed: Nexmark: the geometric mean is %.2f, and the target %d", mean, nexmarkTarget))
	}
	return errors.Join(missed...)
}

// Put returns rows with r in place of the row of its name, or else at the end.
func Put(rows []Row, r Row) []Row {
	if i := slices.IndexFunc(rows, func(old Row) bool { return old.Name == r.Name }); i >= 0 {
		rows[i] = r
		return rows
	}
	return append(rows, r)
}

const version = 2

type saved struct {
	Version int
	Rows    []Row
}

// Load returns the rows in a file, or none if it does not exist.
func Load(file string) ([]Row, error) {
	data, err := os.ReadFile(file)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	var s saved
	if err := json.Unmarshal(data, &s); err != nil || s.Version != version {
		return nil, errors.Join(fmt.Errorf("%s does not hold results of version %d: name another file", file, version), err)
	}
	return s.Rows, nil
}

// Save writes rows to a file.
func Save(file string, rows []Row) error {
	data, err := json.MarshalIndent(saved{Version: version, Rows: rows}, "", " ")
	if err != nil {
		return err
	}
	return os.WriteFile(file, append(data, '\n'), 0o644)
}
