package main

import (
	"context"
	"iter"
	"slices"
	"time"

	"github.com/kappa/kappa/bench/internal/contender"
	"github.com/kappa/kappa/bench/internal/input"
	"github.com/kappa/kappa/bench/internal/jvm"
	"github.com/kappa/kappa/bench/internal/nexmark"
	"github.com/kappa/kappa/bench/internal/reference"
	"github.com/kappa/kappa/bench/internal/report"
	"github.com/kappa/kappa/bench/internal/trial"
)

// The peers, as -against names them.
const (
	streams = "streams"
	flink   = "flink"
)

type targets = map[report.Metric]float64

// entry is a row of the results, and how to come by it.
type entry struct {
	name, title string
	// peers is empty if kappa is compared with itself.
	peers []jvm.Peer
	// work returns the job for an input of n records, given the scale of everything else.
	work    func(n int, scale float64) trial.Work
	records int
	// peerRecords is the size of the peers' input, where they have to read all of it.
	peerRecords int
	// rate is the records a second of a latency trial.
	rate    int
	nexmark bool
	targets targets
	run     func(*session, context.Context, entry, *report.Row) error
}

const (
	often  = 100 * time.Millisecond
	seldom = time.Second
)

// The inputs have to outlast kappa's warm-up and the span that is measured. Workloads with the same keys share one.
const (
	fewKeysRecords  = 80_000_000
	manyKeysRecords = 24_000_000
	// historyKeys have rows of ten times kappa's default budget.
	historyKeys = 10 * (256 << 20) / contender.HistoryBytes
)

type expectation = func(iter.Seq[input.Record]) *reference.Result

// onClicks returns work on so many keys. Only those that take long to fill are scaled.
func onClicks(topology string, keys int, expect expectation) func(int, float64) trial.Work {
	return func(n int, scale float64) trial.Work {
		keys := min(keys, max(int(float64(keys)*scale), input.FewKeys), n)
		return trial.Work{Topology: topology, Commit: often, Input: input.Clicks(n, keys), Fill: int64(keys), Expect: expect}
	}
}

func windowsEvery(advance time.Duration) expectation {
	return func(in iter.Seq[input.Record]) *reference.Result { return reference.Windows(in, advance) }
}

func workload(name, title string, work func(int, float64) trial.Work, records int, target float64, peers ...jvm.Peer) entry {
	e := entry{name: name, title: title, peers: peers, work: work, records: records, run: (*session).throughput}
	if target > 0 {
		e.targets = targets{report.PerCPU: target}
	}
	return e
}

func whole(e entry, peerRecords int) entry {
	work := e.work
	e.peerRecords, e.work = peerRecords, func(n int, scale float64) trial.Work {
		w := work(n, scale)
		w.Whole = true
		return w
	}
	return e
}

func lookups(n int, _ float64) trial.Work {
	rows := min(100_000, n/10)
	return trial.Work{Topology: "table-join", Commit: often, Input: input.Lookups(rows, n-rows), Fill: int64(rows), Expect: reference.TableJoin}
}

func pairs(n int, _ float64) trial.Work {
	return trial.Work{Topology: "stream-join", Commit: often, Input: input.Pairs(n), Expect: reference.StreamJoin}
}

func rising(n int, _ float64) trial.Work {
	return trial.Work{Topology: "pattern", Commit: seldom, Input: input.ClosedClicks(n), Expect: reference.Pattern}
}

var (
	stores   = []jvm.Peer{jvm.RocksDB, jvm.InMemory, jvm.Transactional}
	untuned  = []jvm.Peer{jvm.Untuned}
	counting = onClicks("count", input.FewKeys, reference.Count)
)

var suite = slices.Concat([]entry{
	workload("count", "Count, 10,000 keys", counting, fewKeysRecords, 10, stores...),
	workload("count-1m", "Count, 1,000,000 keys", onClicks("count", input.ManyKeys, reference.Count), manyKeysRecords, 8, stores...),
	workload("profile", "JSON profile, 10,000 keys", onClicks("profile", input.FewKeys, reference.Profile), fewKeysRecords, 6, stores...),
	workload("profile-1m", "JSON profile, 1,000,000 keys", onClicks("profile", input.ManyKeys, reference.Profile), manyKeysRecords, 4, stores...),
	workload("large", "State ten times the budget", onClicks("history", historyKeys, reference.Count), 7_000_000, 3, jvm.Small),
	workload("map", "JSON map", onClicks("map", input.FewKeys, reference.Map), fewKeysRecords, 6, jvm.Stateless),
	workload("table-join", "Stream-table join", lookups, 30_000_000, 5, stores...),
	workload("stream-join", "Stream-stream join", pairs, 20_000_000, 0, stores...),
	workload("tumbling", "Tumbling count", onClicks("tumbling", input.FewKeys, windowsEvery(time.Minute)), fewKeysRecords, 0, stores...),
	workload("hopping", "Hopping count", onClicks("hopping", input.FewKeys, windowsEvery(10*time.Second)), fewKeysRecords, 0, stores...),
	workload("session", "Session count", onClicks("session", input.FewKeys, reference.Sessions), fewKeysRecords, 0, stores...),
	whole(workload("rekey", "Parse JSON, re-key, tumbling count", onClicks("rekey", input.FewKeys, reference.ByAd), 16_000_000, 0, stores...), 3_000_000),
	whole(workload("pattern", "Pattern of three steps", rising, 8_000_000, 5, jvm.FlinkHeap), 3_000_000),
	{name: "workers", title: "Count, 10,000 keys, on two workers", work: counting, records: fewKeysRecords, targets: targets{report.PerCPU: 1 / 1.1}, run: (*session).workers},
}, queries(), []entry{
	{
		name: "latency-busy", title: "20,000 records a second", peers: untuned, rate: 20_000, records: 100_000,
		targets: targets{report.Median: 3, report.P99: 1}, run: (*session).latency,
	},
	{
		name: "latency-quiet", title: "10 records a second", peers: untuned, rate: 10, records: 120,
		targets: targets{report.Median: 3, report.P99: 1}, run: (*session).latency,
	},
	{
		name: "startup", title: "Count, 10,000 keys", peers: untuned, work: counting, records: 1_000_000,
		targets: targets{report.FirstOutput: 5, report.Memory: 4}, run: (*session).startup,
	},
	{name: "restore", title: "Table", peers: untuned, records: 1_000_000, targets: targets{report.Restore: 3}, run: (*session).restore},
})

func queries() (all []entry) {
	for _, q := range nexmark.Queries {
		e := entry{
			name: q.Name, title: q.Name + ", " + q.Title, peers: []jvm.Peer{jvm.FlinkHeap, jvm.FlinkRocksDB}, records: q.Events(),
			nexmark: true, targets: targets{report.PerCPU: 1.5}, run: (*session).query,
		}
		if q.Stateless {
			e.peers = e.peers[:1]
		}
		all = append(all, e)
	}
	return all
}
