package aggregate

import (
	"bytes"
	"errors"

	"github.com/kappa/kappa/internal/base/shape"
	"github.com/kappa/kappa/internal/base/usercode"
	"github.com/kappa/kappa/internal/graph/flow"
	"github.com/kappa/kappa/internal/graph/plan"
	"github.com/kappa/kappa/internal/operator"
	"github.com/kappa/kappa/internal/operator/topicio"
	"github.com/kappa/kappa/serde"
)

// Regroup sends a table's changes to the tasks of new keys. A row that stays in its group
// makes one record, so that the aggregate never shows it missing. One that moves makes a
// retraction and then an addition.
func Regroup[K, V, K2, V2 any](in *plan.Table[K, V], name string, keys serde.Serde[K2], values serde.Serde[V2], fn func(K, V) (K2, V2)) *plan.Stream[K2, flow.Change[V2]] {
	n := in.Changes.Next("group-by")
	in.NeedOld(n)
	n.Name = name
	n.Require(fn != nil, "its function")
	n.Require(values != nil, "its value serde")
	out := plan.Derive[K2, flow.Change[V2]](in.Changes, n)
	out.Keys, out.Values = keys, changeSerde[V2]{values}
	n.Makes(keys, values)
	n.Wire = func(w *plan.Wiring) error {
		codec, emit := flow.NewCodec(w.Node, keys, w.Plan.RepartitionTopic(name), true), out.Port.Emit(w)
		var oldBytes, newBytes []byte
		split := func(k K, c flow.Change[V]) (from, to K2, mapped flow.Change[V2], same bool, err error) {
			defer usercode.Recover(&err)
			if mapped.Old.Valid = c.Old.Valid; c.Old.Valid {
				from, mapped.Old.Value = fn(k, c.Old.Value)
			}
			if mapped.New.Valid = c.New.Valid; c.New.Valid {
				to, mapped.New.Value = fn(k, c.New.Value)
			}
			if c.Old.Valid && c.New.Valid && !codec.IsNull(from) && !codec.IsNull(to) {
				if oldBytes, err = codec.Append(oldBytes[:0], from); err == nil {
					newBytes, err = codec.Append(newBytes[:0], to)
				}
				same = bytes.Equal(oldBytes, newBytes)
			}
			return from, to, mapped, same, err
		}
		in.Changes.Port.Attach(w, func(k K, c flow.Change[V], m *flow.Meta) error {
			from, to, mapped, same, err := split(k, c)
			switch {
			case err != nil:
				return w.Node.Fail(m, err)
			case same:
				return emit(to, mapped, m)
			case mapped.Old.Valid:
				err = emit(from, flow.Change[V2]{Old: mapped.Old}, m)
			}
			if err != nil || !mapped.New.Valid {
				return err
			}
			return emit(to, flow.Change[V2]{New: mapped.New}, m)
		})
		return nil
	}
	return operator.Strictly(topicio.Repartition(out, name, 0, false))
}

// Retracting returns the fold that keeps an aggregate of a regrouped table.
func Retracting[V, A any](kind string, s serde.Serde[A], first func(V) A, add, remove func(A, V) A, own func(*flow.Codec[A], V) (V, error)) Fold[flow.Change[V], A] {
	f := Fold[flow.Change[V], A]{
		Kind: kind, Serde: s,
		First: func(c flow.Change[V]) A { return first(c.New.Value) },
		Add: func(a A, c flow.Change[V]) A {
			if c.Old.Valid {
				a = remove(a, c.Old.Value)
			}
			if c.New.Valid {
				a = add(a, c.New.Value)
			}
			return a
		},
		Starts: func(c flow.Change[V]) bool { return c.New.Valid },
	}
	if own != nil {
		f.Own = func(codec *flow.Codec[A], c flow.Change[V]) (_ flow.Change[V], err error) {
			if c.New.Valid {
				c.New.Value, err = own(codec, c.New.Value)
			}
			return c, err
		}
	}
	if s == nil || add == nil || remove == nil {
		f.Fault = errors.New("it needs a serde, a function to add a value and one to remove it")
	}
	return f
}

// changeSerde writes the old and the new value, each as an optional field.
type changeSerde[V any] struct{ values serde.Serde[V] }

func (s changeSerde[V]) Name() string { return operator.WrapperName("change", s.values) }

func (s changeSerde[V]) Shape() shape.Shape { return shape.Of(s.values) }

func (s changeSerde[V]) Append(ctx *serde.Context, dst []byte, c flow.Change[V]) ([]byte, error) {
	dst, err := operator.AppendOptional(ctx, dst, s.values, c.Old)
	if err != nil {
		return dst, err
	}
	return operator.AppendOptional(ctx, dst, s.values, c.New)
}

func (s changeSerde[V]) Decode(ctx *serde.Context, src []byte) (flow.Change[V], error) {
	f := operator.Fields{Rest: src}
	c := flow.Change[V]{Old: operator.ReadOptional(ctx, &f, s.values), New: operator.ReadOptional(ctx, &f, s.values)}
	return c, f.Err
}
