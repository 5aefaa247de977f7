package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/kappa/kappa/examples/internal/demo"
	"github.com/kappa/kappa/examples/internal/events"
	"github.com/kappa/kappa/serde"
	"github.com/kappa/kappa/topology"
)

// lookup loads the rows and the events, runs the topology to their end, and prints its output.
func lookup(ctx context.Context, o options, stdout, stderr io.Writer) (err error) {
	cluster, err := demo.Open(ctx, "lookup", o.Brokers, stderr)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, cluster.Close(ctx)) }()
	names := []string{"events", "rows", "joined"}
	for i, name := range names {
		if names[i], err = cluster.CreateTopic(ctx, name, int32(o.Partitions)); err != nil {
			return err
		}
	}
	values := serde.JSON[events.Event]()
	input := topology.NewTopic(names[0], serde.Unit(), values).WithEventTime(events.Event.Time).WithDelay(o.delay)
	table := topology.NewTopic(names[1], serde.Nullable(serde.String()), values).WithEventTime(events.Event.Time).WithDelay(o.delay)
	output := topology.NewTopic(names[2], serde.Int64(), serde.String())

	eventSource, rowSource := asEvents(trades, "kilos"), asEvents(prices, "cents")
	if o.stream != "" {
		eventSource, rowSource = events.File(o.stream, o.streamFields), events.File(o.table, o.tableFields)
	}
	fmt.Fprintln(stderr, "loading", table.Name(), "and", input.Name())
	places := placer{delay: o.delay, watermarks: make([]time.Time, o.Partitions)}
	rows, err := cluster.LoadByKey(ctx, table, places.place, rowSource)
	if err != nil {
		return err
	}
	loaded, err := cluster.Load(ctx, input, int32(o.Partitions), eventSource)
	if err != nil {
		return err
	}
	fmt.Fprintf(stderr, "joining %d events to %d rows (partitions: %d, instances: %d)\n", loaded, rows, o.Partitions, o.Instances)
	if _, err := cluster.Run(ctx, lookUpAsOf(input, table, output), o.Instances); err != nil {
		return err
	}
	lines, err := readLines(ctx, cluster, output.Name())
	if err != nil {
		return err
	}
	if err := printLines(stdout, lines); err != nil {
		return err
	}
	printSummary(stderr, lines, rows, &places)
	return nil
}
