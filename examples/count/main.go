// Count counts events per key and window of event time, exactly once. Read
// topology.go first: the rest loads the input and prints the result.
//
// With no arguments it generates ad clicks, and counts them per ad and minute on
// an embedded broker. Given a JSON Lines file, it does the same for any events:
//
//	go run ./examples/count -key dest -time scheduled -window 1h -delay 24h flights.jsonl.gz
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	code := run(ctx, os.Args[1:], os.Stdout, os.Stderr)
	stop()
	os.Exit(code)
}

// run returns the exit code: 2 for bad arguments, and 1 for any other failure.
func run(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	o, err := parseOptions(args, stderr)
	if errors.Is(err, flag.ErrHelp) {
		return 0
	}
	if err != nil {
		fmt.Fprintf(stderr, "count: %v\nRun with -h for the flags.\n", err)
		return 2
	}
	if err := count(ctx, o, stdout, stderr); err != nil {
		fmt.Fprintln(stderr, "count:", err)
		return 1
	}
	return 0
}
