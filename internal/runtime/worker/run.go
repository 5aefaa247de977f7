package worker

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/kappa/kappa/internal/graph/plan"
	"github.com/kappa/kappa/internal/kafka"
	"github.com/kappa/kappa/internal/kafka/group"
	"github.com/kappa/kappa/internal/kafka/txn"
	"github.com/kappa/kappa/internal/state/changelog"
	"github.com/kappa/kappa/internal/state/local"
	"github.com/kappa/kappa/internal/task"
	"github.com/kappa/kappa/internal/task/progress"
)

var errLeaseLost = fmt.Errorf("%w: this instance missed a rebalance, and its tasks may have moved", txn.ErrInterrupted)

// errIdleLeaseLost is the same for a worker that had nothing to commit, so that no commit has failed.
var errIdleLeaseLost = fmt.Errorf("%w", errLeaseLost)

// run is a worker's unbroken run under one lease. It belongs to the goroutine of work,
// until that ends or is abandoned, and then to the worker's.
type run struct {
	*Worker
	// ctx ends when the application stops, and commitCtx somewhat later.
	ctx, commitCtx context.Context //nolint:containedctx // a run is one call of runOnce
	lease          *group.Lease
	producer       *txn.Producer
	fetcher        *kafka.Fetcher
	workspace      *task.Workspace
	call           *call
	// err is why the run ends, and commitErr the outcome of its last commit.
	err, commitErr error

	slots          []*slot
	seenAssignment int
	heard          *progress.News
	// turn is the slot to step first, so that a full commit starves none.
	turn int

	// inFlight gets the outcome of the commit under way. It is nil if there is none.
	inFlight          chan outcome
	sealedAt, shownAt time.Time
	demand            changelog.Demand
	waitingOnFlush    bool
	commitFailed      bool
	// committed is the number of the last commit that the replicas have.
	committed uint64
	// spilledAt is when output was first sent ahead of the commit that is to cover it.
	spilledAt time.Time
}

func (w *Worker) runOnce(ctx context.Context, producer *txn.Producer, lease *group.Lease) error {
	commitCtx, cancel := outlive(ctx, w.cfg.Producer.Timeout)
	defer cancel()
	s := &run{
		Worker: w, ctx: ctx, commitCtx: commitCtx, lease: lease, producer: producer,
		fetcher: w.cfg.Client.NewFetcher(kafka.FetcherConfig{MaxBytes: w.cfg.FetchBytes, StrictBudget: true}),
	}
	s.workspace = task.NewWorkspace(w.cfg.Plan, &host{ctx: ctx, cfg: w.cfg, log: w.log, spill: s.spill}, w.cfg.Limits)
	s.workspace.Trace = w.cfg.Trace
	s.workspace.LimitCommits(w.size.bytes)
	s.call = newCall(s.workspace)
	w.monitor.call.Store(s.call)
	defer w.monitor.runEnded()
	s.supervise()

	err, commitErr := s.err, s.commitErr
	if err != nil && errors.Is(commitErr, task.ErrRedo) {
		// An earlier record than the one that ended the run is bad too.
		err = commitErr
	}
	if errors.Is(err, txn.ErrInterrupted) && ctx.Err() == nil {
		if tooLong := s.overrun(err); tooLong != nil {
			return tooLong
		}
	}
	switch {
	case ctx.Err() == nil && (commitErr == nil || errors.Is(commitErr, txn.ErrInterrupted) || !errors.Is(err, txn.ErrInterrupted)):
		return err
	case ctx.Err() == nil:
		return commitErr
	}
	// An error during a stop may be nothing but the stop's echo. If not, the next
	// start meets it again.
	if err = errors.Join(err, commitErr); err != nil {
		w.log.Warn("stopped without committing the last work, which the next owner will do again", "cause", err)
	}
	return nil
}

