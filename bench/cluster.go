package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/kappa/kappa/internal/kafka"
	"github.com/kappa/kappa/internal/wire"
	"github.com/kappa/kappa/partitioner"
)

// startBroker runs scripts/kafka, which is found from the checkout's root.
func startBroker(ctx context.Context, dir string) (address string, stop func() error, err error) {
	script := func(ctx context.Context, args ...string) (string, error) {
		cmd := exec.CommandContext(ctx, "scripts/kafka", args...)
		cmd.Env, cmd.Stderr = append(os.Environ(), "KAPPA_KAFKA_DIR="+dir, "KAPPA_KAFKA_PORT=39092", "KAPPA_KAFKA_HEAP=1g"), os.Stderr
		out, err := cmd.Output()
		if err != nil {
			return "", fmt.Errorf("scripts/kafka %s, which needs Java and Maven and the checkout's root as working directory: %w", args[0], err)
		}
		return strings.TrimSpace(string(out)), nil
	}
	stop = func() error {
		_, err := script(context.WithoutCancel(ctx), "stop")
		return err
	}
	if address, err = script(ctx, "start", "1"); err != nil {
		return "", nil, errors.Join(err, stop())
	}
	return address, stop, nil
}

func createTopic(ctx context.Context, client *kafka.Client, name, policy string) error {
	return client.CreateTopics(ctx, []kafka.TopicSpec{{Name: name, Partitions: partitions, Configs: map[string]string{"cleanup.policy": policy}}})
}

// loadBatch is the records written at a time: about 1,000 to each partition.
const loadBatch = 1000 * partitions

// load writes the input, and shows each record to see.
func load(ctx context.Context, client *kafka.Client, topic string, records int, see func(key, value []byte)) error {
	if err := createTopic(ctx, client, topic, "delete"); err != nil {
		return err
	}
	w, err := client.NewWriter(ctx)
	if err != nil {
		return err
	}
	defer w.Close()
	for first := 0; first < records; first += loadBatch {
		batches := make([]wire.Batch, partitions)
		now := time.Now().UnixMilli()
		for p := range batches {
			batches[p].Partition = wire.Partition{Topic: topic, Index: int32(p)}
		}
		for i := first; i < min(first+loadBatch, records); i++ {
			key, value := event(i)
			see(key, value)
			b := &batches[partitioner.Murmur2().Partition(key, partitions)]
			b.Records = append(b.Records, wire.Record{Key: key, Value: value, Time: now})
		}
		if _, err := w.Write(ctx, batches); err != nil {
			return err
		}
	}
	return nil
}

// readAll adds a topic's committed records to t.
func readAll(ctx context.Context, client *kafka.Client, topic string, t tally) error {
	for p := range int32(partitions) {
		part := wire.Partition{Topic: topic, Index: p}
		ends, err := client.HighWatermarks(ctx, []wire.Partition{part})
		if err != nil {
			return err
		}
		if err := client.Read(ctx, part, 0, ends[part], func(c kafka.Chunk) error {
			for _, r := range c.Records {
				t.add(r.Key, r.Value)
			}
			return nil
		}); err != nil {
			return err
		}
	}
	return nil
}
