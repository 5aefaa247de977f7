package table

import (
	"slices"

	"github.com/kappa/kappa/internal/base/usercode"
	"github.com/kappa/kappa/internal/graph/flow"
	"github.com/kappa/kappa/internal/graph/plan"
	"github.com/kappa/kappa/internal/operator"
	"github.com/kappa/kappa/internal/operator/stateless"
	"github.com/kappa/kappa/serde"
)

// Updates turns a table's changes into a stream. convert says whether a change
// becomes a record.
func Updates[K, V, R any](in *plan.Table[K, V], convert func(flow.Change[V]) (R, bool)) *plan.Stream[K, R] {
	out := stateless.Step(in.Changes, "to-stream", true, func(_ *flow.Node, emit flow.Emit[K, R]) flow.Emit[K, flow.Change[V]] {
		return func(k K, c flow.Change[V], m *flow.Meta) error {
			if r, ok := convert(c); ok {
				return emit(k, r, m)
			}
			return nil
		}
	})
	out.Keys = in.Changes.Keys
	if !in.Final {
		out.Port.Node.Caveat = "a table's intermediate updates depend on when it commits"
	}
	return out
}

// DerivedTable returns a table with in's keys and timing, whose changes are given.
func DerivedTable[V2, K, V any](in *plan.Table[K, V], changes *plan.Stream[K, flow.Change[V2]]) *plan.Table[K, V2] {
	changes.Keys = in.Changes.Keys
	return &plan.Table[K, V2]{Changes: changes, Final: in.Final, Windows: in.Windows, Early: in.Early, WantOld: in.WantOld, Stored: in.Stored, Store: in.Store, Optional: in.Optional}
}

// MapRows derives a table row by row. A row for which fn returns nothing is not
// in it.
func MapRows[K, V, V2 any](in *plan.Table[K, V], kind string, hasFunc bool, fn func(K, V) serde.Optional[V2]) *plan.Table[K, V2] {
	out := MapRowsPerTask(in, kind, hasFunc, func(*flow.Node) func(K, V) serde.Optional[V2] { return fn })
	if from := in.Rows; from != nil {
		out.Rows = &plan.Rows[K, V2]{Store: from.Store, Prefix: from.Prefix, Steps: append(slices.Clip(from.Steps), kind)}
		out.Rows.Decode = func(changelog string, key, value []byte) (k K, none V2, err error) {
			k, v, err := from.Decode(changelog, key, value)
			if err != nil {
				return k, none, err
			}
			mapped := fn(k, v)
			if !mapped.Valid {
				err = plan.ErrNoRow
			}
			return k, mapped.Value, err
		}
	}
	return out
}

// MapRowsPerTask is [MapRows] for a function that each task builds for itself.
func MapRowsPerTask[K, V, V2 any](in *plan.Table[K, V], kind string, hasFunc bool, build func(*flow.Node) func(K, V) serde.Optional[V2]) *plan.Table[K, V2] {
	n := in.Changes.Next(kind)
	n.Require(hasFunc, "its function")
	out := DerivedTable(in, plan.Derive[K, flow.Change[V2]](in.Changes, n))
	if in.View != nil {
		out.View = mapViews(in.View, build)
	}
	if in.First != nil {
		out.First = &plan.FirstRows[K, V2]{Keep: in.First.Keep, View: mapViews(in.First.View, build)}
	}
	n.Wire = func(w *plan.Wiring) error {
		fn, emit, wantOld := build(w.Node), out.Changes.Port.Emit(w), in.HasOld(w.Plan)
		in.Changes.Port.Attach(w, func(k K, c flow.Change[V], m *flow.Meta) (err error) {
			mapped := flow.Change[V2]{Old: serde.Optional[V2]{Valid: c.Old.Valid}}
			if c.New.Valid {
				mapped.New, err = usercode.Call(fn, k, c.New.Value)
			}
			if err == nil && c.Old.Valid && wantOld {
				mapped.Old, err = usercode.Call(fn, k, c.Old.Value)
			}
			switch {
			case err != nil || w.Node.Task.Err() != nil:
				return w.Node.Fail(m, err)
			case !mapped.Old.Valid && !mapped.New.Valid:
				return nil
			}
			return emit(k, mapped, m)
		})
		return nil
	}
	return out
}

func mapViews[K, V, V2 any](open func(*flow.Node) (*flow.View[K, V], error), build func(*flow.Node) func(K, V) serde.Optional[V2]) func(*flow.Node) (*flow.View[K, V2], error) {
	return func(reader *flow.Node) (*flow.View[K, V2], error) {
		view, err := open(reader)
		if err != nil || view == nil {
			return nil, err
		}
		return operator.MapView(view, build(reader)), nil
	}
}
