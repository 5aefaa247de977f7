package worker

import (
	"slices"
	"sync"
	"time"

	"github.com/kappa/kappa/internal/changelog"
)

// Committed state is written to the backend after a pause, in which later commits
// overwrite most of it. The pause is long enough to keep writing to a small share
// of the time, and short enough to keep the tail that a crash leaves short.
const (
	minPause   = time.Second
	maxPause   = 10 * time.Second
	pauseRatio = 50
)

// writeback is the goroutine that flushes a shift's replicas.
type writeback struct {
	changed, urgent chan struct{}
	quit, done      chan struct{}
	// flushed is signalled after each round.
	flushed chan struct{}

	mu       sync.Mutex
	replicas []*changelog.Replica
	failure  error
}

func startWriteback(flushed chan struct{}) *writeback {
	w := &writeback{
		changed: make(chan struct{}, 1), urgent: make(chan struct{}, 1),
		quit: make(chan struct{}), done: make(chan struct{}), flushed: flushed,
	}
	go w.run()
	return w
}

func (w *writeback) run() {
	defer close(w.done)
	for pause := minPause; ; {
		select {
		case <-w.changed:
		case <-w.quit:
			return
		}
		select {
		case <-time.After(pause):
		case <-w.urgent:
		case <-w.quit:
			return
		}
		began := time.Now()
		w.flush()
		pause = min(max(time.Since(began)*pauseRatio, minPause), maxPause)
		// Whoever is still short of memory after this round asks again.
		select {
		case <-w.urgent:
		default:
		}
		signal(w.flushed)
	}
}

func (w *writeback) flush() {
	w.mu.Lock()
	replicas := slices.Clone(w.replicas)
	w.mu.Unlock()
	for _, r := range replicas {
		if err := r.Flush(); err != nil {
			w.mu.Lock()
			w.failure = err
			w.mu.Unlock()
			return
		}
	}
}

// note says that a replica has something to write.
func (w *writeback) note() { signal(w.changed) }

// hurry cuts the pause short.
func (w *writeback) hurry() { signal(w.urgent) }

func (w *writeback) add(replicas []*changelog.Replica) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.replicas = append(w.replicas, replicas...)
}

func (w *writeback) remove(replicas []*changelog.Replica) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.replicas = slices.DeleteFunc(w.replicas, func(r *changelog.Replica) bool { return slices.Contains(replicas, r) })
}

func (w *writeback) err() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.failure
}

func (w *writeback) stop() {
	close(w.quit)
	<-w.done
}
