package cluster

import (
	"context"
	"fmt"
	"iter"
	"log/slog"
	"strings"

	"github.com/kappa/kappa/bench/internal/input"
	"github.com/kappa/kappa/internal/kafka"
	"github.com/kappa/kappa/internal/kafka/wire"
	"github.com/kappa/kappa/partitioner"
)

// Cluster is a connection to a broker.
type Cluster struct {
	Broker
	client *kafka.Client
}

// Connect connects to a broker.
func Connect(ctx context.Context, b Broker) (*Cluster, error) {
	client, err := kafka.Connect(ctx, kafka.Config{Brokers: []string{b.Address}, ClientID: "bench", Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		return nil, err
	}
	return &Cluster{Broker: b, client: client}, nil
}

// Close closes the connection.
func (c *Cluster) Close() error { return c.client.Close() }

// Create creates those of the topics that do not exist. Changelogs are compacted.
func (c *Cluster) Create(ctx context.Context, topics ...string) error {
	specs := make([]kafka.TopicSpec, len(topics))
	for i, name := range topics {
		specs[i] = kafka.TopicSpec{Name: name, Partitions: input.Partitions}
		if strings.HasSuffix(name, "-changelog") {
			specs[i].Configs = map[string]string{"cleanup.policy": "compact"}
		}
	}
	return c.client.CreateTopics(ctx, specs)
}

// topics returns the topics whose names are prefix, a dash, anything, and suffix.
func (c *Cluster) topics(ctx context.Context, prefix, suffix string) ([]string, error) {
	all, err := c.client.ListTopics(ctx)
	var names []string
	for name := range all {
		if strings.HasPrefix(name, prefix+"-") && strings.HasSuffix(name, suffix) {
			names = append(names, name)
		}
	}
	return names, err
}

// Delete deletes the topics whose names begin with prefix and a dash.
func (c *Cluster) Delete(ctx context.Context, prefix string) error {
	names, err := c.topics(ctx, prefix, "")
	if err != nil || len(names) == 0 {
		return err
	}
	return c.client.DeleteTopics(ctx, names)
}

func partitionsOf(topics ...string) []wire.Partition {
	var parts []wire.Partition
	for _, topic := range topics {
		for p := range int32(input.Partitions) {
			parts = append(parts, wire.Partition{Topic: topic, Index: p})
		}
	}
	return parts
}

// Load writes an input unless the broker has it already, and returns its number of records.
func (c *Cluster) Load(ctx context.Context, in input.Input) (int64, error) {
	// An empty topic marks a load that got to its end.
	marker := in.Prefix() + "-loaded"
	all, err := c.client.ListTopics(ctx)
	if err != nil {
		return 0, err
	}
	if _, loaded := all[marker]; !loaded {
		if _, begun := all[in.Names()[0]]; begun {
			return 0, fmt.Errorf("%s is partly loaded: wait for the run that is loading it, or use an empty broker", in.Names()[0])
		}
		// A load that was interrupted could not be reused.
		ctx := context.WithoutCancel(ctx)
		if err := c.Create(ctx, in.Names()...); err != nil {
			return 0, err
		}
		if err := c.Write(ctx, in.Prefix(), in.Records); err != nil {
			return 0, err
		}
		if err := c.Create(ctx, marker); err != nil {
			return 0, err
		}
	}
	ends, err := c.client.HighWatermarks(ctx, partitionsOf(in.Names()...))
	return Sum(ends), err
}

// batchRecords makes batches of about 100 KB.
const batchRecords = 1000

// Write appends records to the topics that begin with prefix, placed as Java's producer would, or in turn if they have no keys.
func (c *Cluster) Write(ctx context.Context, prefix string, records iter.Seq[input.Record]) error {
	w, err := c.client.NewWriter(ctx)
	if err != nil {
		return err
	}
	defer w.Close()
	pending, placer := map[wire.Partition][]wire.Record{}, partitioner.Murmur2()
	flush := func() error {
		var batches []wire.Batch
		for p, records := range pending {
			batches = append(batches, wire.Batch{Partition: wire.Partition{Topic: prefix + "-" + p.Topic, Index: p.Index}, Records: records})
		}
		clear(pending)
		_, err := w.Write(ctx, batches)
		return err
	}
	var turn int32
	for r := range records {
		p := wire.Partition{Topic: r.Topic, Index: placer.Partition(r.Key, input.Partitions)}
		if r.Key == nil {
			p.Index, turn = turn, (turn+1)%input.Partitions
		}
		if len(pending[p]) == batchRecords {
			if err := flush(); err != nil {
				return err
			}
		}
		pending[p] = append(pending[p], wire.Record{Key: r.Key, Value: r.Value, Time: r.Time})
	}
	return flush()
}
