package op

import (
	"github.com/kappa/kappa/internal/core"
	"github.com/kappa/kappa/internal/plan"
	"github.com/kappa/kappa/serde"
)

// Updates turns a table's changes into a stream. convert says whether a change
// becomes a record.
func Updates[K, V, R any](in *plan.Table[K, V], convert func(core.Change[V]) (R, bool)) *plan.Stream[K, R] {
	out := Step(in.Changes, "to-stream", true, func(_ *core.Node, emit core.Emit[K, R]) core.Emit[K, core.Change[V]] {
		return func(k K, c core.Change[V], m *core.Meta) error {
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

// MapRows derives a table row by row. A row for which fn returns nothing is not
// in it.
func MapRows[K, V, V2 any](in *plan.Table[K, V], kind string, hasFunc bool, fn func(K, V) serde.Optional[V2]) *plan.Table[K, V2] {
	out := &plan.Table[K, V2]{Final: in.Final, WantOld: in.WantOld}
	out.Changes = Step(in.Changes, kind, hasFunc, func(n *core.Node, emit core.Emit[K, core.Change[V2]]) core.Emit[K, core.Change[V]] {
		wantOld := *in.WantOld
		return func(k K, c core.Change[V], m *core.Meta) (err error) {
			mapped := core.Change[V2]{Old: serde.Optional[V2]{Valid: c.Old.Valid}}
			if c.New.Valid {
				mapped.New, err = core.Call(fn, k, c.New.Value)
			}
			if err == nil && c.Old.Valid && wantOld {
				mapped.Old, err = core.Call(fn, k, c.Old.Value)
			}
			switch {
			case err != nil:
				return n.Fail(m, err)
			case !mapped.Old.Valid && !mapped.New.Valid:
				return nil
			}
			return emit(k, mapped, m)
		}
	})
	out.Changes.Keys = in.Changes.Keys
	return out
}
