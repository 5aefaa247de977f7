package sim

import (
	"maps"
	"slices"

	"github.com/kappa/kappa/internal/graph/flow"
	"github.com/kappa/kappa/internal/graph/manifest"
	"github.com/kappa/kappa/internal/kafka/wire"
	"github.com/kappa/kappa/internal/task"
	"github.com/kappa/kappa/internal/task/request"
)

// Manifest describes the last deployment.
func (c *Cluster) Manifest() *manifest.Manifest { return c.manifest }

// Steer has change alter a copy of what operators ask of the tasks. Each hears of it at its next step.
func (c *Cluster) Steer(change func(*request.Steering)) {
	s := request.Steering{Paused: map[string]bool{}, Skips: map[flow.Position]bool{}, Requests: map[wire.Partition][]request.Range{}}
	maps.Copy(s.Paused, c.steering.Paused)
	maps.Copy(s.Skips, c.steering.Skips)
	maps.Copy(s.Requests, c.steering.Requests)
	change(&s)
	c.steering = &s
}

// Request adds one for the task of an input partition.
func (c *Cluster) Request(input wire.Partition, r wire.Record) {
	r.Offset = int64(len(c.requests))
	c.requests = append(c.requests, r)
	c.Steer(func(s *request.Steering) {
		s.Requests[input] = append(slices.Clip(s.Requests[input]), request.Range{From: r.Offset, To: r.Offset + 1})
	})
}

// steer has a task carry out the requests that it can.
func (w *Worker) steer(t *task.Task) error {
	c := w.cluster
	for t.Steer(c.steering); ; {
		in, from, _ := t.Requested()
		if in == nil {
			return nil
		}
		if applied, err := t.Apply(in, c.requests[from], c.now); !applied {
			return err
		}
	}
}
