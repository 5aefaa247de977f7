package task

import (
	"github.com/kappa/kappa/internal/base/eventtime"
	"github.com/kappa/kappa/internal/graph/flow"
	"github.com/kappa/kappa/internal/graph/plan"
	"github.com/kappa/kappa/internal/kafka/wire"
	"github.com/kappa/kappa/serde"
)

// mute stands in for the wiring of a node that a backfill runs. Time stays where it is from there on, since the
// operator may hold it back once it runs here.
func mute(n *flow.Node, spec *plan.Node) {
	if spec.Closes && !n.Closed.Valid {
		n.Closed = serde.Some(eventtime.Unknown)
	}
	n.Advance = func(int64) (int64, bool, error) { return eventtime.Unknown, true, nil }
}

// mutedReader reads a repartition whose writer is muted. What that has held from before has been read.
type mutedReader struct{}

func (mutedReader) Decode(*wire.Record, *flow.Meta) error { return nil }
func (mutedReader) Deliver(*flow.Meta) error              { return nil }
func (mutedReader) Foresee([]wire.Record)                 {}
