//go:build unix

package proctest

import (
	"flag"
	"syscall"
	"testing"
)

// Faults is how many a trial has.
var Faults = flag.Int("faults", 3, "how often an instance is killed, and how often one is frozen")

// Trial is a copy between Kafka and another system, which children make as the members of a group.
type Trial[Spec any] struct {
	Spec Spec
	// AwaitMembers returns once the group has settled with so many.
	AwaitMembers func(int)
	// FeedMore adds input, and returns at some moment after a part of it has been copied.
	FeedMore func()
	// AwaitAll returns once all the input has been copied.
	AwaitAll func()
	// Progress measures the copy, for the log.
	Progress func() int
	// Backlog says that the input begins with one, which the kills are to fall in. No child then catches up before its kill.
	Backlog bool
}

// Kills kills one child after another in the middle of its work, and lets a last one finish.
func (r Trial[Spec]) Kills(t *testing.T) {
	var progress []int
	for i := range *Faults {
		c := Start(t, r.Spec)
		r.AwaitMembers(1)
		// Every other kill then meets a child that follows the input, and the rest one that catches up.
		if i%2 == 1 && !r.Backlog {
			r.AwaitAll()
		}
		r.FeedMore()
		c.Kill()
		progress = append(progress, r.Progress())
		r.AwaitMembers(0)
	}
	t.Logf("the size of the copy at each kill: %v", progress)
	r.finish(Start(t, r.Spec))
}

// Freezes freezes each of two children in turn. The other must copy everything, the frozen one's share included, before that thaws.
func (r Trial[Spec]) Freezes(t *testing.T) {
	children := []*Child{Start(t, r.Spec), Start(t, r.Spec)}
	for i := range *Faults {
		r.AwaitMembers(2)
		r.FeedMore()
		children[i%2].Signal(syscall.SIGSTOP)
		r.AwaitMembers(1)
		r.AwaitAll()
		children[i%2].Signal(syscall.SIGCONT)
	}
	r.AwaitMembers(2)
	r.finish(children...)
}

func (r Trial[Spec]) finish(children ...*Child) {
	r.FeedMore()
	r.AwaitAll()
	for _, c := range children {
		c.Stop()
	}
}
