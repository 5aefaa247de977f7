// Count counts events per key and window of event time, exactly once. Read
// topology.go first: the rest loads the input and prints the result.
//
// With no arguments it generates ad clicks, and counts them per ad and minute on
// an embedded broker. Given a JSON Lines file, it does the same for any events:
//
//	go run ./examples/count -key dest -time scheduled -window 1h -delay 24h flights.jsonl.gz
package main

import "github.com/kappa/kappa/examples/internal/demo"

var command = demo.Command[options]{Name: "count", Parse: parseOptions, Do: count}

func main() { command.Main() }
