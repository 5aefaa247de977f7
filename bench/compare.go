package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"text/tabwriter"
	"time"

	"github.com/kappa/kappa/internal/kafka"
)

// contest is the setting that all runs share.
type contest struct {
	options
	client     *kafka.Client
	dir, input string
	runs       int
}

func compare(ctx context.Context, o options) (err error) {
	chosen := slices.DeleteFunc(slices.Clone(workloads), func(w workload) bool { return o.only != "" && w.name != o.only })
	if len(chosen) == 0 {
		return fmt.Errorf("there is no workload %q", o.only)
	}
	c := &contest{options: o, input: fmt.Sprintf("bench-%x", time.Now().UnixNano())}
	if c.dir, err = os.MkdirTemp("", "kappa-bench"); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(c.dir)) }()
	if c.brokers == "" {
		var stop func() error
		if c.brokers, stop, err = startBroker(ctx, filepath.Join(c.dir, "kafka")); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, stop()) }()
	}
	if c.client, err = kafka.Connect(ctx, kafka.Config{Brokers: []string{c.brokers}}); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, c.client.DeleteTopics(ctx, []string{c.input}), c.client.Close()) }()

	expected := make([]tally, len(chosen))
	for i, w := range chosen {
		expected[i] = w.tally()
	}
	if err := load(ctx, c.client, c.input, c.records, func(key, value []byte) {
		for i, w := range chosen {
			w.expect(expected[i], key, value)
		}
	}); err != nil {
		return err
	}

	table := tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', 0)
	fmt.Fprintln(table, "workload\tkappa, µs of CPU a record\tbare loop\tratio\ttarget")
	var missed []error
	for i, w := range chosen {
		var ours, floor, ratios []float64
		for range c.rounds {
			a, errA := c.run(ctx, w, false, expected[i])
			b, errB := c.run(ctx, w, true, expected[i])
			if err := errors.Join(errA, errB); err != nil {
				return err
			}
			ours, floor, ratios = append(ours, a), append(floor, b), append(ratios, a/b)
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%.1f\n", w.name, spread(ours), spread(floor), spread(ratios), w.target)
		if m := median(ratios); m > w.target {
			missed = append(missed, fmt.Errorf("missed: %s takes %.2f times the bare loop's CPU, and the target is %.1f", w.name, m, w.target))
		}
	}
	return errors.Join(append(missed, table.Flush())...)
}

// run returns a whole child process's microseconds of CPU for each record.
func (c *contest) run(ctx context.Context, w workload, bare bool, expected tally) (_ float64, err error) {
	c.runs++
	j := job{Bare: bare, Workload: w.name, Broker: c.brokers, ID: fmt.Sprintf("%s-%d", c.input, c.runs), Input: c.input, Records: c.records, Profile: c.profile}
	j.StateDir = filepath.Join(c.dir, j.ID)
	defer func() {
		err = errors.Join(err, c.client.DeleteTopics(ctx, []string{j.output(), j.changelog(), j.ID + "-control"}))
	}()
	spec, err := json.Marshal(j)
	self, selfErr := os.Executable()
	if err = errors.Join(err, selfErr, createTopic(ctx, c.client, j.output(), "delete"), createTopic(ctx, c.client, j.changelog(), "compact")); err != nil {
		return 0, err
	}
	cmd := exec.CommandContext(ctx, self)
	cmd.Env, cmd.Stderr = append(os.Environ(), jobVariable+"="+string(spec)), os.Stderr
	if err := cmd.Run(); err != nil {
		return 0, fmt.Errorf("running %s: %w", spec, err)
	}
	got := w.tally()
	if err := readAll(ctx, c.client, j.output(), got); err != nil {
		return 0, err
	}
	if !reflect.DeepEqual(got, expected) {
		return 0, fmt.Errorf("the output of %s is wrong", spec)
	}
	cpu := cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
	return float64(cpu.Microseconds()) / float64(c.records), nil
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

func spread(values []float64) string {
	return fmt.Sprintf("%.2f (%.2f-%.2f)", median(values), slices.Min(values), slices.Max(values))
}
