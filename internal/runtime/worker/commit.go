package worker

import (
	"fmt"
	"slices"
	"time"

	"github.com/kappa/kappa/internal/graph/plan"
	"github.com/kappa/kappa/internal/kafka/wire"
	"github.com/kappa/kappa/internal/state/changelog"
	"github.com/kappa/kappa/internal/task"
)

// seal starts a commit of all that the tasks have done, if that is anything. No
// other may be in flight.
func (s *run) seal() error {
	if !s.workspace.Changed() {
		return nil
	}
	s.sealedAt = time.Now()
	now := s.sealedAt.UnixMilli()
	s.call.begin(s.sealedAt)
	c, err := s.workspace.Seal(now)
	s.call.end()
	if err != nil {
		return err
	}
	slots := make(map[plan.TaskID]*slot, len(s.slots))
	for _, sl := range s.slots {
		slots[sl.id], sl.needsFirstCommit = sl, false
	}
	done := make(chan outcome, 1)
	s.inFlight = done
	go func() {
		began := time.Now()
		err := s.commit(c, slots)
		done <- outcome{err, c.Seq, c.Bytes, time.Since(began)}
		s.wake.Raise()
	}()
	return nil
}

type outcome struct {
	err   error
	seq   uint64
	bytes int64
	took  time.Duration
}

// awaitCommit returns the outcome of the commit in flight, if there is one.
func (s *run) awaitCommit() error {
	if s.inFlight == nil {
		return nil
	}
	o := <-s.inFlight
	s.inFlight, s.commitFailed = nil, o.err != nil
	s.size.note(o.bytes, o.took)
	s.workspace.LimitCommits(s.size.limit(s.cfg.Client.WritesThrottled()))
	if o.err == nil {
		s.committed = o.seq
		s.noteCommit()
	}
	return o.err
}

// commit is the whole protocol. It runs beside the loop, which meanwhile builds
// the next commit on top of this one.
func (s *run) commit(c *task.Commit, slots map[plan.TaskID]*slot) error {
	now := time.Now().UnixMilli()

	// 1. Gather outputs, changed state, and the offsets of every task that had a
	// part in either. A crash here leaves nothing.
	batches := slices.Clip(c.Output.Batches)
	offsets := map[wire.Partition]wire.Offset{}
	for _, t := range c.Tasks {
		sl := slots[t.ID]
		var reached int64
		for i, changes := range t.Changes {
			r := sl.state.Replicas[i]
			reached += r.Next() + int64(len(changes))
			if len(changes) > 0 {
				batches = append(batches, wire.Batch{Partition: r.Partition, Records: changelog.Records(changes, now)})
			}
		}
		for p, mark := range t.Marks {
			mark.Lineage, mark.Changelog, mark.Stores = sl.start.Lineage, reached, sl.start.Stores
			offsets[p] = mark.Offset()
		}
	}

	// 2. Write them in one transaction, fenced by the lease. A crash before its end
	// leaves it open, to be aborted by this worker's successor, by a survivor, or by
	// its timeout. After an error it may have committed or not.
	ends, err := s.producer.Commit(s.commitCtx, batches, offsets, s.lease)
	if err != nil {
		return err
	}

	// 3. Give the state to the replicas. A crash before they reach the disk leaves a
	// longer tail to restore.
	for _, t := range c.Tasks {
		for i, changes := range t.Changes {
			if r := slots[t.ID].state.Replicas[i]; len(changes) > 0 {
				r.Apply(changes, ends[r.Partition], c.Seq, now)
				slots[t.ID].state.Changed()
			}
		}
	}
	for _, b := range batches[len(c.Output.Batches):] {
		wire.Recycle(b.Records)
	}
	c.Output.Recycle()
	s.cfg.Committed(c)
	return nil
}

// maxOverruns is how often in a row a record's output may fail to fit in a transaction's
// time, before that is taken for its size and not for the brokers' trouble.
const maxOverruns = 3

// spill writes output that is too large to hold into the transaction of the next commit.
func (s *run) spill(batches []wire.Batch) error {
	if !s.call.suspend() {
		return errAbandoned
	}
	defer func() { s.call.begin(time.Now()) }()
	if err := s.awaitCommit(); err != nil {
		return err
	}
	if ended(s.lease) {
		return errLeaseLost
	}
	if s.spilledAt.IsZero() {
		s.spilledAt = time.Now()
	}
	return s.producer.Send(s.commitCtx, batches)
}

// noteCommit is called after each commit that has succeeded.
func (s *run) noteCommit() {
	if !s.spilledAt.IsZero() {
		s.spilledAt, s.overruns = time.Time{}, 0
	}
	s.monitor.committed()
}

// overrun returns the error for work that will never fit in a transaction, or nil.
func (s *run) overrun(cause error) error {
	if s.spilledAt.IsZero() || time.Since(s.spilledAt) < s.cfg.Producer.Timeout {
		return nil
	}
	if s.overruns++; s.overruns < maxOverruns {
		return nil
	}
	return fmt.Errorf("writing all that one record gives rise to takes longer than Config.TransactionTimeout (%v); raise that, or fan out in stages with a repartition between them (%s)",
		s.cfg.Producer.Timeout, cause.Error())
}
