package processor

import (
	"context"

	"github.com/kappa/kappa/internal/core"
)

// Context is a processor's link to its task. Stores are opened with it.
type Context core.Handle[*core.Processor]

func (c Context) inner() *core.Processor { return core.Handle[*core.Processor](c).Get() }

// Context returns a context that ends when the application stops, for calls to
// other systems.
func (c Context) Context() context.Context { return c.inner().Node.Task.Context() }

// Partition returns the partition that the task works on.
func (c Context) Partition() int32 { return c.inner().Node.Task.Partition() }

// Source returns where the record being handled entered the topology. There is
// no such place for a timer or for a window's result.
func (c Context) Source() (Position, bool) {
	p := c.inner()
	at := p.Current.Source
	topic := p.Node.Task.TopicName(at.Topic)
	return Position{Topic: topic, Partition: at.Partition, Offset: at.Offset}, topic != ""
}
