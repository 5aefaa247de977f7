package main

import (
	"context"
	"time"

	"github.com/kappa/kappa/bench/internal/report"
)

// The peers, as -against names them.
const (
	streams = "streams"
	flink   = "flink"
	bare    = "bare"
)

type targets = map[report.Metric]float64

// entry is a row of the results, and how to come by it.
type entry struct {
	name, title string
	// peer is empty if kappa is compared with itself.
	peer     string
	topology string
	// rocksDB keeps Flink's state there, and not on the heap.
	rocksDB bool
	records int
	// rate is the records a second of a latency trial.
	rate int
	// commit is zero where each side runs on its defaults.
	commit  time.Duration
	targets targets
	run     func(*session, context.Context, entry, *report.Row) error
}

const (
	often  = 100 * time.Millisecond
	seldom = time.Second
)

func againstStreams(name, title, topology string, records int, commit time.Duration, target float64) entry {
	return entry{
		name: name, title: title, peer: streams, topology: topology, records: records, commit: commit,
		targets: targets{report.PerCPU: target, report.BrokerCPU: 1}, run: (*session).throughput,
	}
}

// suite's sizes give the peer about ten seconds of work. The count of many keys needs more, to outgrow the cache.
var suite = []entry{
	againstStreams("copy", "Copy with a filter", "copy", 4_000_000, often, 3),
	againstStreams("count", "Count, 10,000 keys", "count", 2_000_000, often, 8),
	againstStreams("count-1s", "Count, 10,000 keys, 1 s commits", "count", 2_000_000, seldom, 5),
	againstStreams("tumbling", "Tumbling count", "tumbling", 1_000_000, often, 8),
	againstStreams("rekey", "Parse JSON, re-key, tumbling count", "rekey", 600_000, often, 5),
	againstStreams("hopping", "Hopping count", "hopping", 300_000, often, 10),
	againstStreams("session", "Session count", "session", 200_000, often, 10),
	againstStreams("table-join", "Stream-table join", "table-join", 1_000_000, often, 4),
	againstStreams("stream-join", "Stream-stream join", "stream-join", 400_000, often, 4),
	againstStreams("q3", "Nexmark q3", "q3", 800_000, often, 4),
	againstStreams("q5", "Nexmark q5", "q5", 400_000, often, 4),
	againstStreams("q8", "Nexmark q8", "q8", 400_000, often, 4),
	againstStreams("count-5m", "Count, keys drawn from 5,000,000", "count-many", 1_500_000, often, 2),
	{
		name: "flink-copy", title: "Copy with a filter, 1 s commits", peer: flink, topology: "copy", records: 4_000_000, commit: seldom,
		targets: targets{report.PerCPU: 2}, run: (*session).throughput,
	},
	{
		name: "flink-tumbling", title: "Tumbling count, final results", peer: flink, topology: "final", records: 3_000_000, commit: seldom,
		targets: targets{report.PerCPU: 2}, run: (*session).throughput,
	},
	{
		name: "flink-rocksdb", title: "Tumbling count, final results", peer: flink, topology: "final", records: 700_000, commit: seldom,
		rocksDB: true, run: (*session).throughput,
	},
	{
		name: "flink-pattern", title: "Pattern of three steps", peer: flink, topology: "pattern", records: 1_000_000, commit: seldom,
		targets: targets{report.PerCPU: 5}, run: (*session).throughput,
	},
	{
		// Even the smaller run lasts beyond the first write to Badger, which opens it.
		name: "growth", title: "Count, ten times the input", topology: "count", records: 4_000_000, commit: often,
		targets: targets{report.PerCPU: 10.0 / 11, report.Memory: 1}, run: (*session).growth,
	},
	{
		name: "latency-busy", title: "20,000 records a second", peer: streams, rate: 20_000, records: 100_000,
		targets: targets{report.Median: 3, report.P99: 1}, run: (*session).latency,
	},
	{
		name: "latency-quiet", title: "10 records a second", peer: streams, rate: 10, records: 120,
		targets: targets{report.Median: 3, report.P99: 1}, run: (*session).latency,
	},
	{
		name: "startup", title: "Count, 10,000 keys", peer: streams, topology: "count", records: 1_000_000,
		targets: targets{report.FirstOutput: 5, report.Memory: 4}, run: (*session).startup,
	},
	{name: "restore", title: "Table", peer: streams, records: 1_000_000, targets: targets{report.Restore: 2}, run: (*session).restore},
}
