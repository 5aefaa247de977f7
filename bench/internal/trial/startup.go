package trial

import (
	"cmp"
	"context"
	"time"

	"github.com/kappa/kappa/bench/internal/child"
	"github.com/kappa/kappa/bench/internal/cluster"
	"github.com/kappa/kappa/bench/internal/job"
	"github.com/kappa/kappa/bench/internal/report"
)

// Startup measures a new process: the time to its first committed output, and its peak memory over the whole input.
func (a *Arena) Startup(ctx context.Context, c child.Command, w Work) (run report.Run, err error) {
	err = a.withProcess(ctx, c, w, func(ctx context.Context, p *child.Process, j job.Job) error {
		began := time.Now()
		if err := cmp.Or(p.Send(j), a.Cluster.AwaitOutput(ctx, j.Output(), 1, cluster.Poll)); err != nil {
			return err
		}
		firstOutput := time.Since(began)
		last, err := a.finish(ctx, p, j, w)
		if err == nil {
			run = report.Run{report.FirstOutput: firstOutput.Seconds(), report.Memory: float64(last.memory) / 1e6}
		}
		return err
	})
	return run, err
}