// work is the whole of a run.
func (s *run) work() {
	s.err = s.loop()
	// What came before a stop or a bad record is sound, and is kept.
	s.commitErr = s.awaitCommit()
	if s.commitErr == nil && !errors.Is(s.err, txn.ErrInterrupted) && !s.commitFailed && s.workspace.Intact() {
		if s.commitErr = s.seal(); s.commitErr == nil {
			s.commitErr = s.awaitCommit()
		}
	}
	s.fetcher.Close()
	s.closeSlots(slices.Clone(s.slots))
}

// loop returns nil when the application stops.
func (s *run) loop() error {
	timer := time.NewTimer(time.Hour)
	defer timer.Stop()
	for s.ctx.Err() == nil {
		now := time.Now()
		if err := s.followAssignment(); err != nil {
			return err
		}
		if err := s.catchUp(now); err != nil {
			return err
		}
		worked, err := s.step(now)
		if err != nil {
			return err
		}
		now = time.Now()
		commitAt := s.commitTime(worked)
		if !commitAt.IsZero() && !now.Before(commitAt) {
			if err := s.seal(); err != nil {
				return err
			}
			continue
		}
		if !worked || now.Sub(s.shownAt) > statusInterval {
			s.show(now)
		}
		if worked {
			continue
		}
		if s.starved(now) {
			s.fetcher.Urge()
		}
		timer.Reset(s.sleepTime(now, commitAt))
		select {
		case <-s.fetcher.Ready():
		case <-s.wake:
		case <-timer.C:
		case <-s.lease.Done():
		case <-s.ctx.Done():
		}
	}
	return nil
}

// starved reports that only more input can help. A task that waits for its turn may have some in hand.
func (s *run) starved(now time.Time) bool {
	return !s.stalled() && slices.ContainsFunc(s.slots, (*slot).starved) &&
		!slices.ContainsFunc(s.slots, func(sl *slot) bool { return sl.allowance.from.After(now) })
}

// followAssignment starts on new tasks, and hands back those that were taken away.
func (s *run) followAssignment() error {
	o := s.accept(s.lease, s.seenAssignment)
	if o.lease != s.lease || ended(s.lease) {
		if s.inFlight == nil && !s.workspace.Changed() {
			return errIdleLeaseLost
		}
		return errLeaseLost
	}
	if o.number == s.seenAssignment {
		return nil
	}
	s.seenAssignment = o.number
	wanted := make(map[plan.TaskID]bool, len(o.tasks))
	for _, id := range o.tasks {
		wanted[id] = true
	}
	var leaving []*slot
	for _, sl := range s.slots {
		if !wanted[sl.id] {
			leaving = append(leaving, sl)
		}
		delete(wanted, sl.id)
	}
	for _, id := range o.tasks {
		if wanted[id] {
			s.slots = append(s.slots, s.startSlot(id))
		}
	}
	if len(leaving) == 0 {
		return nil
	}
	for _, step := range []func() error{s.awaitCommit, s.seal, s.awaitCommit} {
		if err := step(); err != nil {
			return err
		}
	}
	s.closeSlots(leaving)
	return nil
}

// catchUp takes in whatever has finished beside the loop.
func (s *run) catchUp(now time.Time) error {
	if len(s.inFlight) > 0 {
		if err := s.awaitCommit(); err != nil {
			return err
		}
	}
	news := s.news.Load()
	for _, sl := range s.slots {
		if sl.task == nil {
			if err := s.activate(sl, now); err != nil {
				return err
			}
			continue
		}
		for i, r := range sl.state.Replicas {
			sl.task.Release(i, s.committed, r.Applied())
		}
		if news != s.heard {
			sl.task.Hear(news)
		}
	}
	s.heard = news

	s.makeRoom(now)
	return nil
}

