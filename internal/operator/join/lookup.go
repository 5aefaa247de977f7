package join

import (
	"cmp"

	"github.com/kappa/kappa/internal/base/usercode"
	"github.com/kappa/kappa/internal/graph/flow"
	"github.com/kappa/kappa/internal/graph/plan"
	"github.com/kappa/kappa/internal/operator"
	"github.com/kappa/kappa/internal/operator/table"
	"github.com/kappa/kappa/internal/operator/topicio"
	"github.com/kappa/kappa/serde"
)

// Table joins each record to its key's row as the table has it then.
func Table[K, V, R, Out any](in *plan.Stream[K, V], table *plan.Table[K, R], name string, j Joiner[K, V, R, Out]) *plan.Stream[K, Out] {
	if n := zeroSide(name, nodeOfStream(in), nodeOfTable(table)); n != nil {
		return faultyStream[K, Out](n)
	}
	in = topicio.Align(in, topicio.LayoutOf(table.Changes), name, j.KeepLeft)
	out := lookUpEach(in, name, func(k K, _ V) (K, bool) { return k, true }, true, j, func(w *plan.Wiring) (*flow.View[K, R], error) {
		return LookUpView(table, w.Node)
	})
	n := out.Port.Node
	n.Caveat = "it sees the table as it is when a record arrives; join a versioned table instead"
	operator.Read(n, table)
	if KeepFirstRows(table); table.First == nil {
		n.Settings = append(n.Settings, "in strict order")
	}
	if out.Keys == nil {
		out.Keys = table.Changes.Keys
	}
	return out
}

// Global joins each record to the row of a global table that key names.
func Global[K, V, G, R, Out any](in *plan.Stream[K, V], table *table.Global[G, R], key func(K, V) (G, bool), j Joiner[K, V, R, Out]) *plan.Stream[K, Out] {
	if in == nil && table != nil {
		n := table.Graph.Add("lookup")
		n.Faultf("its stream is a zero value; make it with kstream.From or another operator")
		return faultyStream[K, Out](n)
	}
	out := lookUpEach(in, "", key, false, j, func(w *plan.Wiring) (*flow.View[G, R], error) { return table.View(w.Node), nil })
	out.Port.Node.Require(key != nil, "its key function")
	table.ReadBy(out.Port.Node)
	return out
}

// lookUpEach adds a node that looks each record up in a view. With ownKey, a record that has no
// key has nothing to look up.
func lookUpEach[K, V, G, R, Out any](in *plan.Stream[K, V], name string, key func(K, V) (G, bool), ownKey bool,
	j Joiner[K, V, R, Out], open func(*plan.Wiring) (*flow.View[G, R], error),
) *plan.Stream[K, Out] {
	n := in.Next("lookup")
	n.Name = cmp.Or(name, n.Name)
	j.describe(n)
	n.Require(j.Combine != nil, "its joiner")
	out := plan.Derive[K, Out](in, n)
	out.Keys = in.Keys
	n.Wire = func(w *plan.Wiring) error {
		view, err := open(w)
		emit := out.Port.Emit(w)
		var scratch []byte
		aim := func(k K, v V, m *flow.Meta) (g G, ok bool, err error) {
			defer usercode.Recover(&err)
			if g, ok = key(k, v); !ok || ownKey && m.NullKey || view.Keys.IsNull(g) {
				return g, false, nil
			}
			scratch, err = flow.AppendKey(view.Keys, scratch[:0], g)
			return g, true, err
		}
		var traits plan.Traits
		if ownKey && err == nil {
			traits.Foresee = view.Foresee
		}
		in.Port.AttachWith(w, traits, func(k K, v V, m *flow.Meta) error {
			var row serde.Optional[R]
			switch g, ok, err := aim(k, v, m); {
			case err != nil:
				return w.Node.Reject(m, err)
			case ok:
				if row, err = view.Get(g, scratch); err != nil {
					return w.Node.Fail(m, err)
				}
			case !j.KeepLeft && ownKey:
				w.Node.SetAside(flow.NullKeys, operator.ErrNullKey)
				return nil
			case !j.KeepLeft:
				// The user's function has said that there is nothing to look up.
				w.Node.Count(flow.NullKeys)
				return nil
			}
			return sendJoined(w.Node, &j, emit, k, v, row, m)
		})
		return err
	}
	return out
}

// sendJoined emits a record's result with the row that it found, if it has one.
func sendJoined[K, V, R, Out any](n *flow.Node, j *Joiner[K, V, R, Out], emit flow.Emit[K, Out], k K, v V, row serde.Optional[R], m *flow.Meta) error {
	switch out, err := j.result(k, serde.Some(v), row); {
	case err != nil:
		return n.Reject(m, err)
	case out.Valid:
		return emit(k, out.Value, m)
	}
	n.Count(flow.Unmatched)
	return nil
}
