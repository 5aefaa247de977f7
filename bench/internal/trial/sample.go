package trial

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"time"

	"github.com/kappa/kappa/bench/internal/child"
	"github.com/kappa/kappa/bench/internal/cluster"
	"github.com/kappa/kappa/bench/internal/job"
	"github.com/kappa/kappa/bench/internal/report"
)

// sample is what had been used at one moment, and the offsets that had been committed then.
type sample struct {
	at             time.Time
	cpu, brokerCPU time.Duration
	memory         int64
	offsets        cluster.Offsets
}

func (a *Arena) sample(p *child.Process, offsets cluster.Offsets) (sample, error) {
	s := sample{at: time.Now(), memory: p.PeakMemory(), offsets: offsets}
	var errs [2]error
	if s.cpu, errs[0] = child.CPU(p.PID()); a.Cluster.PID != 0 {
		s.brokerCPU, errs[1] = child.CPU(a.Cluster.PID)
	}
	return s, errors.Join(errs[:]...)
}

// figures returns those of so many records between two samples.
func (a *Arena) figures(first, last sample, records int64) report.Run {
	// A run that is shorter than a tick of the CPU clock counts as one tick.
	const tick = 10 * time.Millisecond
	n, seconds := float64(records), last.at.Sub(first.at).Seconds()
	run := report.Run{
		report.PerCPU: n / max(last.cpu-first.cpu, tick).Seconds(), report.PerSecond: n / seconds, report.Span: seconds,
		report.Memory: float64(last.memory) / 1e6,
	}
	if a.Cluster.PID != 0 {
		run[report.BrokerCPU] = float64(max(last.brokerCPU-first.brokerCPU, tick).Microseconds()) / n
	}
	return run
}

// watch takes a sample whenever a job has committed output, until stop is called.
func (a *Arena) watch(ctx context.Context, p *child.Process, j job.Job) (samples <-chan sample, stop func() error) {
	ctx, cancel := context.WithCancel(ctx)
	taken, ended := make(chan sample, limit/cluster.Poll), make(chan error, 1)
	go func() {
		defer close(taken)
		var err error
		for seen := cluster.Offsets(nil); err == nil; err = cmp.Or(err, cluster.Sleep(ctx, 2*cluster.Poll)) {
			var s sample
			if s.offsets, err = a.Cluster.Committed(ctx, j.Output()); err == nil && !maps.Equal(s.offsets, seen) {
				if s, err = a.sample(p, s.offsets); err == nil {
					seen = s.offsets
					taken <- s
				}
			}
		}
		if ctx.Err() != nil {
			err = nil
		}
		ended <- err
	}()
	return taken, func() error {
		cancel()
		return <-ended
	}
}

// settle returns the first sample at which an output is right, and fails if it stays wrong.
func (a *Arena) settle(ctx context.Context, p *child.Process, out *output, samples <-chan sample) (sample, error) {
	for {
		select {
		case s, open := <-samples:
			if !open {
				return s, out.tally.Check()
			}
			if ended, err := out.endIfRight(ctx, p, s); ended || err != nil {
				return s, err
			}
		case <-time.After(a.Settle):
			return sample{}, out.tally.Check()
		}
	}
}

// endIfRight reads an output up to a sample. If it is right there, it stops the job, and checks that the output has stayed so.
func (o *output) endIfRight(ctx context.Context, p *child.Process, s sample) (ended bool, err error) {
	if err := o.readTo(ctx, s.offsets); err != nil || o.tally.Check() != nil {
		return false, err
	}
	return true, cmp.Or(p.Stop(), o.verify(ctx))
}
