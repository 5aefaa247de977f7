package aggregate

import (
	"github.com/kappa/kappa/internal/base/usercode"
	"github.com/kappa/kappa/internal/graph/flow"
	"github.com/kappa/kappa/internal/graph/plan"
	"github.com/kappa/kappa/internal/graph/rowkey"
	"github.com/kappa/kappa/internal/operator"
	"github.com/kappa/kappa/internal/state"
	"github.com/kappa/kappa/serde"
)

// Fold is an aggregation of values of type V into one of type A.
type Fold[V, A any] struct {
	// Kind names the aggregation.
	Kind  string
	Serde serde.Serde[A]
	// First starts an aggregate. Add and Merge may change their first argument.
	First func(V) A
	Add   func(A, V) A
	Merge func(A, A) A
	// Starts, if set, says whether a value can start an aggregate. One that cannot is ignored.
	Starts func(V) bool
	// Own, if set, copies an input that may itself become the aggregate.
	Own func(*flow.Codec[A], V) (V, error)
	// Blind says that the values make no difference and no function is the user's, as in a count.
	Blind bool
	// Open, if set, returns what a task uses in place of First, Add and Merge. Such a fold's records are never combined.
	Open func(*plan.Wiring) (Adder[V, A], error)
	// Fault is what is wrong with the user's arguments.
	Fault error
}

// Adder folds with more than the value at hand: the record's metadata, or other rows. It is given edited rows.
type Adder[V, A any] interface {
	// Add sets the value of a row, which need not be live.
	Add(row *state.Row[A], v V, m *flow.Meta) error
	Merge(row *state.Row[A], other A) error
	// Release comes before the removal of a window's row, and is repeated until it is done.
	Release(rows *state.Section[A], row *state.Row[A]) (done bool, err error)
}

// FoldNode adds the stateful node that runs the fold.
func FoldNode[K, In, V, A any](in *plan.Stream[K, In], name string, fold *Fold[V, A], storeKind string, layout rowkey.Layout) *plan.Node {
	n := in.Next(fold.Kind)
	n.Name = name
	n.Fault(fold.Fault)
	n.AddStore(name, storeKind, layout, in.Keys, fold.Serde)
	n.Makes(fold.Serde)
	operator.RequireKeys(n, in)
	return n
}

// Folder is a fold at work in one task.
type Folder[V, A any] struct {
	Fold[V, A]
	Values *flow.Codec[A]
	// Substitute is nil unless combined records may come.
	Substitute *Substitute
	// Adder is nil unless the fold has one.
	Adder Adder[V, A]
}

// NewFolder opens a fold for one task.
func NewFolder[V, A any](w *plan.Wiring, fold Fold[V, A], values *flow.Codec[A]) (f Folder[V, A], err error) {
	if f = (Folder[V, A]{Fold: fold, Values: values}); fold.Open != nil {
		f.Adder, err = fold.Open(w)
	}
	return f, err
}

// AddTo folds v into an edited row. After an error the row is in doubt.
func (f *Folder[V, A]) AddTo(rows *state.Section[A], row *state.Row[A], v V, m *flow.Meta) (err error) {
	if f.Substitute != nil && f.Substitute.Active {
		return f.addSubstitute(rows, row)
	}
	if !f.Blind {
		defer usercode.Recover(&err)
	}
	if f.Adder != nil {
		if err = f.Adder.Add(row, v, m); err == nil {
			rows.Create(row)
		}
		return err
	}
	if f.Own != nil {
		if v, err = f.Own(f.Values, v); err != nil {
			return err
		}
	}
	if row.Live() {
		row.Value = f.Add(row.Value, v)
	} else if f.Starts == nil || f.Starts(v) {
		row.Value = f.First(v)
		rows.Create(row)
	}
	return nil
}

// MergeTo folds another aggregate, which it may keep, into an edited row.
func (f *Folder[V, A]) MergeTo(rows *state.Section[A], row *state.Row[A], other A) (err error) {
	defer usercode.Recover(&err)
	switch {
	case !row.Live():
		row.Value = other
		rows.Create(row)
	case f.Adder != nil:
		return f.Adder.Merge(row, other)
	default:
		row.Value = f.Merge(row.Value, other)
	}
	return nil
}
