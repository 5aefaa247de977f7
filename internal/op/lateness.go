package op

import (
	"github.com/kappa/kappa/internal/core"
)

// isLate is the lateness rule. deadline is the highest origin that is in time:
// an aligned window's last instant, or else the record's own time, plus grace.
//
// The origin alone decides. closed, the operator's watermark less its input's
// lag, can be past the deadline of a record that is in time only if a source was
// added or a grace period lengthened since; such a record has to be late too.
func isLate(m *core.Meta, deadline, closed int64) bool {
	return m.Origin > deadline || closed > deadline
}

// lateExit counts late records and sends them to the operator's late stream.
type lateExit[K, V any] struct {
	node *core.Node
	emit core.Emit[K, V]
}

func (e lateExit[K, V]) send(k K, v V, m *core.Meta, deadline int64) error {
	countLate(e.node, m, deadline)
	return e.emit(k, v, m)
}

func countLate(n *core.Node, m *core.Meta, deadline int64) {
	n.Count(core.Late)
	if m.LogOrigin <= deadline {
		n.Count(core.LateOffLog)
	}
}
