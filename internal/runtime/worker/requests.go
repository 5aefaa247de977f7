package worker

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/kappa/kappa/internal/kafka"
	"github.com/kappa/kappa/internal/kafka/txn"
	"github.com/kappa/kappa/internal/kafka/wire"
	"github.com/kappa/kappa/internal/task/request"
)

var errNotNow = errors.New("the task takes no more requests until it has had a turn")

// steer tells a task what operators ask, and has it carry out the requests that it can. They are rare,
// so the worker waits for them to be fetched.
func (s *run) steer(sl *slot) (pending bool, err error) {
	sl.task.Steer(s.cfg.Steering())
	in, from, to := sl.task.Requested()
	if in == nil {
		return false, nil
	}
	part := wire.Partition{Topic: request.Topic(s.cfg.Plan.App)}
	err = s.cfg.Client.Read(s.ctx, part, from, to, func(c kafka.Chunk) error {
		began := time.Now()
		s.call.begin(began)
		defer s.call.end()
		for _, r := range c.Records {
			if r.Offset != from {
				return nil
			}
			if applied, err := sl.task.Apply(in, r, began.UnixMilli()); !applied {
				return cmp.Or(err, errNotNow)
			}
			from++
		}
		if from < to {
			return errNotNow
		}
		return nil
	})
	if err == nil && from < to {
		err = fmt.Errorf("%w: the request at offset %d of %s is gone; if this goes on, run `kappa state cancel %s`", txn.ErrInterrupted, from, part.Topic, s.cfg.Plan.App)
	}
	if errors.Is(err, errNotNow) {
		err = nil
	}
	return true, err
}
