package main

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"sync"
)

// pager is the other end of the webhook. It pages once for each idempotency key, and
// fails to answer its first request, as a real one may.
type pager struct {
	out io.Writer
	// answered gets a value for each request that succeeds.
	answered chan struct{}

	mu   sync.Mutex
	seen map[string]bool
}

func (p *pager) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var a alert
	if err := json.NewDecoder(r.Body).Decode(&a); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	key, verdict, first := r.Header.Get("Idempotency-Key"), "PAGE", len(p.seen) == 0
	if p.seen[key] {
		verdict = "seen"
	}
	p.seen[key] = true
	fmt.Fprintf(p.out, "  %s  %s failed %d times at %s\n", verdict, a.User, a.Failures, a.Minute.Format("15:04"))
	if first {
		w.WriteHeader(http.StatusGatewayTimeout)
		return
	}
	select {
	case p.answered <- struct{}{}:
	case <-r.Context().Done():
	}
}
