package windowing

import (
	"github.com/kappa/kappa/internal/base/span"
	"github.com/kappa/kappa/internal/graph/flow"
	"github.com/kappa/kappa/internal/operator"
	"github.com/kappa/kappa/internal/operator/aggregate"
)

// periods is the [operator.Combiner]'s. Records of one period are in the same windows, or in one session.
// One that comes after its window's end is refused: it might be set aside, and has to be whole for that.
func (w *Windows) periods() func(*flow.Meta) (period int64, ok bool) {
	spec := &w.Spec
	if !spec.Aligned() {
		return func(m *flow.Meta) (int64, bool) {
			return m.Time / (w.endsAfter() + 1), m.Origin <= m.Time+min(spec.Grace, w.endsAfter())
		}
	}
	var spans []span.Span
	var stable span.Span
	return func(m *flow.Meta) (int64, bool) {
		if len(spans) == 0 || m.Time < stable.First || m.Time > stable.Last {
			spans = spec.Assign(spans[:0], m.Time)
			stable = spec.Stable(spans)
		}
		return stable.First, m.Origin <= spans[0].Last
	}
}

// merge adds combined records as one at the time of the first. Each was in time by its own origin. A session
// also has to reach the last, so that is added too, with no value.
func (w *Windows) merge(n *flow.Node, s *aggregate.Substitute, c operator.Combined, m *flow.Meta, add func(*flow.Meta) error) error {
	at := *m
	addAt := func(time int64, aggregate []byte) error {
		at.Time, at.Origin, at.LogOrigin = time, time, time
		return s.With(aggregate, func() error { return add(&at) })
	}
	if err := addAt(c.First, c.Aggregate); err != nil || n.Aside != nil || w.Spec.Kind != span.Session || m.Time == c.First {
		return err
	}
	return addAt(m.Time, nil)
}
