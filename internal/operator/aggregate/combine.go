package aggregate

import (
	"fmt"

	"github.com/kappa/kappa/internal/base/usercode"
	"github.com/kappa/kappa/internal/graph/flow"
	"github.com/kappa/kappa/internal/graph/plan"
	"github.com/kappa/kappa/internal/operator"
	"github.com/kappa/kappa/internal/state"
)

// Combining lets a repartition in front of n combine the records of the fold, if that can merge. It
// returns nil if it cannot.
//
// A reduction is left out, since its function need not be associative. So is an aggregate that can be null,
// since that deletes what came before it.
func Combining[V, A any](n *plan.Node, store string, fold Fold[V, A]) *operator.Combiner[V] {
	if fold.Merge == nil || fold.Open != nil || fold.Own != nil || operator.NullsOf(fold.Serde).Aware != nil {
		return nil
	}
	c := &operator.Combiner[V]{Store: store, Usable: func() bool { return true }, Open: func(w *plan.Wiring) func() operator.Partial[V] {
		f := &Folder[V, A]{Fold: fold, Values: flow.NewCodec(w.Node, fold.Serde, w.Plan.ChangelogTopic(store), false)}
		return func() operator.Partial[V] { return &partial[V, A]{fold: f} }
	}}
	n.Combiner = c
	return c
}

type partial[V, A any] struct {
	fold      *Folder[V, A]
	aggregate A
	begun     bool
}

func (p *partial[V, A]) Add(v V) (err error) {
	if !p.fold.Blind {
		defer usercode.Recover(&err)
	}
	if p.begun {
		p.aggregate = p.fold.Add(p.aggregate, v)
	} else {
		p.aggregate, p.begun = p.fold.First(v), true
	}
	return nil
}

func (p *partial[V, A]) Append(dst []byte) ([]byte, error) {
	return p.fold.Values.Append(dst, p.aggregate)
}

// Substitute is what a [Folder] adds in place of the values that it is given.
type Substitute struct {
	// Active says that it does. It then merges Aggregate, or adds nothing if that is nil.
	Active    bool
	Aggregate []byte
}

// With calls add while the aggregate, which may be nil, stands in for its value.
func (s *Substitute) With(aggregate []byte, add func() error) error {
	*s = Substitute{true, aggregate}
	defer func() { *s = Substitute{} }()
	return add()
}

func (f *Folder[V, A]) addSubstitute(rows *state.Section[A], row *state.Row[A]) error {
	if f.Substitute.Aggregate == nil {
		return nil
	}
	// Each row gets a copy of its own.
	other, err := f.Values.Decode(f.Substitute.Aggregate)
	if err != nil {
		return fmt.Errorf("decoding the aggregate of combined records: %w", err)
	}
	return f.MergeTo(rows, row, other)
}
