package kstream

import (
	"time"

	"github.com/kappa/kappa/internal/base/hidden"
	"github.com/kappa/kappa/internal/graph/flow"
	"github.com/kappa/kappa/internal/graph/storespec"
	"github.com/kappa/kappa/internal/operator"
	"github.com/kappa/kappa/internal/operator/custom"
	"github.com/kappa/kappa/internal/operator/topicio"
	"github.com/kappa/kappa/processor"
	"github.com/kappa/kappa/serde"
	"github.com/kappa/kappa/store"
)

// Deduplicate lets a record through, and then drops and counts those with the same key
// until event time has moved on by period. To go by an event's id, [KeyBy] it first.
// Records without a key are set aside.
//
// Unless the topic has a delay, a duplicate is found although it comes up to two minutes out of order.
// Which of the duplicates is kept depends on the order of arrival, unless
// [OrderByTime] comes first. Its stores are named name and name-expiry.
func Deduplicate[K, V any](s Stream[K, V], name string, period time.Duration) Stream[K, V] {
	in := topicio.ByKey(s.inner(), name)
	seen := store.NewKeyValue(name, in.Keys, serde.Unit()).WithTTL(period)
	spec := hidden.Get(seen.ID()).(*storespec.Spec)
	spec.Graced, spec.OwnKeys, spec.Index.OwnKeys = true, false, false
	nulls, _ := in.Keys.(serde.NullAware[K])
	out := Process(wrap(in), name, func(ctx processor.Context, forward processor.Forward[K, V]) processor.Func[K, V] {
		keys, node := seen.Open(ctx), custom.Of(ctx).Node
		return func(r processor.Record[K, V]) error {
			if r.NullKey || nulls != nil && nulls.IsNull(r.Key) {
				node.SetAside(flow.NullKeys, operator.ErrNullKey)
				return nil
			}
			_, duplicate, err := keys.Get(r.Key)
			if duplicate {
				node.Count(flow.Duplicates)
				return nil
			}
			if err == nil {
				err = keys.Put(r.Key, struct{}{})
			}
			if err != nil {
				return err
			}
			return forward(r)
		}
	}, seen).inner()
	out.Port.Node.Kind = "deduplicate"
	operator.RequireKeys(out.Port.Node, in)
	out.Keys, out.Values, out.Rekeyed, out.Ordered = in.Keys, in.Values, false, in.Ordered
	return wrap(out)
}
