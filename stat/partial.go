package stat

import (
	"cmp"
	"fmt"

	"github.com/kappa/kappa/internal/graph/flow"
	"github.com/kappa/kappa/internal/operator/aggregate"
	"github.com/kappa/kappa/kstream"
	"github.com/kappa/kappa/serde"
)

// Part is the result of a [Partial] stat, together with the summary that it came from.
type Part[R any] struct {
	Result R
	// summary is that of the stat named of.
	summary any
	of      string
}

// Partial is s with its summary in its result, for windows that are to be windowed again. An hour's median is not the
// median of its minutes' medians, but [Merged] finds it from their summaries.
func Partial[V, R any](s kstream.Stat[V, R]) kstream.Stat[V, Part[R]] {
	inner := innerOf(s)
	parts := partSerde[V, R]{&inner}
	return wrap(aggregate.Stat[V, Part[R]]{
		Name: inner.Name, New: inner.New, Result: parts.of, Results: parts, Timed: inner.Timed, Holds: inner.Holds, Fault: inner.Fault,
	})
}

// Merged is s of all the values behind some parts, which must be those of Partial(s).
func Merged[V, R any](s kstream.Stat[V, R]) kstream.Stat[Part[R], R] {
	inner := innerOf(s)
	return wrap(aggregate.Stat[Part[R], R]{
		Name: inner.Name, Results: inner.Results, Holds: inner.Holds, Fault: inner.Fault,
		New:    func() aggregate.Summary[Part[R]] { return merged[V, R]{inner.New(), inner.Name} },
		Result: func(s aggregate.Summary[Part[R]]) (R, error) { return inner.Result(s.(merged[V, R]).Summary) },
	})
}

// summaryOf returns a part's summary, provided that it is of the named stat.
func summaryOf[V, R any](p Part[R], name string) (aggregate.Summary[V], error) {
	summary, ok := p.summary.(aggregate.Summary[V])
	if !ok || p.of != name {
		return nil, fmt.Errorf("a part of %s was taken for one of %s; give stat.Partial and stat.Merged the same stat", cmp.Or(p.of, "nothing"), name)
	}
	return summary, nil
}

type merged[V, R any] struct {
	aggregate.Summary[V]
	name string
}

func (s merged[V, R]) Add(p Part[R], _ *flow.Meta) {
	summary, err := summaryOf[V](p, s.name)
	if err != nil {
		panic(err)
	}
	s.Summary.Merge(summary)
}

func (s merged[V, R]) Merge(other aggregate.Summary[Part[R]]) {
	s.Summary.Merge(other.(merged[V, R]).Summary)
}

// partSerde writes a part as a row of its stat.
type partSerde[V, R any] struct{ stat *aggregate.Stat[V, R] }

func (s partSerde[V, R]) of(summary aggregate.Summary[V]) (Part[R], error) {
	result, err := s.stat.Result(summary)
	return Part[R]{result, summary, s.stat.Name}, err
}

func (s partSerde[V, R]) Name() string { return s.stat.Summaries().Name() }

func (s partSerde[V, R]) Append(ctx *serde.Context, dst []byte, p Part[R]) ([]byte, error) {
	summary, err := summaryOf[V](p, s.stat.Name)
	if err != nil {
		return dst, err
	}
	return s.stat.Summaries().Append(ctx, dst, summary)
}

func (s partSerde[V, R]) Decode(ctx *serde.Context, src []byte) (Part[R], error) {
	summary, err := s.stat.Summaries().Decode(ctx, src)
	if err != nil {
		return Part[R]{}, err
	}
	return s.of(summary)
}
