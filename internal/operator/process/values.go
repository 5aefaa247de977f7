package process

import (
	"errors"
	"fmt"

	"github.com/kappa/kappa/internal/graph/flow"
	"github.com/kappa/kappa/internal/graph/plan"
	"github.com/kappa/kappa/internal/operator/aggregate"
	"github.com/kappa/kappa/internal/operator/custom"
	"github.com/kappa/kappa/internal/operator/topicio"
	"github.com/kappa/kappa/processor"
	"github.com/kappa/kappa/serde"
)

var errNoKey = errors.New("it forwarded a value while it was handling neither one of its stream's records nor a timer, so that has no key; use kstream.Process")

// Values is [Process] for a processor that forwards values alone, under the key of the record or timer being handled.
func Values[K, V, V2 any](in *plan.Stream[K, V], name string,
	build func(processor.Context, func(V2) error) processor.Func[K, V], uses []processor.Resource,
) *plan.Stream[K, V2] {
	out, in := add(in, name, func(ctx processor.Context, forward processor.Forward[K, V2]) processor.Func[K, V] {
		p := custom.Of(ctx)
		p.KeepsKeys = true
		handle := build(ctx, func(v V2) error {
			key, ok := p.Key.(*K)
			if !ok {
				return p.Check(errNoKey)
			}
			return forward(processor.Record[K, V2]{Key: *key, Value: v, NullKey: p.Current.NullKey, Headers: p.Current.Headers})
		})
		if handle == nil {
			return nil
		}
		key := new(K)
		return func(r processor.Record[K, V]) error {
			*key, p.Key = r.Key, key
			defer func() { p.Key = nil }()
			return handle(r)
		}
	}, uses)
	n := out.Port.Node
	n.Require(build != nil, "its constructor")
	out.Keys, out.Values, out.Rekeyed, out.Ordered = in.Keys, plan.Kept[V2](in.Values), in.Rekeyed, in.Ordered && len(n.Inputs) == 1
	n.Makes(out.Values)
	return out
}

// Table is [Values] for a processor whose values set and delete the rows of a table.
func Table[K, V, R any](in *plan.Stream[K, V], name string, values serde.Serde[R],
	build func(processor.Context, func(serde.Optional[R]) error) processor.Func[K, V], uses []processor.Resource,
) *plan.Table[K, R] {
	out := Values(topicio.ByKey(in, name), name, func(ctx processor.Context, forward func(serde.Optional[R]) error) processor.Func[K, V] {
		codec := flow.NewCodec(custom.Of(ctx).Node, values, "", false)
		return build(ctx, func(v serde.Optional[R]) (err error) {
			// A table keeps the value as it is given, and the processor may go on to change it.
			if v.Valid = v.Valid && !codec.IsNull(v.Value); v.Valid {
				if v.Value, err = codec.Copy(v.Value); err != nil {
					return fmt.Errorf("encoding the row: %w", err)
				}
			}
			return forward(v)
		})
	}, uses)
	n := out.Port.Node
	n.Require(build != nil, "its constructor")
	n.Require(values != nil, "its value serde")
	n.Makes(values)
	return aggregate.Latest(out, name, values)
}
