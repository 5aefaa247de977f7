package badgerstore

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"
)

// audit finds compactions that have lost data.
//
// When a compaction cannot create one of its tables, say for want of a file descriptor, Badger 4.9
// discards the error, commits the other tables and deletes the input. A shortage of any length will
// do, so polling cannot rule it out. But a compaction logs each table that it has built before it
// creates the file, and the manifest says how many it committed. The two must agree.
//
// A commit shows to readers before the compaction logs its end. So a read that overlaps a compaction
// looks at the manifest too, and no result from a database with a hole in it is ever returned.
type audit struct {
	// lose is called when tables are missing, or may be.
	lose func(cause error)
	// busy is whether building has entries.
	busy atomic.Bool

	mu       sync.Mutex
	manifest manifestTail
	building map[int]int   // tables built by each compactor's current compaction
	ended    tally         // compactions that have logged their success, and the tables that they built
	changed  chan struct{} // closed when a compaction ends
	lost     bool
}

// tally counts compactions and their output.
type tally struct{ compactions, tables int }

// longestCommit bounds a reader's wait for a compaction to delete its input and end.
const longestCommit = time.Minute

func newAudit(dir string, lose func(error)) *audit {
	return &audit{lose: lose, manifest: manifestTail{dir: dir}, building: map[int]int{}, changed: make(chan struct{})}
}

// begin takes the descriptor that the audit needs, while there is one to be had.
func (a *audit) begin() error {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.manifest.begin()
}

// built notes that a compactor is about to create a table of so many keys, or none if that is zero.
func (a *audit) built(compactor int, keys uint64) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.building[compactor] += int(min(keys, 1))
	a.busy.Store(true)
	// Compaction starts before Badger's Open returns.
	a.report(a.manifest.begin())
}

// end notes that a compaction is over. One that failed has committed nothing.
func (a *audit) end(compactor int, succeeded bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	tables, known := a.building[compactor]
	if !known {
		return
	}
	delete(a.building, compactor)
	if succeeded {
		a.ended.compactions++
		a.ended.tables += tables
	}
	a.report(a.manifest.follow())
	if a.manifest.committed.compactions == a.ended.compactions {
		a.compare()
	}
	a.busy.Store(len(a.building) > 0)
	close(a.changed)
	a.changed = make(chan struct{})
}

// confirm returns once every commit so far has been found whole, or reported.
func (a *audit) confirm() error {
	for a.busy.Load() {
		changed := a.doubt()
		if changed == nil {
			break
		}
		select {
		case <-changed:
		case <-time.After(longestCommit):
			return fmt.Errorf("a compaction has taken over %v to commit; check the disk", longestCommit)
		}
	}
	return nil
}

// doubt returns a channel to wait on if there is a commit that cannot be judged yet.
func (a *audit) doubt() <-chan struct{} {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.report(a.manifest.follow())
	committed := a.manifest.committed
	if a.lost || committed.compactions == a.ended.compactions {
		return nil
	}
	// The manifest does not say whose commit it is. It is whole if nobody has built more than it holds.
	for _, tables := range a.building {
		if committed.compactions > a.ended.compactions+1 || tables > committed.tables-a.ended.tables {
			return a.changed
		}
	}
	return nil
}

// finish follows Badger's Close. It also covers DropPrefix, whose compactions log no end.
func (a *audit) finish() {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, tables := range a.building {
		a.ended.tables += tables
	}
	if len(a.building) > 0 || a.ended.compactions > 0 {
		a.report(a.manifest.follow())
		a.compare()
	}
	a.manifest.close()
}

var errLostTables = errors.New("a compaction could not create all its tables, most likely for want of file descriptors")

func (a *audit) compare() {
	if kept := a.manifest.committed.tables; kept != a.ended.tables {
		a.report(fmt.Errorf("%w (%d built, %d kept)", errLostTables, a.ended.tables, kept))
	}
}

func (a *audit) report(err error) {
	if err != nil && !a.lost {
		a.lost = true
		a.lose(err)
	}
}
