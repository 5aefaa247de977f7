package main

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/kappa/kappa/examples/internal/demo"
	"github.com/kappa/kappa/examples/internal/events"
	"github.com/kappa/kappa/serde"
	"github.com/kappa/kappa/topology"
	"github.com/kappa/kappa/window"
)

// count loads the events, runs the topology to their end, and prints its output.
func count(ctx context.Context, o options, stdout, stderr io.Writer) (err error) {
	cluster, err := demo.Open(ctx, "count", o.Brokers, stderr)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, cluster.Close(ctx)) }()
	inputName, err := cluster.CreateTopic(ctx, "events", int32(o.Partitions))
	if err != nil {
		return err
	}
	outputName, err := cluster.CreateTopic(ctx, "counts", int32(o.Partitions))
	if err != nil {
		return err
	}
	lateName, err := cluster.CreateTopic(ctx, "late", int32(o.Partitions))
	if err != nil {
		return err
	}

	windows := o.windows()
	keys := window.KeySerde(windows, serde.Nullable(serde.String()))
	input := topology.NewTopic(inputName, serde.Unit(), serde.JSON[events.Event]()).
		WithEventTime(events.Event.Time).WithDelay(o.delay)
	output := topology.NewTopic(outputName, keys, serde.Int64())
	late := topology.NewTopic(lateName, serde.Nullable(serde.String()), serde.JSON[events.Event]())

	source := clicks()
	if o.file != "" {
		source = events.File(o.file, o.fields)
	}
	fmt.Fprintln(stderr, "loading events into", inputName)
	loaded, err := cluster.Load(ctx, input, int32(o.Partitions), source)
	if err != nil {
		return err
	}
	fmt.Fprintf(stderr, "counting %d events (partitions: %d, instances: %d)\n", loaded, o.Partitions, o.Instances)
	statuses, err := cluster.Run(ctx, countPerWindow(input, windows, output, late), o.Instances)
	if err != nil {
		return err
	}
	// A correction replaces its window's count, and a session that grew deletes its old one.
	counts, err := demo.ReadTable(ctx, cluster, outputName, keys, serde.Int64())
	if err != nil {
		return err
	}
	if o.late != "" {
		if err := saveLate(ctx, cluster, lateName, o.late); err != nil {
			return err
		}
	}
	if err := printCounts(stdout, counts); err != nil {
		return err
	}
	printSummary(stderr, statuses)
	return nil
}
