package main

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/kappa/kappa/examples/internal/demo"
	"github.com/kappa/kappa/serde"
)

// line is the output for the event at an index of the input.
type line struct {
	index int64
	text  string
}

// readLines returns every record of the output topic, in the order of the input.
func readLines(ctx context.Context, cluster *demo.Cluster, topic string) ([]line, error) {
	var lines []line
	err := cluster.Read(ctx, topic, func(key, value []byte) error {
		index, err := serde.Int64().Decode(&serde.Context{Topic: topic, IsKey: true}, key)
		lines = append(lines, line{index, string(value)})
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("reading topic %s: %w", topic, err)
	}
	slices.SortFunc(lines, func(a, b line) int { return cmp.Compare(a.index, b.index) })
	return lines, nil
}

func printLines(w io.Writer, lines []line) error {
	out := bufio.NewWriter(w)
	for _, l := range lines {
		fmt.Fprintln(out, l.text) // Flush reports a failure
	}
	return out.Flush()
}

func printSummary(w io.Writer, lines []line, rows int64, places *placer) {
	unmatched := 0
	for _, l := range lines {
		// A row is an object, so a line with one ends in two braces.
		if strings.HasSuffix(l.text, "null}") {
			unmatched++
		}
	}
	fmt.Fprintf(w, "events %d, without row %d; rows %d, without key %d, too far out of order %d\n", len(lines), unmatched, rows, places.keyless, places.behind)
	if places.behind > 0 {
		fmt.Fprintln(w, "rows too far out of order are seen only by later events; raise -delay, or sort the table by time")
	}
}
