package contender

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"time"

	"github.com/kappa/kappa"
	"github.com/kappa/kappa/bench/internal/input"
	"github.com/kappa/kappa/bench/internal/job"
	"github.com/kappa/kappa/bench/internal/nexmark"
	"github.com/kappa/kappa/topology"
)

func run(ctx context.Context, j job.Job, workers int) error {
	t := topology.New()
	if build, known := topologies[j.Topology]; known {
		build(t, j)
	} else if !nexmark.Build(t, j) {
		return fmt.Errorf("kappa has no topology %q", j.Topology)
	}
	cfg := kappa.Config{
		ID: j.ID, Brokers: []string{j.Broker}, StateDir: j.StateDir,
		Logger: slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelWarn})),
	}
	if j.Commit != 0 {
		cfg.Workers, cfg.CommitInterval = workers, j.Commit
	}
	app, err := kappa.New(t, cfg)
	if err != nil {
		return err
	}
	done := make(chan error, 1)
	go func() { done <- app.Run(ctx) }()
	await := func(reached func([]kappa.TaskStatus) bool) bool {
		for !reached(app.Status().Tasks) && len(done) == 0 {
			time.Sleep(time.Millisecond)
		}
		return len(done) == 0
	}
	if await(func(tasks []kappa.TaskStatus) bool { return len(tasks) > 0 }) {
		fmt.Println(job.Started)
		if began := time.Now(); await(running) {
			fmt.Println(job.Restored, time.Since(began).Nanoseconds())
		}
	}
	return <-done
}

func running(tasks []kappa.TaskStatus) bool {
	return len(tasks) >= input.Partitions && !slices.ContainsFunc(tasks, func(t kappa.TaskStatus) bool { return t.State == kappa.Restoring })
}
