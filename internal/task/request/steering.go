package request

import (
	"github.com/kappa/kappa/internal/graph/flow"
	"github.com/kappa/kappa/internal/kafka/wire"
	"github.com/kappa/kappa/internal/task/progress"
)

// Steering is all that operators ask of the tasks at one moment. It is never changed once it is handed out.
type Steering struct {
	// Paused has sources by their names, or [Everything].
	Paused map[string]bool
	// Switching says that all sources are paused for the end of a backfill.
	Switching bool
	// Exporting says that they are for an export.
	Exporting bool
	// Skips has the records to set aside unread.
	Skips map[flow.Position]bool
	// Requests has where those for each input partition are, in order.
	Requests map[wire.Partition][]Range
}

// Everything stands for all sources. No source has that name.
const Everything = "*"

// Pause returns why a source is paused, if it is.
func (s *Steering) Pause(source string) progress.Pause {
	switch {
	case s.Switching:
		return progress.Switching
	case s.Paused[source] || s.Paused[Everything]:
		return progress.Asked
	case s.Exporting:
		return progress.Exporting
	default:
		return progress.Running
	}
}

// Range is the offsets from From up to To in the topic of requests, all of which are for one partition's task.
type Range struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	From      int64  `json:"from"`
	To        int64  `json:"to"`
}

// Input returns that partition.
func (r Range) Input() wire.Partition { return wire.Partition{Topic: r.Topic, Index: r.Partition} }

// Done reports whether the requests have been carried out.
func (r Range) Done(board progress.Board) bool { return board.Mark(r.Input()).Requests >= r.To }
