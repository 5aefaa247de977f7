package op

import (
	"github.com/kappa/kappa/serde"
)

// An optional field is a number, 0 if the value is absent and 1 if it is there, and in
// that case a field with its bytes, or a null field for the null of its serde.

func appendOptional[V any](ctx *serde.Context, dst []byte, values serde.Serde[V], v serde.Optional[V]) ([]byte, error) {
	if !v.Valid {
		return append(dst, 0), nil
	}
	if nulls, ok := values.(serde.NullAware[V]); ok && nulls.IsNull(v.Value) {
		return append(dst, 1, 0), nil
	}
	dst = append(dst, 1)
	out, err := values.Append(ctx, dst, v.Value)
	if err != nil {
		return dst, err
	}
	return closeField(out, len(dst)), nil
}

func readOptional[V any](ctx *serde.Context, f *fields, values serde.Serde[V]) (v serde.Optional[V]) {
	if f.number() == 0 {
		return v
	}
	b := f.bytes()
	nulls, nullable := values.(serde.NullAware[V])
	switch {
	case b == nil && nullable:
		return serde.Some(nulls.Null())
	case b == nil:
		f.fail(errFields)
		return v
	}
	value, err := values.Decode(ctx, b)
	if err != nil {
		f.fail(err)
	}
	return serde.Some(value)
}

// optionalSerde writes one optional field.
type optionalSerde[V any] struct{ values serde.Serde[V] }

func (s optionalSerde[V]) Name() string { return wrapperName("optional", s.values) }

func (s optionalSerde[V]) Append(ctx *serde.Context, dst []byte, v serde.Optional[V]) ([]byte, error) {
	return appendOptional(ctx, dst, s.values, v)
}

func (s optionalSerde[V]) Decode(ctx *serde.Context, src []byte) (serde.Optional[V], error) {
	f := fields{rest: src}
	v := readOptional(ctx, &f, s.values)
	return v, f.err
}
