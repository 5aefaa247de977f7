package main

import (
	"context"
	"errors"
	"math/rand/v2"
	"path/filepath"
	"time"

	"github.com/kappa/kappa"
	"github.com/kappa/kappa/kstream"
	"github.com/kappa/kappa/processor"
	"github.com/kappa/kappa/serde"
	"github.com/kappa/kappa/topology"
	"github.com/kappa/kappa/window"
)

// Events fall into groups, and into windows of a minute from origin on.
const (
	groups  = 10_000
	windows = 10
	origin  = 1_700_000_040_000
)

// events has values that are their times, and keys that are their groups.
func events(id string) topology.Topic[int64, int64] {
	return topology.NewTopic(id+"-in", serde.Int64(), serde.Int64()).WithEventTime(time.UnixMilli)
}

// cell numbers one group's window.
func cell(group, millis int64) int {
	return int(group*windows + (millis-origin)/time.Minute.Milliseconds())
}

func windowsTopology(j job) *topology.Topology {
	t := topology.New()
	grouped := kstream.GroupBy(kstream.From(t, events(j.ID)), "by-group", serde.Int64(), func(group, _ int64) int64 { return group })
	final := grouped.Window(window.Tumbling(time.Minute)).EmitFinal().Count("per-window")
	kstream.Map(kstream.FromTable(final), func(w window.Key[int64], count int64) (int64, int64) {
		return keyOf(cell(w.Key, w.Start.UnixMilli())), count
	}).To(counts(j.ID).WithWriteTimestamps())
	return t
}

func manyPartitions(ctx context.Context, b *bench) error {
	id := b.id + "-wide"
	l, err := b.follow(ctx, counts(id).Name(), groups*windows)
	if err != nil {
		return err
	}
	if err := b.sendEvents(ctx, id, l); err != nil {
		return err
	}
	instance, err := b.start(ctx, job{ID: id, Brokers: b.seeds, StateDir: filepath.Join(b.root, id), Windows: true})
	if err != nil {
		return err
	}
	if err := b.await(ctx, "every task to run", func() bool { return instance.status().Running == 2*b.partitions }); err != nil {
		return err
	}
	report("until every task ran", "%.1f s for %d tasks", time.Since(instance.started).Seconds(), 2*b.partitions)
	b.within("the time until every task ran", time.Since(instance.started), 3*time.Second)
	if err := b.await(ctx, "every window's count", l.complete); err != nil {
		return err
	}
	took := time.Since(instance.started).Seconds()
	report("until the first output", "%.1f s", l.firstOutput().Sub(instance.started).Seconds())
	report("until the last, all exact", "%.1f s, %.0f records/s with the start included", took, float64(b.records)/took)

	// Partitions turn idle, and state is written back, before the watch begins.
	if err := sleep(ctx, b.observe); err != nil {
		return err
	}
	began := time.Now()
	before, beforeErr := instance.cpu()
	sleepErr := sleep(ctx, b.observe)
	after, afterErr := instance.cpu()
	if err := errors.Join(beforeErr, sleepErr, afterErr); err != nil {
		return err
	}
	report("CPU when idle", "%.1f%% of a core", 100*(after-before).Seconds()/time.Since(began).Seconds())
	report("peak anonymous memory", "%d MiB", instance.peak.Load()>>20)
	return stop(instance)
}

// sendEvents gives each partition events of any group in order of time, and then one that closes their windows.
func (b *bench) sendEvents(ctx context.Context, id string, l *ledger) error {
	if err := b.createTopic(ctx, events(id).Name(), b.partitions); err != nil {
		return err
	}
	producer, err := kappa.NewProducer(ctx, events(id), kappa.Config{ID: id, Brokers: b.seeds})
	if err != nil {
		return err
	}
	defer producer.Close()
	span := windows * time.Minute.Milliseconds()
	for p := range b.partitions {
		var batch []processor.Record[int64, int64]
		for i := p; i < b.records; i += b.partitions {
			group, millis := rand.Int64N(groups), origin+span*int64(i)/int64(b.records)
			l.expect(cell(group, millis))
			batch = append(batch, processor.Record[int64, int64]{Key: group, Value: millis})
		}
		batch = append(batch, processor.Record[int64, int64]{Value: origin + 2*span})
		if err := producer.SendTo(ctx, int32(p), batch...); err != nil {
			return err
		}
	}
	return nil
}
