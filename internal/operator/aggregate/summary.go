package aggregate

import (
	"errors"

	"github.com/kappa/kappa/internal/graph/flow"
	"github.com/kappa/kappa/internal/graph/plan"
	"github.com/kappa/kappa/internal/graph/storespec"
	"github.com/kappa/kappa/internal/operator"
	"github.com/kappa/kappa/internal/state"
	"github.com/kappa/kappa/serde"
)

// Summary is what a [Stat] keeps of some values.
type Summary[V any] interface {
	// Add may be given nil metadata, unless the stat is timed.
	Add(v V, m *flow.Meta)
	// Merge takes one of the same stat, and neither changes nor keeps any of it.
	Merge(other Summary[V])
	Append(ctx *serde.Context, dst []byte) ([]byte, error)
	// Parse reads what Append wrote into an empty summary.
	Parse(ctx *serde.Context, src []byte) error
}

// Stat is an aggregation whose summaries merge, and whose result does not depend on the order of its values.
type Stat[V, R any] struct {
	// Name says what its summaries' bytes mean. It is durable.
	Name    string
	New     func() Summary[V]
	Result  func(Summary[V]) (R, error)
	Results serde.Serde[R]
	// Timed says that it needs each record's metadata.
	Timed bool
	// Holds has the serdes of the user's types in its summaries.
	Holds []storespec.Named
	Fault error
}

// Fold returns the fold that keeps the stat's summaries.
func (s *Stat[V, R]) Fold() Fold[V, Summary[V]] {
	f := Fold[V, Summary[V]]{Kind: "summarize", Serde: summarySerde[V, R]{s}, Fault: s.Fault}
	f.Add = func(a Summary[V], v V) Summary[V] { a.Add(v, nil); return a }
	f.First = func(v V) Summary[V] { return f.Add(s.New(), v) }
	f.Merge = func(a, b Summary[V]) Summary[V] { a.Merge(b); return a }
	if s.Timed {
		f.Open = func(*plan.Wiring) (Adder[V, Summary[V]], error) { return timedAdder[V](s.New), nil }
	}
	return f
}

type timedAdder[V any] func() Summary[V]

func (empty timedAdder[V]) Add(row *state.Row[Summary[V]], v V, m *flow.Meta) error {
	if !row.Live() {
		row.Value = empty()
	}
	row.Value.Add(v, m)
	return nil
}

func (timedAdder[V]) Merge(row *state.Row[Summary[V]], other Summary[V]) error {
	row.Value.Merge(other)
	return nil
}

func (timedAdder[V]) Release(*state.Section[Summary[V]], *state.Row[Summary[V]]) (bool, error) {
	return true, nil
}

// Summaries returns the serde of the stat's rows.
func (s *Stat[V, R]) Summaries() serde.Serde[Summary[V]] { return summarySerde[V, R]{s} }

// summarySerde writes the result as an optional field, for those who read the store without the code, and then the summary.
type summarySerde[V, R any] struct{ stat *Stat[V, R] }

func (s summarySerde[V, R]) Name() string {
	return operator.WrapperName("summary", s.stat.Results) + " of " + s.stat.Name
}

func (s summarySerde[V, R]) Append(ctx *serde.Context, dst []byte, summary Summary[V]) ([]byte, error) {
	// A result that cannot be had is reported where it is needed, and a later value may mend it.
	result, err := s.stat.Result(summary)
	shown, failure := operator.AppendOptional(ctx, dst, s.stat.Results, serde.Optional[R]{Value: result, Valid: err == nil})
	if errors.Is(failure, serde.ErrTryAgain) {
		return dst, failure
	} else if failure != nil {
		return summary.Append(ctx, append(dst, 0))
	}
	return summary.Append(ctx, shown)
}

func (s summarySerde[V, R]) Decode(ctx *serde.Context, src []byte) (Summary[V], error) {
	f, summary := operator.Fields{Rest: src}, s.stat.New()
	if f.Number() != 0 {
		f.Bytes()
	}
	if f.Err != nil {
		return nil, f.Err
	}
	return summary, summary.Parse(ctx, f.Rest)
}
