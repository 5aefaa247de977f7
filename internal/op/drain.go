package op

import "github.com/kappa/kappa/internal/core"

// drain pops the rows whose time is before t, until the task is full.
func drain[V any](n *core.Node, q *core.Queue[V], t int64, handle func(time int64, rest string) error) (done bool, err error) {
	for {
		next, err := q.Next()
		if err != nil || next >= t || n.Task.Full() {
			return next >= t, err
		}
		if err := handle(q.Pop()); err != nil {
			return false, err
		}
	}
}
