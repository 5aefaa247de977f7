package trial

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/kappa/kappa/bench/internal/child"
	"github.com/kappa/kappa/bench/internal/cluster"
	"github.com/kappa/kappa/bench/internal/job"
	"github.com/kappa/kappa/bench/internal/reference"
	"github.com/kappa/kappa/bench/internal/report"
)

// Query is a Nexmark query. Nothing but the contenders knows its result: the first to run it sets that for the others.
type Query struct {
	Work
	// Tallied is as in [reference.Rows], and Quiet the longest that the first contender's output may pause once it has read all.
	Tallied bool
	Quiet   time.Duration
	Result  *reference.Result
	// MostCPU, unless 0, is the time at which a contender is stopped, and has no figures.
	MostCPU time.Duration
}

var errOutrun = errors.New("the contender has used up its time")

// rows is a tally of a query's output.
type rows struct {
	reference.Rows
	want *reference.Result
}

func (r *rows) Check() error { return r.Equal(r.want) }

// Warm has a process run a query for a while, under a throw-away ID.
func (a *Arena) Warm(ctx context.Context, p *child.Process, q *Query, d time.Duration) error {
	return a.withJob(ctx, q.Work, func(j job.Job) error {
		if err := p.Begin(j); err != nil {
			return err
		}
		return cmp.Or(cluster.Sleep(p.Context, d), p.Stop())
	})
}

// Query measures a process from the start of a query until all its results for so many events are committed.
func (a *Arena) Query(ctx context.Context, p *child.Process, q *Query, events int64) (run report.Run, err error) {
	err = a.withJob(ctx, q.Work, func(j job.Job) error {
		return during(p, func(ctx context.Context) (err error) {
			if err := p.Begin(j); err != nil {
				return err
			}
			first, err := a.sample(p, nil)
			if err != nil {
				return err
			}
			samples, stop := a.watch(ctx, p, j)
			defer func() { err = errors.Join(err, stop()) }()
			last, err := a.conclude(ctx, p, j, q, first, samples)
			if errors.Is(err, errOutrun) {
				return p.Stop()
			}
			if err == nil {
				run = a.figures(first, last, events)
			}
			return err
		})
	})
	return run, err
}

// conclude reads no output while the process is busy, since that would slow it down.
func (a *Arena) conclude(ctx context.Context, p *child.Process, j job.Job, q *Query, first sample, samples <-chan sample) (last sample, err error) {
	got := &rows{reference.Rows{Tallied: q.Tallied}, q.Result}
	if q.Result != nil {
		return a.awaitResult(ctx, p, q, a.output(j, got), first, samples)
	}
	if err := a.Cluster.AwaitConsumed(ctx, j.ID, q.Input.Names()[:1], j.Commit); err != nil {
		return last, err
	}
	// A query whose last result comes early still has to read the rest.
	consumed, err := a.sample(p, nil)
	for last = consumed; err == nil; {
		select {
		case s, open := <-samples:
			if !open {
				return last, errors.New("the output can no longer be watched")
			} else if s.at.After(last.at) {
				last = s
			}
		case <-time.After(q.Quiet):
			q.Result = &got.Result
			return last, cmp.Or(p.Stop(), a.output(j, got).readAll(ctx))
		}
	}
	return last, err
}

// awaitResult returns the first sample at which an output is right. A process is done once it uses under a quarter of a core.
// Flink never does while it takes checkpoints of a large heap, so its output is also read whenever that pauses. If results
// are missing then, it may just be slow, and has until its time is up.
func (a *Arena) awaitResult(ctx context.Context, p *child.Process, q *Query, out *output, first sample, samples <-chan sample) (sample, error) {
	const pause = 5 * time.Second
	for before, unread, grew := -q.Commit, 0, time.Now(); ; {
		used, err := child.CPU(p.PID())
		switch {
		case err != nil:
			return sample{}, err
		case used-before < q.Commit/4:
			return a.settle(ctx, p, out, samples)
		case q.MostCPU > 0 && used-first.cpu > q.MostCPU:
			return sample{}, errOutrun
		case len(samples) > unread:
			unread, grew = len(samples), time.Now()
		}
		for ; unread > 0 && time.Since(grew) > pause; unread-- {
			s := <-samples
			if ended, err := out.endIfRight(ctx, p, s); ended || err != nil {
				return s, err
			}
		}
		if before, err = used, cluster.Sleep(ctx, q.Commit); err != nil {
			return sample{}, err
		}
	}
}
