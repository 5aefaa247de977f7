package kappatest

import (
	"errors"
	"fmt"
	"time"

	"github.com/kappa/kappa/internal/base/eventtime"
	"github.com/kappa/kappa/internal/base/hidden"
	"github.com/kappa/kappa/internal/kafka/wire"
	"github.com/kappa/kappa/internal/task"
	"github.com/kappa/kappa/internal/task/sim"
	"github.com/kappa/kappa/processor"
	"github.com/kappa/kappa/topology"
)

// Config describes the world that a topology runs in. The zero value works.
type Config struct {
	// Partitions has topics' partition counts by name. A topic that the topology
	// names has 1 by default. Any other, such as one that Stream.Route chooses,
	// exists only if it is listed here. Without Route, listing one is an error.
	Partitions map[string]int32
	// Start is where the wall clock starts. The default is the first instant of
	// the year 2100 in UTC, so that no ordinary timestamp is in the future.
	Start time.Time
}

// Driver runs one topology. It is not safe for concurrent use, and needs no closing.
//
// An error that would stop an application, such as a *processor.RecordError, is
// returned by the call that ran into it. What was committed can still be read. The
// next call starts the application again, and so meets the same record.
//
// A call that asks to be tried again (serde.ErrTryAgain) is repeated at once, and
// its hundredth failure in a row stops the application.
type Driver struct {
	cluster *sim.Cluster
	// read has the offset at which Read goes on.
	read     map[wire.Partition]int
	batching bool
	finished bool
}

// New checks the topology and starts it, with every topic empty.
func New(t *topology.Topology, cfg Config) (*Driver, error) {
	if cfg.Start.IsZero() {
		cfg.Start = time.Date(2100, time.January, 1, 0, 0, 0, 0, time.UTC)
	}
	now, err := eventtime.Millis("Config.Start", cfg.Start)
	if err != nil {
		return nil, err
	}
	cluster, err := sim.New(hidden.Get(t), sim.Config{Partitions: cfg.Partitions, Now: now})
	if err != nil {
		return nil, err
	}
	if err := cluster.Settle(); err != nil {
		return nil, err
	}
	return &Driver{cluster: cluster, read: map[wire.Partition]int{}}, nil
}

// settle runs the topology until it has nothing left to do.
func (d *Driver) settle() error {
	if d.batching {
		return nil
	}
	return d.cluster.Settle()
}

// Batch keeps the topology waiting while pipe runs. The records piped meanwhile are
// then handled within one commit, as under load: a table passes on only the last
// change of each key.
func (d *Driver) Batch(pipe func() error) error {
	outer := d.batching
	d.batching = true
	err := pipe()
	d.batching = outer
	if err != nil {
		return err
	}
	return d.settle()
}

// Now returns the wall clock.
func (d *Driver) Now() time.Time { return eventtime.Time(d.cluster.Now()) }

// AdvanceClock moves the wall clock on, in one jump of whole milliseconds, and
// runs whatever that makes due.
func (d *Driver) AdvanceClock(by time.Duration) error {
	if by < 0 {
		return fmt.Errorf("the clock cannot advance by %s; to begin earlier, set Config.Start", by)
	}
	d.cluster.Advance(by.Milliseconds())
	return d.settle()
}

// Restart starts the application again from what it has committed, with no local
// state: stores are restored and processors are made anew.
func (d *Driver) Restart() error {
	for _, w := range d.cluster.Workers() {
		w.Crash()
	}
	return d.settle()
}

// Deploy stops the application, and starts it again with another topology. It returns the error with which
// an application would refuse that, and then goes on with the earlier one. What is new is filled from history before it returns.
func (d *Driver) Deploy(t *topology.Topology) error {
	if err := d.cluster.Deploy(hidden.Get(t)); err != nil {
		return err
	}
	if err := d.cluster.Backfill(); err != nil {
		return err
	}
	return d.settle()
}

// Finish ends the input and, with it, event time, as a bounded run that closes
// its windows does. Every open window is emitted, and everything that expires by
// event time leaves its store. Nothing can be piped afterwards.
func (d *Driver) Finish() error {
	if !d.finished {
		d.cluster.Bound(true)
		d.finished = true
	}
	return d.settle()
}

var errFinished = errors.New("the input has ended; pipe before Finish, or make a new Driver")

// Counts says what has become of the records so far.
func (d *Driver) Counts() processor.Counts { return task.Counts(d.cluster.Total()) }

// Counters returns each processor.Counter by its name.
func (d *Driver) Counters() map[string]int64 {
	return task.OwnCounts(d.cluster.Plan().Graph.Nodes, d.cluster.Counts)
}
