// Package gather lets callers share a request, such as a thousand tasks that each need their offsets at once.
package gather

import (
	"context"
	"sync"
	"time"
)

const (
	// overtakeAfter is how long a request holds up the next.
	overtakeAfter = 100 * time.Millisecond
	// patience is how long a shared request may take. One question that hangs or fails must not hold up the others.
	patience = time.Second
	// mostAlone bounds the callers that ask again by themselves at a time.
	mostAlone = 8
)

// Asker asks the questions that come while a request is under way together in the next. The zero value is ready.
type Asker[Q, A any] struct {
	mu          sync.Mutex
	next        *round[Q, A]
	turn, alone chan struct{}
}

type round[Q, A any] struct {
	questions []Q
	callers   int
	// done is closed once the rest is set.
	done   chan struct{}
	answer A
	err    error
}

// Ask returns the answer of a call of ask that began after this one, and had these questions among its own. Other
// callers may have it too. An error is always that of these questions alone.
func (g *Asker[Q, A]) Ask(ctx context.Context, questions []Q, ask func(context.Context, []Q) (A, error)) (none A, _ error) {
	r := g.join(questions)
	select {
	case g.turn <- struct{}{}:
		if g.run(ctx, r, ask) && r.callers == 1 {
			return r.answer, r.err
		}
	case <-r.done:
	case <-ctx.Done():
		return none, ctx.Err()
	}
	select {
	case <-r.done:
		if r.err == nil {
			return r.answer, nil
		}
	case <-ctx.Done():
		return none, ctx.Err()
	}
	select {
	case g.alone <- struct{}{}:
		defer func() { <-g.alone }()
		return ask(ctx, questions)
	case <-ctx.Done():
		return none, ctx.Err()
	}
}

func (g *Asker[Q, A]) join(questions []Q) *round[Q, A] {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.turn == nil {
		g.turn, g.alone = make(chan struct{}, 1), make(chan struct{}, mostAlone)
	}
	if g.next == nil {
		g.next = &round[Q, A]{done: make(chan struct{})}
	}
	g.next.questions, g.next.callers = append(g.next.questions, questions...), g.next.callers+1
	return g.next
}

// run is called with the turn. It reports whether the round was still to be asked.
func (g *Asker[Q, A]) run(ctx context.Context, r *round[Q, A], ask func(context.Context, []Q) (A, error)) bool {
	pass := sync.OnceFunc(func() { <-g.turn })
	defer pass()
	g.mu.Lock()
	mine := g.next == r
	if mine {
		g.next = nil
	}
	if g.mu.Unlock(); !mine {
		return false
	}
	defer close(r.done)
	defer time.AfterFunc(overtakeAfter, pass).Stop()
	if r.callers > 1 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, patience)
		defer cancel()
	}
	r.answer, r.err = ask(ctx, r.questions)
	return true
}
