package topology

import (
	"github.com/kappa/kappa/internal/base/hidden"
	"github.com/kappa/kappa/internal/graph/plan"
	"github.com/kappa/kappa/processor"
)

// Topology is a graph of operators. Build it on one goroutine. After that any
// number of applications and test drivers may run it, and it must not change.
type Topology struct{ handle[*plan.Graph] }

// New returns an empty topology.
func New() *Topology {
	t := hidden.In[Topology](&plan.Graph{})
	return &t
}

func (t *Topology) graph() *plan.Graph { return hidden.Get(t) }

// OnBadRecord sets what happens to a record that cannot be decoded, has a bad
// timestamp, is too large, or makes a function fail or panic. The default is
// [processor.Stop]. Workers call handle concurrently, and may call it again for
// the same record after a failure.
//
// A failure on a table's change, or on a record that a window or a timer emitted
// by itself, always stops the application.
func (t *Topology) OnBadRecord(handle func(*processor.RecordError) processor.Action) {
	t.graph().OnBadRecord = handle
}

// DeadLetterTo names the topic for [processor.DeadLetter], and makes that the
// default action. The topic must exist.
func (t *Topology) DeadLetterTo(topic string) { t.graph().DeadLetters = topic }

// Rename says that the store or the repartition now called to was called from, and keeps its rows. Its topics stay
// named after from, so leave the call in place. docs/changing.md is the guide to this and the next two.
func (t *Topology) Rename(from, to string) { set(&t.graph().Renamed, to, from) }

// Accept lets a deployment go on that is refused because a store or an output table would not be as a fresh run
// leaves it. name is the one that the refusal gives. A reason counts for one deployment, so the next change of the same
// store is refused again until it has another.
func (t *Topology) Accept(name, reason string) { set(&t.graph().Accepted, name, reason) }

// StartEmpty has a new store, or a new output table, begin where the application is, and not be filled from history.
func (t *Topology) StartEmpty(name string) { set(&t.graph().Empty, name, true) }

func set[V any](m *map[string]V, key string, value V) {
	if *m == nil {
		*m = map[string]V{}
	}
	(*m)[key] = value
}

// Describe checks the topology and returns it as text, for people to read. It
// marks the nodes that the replay promise does not cover.
func (t *Topology) Describe() (string, error) {
	p, err := plan.Compile(t.graph(), "app")
	if err != nil {
		return "", err
	}
	return p.Describe(), nil
}
