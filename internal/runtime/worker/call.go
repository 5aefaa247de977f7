package worker

import (
	"runtime"
	"sync/atomic"
	"time"

	"github.com/kappa/kappa/internal/state"
	"github.com/kappa/kappa/internal/task"
)

// turnTime is how long a task may go on with one kind of work before it is told to pause, so
// that commits, rebalances and stops stay prompt. Telling it spares each record a look at the clock.
const turnTime = 10 * time.Millisecond

// seized is call.since once the run has been taken from its goroutine.
const seized = -1

// call is a run's goroutine's stay in its workspace, where the user's functions run. Between
// begin and end that goroutine touches nothing else of the run's, so another may take it over.
type call struct {
	workspace *task.Workspace
	// since is when the stay began, as a time since epoch. It is 0 between stays.
	since atomic.Int64
	// reading says that a store is reading from the backend.
	reading atomic.Bool
	timer   *time.Timer
	armed   atomic.Bool
}

func newCall(workspace *task.Workspace) *call {
	c := &call{workspace: workspace}
	c.timer = time.AfterFunc(time.Hour, func() {
		workspace.Hurry()
		if c.armed.Store(false); c.since.Load() != 0 {
			c.arm()
		}
	})
	c.timer.Stop()
	return c
}

func (c *call) arm() {
	if !c.armed.Swap(true) {
		c.timer.Reset(turnTime)
	}
}

func (c *call) begin(now time.Time) {
	c.since.Store(int64(now.Sub(epoch)))
	c.arm()
}

// suspend ends the stay, and reports whether the run is still the caller's.
func (c *call) suspend() bool {
	since := c.since.Load()
	return since != seized && c.since.CompareAndSwap(since, 0)
}

// end ends the stay, and with it a goroutine that has lost its run.
func (c *call) end() {
	if !c.suspend() {
		runtime.Goexit()
	}
}

// began returns when the present stay did, or zero.
func (c *call) began() time.Time {
	if since := c.since.Load(); since > 0 {
		return epoch.Add(time.Duration(since))
	}
	return time.Time{}
}

// seize takes the run, if its goroutine is still in the stay that began then.
func (c *call) seize(began time.Time) bool {
	return c.since.CompareAndSwap(int64(began.Sub(epoch)), seized)
}

// watch returns a source that shows when it is being waited for, so that the disk is not taken for a node.
func (c *call) watch(source state.Replica) state.Replica {
	w := &watchedSource{Replica: source, reading: &c.reading}
	w.relay = func(key, value []byte) bool {
		w.reading.Store(false)
		more := w.visit(key, value)
		w.reading.Store(true)
		return more
	}
	return w
}

type watchedSource struct {
	state.Replica
	reading *atomic.Bool
	// relay calls the visit of the innermost scan. It is made once, so that a scan allocates nothing.
	relay, visit func(key, value []byte) bool
}

func (w *watchedSource) Get(key []byte) ([]byte, error) {
	w.reading.Store(true)
	defer w.reading.Store(false)
	return w.Replica.Get(key)
}

func (w *watchedSource) Scan(from, to []byte, reverse bool, visit func(key, value []byte) bool) error {
	outer := w.visit
	defer func() {
		w.visit = outer
		w.reading.Store(false)
	}()
	w.visit = visit
	w.reading.Store(true)
	return w.Replica.Scan(from, to, reverse, w.relay)
}

func (w *watchedSource) ScanCommitted(from, to []byte, reverse bool, visit func(key, value []byte) bool) error {
	w.reading.Store(true)
	defer w.reading.Store(false)
	return w.Replica.ScanCommitted(from, to, reverse, visit)
}
