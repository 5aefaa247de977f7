package stat

import (
	"bytes"
	"errors"
	"slices"

	"github.com/kappa/kappa/internal/graph/flow"
	"github.com/kappa/kappa/internal/graph/storespec"
	"github.com/kappa/kappa/internal/operator"
	"github.com/kappa/kappa/internal/operator/aggregate"
	"github.com/kappa/kappa/internal/operator/numeric"
	"github.com/kappa/kappa/kstream"
	"github.com/kappa/kappa/serde"
)

// First is what of takes from the group's record with the earliest event time. Of records with the same time,
// it is the first in its source.
func First[V, R any](values serde.Serde[R], of func(V) R) kstream.Stat[V, R] {
	return choosing("first", -1, values, of)
}

// Last is what of takes from the group's record with the latest event time. Of records with the same time,
// it is the last in its source.
func Last[V, R any](values serde.Serde[R], of func(V) R) kstream.Stat[V, R] {
	return choosing("last", 1, values, of)
}

func choosing[V, R any](kind string, toward int, values serde.Serde[R], of func(V) R) kstream.Stat[V, R] {
	c, fault := &choice[V, R]{toward, values, of, flow.Flat[R]()}, numeric.Missing(of)
	if values == nil {
		fault = errors.New("its serde is nil")
	}
	return wrap(aggregate.Stat[V, R]{
		Name: operator.WrapperName(kind, values), Results: values, Timed: true, Holds: []storespec.Named{values}, Fault: fault,
		New:    func() aggregate.Summary[V] { return &chosen[V, R]{choice: c} },
		Result: func(s aggregate.Summary[V]) (R, error) { return s.(*chosen[V, R]).value, nil },
	})
}

type choice[V, R any] struct {
	// toward is 1 if the highest place wins, and -1 if the lowest does.
	toward int
	values serde.Serde[R]
	of     func(V) R
	flat   bool
}

// place is a record's time, and the topic, partition and offset of its source.
type place [4]int64

type chosen[V, R any] struct {
	*choice[V, R]
	place place
	value R
	begun bool
}

func (s *chosen[V, R]) Add(v V, m *flow.Meta) {
	at := place{m.Time, int64(m.Source.Topic), int64(m.Source.Partition), m.Source.Offset}
	if s.lead(at) >= 0 {
		s.offer(at, s.of(v))
	}
}

// lead is positive if a record wins by its place, and 0 on a tie.
func (s *chosen[V, R]) lead(at place) int {
	if !s.begun {
		return 1
	}
	return s.toward * slices.Compare(at[:], s.place[:])
}

// offer lets the values decide between records of one place: those made of one record, or of none.
func (s *chosen[V, R]) offer(at place, value R) {
	lead := s.lead(at)
	if lead == 0 {
		kept := operator.KeepingNulls(s.values)
		lead = s.toward * bytes.Compare(encode(kept, nil, value, false), encode(kept, nil, s.value, false))
	}
	if lead <= 0 {
		return
	}
	if !s.flat {
		value = clone(s.values, value)
	}
	s.place, s.value, s.begun = at, value, true
}

func (s *chosen[V, R]) Merge(other aggregate.Summary[V]) {
	o := other.(*chosen[V, R])
	s.offer(o.place, o.value)
}

func (s *chosen[V, R]) Append(ctx *serde.Context, dst []byte) ([]byte, error) {
	for _, n := range s.place {
		dst = operator.AppendNumber(dst, n)
	}
	return operator.AppendOptional(ctx, dst, s.values, serde.Some(s.value))
}

func (s *chosen[V, R]) Parse(ctx *serde.Context, src []byte) error {
	f := operator.Fields{Rest: src}
	for i := range s.place {
		s.place[i] = f.Number()
	}
	s.value, s.begun = operator.ReadOptional(ctx, &f, s.values).Value, true
	return f.Err
}
