package processor

import (
	"context"
	"time"

	"github.com/kappa/kappa/internal/base/hidden"
)

// Context is a processor's link to its task. Stores are opened with it.
type Context struct{ handle[running] }

func (c Context) inner() running { return hidden.Get(c) }

// running is the engine's side of a [Context].
type running interface {
	Context() context.Context
	Partition() int32
	Source() (topic string, partition int32, offset int64)
	OnClose(func())
	Count(name string, by int64)
	WallClock() time.Time
	Reached() time.Time
	Ended() bool
	Every(interval time.Duration, wall bool, fn func(at time.Time) error)
}

// Context returns a context for calls to other systems, and for goroutines that the constructor starts. It
// ends when the application stops or the task closes, before the functions given to [Context.OnClose] run.
func (c Context) Context() context.Context { return c.inner().Context() }

// Partition returns the partition that the task works on.
func (c Context) Partition() int32 { return c.inner().Partition() }

// Source returns where the record being handled entered the topology. There is
// no such place for a timer or for a window's result.
func (c Context) Source() (Position, bool) {
	topic, partition, offset := c.inner().Source()
	return Position{Topic: topic, Partition: partition, Offset: offset}, topic != ""
}

// OnClose has fn called when the task closes, to release what the constructor has acquired. Call it
// in the constructor. A task closes when it moves, when it begins again from its last commit, and when
// the application stops. fn cannot forward records, and its changes to stores are dropped. Like
// deferred calls, several run in reverse order.
func (c Context) OnClose(fn func()) { c.inner().OnClose(fn) }

type handle[T any] = hidden.Value[T]
