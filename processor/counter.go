package processor

import "github.com/kappa/kappa/internal/base/hidden"

// Counter declares a count of your own, such as that of the alerts which a processor has held back. It is in
// the App's status, and in its metrics as kappa_processor_count_total. Like kappa's own counts, it has only
// committed work, and starts from zero with the process. A processor can have eight.
type Counter struct{ name string }

// NewCounter declares a counter. Pass it to kstream.Process.
func NewCounter(name string) Counter { return Counter{name} }

// ID implements [Resource].
func (c Counter) ID() ID { return hidden.In[ID](any(c.name)) }

// Add raises the counter by n.
func (c Counter) Add(ctx Context, n int64) { ctx.inner().Count(c.name, n) }
