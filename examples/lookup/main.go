// Lookup joins each event to a table's row as of the event's time, exactly once. Read
// topology.go first: the rest loads the input and prints the result.
//
// With no arguments it joins a few trades to the prices of their time, on an embedded
// broker. Given two JSON Lines files, it does the same for any events and rows:
//
//	go run ./examples/lookup -key origin -time scheduled -table-time time -delay 24h flights.jsonl.gz weather.jsonl.gz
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
		fmt.Fprintf(stderr, "lookup: %v\nRun with -h for the flags.\n", err)
		return 2
	}
	if err := lookup(ctx, o, stdout, stderr); err != nil {
		fmt.Fprintln(stderr, "lookup:", err)
		return 1
	}
	return 0
}