// makeRoom has state written out, and the replicas drop rows, as far as memory is short.
func (s *run) makeRoom(now time.Time) {
	// Where rows do not all fit in the cache, the replicas come first: they hold several times as many in the same memory.
	rows, cache, share := s.workspace.Cache(), s.cfg.Limits.Cache, s.cfg.StateBytes
	limit, room := share-min(rows.Needed(), cache), share-cache/2
	low := s.demand.Low(s.replicas)
	if low {
		limit, room = limit/2, room/2
	}
	load := changelog.Trim(s.replicas, limit, room)
	if low && load.Bytes > limit/2 {
		// The cache must not take what the replicas have given up.
		load.Bytes = share
	}
	rows.Yield(load.Bytes-(share-cache), load.Rows)
	pinned := rows.Pinned()
	if pinned > cache/2 || load.Pressure >= changelog.Crowded {
		copies := make([]*local.Copy, len(s.slots))
		for i, sl := range s.slots {
			copies[i] = sl.state
		}
		local.Hurry(copies...)
	}
	s.waitingOnFlush = pinned > cache-cache/8 || load.Pressure == changelog.Full // the last eighth is for clean rows
	s.monitor.waitOnStorage(s.waitingOnFlush, now)
}

func (s *run) replicas(yield func(*changelog.Replica) bool) {
	for _, sl := range s.slots {
		for i := 0; sl.task != nil && i < len(sl.state.Replicas); i++ {
			if !yield(sl.state.Replicas[i]) {
				return
			}
		}
	}
}

// stepSize is how many records a task handles before the next has its turn.
const stepSize = 16384

// roundTime is how long slow turns may follow each other before assignments and commits are seen to.
const roundTime = 100 * time.Millisecond

// step gives each task a turn, and reports whether any got something done, or some had no turn.
func (s *run) step(now time.Time) (worked bool, err error) {
	for range s.slots {
		if s.stalled() {
			break
		}
		s.turn = (s.turn + 1) % len(s.slots)
		sl := s.slots[s.turn]
		if sl.task == nil || sl.needsFirstCommit {
			continue
		}
		requested, err := s.steer(sl)
		if err != nil {
			return false, err
		}
		fed, err := s.feed(sl)
		if fed && err == nil && len(sl.chunks) > 1 {
			// One answer may have brought a table's row and its lookup, between two looks.
			_, err = s.feed(sl)
		}
		if err != nil {
			return false, err
		}
		// The task's clock is read after it has been fed, so that no news from before its records passes for later.
		began := time.Now()
		taken, err := s.takeTurn(sl, began)
		if err != nil {
			return false, err
		}
		s.attend(sl, now)
		worked = worked || requested || fed || taken > 0 || sl.task.Busy() || sl.drained()
		if took := time.Since(began); took >= turnTime && began.Add(took).Sub(now) >= roundTime {
			return true, nil
		}
	}
	return worked, nil
}

// stalled reports that memory has to be freed before any more work.
func (s *run) stalled() bool { return s.waitingOnFlush || s.workspace.Full() }

// commitTime returns when the next commit is due, or zero if none is.
//
// Under a backlog that is once in each interval, to spread a commit's cost over
// many records. With nothing left to read there is no reason to wait that long.
func (s *run) commitTime(worked bool) time.Time {
	switch interval := s.cfg.CommitInterval; {
	case s.inFlight != nil || !s.workspace.Changed():
		return time.Time{}
	case s.stalled():
		return s.sealedAt.Add(time.Nanosecond)
	case !worked && !slices.ContainsFunc(s.slots, (*slot).behind):
		return s.sealedAt.Add(interval / 10)
	default:
		return s.sealedAt.Add(interval)
	}
}

func (s *run) sleepTime(now, commitAt time.Time) time.Duration {
	d := time.Hour
	if !commitAt.IsZero() {
		d = commitAt.Sub(now)
	}
	if s.stalled() {
		return d
	}
	for _, sl := range s.slots {
		if sl.task != nil && !sl.needsFirstCommit {
			if wait := sl.task.Due() - now.UnixMilli(); wait < d.Milliseconds() {
				d = time.Duration(wait) * time.Millisecond
			}
			if from := sl.allowance.from; from.After(now) {
				d = min(d, from.Sub(now))
			}
		}
	}
	return d
}
