package sim

import (
	"fmt"
	"math"
)

// maxRounds bounds one Settle, so that a topology that feeds itself fails its
// test instead of hanging it.
const maxRounds = 100_000

// Settle starts the workers that are down, and runs them all until everything is
// committed and written back, and nothing more happens without new input or time.
// Records that are already in a task's partitions share a commit if they fit.
func (c *Cluster) Settle() error {
	for range maxRounds {
		if err := c.FollowGlobals(); err != nil {
			return err
		}
		quiet := true
		for _, w := range c.workers {
			committed, err := w.round()
			if err != nil {
				return err
			}
			quiet = quiet && !committed
		}
		// Workers learn of each other only through commits.
		if quiet {
			return nil
		}
	}
	return fmt.Errorf("the topology is still at work after %d commits; check whether it writes to a topic that it reads, and so never runs out of input", maxRounds)
}

// round makes each move once.
func (w *Worker) round() (committed bool, err error) {
	if err := w.Start(); err != nil {
		return false, err
	}
	for again := true; again; {
		if err := w.Poll(); err != nil {
			return false, err
		}
		for _, in := range w.inputs {
			w.Feed(in, math.MaxInt)
		}
		again = false
		for _, t := range w.tasks {
			if _, err := w.Step(t, math.MaxInt); err != nil {
				return false, err
			}
			again = t.Asks() || again
		}
		for _, in := range w.inputs {
			again = in.Moved() || again
		}
	}
	if err := w.Seal(); err != nil {
		return false, err
	}
	for w.Commit() {
		committed = true
	}
	// It is down if it has to do its work again.
	return committed || !w.Up(), w.Flush(math.MaxInt)
}
