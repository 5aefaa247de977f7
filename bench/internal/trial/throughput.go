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

// Throughput measures a new process in steady state: once it is warm and has its state, for the arena's span or to the input's end.
func (a *Arena) Throughput(ctx context.Context, c child.Command, w Work) (run report.Run, err error) {
	total, err := a.Cluster.Load(ctx, w.Input)
	if err != nil {
		return nil, err
	}
	warmUp := a.WarmUp
	if !c.JVM {
		warmUp /= 6
	}
	err = a.withProcess(ctx, c, w, func(ctx context.Context, p *child.Process, j job.Job) error {
		if err := p.Begin(j); err != nil {
			return err
		}
		first, err := a.sample(p, nil)
		if err == nil && warmUp > 0 {
			first, err = a.awaitCommit(ctx, p, j, w, time.Now().Add(warmUp), w.Fill, total)
		}
		if err != nil || cluster.Sum(first.offsets) == total {
			return cmp.Or(err, errors.New("the input has ended within the warm-up; raise -scale"))
		}
		var last sample
		if w.Whole {
			last, err = a.finish(ctx, p, j, w)
		} else if last, err = a.awaitCommit(ctx, p, j, w, first.at.Add(a.Span), 0, total); err == nil {
			total, err = cluster.Sum(last.offsets), a.cutShort(ctx, p, j, w)
		}
		if err == nil {
			run = a.figures(first, last, total-cluster.Sum(first.offsets))
		}
		return err
	})
	return run, err
}

func (a *Arena) withProcess(ctx context.Context, c child.Command, w Work, use func(context.Context, *child.Process, job.Job) error) error {
	return a.withJob(ctx, w, func(j job.Job) error {
		p, err := child.Start(ctx, c, a.Dir)
		if err != nil {
			return err
		}
		defer p.Kill()
		return during(p, func(ctx context.Context) error { return use(ctx, p, j) })
	})
}

// awaitCommit samples a job at its first commit that is past a time and a number of records, or has them all.
// It asks rarely until then, so that the broker is not charged for the asking.
func (a *Arena) awaitCommit(ctx context.Context, p *child.Process, j job.Job, w Work, after time.Time, records, all int64) (sample, error) {
	for before := int64(-1); ; {
		offsets, err := a.Cluster.Consumed(ctx, j.ID, w.Input.Names())
		done, pause := cluster.Sum(offsets), 10*cluster.Poll
		switch {
		case err != nil:
			return sample{}, err
		case done == all || before >= 0 && done > before:
			return a.sample(p, offsets)
		case done >= records && time.Now().After(after):
			before, pause = done, cluster.Poll
		}
		if err := cluster.Sleep(ctx, pause); err != nil {
			return sample{}, err
		}
	}
}

// cutShort stops a job, and checks its output against the input that it has committed.
func (a *Arena) cutShort(ctx context.Context, p *child.Process, j job.Job, w Work) error {
	if err := p.Stop(); err != nil {
		return err
	}
	// A transaction's markers follow its commit.
	if err := cluster.Sleep(ctx, a.Span/50); err != nil {
		return err
	}
	offsets, err := a.Cluster.Consumed(ctx, j.ID, w.Input.Names())
	want := w.Expect(a.Cluster.Records(ctx, w.Input, offsets, &err))
	return cmp.Or(err, a.output(j, reference.NewTally(want)).verify(ctx))
}

// finish returns the first sample at which a job's output was right for the whole input.
func (a *Arena) finish(ctx context.Context, p *child.Process, j job.Job, w Work) (last sample, err error) {
	samples, stop := a.watch(ctx, p, j)
	defer func() { err = errors.Join(err, stop()) }()
	if err := a.Cluster.AwaitConsumed(ctx, j.ID, w.Input.Names(), j.Commit); err != nil {
		return last, err
	}
	// The checking would compete with the work that is left.
	if err := cluster.Sleep(ctx, 3*j.Commit); err != nil {
		return last, err
	}
	offsets, err := a.Cluster.Consumed(ctx, j.ID, w.Input.Names())
	want := w.Expect(a.Cluster.Records(ctx, w.Input, offsets, &err))
	if err != nil {
		return last, err
	}
	return a.settle(ctx, p, a.output(j, reference.NewTally(want)), samples)
}
