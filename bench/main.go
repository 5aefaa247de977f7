// Command bench measures kappa beside a bare sarama loop, on real Apache Kafka.
//
//	go run ./bench
//
// It starts a broker with scripts/kafka, loads the input once, and runs each
// contender in turn as a child process. A run counts only if its output is right.
// It exits with status 1 if a target is missed.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
)

type options struct {
	brokers, only, profile string
	records, rounds        int
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	var err error
	if spec, isChild := os.LookupEnv(jobVariable); isChild {
		err = runJob(ctx, spec)
	} else {
		var o options
		flag.StringVar(&o.brokers, "broker", "", "`address` of a one-broker cluster to use; by default one is started")
		flag.StringVar(&o.only, "only", "", "run only this `workload`")
		flag.StringVar(&o.profile, "cpuprofile", "", "write the CPU profile of kappa's last run to this `file`")
		flag.IntVar(&o.records, "records", 5_000_000, "records of input")
		flag.IntVar(&o.rounds, "rounds", 5, "runs of each contender")
		flag.Parse()
		if o.records < 1 || o.rounds < 1 {
			err = errors.New("-records and -rounds must be positive")
		} else {
			err = compare(ctx, o)
		}
	}
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}
