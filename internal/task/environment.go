package task

import (
	"context"
	"slices"

	"github.com/kappa/kappa/internal/graph/flow"
	"github.com/kappa/kappa/internal/graph/storespec"
	"github.com/kappa/kappa/internal/state"
)

// environment is a task as its nodes see it: it implements flow.Task.
type environment Task

func (e *environment) Context() context.Context   { return e.ws.host.Context() }
func (e *environment) Now() int64                 { return e.now }
func (e *environment) Partition() int32           { return e.id.Partition }
func (e *environment) TopicName(id uint32) string { return e.ws.plan.TopicName(id) }
func (e *environment) Full() bool                 { return e.ws.mustPause() }
func (e *environment) Err() error                 { return e.err }

func (e *environment) Global(topic string) flow.Global { return e.ws.host.Global(topic) }

func (e *environment) Store(name string) (*state.Store, string) {
	i := slices.IndexFunc(e.sub.Stores, func(s *storespec.Spec) bool { return s.Name == name })
	return e.stores[i], e.ws.plan.ChangelogTopic(name)
}

func (e *environment) Count(counter *int64, by int64) {
	if in := e.ahead.input; in != nil && in.meta.Ahead {
		return
	}
	if *counter += by; e.current == nil {
		return
	}
	for i := range e.counted {
		if e.counted[i].counter == counter {
			e.counted[i].by += by
			return
		}
	}
	e.counted = append(e.counted, raise{counter, by})
}

func (e *environment) Wait(node string, attempt int, cause error) error {
	err := e.ws.host.Wait(node, attempt, cause)
	if err != nil {
		(*Task)(e).interrupt(node, err)
	}
	return err
}

func (e *environment) Reject(n *flow.Node, m *flow.Meta, cause error) error {
	return (*Task)(e).reject(n, m, cause)
}

func (e *environment) Fail(n *flow.Node, m *flow.Meta, cause error) error {
	return (*Task)(e).fail(n, m, cause)
}
