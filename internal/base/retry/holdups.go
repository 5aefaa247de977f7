package retry

import (
	"sync"
	"time"
)

// HoldUps lists the calls that are being repeated, for a status to show. The zero value is empty, and safe for concurrent use.
type HoldUps struct {
	mu  sync.Mutex
	all map[*HoldUp]error
}

// HoldUp is a call that is being repeated.
type HoldUp struct {
	// Since is when it first failed.
	Since time.Time
}

// Note records the latest failure of a call, for which it is given nil at first.
func (h *HoldUps) Note(call *HoldUp, err error) *HoldUp {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.all == nil {
		h.all = map[*HoldUp]error{}
	}
	if call == nil {
		call = &HoldUp{time.Now()}
	}
	h.all[call] = err
	return call
}

// End forgets a call, which may be nil.
func (h *HoldUps) End(call *HoldUp) {
	if call != nil {
		h.mu.Lock()
		defer h.mu.Unlock()
		delete(h.all, call)
	}
}

// Longest returns the latest error of the call that has been repeated for the longest, or zeros.
func (h *HoldUps) Longest() (problem string, since time.Time) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for call, err := range h.all {
		if since.IsZero() || call.Since.Before(since) {
			problem, since = err.Error(), call.Since
		}
	}
	return problem, since
}
