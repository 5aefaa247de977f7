// Command scale measures kappa with large state and many partitions, on Linux.
//
//	go run ./bench/scale -brokers HOST:PORT,... SCENARIO...
//
// Each instance is a child process that uses the public API, Badger and default
// settings. Topics have one replica. The command prints figures, names each missed
// target and then exits with status 1, and deletes its topics and directories.
//
// # State
//
// The application keeps a row of 1,000 bytes for each key: a counter, and random
// padding. The rows are made by sending each key once, in random order, to 12
// partitions. A steady load then updates keys at random. The output is each changed
// row's counter, once its padding has been checked. A read_committed consumer checks
// that a key's counters only rise, and that they end at the number of records sent;
// otherwise the run fails, whatever its figures.
//
// A pause is the time between two of that consumer's receipts from one partition.
// Memory is RssAnon, sampled every 20 ms.
//
// # Scenarios
//
// The first three share their state when they are named together.
//
//   - restart kills a lone instance under load, starts it again in place, and times
//     from the start of the process to new output in every partition. Target: 5 s.
//   - rebalance grows from one instance to three under load, and shrinks back by
//     SIGTERM, with a DrainTimeout. Target: no pause over 2 s.
//   - failover kills one of two instances whose standbys have caught up. Target: no
//     pause over the session timeout plus 2 s.
//   - memory fills a larger state on a budget of 256 MiB, and faces a function that
//     takes 1 ms with a backlog of 4 KB records. It then restores into an empty
//     directory from the changelog, and from snapshots in a directory, and updates a
//     sample of keys after each. Target: under 512 MiB throughout.
//   - partitions counts in tumbling windows behind a repartition, on one instance, and
//     checks every window's final count. Target: every task running within 3 s.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"
)

type options struct {
	brokers, dir              string
	state, largeState         int
	backlog, rate             int
	partitions, records       int
	observe, settle, patience time.Duration
}

var scenarios = map[string]func(context.Context, *bench) error{
	"restart": restart, "rebalance": rebalance, "failover": failover, "memory": memory, "partitions": manyPartitions,
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	var err error
	if spec, isChild := os.LookupEnv(jobVariable); isChild {
		err = runJob(ctx, spec)
	} else {
		err = runCommand(ctx)
	}
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "scale:", err)
		os.Exit(1)
	}
}

func runCommand(ctx context.Context) error {
	var o options
	flag.StringVar(&o.brokers, "brokers", "", "comma-separated `addresses` of the cluster")
	flag.StringVar(&o.dir, "dir", "", "`directory` under which state is kept; by default the temporary one")
	flag.IntVar(&o.state, "state", 1000, "`MB` of state for restart, rebalance and failover")
	flag.IntVar(&o.rate, "rate", 2000, "`records` a second of steady load")
	flag.IntVar(&o.largeState, "large-state", 5000, "`MB` of state for memory")
	flag.IntVar(&o.backlog, "backlog", 600, "`MB` of backlog for memory")
	flag.IntVar(&o.partitions, "partitions", 500, "input partitions for partitions")
	flag.IntVar(&o.records, "records", 2_000_000, "input records for partitions")
	flag.DurationVar(&o.observe, "observe", 15*time.Second, "how long the slow function and the idle instance are watched")
	flag.DurationVar(&o.settle, "settle", 3*time.Second, "how long the load runs before and after each change")
	flag.DurationVar(&o.patience, "patience", time.Hour, "the longest wait for any one step")
	flag.Parse()
	if o.brokers == "" || flag.NArg() == 0 {
		return errors.New("give -brokers, and then any of restart, rebalance, failover, memory and partitions")
	}
	if min(o.state, o.rate, o.largeState, o.backlog, o.partitions, o.records) < 1 || min(o.observe, o.settle, o.patience) <= 0 {
		return errors.New("sizes, rates and durations must be positive")
	}
	for _, name := range flag.Args() {
		if scenarios[name] == nil {
			return fmt.Errorf("%q is no scenario; put flags first, and then any of restart, rebalance, failover, memory and partitions", name)
		}
	}
	return run(ctx, o, flag.Args())
}
