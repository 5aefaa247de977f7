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
	// Fault is what is wrong with the user's arguments.
	Fault error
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
}

// AddTo folds v into an edited row. After an error the row is in doubt.
func (f *Folder[V, A]) AddTo(rows *state.Section[A], row *state.Row[A], v V) (err error) {
	if f.Substitute != nil && f.Substitute.Active {
		return f.addSubstitute(rows, row)
	}
	if !f.Blind {
		defer usercode.Recover(&err)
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
	if row.Live() {
		row.Value = f.Merge(row.Value, other)
	} else {
		row.Value = other
		rows.Create(row)
	}
	return nil
}
