package trial

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/kappa/kappa/bench/internal/child"
	"github.com/kappa/kappa/bench/internal/cluster"
	"github.com/kappa/kappa/bench/internal/input"
	"github.com/kappa/kappa/bench/internal/job"
	"github.com/kappa/kappa/bench/internal/reference"
)

// probes is the number of rows that are looked up to show that a table is whole.
const probes = 1000

// Table is a stream-table join whose table is restored and recovered. Between calls it is stopped.
type Table struct {
	resident
	rows, probed int
	out          *output
}

// Open has a contender build a table, and a JVM restore it once as a warm-up. Close the table even if this fails.
func (t *Table) Open(ctx context.Context, a *Arena, c child.Command, rows int) error {
	if err := t.open(ctx, a, c, "table-join", "table", "clicks"); err != nil {
		return err
	}
	t.rows, t.out = rows, a.output(t.job, reference.NewTally(&t.want))
	if err := a.Cluster.Write(ctx, t.job.Input, input.Lookups(rows, 0).Records); err != nil {
		return err
	}
	if err := t.restart(ctx); err != nil {
		return err
	}
	if err := t.process.Begin(t.job); err != nil {
		return err
	}
	if err := during(t.process, func(ctx context.Context) error {
		return a.Cluster.AwaitConsumed(ctx, t.job.ID, []string{t.job.Source("table")}, 0)
	}); err != nil {
		return err
	}
	if err := t.process.Stop(); err != nil || !c.JVM || a.WarmUp == 0 {
		return err
	}
	_, err := t.Restore(ctx)
	return err
}

// Restore returns the time that the contender says it took to restore into an empty directory.
func (t *Table) Restore(ctx context.Context) (took time.Duration, err error) {
	if !t.command.JVM {
		err = t.restart(ctx)
	}
	if err := errors.Join(err, os.RemoveAll(t.job.StateDir)); err != nil {
		return 0, err
	}
	if err := t.process.Begin(t.job); err != nil {
		return 0, err
	}
	nanos, err := t.process.Await(job.Restored)
	if err != nil {
		return 0, err
	}
	if took, err = time.ParseDuration(nanos + "ns"); err != nil || took <= 0 {
		return 0, errors.Join(fmt.Errorf("the contender took %q ns to restore", nanos), err)
	}
	if err := t.probe(); err != nil {
		return 0, err
	}
	return took, t.stop(ctx)
}

// Recover kills the contender several times, each right after it has answered. It returns the times from
// each kill until a new process on the same directory has answered too.
func (t *Table) Recover(ctx context.Context, times int) ([]time.Duration, error) {
	if err := t.process.Begin(t.job); err != nil {
		return nil, err
	}
	if err := t.probe(); err != nil {
		return nil, err
	}
	took := make([]time.Duration, times)
	for i := range took {
		began := time.Now()
		if err := t.restart(ctx); err != nil {
			return nil, err
		}
		if err := errors.Join(t.process.Send(t.job), t.probe()); err != nil {
			return nil, err
		}
		took[i] = time.Since(began)
	}
	return took, t.stop(ctx)
}

func (t *Table) stop(ctx context.Context) error {
	if err := t.process.Stop(); err != nil {
		return err
	}
	return t.out.verify(ctx)
}

// probe looks up rows from all over the table, and waits for the right answers.
func (t *Table) probe() error {
	t.probed++
	clicks := make([]input.Record, probes)
	for i := range clicks {
		key := (i*t.rows/probes + t.probed) % t.rows
		clicks[i] = input.Record{Topic: "clicks", Key: input.Key(key), Value: input.ClickValue(t.probed), Time: input.Epoch}
		t.want.Add(clicks[i].Key, slices.Concat(clicks[i].Value, input.Row(key)))
	}
	return during(t.process, func(ctx context.Context) error {
		if err := t.arena.Cluster.Write(ctx, t.job.Input, slices.Values(clicks)); err != nil {
			return err
		}
		if err := t.arena.Cluster.AwaitConsumed(ctx, t.job.ID, []string{t.job.Source("clicks")}, 0); err != nil {
			return err
		}
		for deadline := time.Now().Add(t.arena.Settle); ; {
			if err := t.out.verify(ctx); err == nil || time.Now().After(deadline) {
				return err
			}
			if err := cluster.Sleep(ctx, cluster.Poll); err != nil {
				return err
			}
		}
	})
}
