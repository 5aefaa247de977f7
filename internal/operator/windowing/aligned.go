package windowing

import (
	"github.com/kappa/kappa/internal/base/span"
	"github.com/kappa/kappa/internal/graph/flow"
	"github.com/kappa/kappa/internal/kafka/wire"
	"github.com/kappa/kappa/internal/operator"
)

// aligned is tumbling, hopping and day windows.
type aligned[K, V, A any] struct {
	windower[K, V, A]
	// spans are the windows of every time in stable.
	spans  []span.Span
	stable span.Span
}

func (o *aligned[K, V, A]) add(k K, v V, m *flow.Meta) error {
	key, ok, err := o.out.EncodeKey(k, m)
	if !ok {
		return err
	}
	if len(o.spans) == 0 || m.Time < o.stable.First || m.Time > o.stable.Last {
		o.spans = o.out.spec.Assign(o.spans[:0], m.Time)
		o.stable = o.out.spec.Stable(o.spans)
	}
	open := o.spans
	for len(open) > 0 && o.out.closing.Late(m, open[0].Last) {
		open = open[1:]
	}
	switch {
	case len(open) == 0:
		return o.late.Send(k, v, m, o.spans[len(o.spans)-1].Last+o.out.spec.Grace)
	case len(open) < len(o.spans):
		o.out.Node.SetAside(flow.PartlyLate, flow.PartialError{Err: operator.LateError("the record is counted in only some of its windows", m, o.spans[0].Last+o.out.spec.Grace)})
	}
	for _, s := range open {
		row, err := o.out.edit(key, s)
		if err == nil {
			err = o.fold.AddTo(o.out.rows, row, v, m)
		}
		if err != nil {
			return o.out.Check(m, err)
		}
	}
	return nil
}

// foresee guesses that the records belong to the windows of the last one.
func (o *aligned[K, V, A]) foresee(records []wire.Record) {
	for _, s := range o.spans[:min(len(o.spans), maxForeseen)] {
		o.out.rowKey = appendResultKey(o.out.rowKey[:0], s)
		operator.Foresee(o.out.rows, o.out.rowKey, records)
	}
}

// maxForeseen is the windows whose rows for a run of records fit near the processor.
const maxForeseen = 8
