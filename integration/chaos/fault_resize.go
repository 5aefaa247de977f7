//go:build unix

package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kappa/kappa/admin"
	"github.com/kappa/kappa/integration/chaos/spec"
)

const (
	maxPartitions = 8
	// rescaleSteps is about how many a rescale has.
	rescaleSteps = 13
)

// grow adds partitions to an input whose results do not depend on the order of a key's records in several of them.
func (f *fault) grow(ctx context.Context) error {
	topic := pick(f.random, spec.Payments, spec.Payments, spec.Visits, spec.Customers, spec.Plans)
	from := max(f.feed.grown[topic], spec.Partitions)
	to := min(from+1+f.random.Int32N(3), maxPartitions)
	if to == from {
		return errMissed
	}
	f.say("%s from %d partitions to %d", topic, from, to)
	err := await(ctx, f.patience, tick, func(ctx context.Context) error {
		answers, err := f.cluster.admin.UpdatePartitions(ctx, int(to), topic)
		if err = cmp.Or(err, answers.Error()); errors.Is(err, kerr.InvalidPartitions) {
			return nil // an earlier answer was lost
		}
		return err
	})
	// A partition's first record is never late by the log, so it must not be an old one.
	for partition := from; partition < to && err == nil; partition++ {
		err = await(ctx, f.patience, tick, func(ctx context.Context) error {
			f.feed.client.ForceMetadataRefresh()
			return f.feed.client.ProduceSync(ctx, f.feed.marker(topic, partition, eventTime())).FirstErr()
		})
	}
	f.feed.mu.Lock()
	defer f.feed.mu.Unlock()
	f.feed.grown[topic] = to
	return err
}

// rescaleVariable holds a rescaleOrder in JSON, and makes this program a rescale.
const rescaleVariable = "KAPPA_CHAOS_RESCALE"

// rescaleOrder is what a child process is to do. It kills itself at step DieAt, counted from 1, if it comes so far.
type rescaleOrder struct {
	Brokers []string
	Tasks   int32
	DieAt   int
}

// rescale ends the instances with records on their way. The operation is killed twice, at any of its steps.
func (f *fault) rescale(ctx context.Context) error {
	order := rescaleOrder{Brokers: f.cluster.addrs, Tasks: 2 + (f.tasks-1+f.random.Int32N(3))%4}
	running, s := f.running(), pick(f.random, syscall.SIGKILL, syscall.SIGTERM)
	f.say("%v, and from %d tasks to %d", s, f.tasks, order.Tasks)
	if err := each(running, func(in *instance) error { return in.end(ctx, s) }); err != nil {
		return err
	}
	dieAt := []int{1 + f.random.IntN(rescaleSteps), 1 + f.random.IntN(rescaleSteps), 0}
	err := await(ctx, f.patience, tick, func(ctx context.Context) error {
		order.DieAt = dieAt[0]
		step, err := order.carryOut(ctx)
		if step != "" && order.DieAt > 0 {
			f.say("killed while %s", step)
			dieAt = dieAt[1:]
		}
		return err
	})
	if f.tasks = order.Tasks; err != nil {
		return err
	}
	return each(running, func(in *instance) error { return in.start(ctx) })
}

// carryOut returns the step at which the child was killed, if it was.
func (o rescaleOrder) carryOut(ctx context.Context) (step string, _ error) {
	self, err := os.Executable()
	encoded, failure := json.Marshal(o)
	if err := errors.Join(err, failure); err != nil {
		return "", err
	}
	cmd := exec.CommandContext(ctx, self)
	cmd.Env = append(os.Environ(), rescaleVariable+"="+string(encoded))
	out, err := cmd.CombinedOutput()
	switch {
	case err == nil:
		return "", nil
	case cmd.ProcessState != nil && !cmd.ProcessState.Exited():
		step = string(out)
	}
	return step, fmt.Errorf("the rescale: %w: %s", err, out)
}

func runRescale(encoded string) error {
	var o rescaleOrder
	if err := json.Unmarshal([]byte(encoded), &o); err != nil {
		return fmt.Errorf("%s: %w", rescaleVariable, err)
	}
	ctx := context.Background()
	client, err := admin.Connect(ctx, admin.Config{Brokers: o.Brokers})
	if err != nil {
		return err
	}
	defer client.Close()
	plan, err := client.PlanRescale(ctx, spec.App, admin.RescaleOptions{Tasks: o.Tasks, ByKey: []string{spec.Streaks, spec.Timers}})
	if err != nil {
		return err
	}
	var seen []string
	return client.Rescale(ctx, plan, func(p admin.Progress) {
		// Steps that differ only in their topic count as one.
		if step, _, _ := strings.Cut(p.Step, " "+spec.App+"-"); !slices.Contains(seen, step) {
			if seen = append(seen, step); len(seen) == o.DieAt {
				fmt.Print(step)
				_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
			}
		}
	})
}
