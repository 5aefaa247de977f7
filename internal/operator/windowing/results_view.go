package windowing

import (
	"github.com/kappa/kappa/internal/base/span"
	"github.com/kappa/kappa/internal/graph/flow"
	"github.com/kappa/kappa/internal/graph/plan"
	"github.com/kappa/kappa/internal/operator"
	"github.com/kappa/kappa/internal/state"
	"github.com/kappa/kappa/serde"
	"github.com/kappa/kappa/window"
)

// resultsView reads the windows that a store has. They are in order of time, so a scan goes
// through them all and picks those in its range.
func resultsView[K, A any](n *flow.Node, store string, spec *span.Spec, innerKeys serde.Serde[K], table *plan.Table[window.Key[K], A]) (*flow.View[window.Key[K], A], error) {
	inner, keys := operator.CodecFor(n, store, innerKeys, true), operator.CodecFor(n, store, table.Changes.Keys, true)
	values, nulls := operator.CodecFor(n, store, operator.KeepingNulls(table.Values), false), operator.NullsOf(table.Values)
	rows, err := operator.Section(n, store, tagResult, values)
	*lookedUp(n, rows) = true
	value := func(row *state.Row[A]) (serde.Optional[A], error) {
		v, err := operator.Snapshot(values, rows, row)
		v.Valid = v.Valid && !nulls.Is(v.Value)
		return v, err
	}
	get := func(k window.Key[K], _ []byte) (none serde.Optional[A], _ error) {
		s := span.Span{First: k.Start.UnixMilli(), Last: k.End.UnixMilli()}
		if spec.Kind != span.Session {
			s = spec.From(s.First)
		}
		rowKey, err := inner.Append(appendResultKey(nil, s), k.Key)
		if err != nil {
			return none, err
		}
		row, err := rows.Find(rowKey)
		if row == nil {
			return none, err
		}
		return value(row)
	}
	entry := func(row *state.Row[A], from, to string) (k window.Key[K], v serde.Optional[A], err error) {
		key, s := splitResultKey(row.Key())
		if k.Key, err = inner.Decode([]byte(key)); err != nil {
			return k, v, err
		}
		k = windowKey(spec, k.Key, s)
		if encoded, err := keys.Append(nil, k); err != nil || string(encoded) < from || to != "" && string(encoded) >= to {
			return k, v, err
		}
		v, err = value(row)
		return k, v, err
	}
	return &flow.View[window.Key[K], A]{Keys: keys, Get: get, Scan: func(from, to string, reverse bool, yield func(window.Key[K], A) bool) error {
		for row, err := range rows.Scan("", "", reverse) {
			if err != nil {
				return err
			}
			if k, v, err := entry(row, from, to); err != nil || v.Valid && !yield(k, v.Value) {
				return err
			}
		}
		return nil
	}}, err
}
