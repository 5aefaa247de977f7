// Lookup joins each event to a table's row as of the event's time, exactly once. Read
// topology.go first: the rest loads the input and prints the result.
//
// With no arguments it joins a few trades to the prices of their time, on an embedded
// broker. Given two JSON Lines files, it does the same for any events and rows:
//
//	go run ./examples/lookup -key origin -time scheduled -table-time time -delay 24h flights.jsonl.gz weather.jsonl.gz
package main

import "github.com/kappa/kappa/examples/internal/demo"

var command = demo.Command[options]{Name: "lookup", Parse: parseOptions, Do: lookup}

func main() { command.Main() }
