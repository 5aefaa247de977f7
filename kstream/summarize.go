package kstream

import (
	"cmp"
	"errors"

	"github.com/kappa/kappa/internal/base/hidden"
	"github.com/kappa/kappa/internal/base/span"
	"github.com/kappa/kappa/internal/base/usercode"
	"github.com/kappa/kappa/internal/graph/rowkey"
	"github.com/kappa/kappa/internal/graph/storespec"
	"github.com/kappa/kappa/internal/operator/aggregate"
	"github.com/kappa/kappa/internal/operator/windowing"
	"github.com/kappa/kappa/ktable"
	"github.com/kappa/kappa/serde"
)

// Stat is a figure of type R about values of type V, such as a percentile. Package stat makes them.
type Stat[V, R any] struct {
	handle[*aggregate.Stat[V, R]]
}

// Summarize keeps a stat of each group's values, in a store of the given name. It works in windows of
// every kind, and its result does not depend on the order in which records arrive.
func Summarize[K, V, G, R any](g Groups[K, V, G], name string, s Stat[V, R]) ktable.Table[G, R] {
	inner := cmp.Or(hidden.Get(s), &aggregate.Stat[V, R]{Fault: errors.New("its Stat is the zero value; make one with a function of package stat")})
	summaries := foldTable(g, name, inner.Fold())
	n := summaries.Changes.Port.Node
	n.Stores[0].Holds = append(n.Stores[0].Holds, inner.Holds...)
	n.Makes(inner.Holds...)
	return wrapTable(aggregate.Conclude(summaries, inner.Results, func(summary aggregate.Summary[V]) (_ R, err error) {
		defer usercode.Recover(&err)
		return inner.Result(summary)
	}))
}

// CountDistinct counts the different values that of takes from each group's records, exactly. Values differ if their
// bytes do, and a null is not counted. Each is a row in a second store, name-members, so there can be any number.
//
// It works over all time, and in tumbling, hopping, day and session windows. For other windows, or where an
// estimate will do, see stat.Distinct and stat.ApproxDistinct.
func CountDistinct[K, V, G, D any](g Groups[K, V, G], name string, members serde.Serde[D], of func(V) D) ktable.Table[G, int64] {
	spec, locate := g.groups(nil), windowing.ResultKey
	if spec.windows == nil {
		locate = func(rowKey string) (string, int64) { return rowKey, 0 }
	}
	sets := foldTable(g, name, aggregate.Distinct(name, members, of, locate))
	n := sets.Changes.Port.Node
	n.AddStore(aggregate.MembersStore(name), storespec.MembersKind, rowkey.Members, n.Stores[0].Keys, serde.Unit(), members)
	n.Makes(members)
	n.Require(members != nil, "its serde")
	n.Require(of != nil, "its function")
	if spec.every != nil || spec.windows != nil && spec.windows.Spec.Kind == span.Sliding {
		n.Faultf("it cannot count in sliding windows or windows of records; use Summarize with stat.Distinct or stat.ApproxDistinct")
	}
	return wrapTable(aggregate.Conclude(sets, serde.Int64(), func(s aggregate.Set) (int64, error) { return s.Size, nil }))
}
