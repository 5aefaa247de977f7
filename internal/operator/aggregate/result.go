package aggregate

import (
	"fmt"

	"github.com/kappa/kappa/internal/graph/flow"
	"github.com/kappa/kappa/internal/graph/plan"
	"github.com/kappa/kappa/internal/graph/storespec"
	"github.com/kappa/kappa/internal/operator"
	"github.com/kappa/kappa/internal/operator/table"
	"github.com/kappa/kappa/serde"
)

// Conclude returns the table of the results of an aggregation that keeps more than those, as a sum
// keeps more digits than it shows. It adds no node: the aggregation's own emits the results, and
// its store is read as if it held them. An error from result ends the task, or the query.
//
// in must come straight from a fold, and have no other consumer.
func Conclude[K, A, R any](in *plan.Table[K, A], values serde.Serde[R], result func(A) (R, error)) *plan.Table[K, R] {
	n := in.Changes.Port.Node
	out := table.DerivedTable(in, plan.Derive[K, flow.Change[R]](in.Changes, n))
	out.Values = values
	ofKey := func(k K, a A) (R, error) {
		r, err := result(a)
		if err != nil {
			err = fmt.Errorf("key %.64q: %w", fmt.Sprint(k), err)
		}
		return r, err
	}
	fold := n.Wire
	n.Wire = func(w *plan.Wiring) error {
		emit, wantOld := out.Changes.Port.Emit(w), in.HasOld(w.Plan)
		in.Changes.Port.Attach(w, func(k K, c flow.Change[A], m *flow.Meta) (err error) {
			// The change has not left the node yet.
			w.Node.Counts[flow.Sent]--
			w.Node.Counts[flow.Received]--
			shown := flow.Change[R]{Old: serde.Optional[R]{Valid: c.Old.Valid}, New: serde.Optional[R]{Valid: c.New.Valid}}
			if c.New.Valid {
				shown.New.Value, err = ofKey(k, c.New.Value)
			}
			if err == nil && c.Old.Valid && wantOld {
				shown.Old.Value, err = ofKey(k, c.Old.Value)
			}
			if err != nil {
				return w.Node.Fail(m, err)
			}
			return emit(k, shown, m)
		})
		return fold(w)
	}
	if in.View != nil {
		out.View = func(reader *flow.Node) (*flow.View[K, R], error) {
			view, err := in.View(reader)
			if err != nil {
				return nil, err
			}
			return operator.ConvertView(view, func(k K, a A) (serde.Optional[R], error) {
				r, err := ofKey(k, a)
				return serde.Some(r), err
			}), nil
		}
	}
	if in.Rows != nil {
		out.Rows = &plan.Rows[K, R]{Store: in.Rows.Store, Prefix: in.Rows.Prefix, Decode: func(changelog string, key, value []byte) (k K, r R, err error) {
			k, a, err := in.Rows.Decode(changelog, key, value)
			if err == nil {
				r, err = ofKey(k, a)
			}
			return k, r, err
		}}
	}
	if entries := n.Stores[0].Entries; entries != nil {
		storespec.ShowAs(entries, in.Values, values, result)
	}
	return out
}
