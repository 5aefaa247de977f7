package appsim

import (
	"context"
	"encoding/binary"
	"errors"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/kappa/kappa/admin"
	"github.com/kappa/kappa/internal/kafka"
	"github.com/kappa/kappa/internal/testing/appsim/job"
	"github.com/kappa/kappa/partitioner"
)

const maxPartitions = 7

// grow adds partitions to both inputs, and writes to them before any instance can know of them.
func (w *world) grow() {
	if w.partitions == maxPartitions || !w.oneIn(10) {
		return
	}
	to := min(w.partitions+1+w.rand.Int32N(3), maxPartitions)
	w.history.fault("growth", w.partitions, to)
	w.must(w.cluster.grow(job.Sales, to))
	w.must(w.cluster.grow(job.Tips, to))
	w.ledger.newest = append(w.ledger.newest, make([]int64, to-w.partitions)...)
	w.partitions = to
	w.sell(w.everyPartition()...)
}

// rescale ends every instance with records on their way, and runs the operation until it is not killed.
func (w *world) rescale() {
	w.history.note("RESCALE")
	w.sell(slices.Repeat(w.everyPartition(), 3)...)
	w.pass(w.between(time.Millisecond, feedEvery))
	for _, p := range w.live() {
		if w.oneIn(2) {
			p.kill()
		}
	}
	w.stopAll()
	w.tasks = 1 + w.rand.Int32N(6)
	for kills := w.rand.IntN(4); ; kills-- {
		switch err := w.tryRescale(kills > 0); {
		case err == nil:
			w.history.fault("rescale", w.tasks)
			return
		case errors.Is(err, admin.ErrRunning) && kills > -20:
			// The killed instances' sessions have yet to end.
			w.pass(w.config.SessionTimeout)
		case !errors.Is(err, errKilled):
			w.failf("the rescale failed: %v", err)
		}
	}
}

// tryRescale runs one as a process of its own. If doomed, that is killed at some step, or soon after it.
func (w *world) tryRescale(doomed bool) error {
	p := &process{name: "rescale", host: &host{}, dir: w.dir, done: make(chan struct{}), dead: make(chan struct{})}
	ctx := kafka.WithDialer(context.Background(), func(ctx context.Context, _, addr string) (net.Conn, error) {
		return w.network.dial(ctx, p, addr)
	})
	ctx, p.cancel = context.WithCancel(ctx)
	defer p.cancel()
	steps, after, step := w.rand.IntN(14), pick(w, 0, w.between(latency, 20*latency)), ""
	report := func(progress admin.Progress) {
		if progress.Step == step {
			return
		}
		if step, steps = progress.Step, steps-1; doomed && steps == -1 {
			w.history.fault("killed rescale", step, after)
			time.AfterFunc(after, p.kill)
		}
	}
	go func() {
		defer close(p.done)
		p.err = rescaleTo(ctx, w.tasks, report)
	}()
	w.within(settleBound, "the rescale has not ended", func() bool { return isClosed(p.done) })
	if w.history.note("the rescale has ended: %v", p.err); p.err != nil && p.isDead() {
		return errKilled
	}
	return p.err
}

func rescaleTo(ctx context.Context, tasks int32, report func(admin.Progress)) error {
	client, err := admin.Connect(ctx, admin.Config{Brokers: addresses})
	if err != nil {
		return err
	}
	defer client.Close()
	plan, err := client.PlanRescale(ctx, job.ID, admin.RescaleOptions{Tasks: tasks})
	if err != nil {
		return err
	}
	return client.Rescale(ctx, plan, report)
}

// getsRecords reports whether any go to a partition. One of an internal topic may have no shop, and one task forwards nothing.
func (w *world) getsRecords(in input) bool {
	if internal := strings.HasPrefix(in.topic, job.ID); !internal || w.tasks == 1 {
		return !strings.HasSuffix(in.topic, "-forward")
	}
	for shop := range uint64(shops) {
		if partitioner.Murmur2().Partition(binary.BigEndian.AppendUint64(nil, shop), w.tasks) == in.partition {
			return true
		}
	}
	return false
}
