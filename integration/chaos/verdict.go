//go:build unix

package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/kappa/kappa/integration/chaos/check"
	"github.com/kappa/kappa/integration/chaos/spec"
)

// errWrong is the checker's verdict. scripts/mutate-fencing looks for its text.
var errWrong = errors.New("the checker found wrong output")

// awaitCompaction requires that every partition of the checked changelogs has been compacted under the running instances.
func (r *run) awaitCompaction(ctx context.Context) error {
	for _, topic := range check.Changelogs {
		err := await(ctx, r.patience, time.Second, func(ctx context.Context) error {
			removed, err := check.Compacted(ctx, r.cluster.addrs, topic)
			if err != nil {
				return err
			}
			var total int64
			for partition := range r.tasks {
				if removed[partition] <= 0 {
					return fmt.Errorf("%s/%d has not been compacted", topic, partition)
				}
				total += removed[partition]
			}
			r.summary.compacted += total
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// probe brings all local state into the output. The instances are killed and started again,
// which empties their caches and leaves them their tasks. Then an order for every account shows
// its balance, and its time closes every window and join before it.
func (r *run) probe(ctx context.Context) error {
	log.Print("probing every key")
	// The tables have to be complete before the instances start.
	if err := await(ctx, r.patience, tick, r.feed.client.Flush); err != nil {
		return err
	}
	running := r.running()
	if err := each(running, func(in *instance) error { return in.end(ctx, syscall.SIGKILL) }); err != nil {
		return err
	}
	if err := each(running, func(in *instance) error { return in.start(ctx) }); err != nil {
		return err
	}
	at := time.Now()
	r.feed.probe(at)
	if err := await(ctx, r.patience, tick, r.feed.client.Flush); err != nil {
		return err
	}
	return await(ctx, r.patience, tick, func(context.Context) error {
		return r.progress.reached(at, spec.Entries, spec.Matches, spec.Bills, spec.Profiles)
	})
}

func (r *run) running() []*instance {
	return slices.DeleteFunc(slices.Clone(r.instances), func(in *instance) bool { return !in.running() })
}

func each(instances []*instance, do func(*instance) error) error {
	var g errgroup.Group
	for _, in := range instances {
		g.Go(func() error { return do(in) })
	}
	return g.Wait()
}

// verify lets the instances finish, stops them, and judges what they left.
func (r *run) verify(ctx context.Context) error {
	// What has not come when patience runs out is reported below, as lost.
	if err := await(ctx, r.patience, 500*time.Millisecond, func(ctx context.Context) error {
		report, err := check.Cluster(ctx, r.cluster.addrs)
		if err == nil && len(report.Findings) > 0 && len(report.Certain()) == 0 {
			return errors.New("results are still owed")
		}
		return err
	}); errors.Is(err, errHang) {
		r.dump(ctx)
	}
	if err := each(r.instances, func(in *instance) error { return in.end(ctx, syscall.SIGTERM) }); err != nil {
		return err
	}
	var report check.Report
	if err := await(ctx, r.patience, time.Second, func(ctx context.Context) (err error) {
		report, err = check.Cluster(ctx, r.cluster.addrs)
		return err
	}); err != nil {
		return err
	}
	r.summary.report = report
	if err := r.condemn(report.Findings); err != nil {
		return err
	}
	for _, topic := range slices.Sorted(maps.Keys(report.Checked)) {
		if report.Checked[topic] == 0 {
			return fmt.Errorf("%s is empty, so the run shows nothing about it", topic)
		}
	}
	return nil
}

// condemn prints the first findings of each topic and kind, saves all, and returns errWrong if there are any.
func (r *run) condemn(findings []check.Finding) error {
	if len(findings) == 0 {
		return nil
	}
	var all strings.Builder
	shown, counts := map[string]int{}, map[check.Kind]int{}
	for _, f := range findings {
		fmt.Fprintln(&all, f)
		counts[f.Kind]++
		if shown[f.Topic+string(f.Kind)]++; shown[f.Topic+string(f.Kind)] <= 3 {
			log.Print(f)
		}
	}
	verdict := fmt.Errorf("%w: %d lost, %d duplicated, %d wrong", errWrong, counts[check.Lost], counts[check.Duplicated], counts[check.Wrong])
	return errors.Join(verdict, os.WriteFile(filepath.Join(r.dir, "findings.txt"), []byte(all.String()), 0o600))
}

func (r *run) dump(ctx context.Context) {
	log.Print("writing the instances' goroutines and status to their logs")
	for _, in := range r.instances {
		in.dump()
	}
	_ = sleep(ctx, 2*time.Second)
}

// postMortem gathers evidence after a run was cut short, and adds any output that is wrong so far.
func (r *run) postMortem(ctx context.Context, cause error) error {
	if len(r.instances) == 0 {
		return cause
	}
	log.Print(cause)
	r.dump(ctx)
	ctx, cancel := context.WithTimeout(ctx, 20*time.Second)
	defer cancel()
	report, err := check.Cluster(ctx, r.cluster.addrs)
	if err != nil {
		log.Printf("cannot check the output so far: %v", err)
	}
	return errors.Join(cause, r.condemn(report.Certain()))
}
