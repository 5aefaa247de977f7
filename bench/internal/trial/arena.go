// Package trial measures contenders. No trial returns figures for a run whose output was wrong.
package trial

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"time"

	"github.com/kappa/kappa/bench/internal/child"
	"github.com/kappa/kappa/bench/internal/cluster"
	"github.com/kappa/kappa/bench/internal/input"
	"github.com/kappa/kappa/bench/internal/job"
	"github.com/kappa/kappa/bench/internal/reference"
)

// Arena is what all trials share.
type Arena struct {
	Cluster *cluster.Cluster
	// Dir holds the contenders' state and logs.
	Dir string
	// WarmUp is how long a JVM works before it is measured, and Span how long a run is measured for.
	WarmUp, Span time.Duration
	// Settle is how long an output may stay wrong once all input is committed.
	Settle time.Duration
}

// Work is a topology, its input, and what must come of them.
type Work struct {
	Topology string
	// Commit is as in [job.Job].
	Commit time.Duration
	Input  input.Input
	// Expect returns the output for some of the input: the beginning of each partition, one after another.
	Expect func(iter.Seq[input.Record]) *reference.Result
	// Fill is how many records it takes until the state has its full size.
	Fill int64
	// Whole says that the output is known only for the whole input, since work is in flight between commits.
	Whole bool
}

// limit bounds a run, so that a contender that hangs fails the benchmark.
const limit = 10 * time.Minute

func (a *Arena) newJob(w Work) job.Job {
	id := "run-" + rand.Text()[:10]
	return job.Job{Topology: w.Topology, Broker: a.Cluster.Address, ID: id, Input: w.Input.Prefix(), StateDir: filepath.Join(a.Dir, id), Commit: w.Commit}
}

// remove removes a job's topics and state, also when ctx has ended.
func (a *Arena) remove(ctx context.Context, j job.Job) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
	defer cancel()
	return errors.Join(a.Cluster.Delete(ctx, j.ID), os.RemoveAll(j.StateDir))
}

// withJob calls use with a job under a new ID, and then removes the job.
func (a *Arena) withJob(ctx context.Context, w Work, use func(job.Job) error) error {
	j := a.newJob(w)
	err := a.Cluster.Create(ctx, j.Output())
	if err == nil {
		err = use(j)
	}
	return errors.Join(err, a.remove(ctx, j))
}

// during calls watch with a context that ends with the process or at the limit, and then says which.
func during(p *child.Process, watch func(context.Context) error) error {
	ctx, cancel := context.WithTimeoutCause(p.Context, limit, fmt.Errorf("the run has not ended in %v", limit))
	defer cancel()
	err := watch(ctx)
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

// output follows a job's output topic.
type output struct {
	cluster *cluster.Cluster
	topic   string
	tally   tally
	read    cluster.Offsets
}

type tally interface {
	Add(key, value []byte)
	Check() error
}

func (a *Arena) output(j job.Job, t tally) *output {
	return &output{cluster: a.Cluster, topic: j.Output(), tally: t}
}

func (o *output) readTo(ctx context.Context, ends cluster.Offsets) error {
	from := o.read
	o.read = ends
	return o.cluster.Read(ctx, from, ends, o.tally.Add)
}

func (o *output) readAll(ctx context.Context) error {
	ends, err := o.cluster.Committed(ctx, o.topic)
	if err != nil {
		return err
	}
	return o.readTo(ctx, ends)
}

// verify checks all that has been committed.
func (o *output) verify(ctx context.Context) error {
	if err := o.readAll(ctx); err != nil {
		return err
	}
	return o.tally.Check()
}
