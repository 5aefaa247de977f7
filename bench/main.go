// Command bench measures kappa beside Kafka Streams and Flink, on real Apache Kafka.
//
//	go run ./bench -quick
//	go run ./bench -broker localhost:19092 -against none -only count -cpuprofile cpu.prof
//
// It prints tables in Markdown, and exits with status 1 if an output is wrong or a target is missed.
// It needs Linux, and the checkout's root as working directory. docs/benchmark.md has the method.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/kappa/kappa/bench/internal/child"
	"github.com/kappa/kappa/bench/internal/cluster"
	"github.com/kappa/kappa/bench/internal/contender"
	"github.com/kappa/kappa/bench/internal/report"
	"github.com/kappa/kappa/bench/internal/trial"
)

func main() {
	contender.ServeIfChild()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, os.Args[1:])
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string) error {
	o, err := parse(args)
	if err != nil {
		return err
	}
	var rows []report.Row
	if o.results != "" {
		if rows, err = report.Load(o.results); err != nil {
			return err
		}
	}
	if o.rounds > 0 {
		err = measure(ctx, o, func(row report.Row) error {
			if rows = report.Put(rows, row); o.results == "" {
				return nil
			}
			return report.Save(o.results, rows)
		})
	}
	if len(rows) == 0 {
		return errors.Join(err, errors.New("there are no results"))
	}
	fmt.Print(report.Tables(rows))
	if o.chart != "" {
		err = errors.Join(err, os.WriteFile(o.chart, []byte(report.Chart(rows)), 0o644))
	}
	return errors.Join(err, report.Judge(rows))
}

// measure runs the chosen entries. One that fails does not stop the others.
func measure(ctx context.Context, o options, keep func(report.Row) error) (err error) {
	s := &session{options: o, flinks: map[string]*child.Process{}, arena: &trial.Arena{WarmUp: o.warmUp, Span: o.span, Settle: 15 * time.Second}}
	if s.self, err = os.Executable(); err != nil {
		return err
	}
	if s.arena.Dir, err = os.MkdirTemp("", "kappa-bench"); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(s.arena.Dir)) }()
	s.java.Dir = s.arena.Dir
	var broker cluster.Broker
	stop := func() error { return nil }
	if o.broker == "" {
		broker, stop, err = cluster.Start(ctx, filepath.Join(s.arena.Dir, "kafka"))
	} else {
		broker, err = cluster.Find(ctx, o.broker)
	}
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, stop()) }()
	if s.arena.Cluster, err = cluster.Connect(ctx, broker); err != nil {
		return err
	}
	defer s.arena.Cluster.Close()
	defer s.close()

	var failures []error
	for _, e := range o.entries {
		began := time.Now()
		row, err := s.row(ctx, e)
		if ctx.Err() != nil {
			return errors.Join(append(failures, context.Cause(ctx))...)
		}
		outcome := "done"
		if err == nil {
			err = keep(row)
		}
		if err != nil {
			failures, outcome = append(failures, err), "failed"
		}
		fmt.Fprintf(os.Stderr, "%s: %s after %.0f s\n", e.name, outcome, time.Since(began).Seconds())
	}
	return errors.Join(failures...)
}
