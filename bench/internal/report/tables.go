package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
)

// number keeps three significant digits.
func number(v float64) string {
	rounded, _ := strconv.ParseFloat(fmt.Sprintf("%.3g", v), 64)
	if rounded >= 100 && !math.IsInf(v, 0) {
		return humanize.Comma(int64(rounded))
	}
	return fmt.Sprintf("%#.3g", v)
}

// spread returns the median, and the range if there is one.
func spread(values []float64) string {
	switch len(values) {
	case 0:
		return ""
	case 1:
		return number(values[0])
	}
	return fmt.Sprintf("%s (%s-%s)", number(median(values)), number(slices.Min(values)), number(slices.Max(values)))
}

// String returns the figures on one line.
func (r Run) String() string {
	var parts []string
	for _, m := range metrics {
		if v, measured := r[m]; measured {
			name, unit, _ := strings.Cut(string(m), ", ")
			parts = append(parts, strings.TrimSpace(fmt.Sprint(name, " ", number(v), " ", unit)))
		}
	}
	if rate, measured := r[PerCPU]; measured {
		parts = slices.Insert(parts, 0, number(1e6/rate)+" µs of CPU a record")
	}
	return strings.Join(parts, ", ")
}

func (r Row) target(m Metric) string {
	target, set := r.Targets[m]
	switch {
	case !set:
		return ""
	case r.misses(m):
		return fmt.Sprintf("%.3g, **missed**", target)
	}
	return fmt.Sprintf("%.3g", target)
}

// Tables returns Markdown: the throughput of the workloads and of Nexmark, the other costs of those runs, and the other trials.
func Tables(rows []Row) string {
	var b strings.Builder
	table := func(heading string, head []string, has func(Row) bool, lines func(Row) [][]string) {
		for i, r := range slices.DeleteFunc(slices.Clone(rows), func(r Row) bool { return !has(r) }) {
			if i == 0 {
				fmt.Fprintf(&b, "\n### %s\n\n| %s |\n|%s\n", heading, strings.Join(head, " | "), strings.Repeat("---|", len(head)))
			}
			for _, cells := range lines(r) {
				fmt.Fprintf(&b, "| %s |\n", strings.Join(cells, " | "))
			}
		}
	}
	speed := func(r Row) [][]string {
		var peers []string
		for _, p := range r.Peers {
			peers = append(peers, cmp.Or(spread(values(p.Runs, PerCPU)), "far slower")+" "+setting(p.Name))
		}
		memory := spread(values(r.Ours, Memory))
		if r.tooLarge() {
			memory += ", **missed**"
		}
		return [][]string{{r.Title, spread(values(r.Ours, PerCPU)), strings.TrimSpace(strings.Join(peers, "; ")), spread(r.ratios(PerCPU)), r.target(PerCPU), memory}}
	}
	table("Records per CPU-second", []string{"Workload", "kappa", "Peers", "Ratio to the best", "Target", "kappa's peak MB"}, Row.workload, speed)
	table("Nexmark, in events per CPU-second", []string{"Query", "kappa", "Flink", "Ratio to the best", "Target", "kappa's peak MB"}, func(r Row) bool { return r.Nexmark }, speed)
	if mean := nexmark(rows); mean > 0 {
		fmt.Fprintf(&b, "\nThe geometric mean of the ratios is %s, and its target %d.\n", number(mean), nexmarkTarget)
	}
	table("Other costs, of kappa and of its best peer", []string{"Workload", "Seconds measured", "Records a second", "Broker µs a record", "Peak MB"}, Row.workload, func(r Row) [][]string {
		cells := []string{r.Title}
		for _, m := range []Metric{Span, PerSecond, BrokerCPU, Memory} {
			cells = append(cells, spread(values(r.Ours, m))+" / "+spread(values(r.best().Runs, m)))
		}
		return [][]string{cells}
	})
	table("On each side's defaults", []string{"Trial", "Measure", "kappa", "Kafka Streams", "Ratio", "Target"}, func(r Row) bool { return !r.Nexmark && !r.workload() }, func(r Row) (lines [][]string) {
		for _, m := range metrics {
			if len(values(r.Ours, m)) > 0 {
				lines = append(lines, []string{r.Title, string(m), spread(values(r.Ours, m)), spread(values(r.best().Runs, m)), spread(r.ratios(m)), r.target(m)})
			}
		}
		return lines
	})
	return b.String()
}

// setting leaves out of a peer's name what its table says anyway.
func setting(name string) string {
	return strings.TrimSpace(strings.TrimPrefix(strings.TrimPrefix(name, "Kafka Streams"), "Flink"))
}

func (r Row) workload() bool { return !r.Nexmark && len(values(r.Ours, PerCPU)) > 0 }
