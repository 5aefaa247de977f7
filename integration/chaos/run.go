//go:build unix

package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/kappa/kappa/integration/chaos/check"
	"github.com/kappa/kappa/integration/chaos/job"
	"github.com/kappa/kappa/integration/chaos/proxy"
	"github.com/kappa/kappa/integration/chaos/spec"
)

// Each use of the seed has a stream of its own.
const (
	settingsStream = iota
	dealerStream
	feedStream
	faultStream
)

func stream(seed, use uint64) *rand.Rand { return rand.New(rand.NewPCG(seed, use)) }

// run is everything that one seed starts.
type run struct {
	options
	dir string
	// fail ends the run. The first cause counts.
	fail      func(error)
	cluster   *cluster
	feed      *feed
	progress  *progress
	instances []*instance
	summary   *summary
	// tasks is those of each sub-topology.
	tasks int32
}

// execute leaves no process behind, and no files unless they are wanted.
func execute(signals context.Context, o options) (err error) {
	dir, err := os.MkdirTemp("", fmt.Sprintf("kappa-chaos-%d-", o.seed))
	if err != nil {
		return err
	}
	journal, err := os.Create(filepath.Join(dir, "run.log"))
	if err != nil {
		return err
	}
	defer journal.Close()
	log.SetOutput(io.MultiWriter(journal, os.Stdout))
	log.Printf("seed %d, in %s", o.seed, dir)

	ctx, fail := context.WithCancelCause(signals)
	defer fail(nil)
	r := &run{options: o, dir: dir, fail: fail, summary: newSummary(), tasks: spec.Partitions}
	if err := r.open(ctx); err != nil {
		fail(err)
	} else if err := r.play(ctx); err != nil {
		fail(err)
	}
	if err = context.Cause(ctx); err != nil && signals.Err() == nil && !errors.Is(err, errWrong) {
		err = r.postMortem(signals, err)
	}
	keep := o.keep || err != nil && signals.Err() == nil && r.cluster != nil
	err = errors.Join(err, r.close(keep))
	r.summary.print(log.Writer())
	if err != nil {
		fmt.Fprintln(journal, err)
	}
	if keep {
		fmt.Printf("the logs, state and brokers' data of seed %d are in %s\n", o.seed, dir)
	} else {
		err = errors.Join(err, os.RemoveAll(dir))
	}
	if err == nil {
		fmt.Println("PASSED: nothing lost, duplicated or wrong")
	}
	return err
}

func (r *run) open(ctx context.Context) (err error) {
	if r.cluster, err = newCluster(filepath.Join(r.dir, "kafka"), r.options); err != nil {
		return err
	}
	if err = r.cluster.start(ctx, slices.Concat(check.Inputs, check.Outputs, check.Tables), spec.Partitions); err != nil {
		return err
	}
	if r.feed, err = newFeed(r.cluster.addrs, stream(r.seed, feedStream), r.fail); err != nil {
		return err
	}
	if r.progress, err = newProgress(r.cluster.addrs); err != nil {
		return err
	}
	random := stream(r.seed, settingsStream)
	for i := range maxInstances {
		if err := r.addInstance(fmt.Sprintf("instance-%d", i+1), random); err != nil {
			return err
		}
	}
	return nil
}

func (r *run) addInstance(name string, random *rand.Rand) (err error) {
	in := &instance{name: name, cluster: r.cluster, patience: r.patience, fail: r.fail}
	if in.log, err = os.OpenFile(filepath.Join(r.dir, name+".log"), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600); err != nil {
		return err
	}
	if in.proxy, err = proxy.New(r.cluster.addrs, r.fail); err != nil {
		return errors.Join(err, in.log.Close())
	}
	// What all instances must agree on goes by the seed's low bits, so that consecutive seeds cover it.
	in.settings = job.Settings{
		Brokers: in.proxy.Addrs(), StateDir: filepath.Join(r.dir, name), Standbys: int(r.seed & 1),
		SessionTimeout: r.session,
		Workers:        pick(random, 1, 2),
		DrainTimeout:   pick(random, 0, 2*time.Second),
		ReclaimAfter:   pick(random, 0, time.Second, 10*time.Second),
	}
	if r.seed&2 != 0 {
		in.settings.SnapshotDir = filepath.Join(r.dir, "snapshots")
	}
	r.instances = append(r.instances, in)
	return nil
}

func (r *run) play(ctx context.Context) error {
	r.feed.load(eventTime())
	if err := await(ctx, r.patience, tick, r.feed.client.Flush); err != nil {
		return err
	}
	var background sync.WaitGroup
	defer background.Wait()
	following, stopFollowing := context.WithCancel(ctx)
	defer stopFollowing()
	background.Go(func() { r.progress.follow(following) })
	flowing, stopFlow := context.WithCancel(following)
	defer stopFlow()
	var flow sync.WaitGroup
	flow.Go(func() { r.feed.flow(flowing) })
	stopInput := func() { stopFlow(); flow.Wait() }
	defer stopInput()

	for _, in := range r.instances[:firstInstances] {
		if err := in.start(ctx); err != nil {
			return err
		}
	}
	if err := r.awaitProgress(ctx); err != nil {
		return err
	}
	if err := r.cluster.hasten(ctx, check.Changelogs); err != nil {
		return err
	}
	if err := r.storm(ctx); err != nil {
		return err
	}
	if err := r.awaitCompaction(ctx); err != nil {
		return err
	}
	stopInput()
	if err := r.probe(ctx); err != nil {
		return err
	}
	return r.verify(ctx)
}

// awaitProgress waits until what is being written now has its results in every partition.
func (r *run) awaitProgress(ctx context.Context) error {
	began, goal := time.Now(), eventTime()
	err := await(ctx, r.patience, tick, func(context.Context) error {
		return r.progress.reached(goal, slices.Sorted(maps.Keys(trailing))...)
	})
	if err == nil {
		log.Printf("caught up in %v", time.Since(began).Round(time.Millisecond))
	}
	return err
}

func (r *run) close(keep bool) error {
	var errs []error
	for _, in := range r.instances {
		errs = append(errs, in.close())
	}
	if r.feed != nil {
		r.feed.client.Close()
	}
	if r.progress != nil {
		r.progress.client.Close()
	}
	if r.cluster != nil {
		errs = append(errs, r.cluster.stop(keep))
	}
	return errors.Join(errs...)
}
