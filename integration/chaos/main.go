//go:build unix

// Chaos runs an application on three real brokers, breaks it with seeded faults, and checks
// that its committed output and state are exactly what its input calls for. It exits with 0
// only if they are. See docs/testing.md.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/kappa/kappa/integration/chaos/job"
)

// instanceVariable holds a job.Settings in JSON, and makes this program an instance.
const instanceVariable = "KAPPA_CHAOS_INSTANCE"

type options struct {
	faults, round, port int
	seed                uint64
	kinds               []*kind
	patience, session   time.Duration
	keep                bool
}

func main() {
	log.SetOutput(os.Stdout)
	log.SetFlags(log.Ltime | log.Lmicroseconds)
	var err error
	if settings := os.Getenv(instanceVariable); settings != "" {
		err = runInstance(settings)
	} else if order := os.Getenv(rescaleVariable); order != "" {
		err = runRescale(order)
	} else {
		err = runChaos()
	}
	if err != nil {
		fmt.Println("FAILED:", err)
		os.Exit(1)
	}
}

func runInstance(settings string) error {
	var s job.Settings
	if err := json.Unmarshal([]byte(settings), &s); err != nil {
		return fmt.Errorf("%s: %w", instanceVariable, err)
	}
	return job.Run(s)
}

func runChaos() error {
	o := options{kinds: kinds}
	flag.IntVar(&o.faults, "faults", 18, "how many faults to inflict")
	flag.IntVar(&o.round, "round", 9, "how many faults come between two demands for progress, and so may overlap")
	flag.Uint64Var(&o.seed, "seed", 1, "decides the faults, their order and the instances' settings")
	flag.IntVar(&o.port, "port", 31092, "the first of six loopback ports for the brokers")
	flag.DurationVar(&o.patience, "patience", 2*time.Minute, "how long a wait may last before it is a hang")
	flag.DurationVar(&o.session, "session", 2500*time.Millisecond, "the session timeout, on which the transaction timeout and the faults' lengths depend; raise it on a busy machine")
	flag.BoolVar(&o.keep, "keep", false, "keep the logs even if all holds")
	flag.Func("kinds", "use only these kinds, separated by commas: "+strings.Join(names(kinds), ", "), func(list string) (err error) {
		o.kinds, err = parseKinds(list)
		return err
	})
	flag.Parse()
	switch {
	case flag.NArg() > 0:
		return fmt.Errorf("unexpected argument %q; see -help", flag.Arg(0))
	case o.faults < 1 || o.round < 1 || o.patience <= 0:
		return errors.New("-faults, -round and -patience must be positive")
	case o.session < time.Second || o.session > time.Minute:
		return fmt.Errorf("-session is %v; give one from 1s to 1m", o.session)
	case o.port < 1 || o.port > 65536-clusterPorts:
		return fmt.Errorf("-port is %d; give one from 1 to %d", o.port, 65536-clusterPorts)
	}
	// A closed standard output must not leave brokers running. The signal cannot end the run, since a write to a killed broker raises it too.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	ctx, cancel := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	defer cancel()
	return execute(ctx, o)
}
