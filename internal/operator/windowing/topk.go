package windowing

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/kappa/kappa/internal/base/shape"
	"github.com/kappa/kappa/internal/base/span"
	"github.com/kappa/kappa/internal/graph/flow"
	"github.com/kappa/kappa/internal/graph/plan"
	"github.com/kappa/kappa/internal/graph/rowkey"
	"github.com/kappa/kappa/internal/operator"
	"github.com/kappa/kappa/internal/operator/aggregate"
	"github.com/kappa/kappa/internal/operator/stateless"
	"github.com/kappa/kappa/internal/operator/table"
	"github.com/kappa/kappa/internal/operator/topicio"
	"github.com/kappa/kappa/serde"
	"github.com/kappa/kappa/window"
)

// MaxTopK is the longest ranking.
const MaxTopK = 10_000

// ranked is a row of the input: its encoded key and its value.
type ranked[V cmp.Ordered] struct {
	id    string
	value V
}

func compareRanked[V cmp.Ordered](a, b ranked[V]) int {
	return cmp.Or(cmp.Compare(b.value, a.value), strings.Compare(a.id, b.id))
}

// TopK ranks the rows of each window. Each task ranks its own keys first, so only k
// rows a window from each of them reach the one task that ranks them all.
func TopK[K any, V cmp.Ordered, R any](in *plan.Table[window.Key[K], V], name string, k int, entry func(K, V) R) *plan.Table[window.Key[struct{}], []R] {
	var win Windows
	if in.Windows != nil {
		win.Spec, win.Spec.Grace = *in.Windows, 0
	}
	if in.Early {
		win.Emission = EmitEarly
	}
	var list serde.Serde[[]ranked[V]]
	if in.Values != nil {
		list = rankingSerde[V]{in.Values}
	}
	fold := aggregate.Fold[[]ranked[V], []ranked[V]]{Kind: "top-k", Serde: list, First: slices.Clone[[]ranked[V]], Add: func(top, more []ranked[V]) []ranked[V] {
		for _, r := range more {
			if i, _ := slices.BinarySearchFunc(top, r, compareRanked); i < k {
				top = slices.Insert(top[:min(len(top), k-1)], i, r)
			}
		}
		return top
	}}

	own := stateless.Parts(in, name+"-local", false, serde.Unit(), together[K], list, func(id string, v V) []ranked[V] { return []ranked[V]{{id, v}} })
	own.Stream.Rekeyed = false
	if n := own.Stream.Port.Node; k < 1 || k > MaxTopK {
		n.Faultf("k is %d; it must be from 1 to %d", k, MaxTopK)
	}
	if in.Windows == nil || !in.Windows.Aligned() {
		own.Stream.Port.Node.Faultf("a top-K needs tumbling, hopping or day windows, which all keys share")
		win.Spec = span.Spec{Kind: span.Days, Zone: time.UTC} // any that is valid, to report nothing more
	}
	local := Chain(own, name+"-local", Chaining{Windows: win, Same: true, Forget: in.Final}, fold)

	all := stateless.Parts(local, name, true, serde.Unit(), together[struct{}], list, func(_ string, top []ranked[V]) []ranked[V] { return top })
	all.Stream = topicio.Repartition(all.Stream, name, 1, false)
	global := Chain(all, name, Chaining{Windows: win, Same: true, Forget: local.Final}, fold)
	// Their rows are rankings in the making, which mean nothing to a query.
	n := local.Changes.Port.Node
	n.Settings = append(n.Settings, fmt.Sprint("k ", k))
	ofTask, ofAll := local.Changes.Port.Node.Stores[0], global.Changes.Port.Node.Stores[0]
	ofTask.Entries, ofTask.KeyLayout, ofTask.Keys = nil, rowkey.TaskRanking, in.Changes.Keys
	ofAll.Entries, ofAll.KeyLayout = nil, rowkey.Ranking

	return table.MapRowsPerTask(global, "ranking", true, func(n *flow.Node) func(window.Key[struct{}], []ranked[V]) serde.Optional[[]R] {
		keys := operator.CodecFor(n, name, in.Changes.Keys, true)
		return func(_ window.Key[struct{}], top []ranked[V]) serde.Optional[[]R] {
			entries := make([]R, len(top))
			for i, r := range top {
				key, err := keys.Decode([]byte(r.id))
				if err != nil {
					_ = n.Fail(nil, err) // the task has ended, which its caller notices
				}
				entries[i] = entry(key.Key, r.value)
			}
			return serde.Some(entries)
		}
	})
}

func together[K any](window.Key[K]) struct{} { return struct{}{} }

// rankingSerde writes each entry's ID and value as fields.
type rankingSerde[V cmp.Ordered] struct{ values serde.Serde[V] }

func (s rankingSerde[V]) Name() string { return operator.WrapperName("ranking", s.values) }

func (s rankingSerde[V]) Shape() shape.Shape { return shape.Of(s.values) }

func (s rankingSerde[V]) Append(ctx *serde.Context, dst []byte, top []ranked[V]) (_ []byte, err error) {
	var value []byte
	for _, r := range top {
		if value, err = s.values.Append(ctx, value[:0], r.value); err != nil {
			return dst, err
		}
		dst = operator.AppendField(operator.AppendField(dst, r.id), value)
	}
	return dst, nil
}

func (s rankingSerde[V]) Decode(ctx *serde.Context, src []byte) (top []ranked[V], err error) {
	for f := (operator.Fields{Rest: src}); len(f.Rest) > 0; {
		r, value := ranked[V]{id: string(f.Bytes())}, f.Bytes()
		if f.Err != nil {
			return nil, f.Err
		}
		if r.value, err = s.values.Decode(ctx, value); err != nil {
			return nil, err
		}
		top = append(top, r)
	}
	return top, nil
}
