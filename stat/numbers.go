package stat

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/kappa/kappa/internal/base/hidden"
	"github.com/kappa/kappa/internal/graph/flow"
	"github.com/kappa/kappa/internal/operator"
	"github.com/kappa/kappa/internal/operator/aggregate"
	"github.com/kappa/kappa/internal/operator/numeric"
	"github.com/kappa/kappa/kstream"
	"github.com/kappa/kappa/serde"
)

func wrap[V, R any](s aggregate.Stat[V, R]) kstream.Stat[V, R] {
	return hidden.In[kstream.Stat[V, R]](&s)
}

// innerOf returns a copy of what a stat holds.
func innerOf[V, R any](s kstream.Stat[V, R]) aggregate.Stat[V, R] {
	return *cmp.Or(hidden.Get(s), &aggregate.Stat[V, R]{Fault: errors.New("a Stat is the zero value; make one with a function of package stat")})
}

// Count is the number of records.
func Count[V any]() kstream.Stat[V, int64] { return folding(numeric.Count[V](), serde.Int64(), itself) }

// Sum is that of kstream.Sum.
func Sum[V any, N kstream.Number](of func(V) N) kstream.Stat[V, N] {
	if numeric.IsFloat[N]() {
		return folding(numeric.SumFloats(of), numeric.Serde[N](), numeric.FloatSum[N])
	}
	return folding(numeric.SumInts(of), numeric.Serde[N](), numeric.IntSum[N])
}

// Min is that of kstream.Min.
func Min[V any, N kstream.Number](of func(V) N) kstream.Stat[V, N] {
	return folding(numeric.Min(of), numeric.Serde[N](), itself)
}

// Max is that of kstream.Max.
func Max[V any, N kstream.Number](of func(V) N) kstream.Stat[V, N] {
	return folding(numeric.Max(of), numeric.Serde[N](), itself)
}

// Mean is that of kstream.Mean.
func Mean[V any, N kstream.Number](of func(V) N) kstream.Stat[V, float64] {
	return folding(numeric.Mean(of), serde.Float64(), func(t numeric.Total) (float64, error) { return t.Mean(), nil })
}

func itself[T any](v T) (T, error) { return v, nil }

// folding returns the stat of a fold whose Merge keeps nothing of its second argument.
func folding[V, A, R any](fold aggregate.Fold[V, A], results serde.Serde[R], result func(A) (R, error)) kstream.Stat[V, R] {
	return wrap(aggregate.Stat[V, R]{
		Name: operator.WrapperName(fold.Kind, fold.Serde), Results: results, Fault: fold.Fault,
		New:    func() aggregate.Summary[V] { return &folded[V, A]{fold: &fold} },
		Result: func(s aggregate.Summary[V]) (R, error) { return result(s.(*folded[V, A]).value) },
	})
}

type folded[V, A any] struct {
	fold  *aggregate.Fold[V, A]
	value A
	begun bool
}

func (s *folded[V, A]) Add(v V, _ *flow.Meta) {
	if s.begun {
		s.value = s.fold.Add(s.value, v)
	} else {
		s.value, s.begun = s.fold.First(v), true
	}
}

func (s *folded[V, A]) Merge(other aggregate.Summary[V]) {
	o := other.(*folded[V, A])
	if s.begun {
		s.value = s.fold.Merge(s.value, o.value)
	} else {
		s.value, s.begun = clone(s.fold.Serde, o.value), true
	}
}

func (s *folded[V, A]) Append(ctx *serde.Context, dst []byte) ([]byte, error) {
	return s.fold.Serde.Append(ctx, dst, s.value)
}

func (s *folded[V, A]) Parse(ctx *serde.Context, src []byte) (err error) {
	s.value, err = s.fold.Serde.Decode(ctx, src)
	s.begun = true
	return err
}

// encode returns a value's bytes outside any topic. It panics on an error, which makes the record a bad one.
func encode[T any](values serde.Serde[T], dst []byte, v T, isKey bool) []byte {
	dst, err := values.Append(&serde.Context{IsKey: isKey}, dst, v)
	if err != nil {
		panic(fmt.Errorf("encoding a value: %w", err))
	}
	return dst
}

// clone returns a value that shares no memory with v, and panics as encode does.
func clone[T any](values serde.Serde[T], v T) T {
	if operator.NullsOf(values).Is(v) {
		return v
	}
	v, err := values.Decode(&serde.Context{}, encode(values, nil, v, false))
	if err != nil {
		panic(fmt.Errorf("decoding a value: %w", err))
	}
	return v
}
