package changelog

import (
	"context"
	"errors"
	"time"

	"github.com/kappa/kappa/internal/kafka"
)

// A backend that is busy compacting can hold a write up for seconds, so a task that changes
// hands waits for none. Its replica is passed on with its unwritten rows, takes the
// changelog's tail into memory, and shows both to the task until they have been written.

// shortTail is the most changelog offsets that [Restorer.Resume] reads into memory.
const shortTail = 20_000

// heldBatches bounds the tails that await writing, in units of Restorer.Batch.
const heldBatches = 3

// near reports whether a checkpoint can be built on, and lacks no more than a short tail.
func (t *Target) near(at checkpoint) bool {
	return t.doubt(at, time.Now()) == "" && t.End-at.Next <= shortTail
}

func (r *Replica) position() checkpoint {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.at
}

// Short reports whether [Restorer.Resume] would have little to read, if it were called now.
func (s *Restorer) Short(t Target, last *Replica) bool {
	if t.End-t.Start <= shortTail {
		return true
	}
	if last != nil {
		return t.near(last.position())
	}
	_, at, ok, err := s.stored(t.Partition)
	return ok && err == nil && t.near(at)
}

// Resume opens the local copy of a changelog partition and reads what it lacks, perhaps from a snapshot. It
// keeps what it has read even if it is interrupted. It need not have written a short tail when it
// returns. The caller sees to it that the replica is flushed soon. last is the partition's replica
// that its last user has given up, if that is still being written.
//
// State can grow too old while it is being restored, as when the process is frozen. It is then
// rebuilt, but only once, since a changelog may never be read faster.
func (s *Restorer) Resume(ctx context.Context, t Target, last *Replica) (*Replica, error) {
	wary := t
	wary.wary = true
	if r, err := s.resume(ctx, wary, last); !errors.Is(err, errOutlasted) {
		return r, err
	}
	return s.resume(ctx, t, last)
}

func (s *Restorer) resume(ctx context.Context, t Target, r *Replica) (*Replica, error) {
	began := time.Now()
	if r != nil && !t.near(r.position()) {
		if err := r.Flush(); err != nil {
			return nil, err
		}
		r = nil
	}
	if r == nil {
		opened, kept, err := s.open(t, began)
		if err != nil {
			return nil, err
		}
		if r = opened; !kept || !t.near(r.at) {
			return s.catchUp(ctx, r, t, began)
		}
	}
	if r.Next() < t.End {
		meter, stop := s.measure(r.Partition)
		defer stop()
		if err := s.read(ctx, r, t, began, meter, tail{s, r}); err != nil {
			return nil, err
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	// Commits are numbered afresh by each owner.
	r.seq, r.term = 0, r.term+1
	r.applied.Store(0)
	r.unwritten.Store(true)
	return r, nil
}

// tail keeps records in a replica's memory, as far as there is room.
type tail struct {
	restorer *Restorer
	replica  *Replica
}

func (t tail) take(_ context.Context, c kafka.Chunk) error {
	if err := t.replica.Follow(c); err != nil || len(c.Records) == 0 || t.restorer.Unwritten() <= heldBatches*t.restorer.Batch {
		return err
	}
	return t.replica.Flush()
}

// finish writes a tail that no task will.
func (t tail) finish(complete bool) error {
	if complete {
		return nil
	}
	return t.replica.Flush()
}
