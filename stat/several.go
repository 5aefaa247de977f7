package stat

import (
	"cmp"
	"errors"
	"strings"

	"github.com/kappa/kappa/internal/graph/flow"
	"github.com/kappa/kappa/internal/operator"
	"github.com/kappa/kappa/internal/operator/aggregate"
	"github.com/kappa/kappa/kstream"
	"github.com/kappa/kappa/serde"
)

// Field is a stat whose result goes into a part of an R.
type Field[V, R any] struct {
	stat aggregate.Stat[V, struct{}]
	set  func(*R, aggregate.Summary[V]) error
}

// Into returns the field that set fills in with a stat's result.
func Into[V, R, T any](s kstream.Stat[V, T], set func(*R, T)) Field[V, R] {
	inner := innerOf(s)
	if set == nil {
		inner.Fault = errors.New("the function given to stat.Into is nil")
	}
	return Field[V, R]{
		aggregate.Stat[V, struct{}]{Name: inner.Name, New: inner.New, Timed: inner.Timed, Holds: inner.Holds, Fault: inner.Fault},
		func(r *R, summary aggregate.Summary[V]) error {
			result, err := inner.Result(summary)
			set(r, result)
			return err
		},
	}
}

// Several keeps any number of stats in one row, and gives their results as one R, whose serde is JSON. To add, remove
// or reorder fields is to change the store's type.
func Several[V, R any](first Field[V, R], more ...Field[V, R]) kstream.Stat[V, R] {
	fields, all := append([]Field[V, R]{first}, more...), aggregate.Stat[V, R]{Results: serde.JSON[R]()}
	var names []string
	for _, f := range fields {
		if f.set == nil {
			f.stat.Fault = errors.New("a Field is the zero value; make one with stat.Into")
		}
		names, all.Holds = append(names, f.stat.Name), append(all.Holds, f.stat.Holds...)
		all.Timed, all.Fault = all.Timed || f.stat.Timed, errors.Join(all.Fault, f.stat.Fault)
	}
	all.Name = "[" + strings.Join(names, " ") + "]"
	all.New = func() aggregate.Summary[V] {
		s := make(summaries[V], len(fields))
		for i := range s {
			s[i] = fields[i].stat.New()
		}
		return s
	}
	all.Result = func(s aggregate.Summary[V]) (result R, err error) {
		for i, summary := range s.(summaries[V]) {
			err = cmp.Or(err, fields[i].set(&result, summary))
		}
		return result, err
	}
	return wrap(all)
}

type summaries[V any] []aggregate.Summary[V]

func (all summaries[V]) Add(v V, m *flow.Meta) {
	for _, s := range all {
		s.Add(v, m)
	}
}

func (all summaries[V]) Merge(other aggregate.Summary[V]) {
	for i, o := range other.(summaries[V]) {
		all[i].Merge(o)
	}
}

func (all summaries[V]) Append(ctx *serde.Context, dst []byte) (_ []byte, err error) {
	var one []byte
	for _, s := range all {
		if one, err = s.Append(ctx, one[:0]); err != nil {
			return dst, err
		}
		dst = operator.AppendField(dst, one)
	}
	return dst, nil
}

func (all summaries[V]) Parse(ctx *serde.Context, src []byte) error {
	f := operator.Fields{Rest: src}
	for _, s := range all {
		if err := s.Parse(ctx, f.Bytes()); err != nil {
			return err
		}
	}
	return f.Err
}
