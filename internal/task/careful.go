package task

import (
	"errors"
	"fmt"
	"strings"

	"github.com/kappa/kappa/internal/graph/flow"
	"github.com/kappa/kappa/internal/state"
)

// Aggregates change in place, and are encoded only at a commit. So when one fails, its old value is gone, and when it
// has grown too large, nothing says by which record. Both are found again by repeating the uncommitted work with each
// change tracked. That is slow, and so is done only for a while after a failure.

// ErrRedo ends a workspace whose work has to be done again with Config.Careful set.
var ErrRedo = errors.New("a record has failed in the midst of a change of state")

// carefulFor is how long a task stays careful after it has opened or undone a change, in milliseconds.
const carefulFor = 10_000

func (e *environment) Careful() bool { return e.now < e.carefulUntil }

// undoable reports whether a careful task may be able to pass over what caused an error.
func undoable(err error) bool {
	return errors.As(err, new(flow.UpdateError)) || errors.As(err, new(state.RowError))
}

// redo returns an [ErrRedo] if that may get the task past an error, and otherwise nil.
func (t *Task) redo(cause error) error {
	if (*environment)(t).Careful() || !undoable(cause) {
		return nil
	}
	// A panic's stack comes with the record's own error.
	summary, _, _ := strings.Cut(cause.Error(), "\n")
	return fmt.Errorf("%w: %s", ErrRedo, summary)
}

func (e *environment) Try(n *flow.Node, change func() error) (fault, err error) {
	if !e.Careful() {
		return nil, change()
	}
	t := (*Task)(e)
	stores, outer := t.storesOf(n), t.trying
	for _, s := range stores {
		s.Track()
	}
	t.trying = n
	err = change()
	t.trying = outer
	for _, s := range stores {
		if err == nil {
			err = s.Verify()
		}
	}
	if err == nil || t.err != nil || !undoable(err) {
		for _, s := range stores {
			s.Untrack()
		}
		return nil, err
	}
	for _, s := range stores {
		if failure := s.Undo(); failure != nil {
			return nil, t.fail(n, nil, failure)
		}
	}
	n.Aside, t.carefulUntil = nil, t.now+carefulFor
	return err, nil
}

func (t *Task) storesOf(n *flow.Node) []*state.Store {
	for _, own := range t.nodes {
		if &own.Node == n {
			return own.stores
		}
	}
	return nil
}
