package local

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/kappa/kappa/internal/base/retry"
	"github.com/kappa/kappa/internal/base/usercode"
	"github.com/kappa/kappa/internal/base/wake"
	"github.com/kappa/kappa/internal/state"
	"github.com/kappa/kappa/internal/state/changelog"
)

// Find returns a task's changelogs as they are now.
// Without ready, they cannot be known yet, and it is called again later.
type Find func(context.Context) (changelogs []changelog.Target, ready bool, err error)

var whileUnready = retry.Policy{Least: 50 * time.Millisecond, Most: 2 * time.Second}

// Copy is one user's hold on a task's state.
type Copy struct {
	// Replicas has one for each store, and Changelogs what they were restored up to. Neither may be
	// read until [Copy.Opened] has reported success.
	Replicas   []*changelog.Replica
	Changelogs []changelog.Target

	owner *Owner
	entry *entry
	// role is Active or Standby.
	role   Phase
	woken  wake.Signal
	cancel context.CancelFunc
	// opened is closed once err, unlock and the fields above are set.
	opened chan struct{}
	err    error
	unlock func()
	owned  func() bool

	changed, urgent wake.Signal
	// due is set from the end of a pause until the end of its flush.
	due  atomic.Bool
	stop chan struct{}
	// readers is held for reading during each Read, and for writing to set released.
	readers  sync.RWMutex
	released bool
}

// Open begins to restore a task's state, for the role of Active or Standby. woken is raised when
// that has ended, and after each flush. Release the copy whatever the outcome.
func (o *Owner) Open(ctx context.Context, id state.TaskID, role Phase, woken wake.Signal, find Find) *Copy {
	c := &Copy{
		owner: o, entry: o.tasks[id], role: role, woken: woken, err: usercode.ErrExited,
		opened: make(chan struct{}), stop: make(chan struct{}), changed: wake.New(), urgent: wake.New(),
	}
	ctx, c.cancel = context.WithCancel(ctx)
	go func() {
		defer woken.Raise()
		defer close(c.opened)
		if c.err = c.open(ctx, find); errors.Is(c.err, changelog.ErrWriting) {
			o.fail(c.err)
		}
	}()
	return c
}

func (c *Copy) open(ctx context.Context, find Find) (err error) {
	if c.unlock, err = c.entry.turn.take(ctx); err != nil {
		return err
	}
	c.enter(Restoring)
	return whileUnready.Until(ctx, func() (bool, error) { return c.restore(ctx, find) })
}

func (c *Copy) restore(ctx context.Context, find Find) (ready bool, err error) {
	// Tasks look for their changelogs together. A standby's move on, so it looks only once its turn has come.
	o := c.owner
	if c.role == Standby {
		done, err := o.restoringStandbys.take(ctx)
		if err != nil {
			return false, err
		}
		defer done()
	}
	if c.Changelogs, ready, err = find(ctx); !ready || err != nil {
		return false, err
	}
	if c.role == Active {
		turns := o.opening
		for i, t := range c.Changelogs {
			if !o.cfg.Restorer.Short(t, c.last(i)) {
				turns = o.restoring
			}
		}
		done, err := turns.take(ctx)
		if err != nil {
			return false, err
		}
		defer done()
	}
	for i, t := range c.Changelogs {
		r, err := o.cfg.Restorer.Resume(ctx, t, c.last(i))
		if err != nil {
			return false, err
		}
		c.Replicas = append(c.Replicas, r)
	}
	return true, nil
}

// last returns the replica of a store that an earlier copy is still writing, or nil.
func (c *Copy) last(store int) *changelog.Replica {
	c.owner.mu.Lock()
	defer c.owner.mu.Unlock()
	if earlier := c.entry.unwritten[store]; earlier != nil {
		return earlier.Replicas[store]
	}
	return nil
}

func (c *Copy) enter(phase Phase) {
	c.owner.mu.Lock()
	defer c.owner.mu.Unlock()
	c.entry.phase, c.entry.holder = phase, c
}

// Opened reports whether the restore has ended, and how.
func (c *Copy) Opened() (bool, error) {
	select {
	case <-c.opened:
		return true, c.err
	default:
		return false, nil
	}
}

// Serve puts a copy that has opened into its role. For an active one, owned reports whether the task
// is still this instance's for certain.
func (c *Copy) Serve(owned func() bool) {
	c.owned = owned
	c.enter(c.role)
	if len(c.Replicas) > 0 {
		// They may have been resumed with a tail.
		c.Changed()
		c.owner.background.Go(c.flushUntilReleased)
	}
}

// Fresh reports whether the task runs here, and cannot have been given to another instance.
func (c *Copy) Fresh() bool { return c.role == Active && c.owned() }

// Block keeps anyone from opening the task again, even after Release, until unblock is called.
// The copy must have opened.
func (c *Copy) Block() (unblock func()) {
	unblock, c.unlock = c.unlock, func() {}
	return unblock
}

// Release gives the state up, once the reads under way have ended. What is committed is written
// out in the background.
func (c *Copy) Release() {
	c.cancel()
	close(c.stop)
	c.readers.Lock()
	c.released = true
	c.readers.Unlock()
	c.owner.background.Go(func() {
		if <-c.opened; c.unlock != nil {
			c.handOver()
		}
	})
}

// handOver lets the next copy open before this one has been written.
func (c *Copy) handOver() {
	o, e := c.owner, c.entry
	o.mu.Lock()
	e.phase, e.holder = Kept, nil
	for i := range c.Replicas {
		e.unwritten[i] = c
	}
	o.mu.Unlock()
	c.unlock()

	c.flush()
	o.mu.Lock()
	defer o.mu.Unlock()
	for i, last := range e.unwritten {
		if last == c {
			e.unwritten[i] = nil
		}
	}
}
