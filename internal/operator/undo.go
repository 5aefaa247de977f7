package operator

import "github.com/kappa/kappa/internal/graph/flow"

// Undoing returns change, for a node that sends nothing on once it has begun to change its stores. A record that
// fails in the midst of that is then a bad record like any other.
func Undoing[K, V any](n *flow.Node, change flow.Emit[K, V]) flow.Emit[K, V] {
	if !n.Task.Careful() {
		return change
	}
	return func(k K, v V, m *flow.Meta) error {
		fault, err := n.Task.Try(n, func() error { return change(k, v, m) })
		if fault != nil {
			return n.Reject(m, fault)
		}
		return err
	}
}
