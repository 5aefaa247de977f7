package main

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"os"
	"runtime/pprof"
	"slices"
	"time"

	"github.com/kappa/kappa"
	"github.com/kappa/kappa/kstream"
	"github.com/kappa/kappa/serde"
	"github.com/kappa/kappa/topology"
)

// jobVariable holds a child's job, as JSON.
const jobVariable = "KAPPA_BENCH_JOB"

const commitInterval = 100 * time.Millisecond

// job is one contender's run on one workload.
type job struct {
	Bare              bool
	Workload          string
	Broker, ID, Input string
	Records           int
	StateDir, Profile string
}

func (j *job) output() string    { return j.ID + "-out" }
func (j *job) changelog() string { return j.ID + "-counts-changelog" }

func runJob(ctx context.Context, spec string) (err error) {
	var j job
	if err := json.Unmarshal([]byte(spec), &j); err != nil {
		return err
	}
	if j.Bare {
		return runBare(&j)
	}
	if j.Profile != "" {
		f, err := os.Create(j.Profile)
		if err == nil {
			err = pprof.StartCPUProfile(f)
		}
		if err != nil {
			return err
		}
		defer func() {
			pprof.StopCPUProfile()
			err = errors.Join(err, f.Close())
		}()
	}
	t := topology.New()
	w := workloads[slices.IndexFunc(workloads, func(w workload) bool { return w.name == j.Workload })]
	w.build(kstream.From(t, topology.NewTopic(j.Input, serde.String(), serde.String())), j.output())
	app, err := kappa.New(t, kappa.Config{
		ID: j.ID, Brokers: []string{j.Broker}, StateDir: j.StateDir, Workers: 1, CommitInterval: commitInterval,
		Logger: slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelWarn})),
	})
	if err != nil {
		return err
	}
	return app.RunTo(ctx, kappa.Bound{})
}
