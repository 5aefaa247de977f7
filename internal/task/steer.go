package task

import (
	"errors"

	"github.com/kappa/kappa/internal/graph/envelope"
	"github.com/kappa/kappa/internal/graph/flow"
	"github.com/kappa/kappa/internal/kafka/wire"
	"github.com/kappa/kappa/internal/task/progress"
	"github.com/kappa/kappa/internal/task/request"
)

// Steer tells the task what operators now ask of it.
func (t *Task) Steer(s *request.Steering) {
	if s == t.steering {
		return
	}
	if t.steering = s; len(s.Skips) > 0 && t.ahead.input == nil {
		for _, in := range t.inputs {
			in.decoded = false
		}
	}
}

// followPause lets a table that is being read ahead finish that first.
func (in *Input) followPause() {
	t := in.task
	if in.spec.Writer != nil || t.ahead.input == in {
		return
	}
	if pause := t.steering.Pause(in.spec.Node.Source.Topic); pause != in.mark.Pause {
		in.mark.Pause, in.mark.Idle, in.active, t.changed = pause, false, t.now, true
	}
}

func (in *Input) paused() bool { return in.mark.Pause != progress.Running }

var errSkipped = errors.New("the record was passed over by `kappa skip`")

// skipped reports whether a record is one that an operator has named. It sets in.meta for one that is.
func (in *Input) skipped(r *wire.Record) bool {
	skips := in.task.steering.Skips
	if len(skips) == 0 {
		return false
	}
	m := flow.Meta{Source: flow.Position{Topic: in.topicID, Partition: in.Partition.Index, Offset: r.Offset}}
	if in.spec.Writer != nil {
		// Combined records, and the halves of a table's change, have the source of one record and stand for more.
		if _, err := envelope.Open(r.Value, &m); err != nil || envelope.Combined(r.Value) || in.node.Strict {
			return false
		}
	}
	if !skips[m.Source] {
		return false
	}
	in.meta = m
	return true
}

// setSkippedAside keeps the record that is being handled.
func (in *Input) setSkippedAside() error {
	return (*environment)(in.task).SetAside(&in.node.Node, &in.meta, errSkipped, nil)
}

// peekPaused decodes the next record only to learn its turn. Nothing becomes of a bad one until the pause ends.
func (in *Input) peekPaused() bool {
	if r := &in.records[0]; !in.skipped(r) && in.decode(r) == nil {
		in.turn, in.decoded = in.shownTime(r), true
	}
	return true
}
