package op

import (
	"github.com/kappa/kappa/serde"
)

// nulls knows the value that a serde writes as a null, if it has one.
type nulls[T any] struct{ aware serde.NullAware[T] }

func nullsOf[T any](s serde.Serde[T]) nulls[T] {
	aware, _ := s.(serde.NullAware[T])
	return nulls[T]{aware}
}

func (n nulls[T]) is(v T) bool { return n.aware != nil && n.aware.IsNull(v) }

// keepingNulls returns a serde that has bytes for every value of s. A window cannot
// drop a null aggregate as a table does: a session still has its extent, and the result
// would depend on the order of arrival. Nor can a join drop a row that was mapped to a null.
func keepingNulls[T any](s serde.Serde[T]) serde.Serde[T] {
	if aware, ok := s.(serde.NullAware[T]); ok {
		return flagged[T]{aware}
	}
	return s
}

// flagged writes a null as no bytes, and any other value after a byte of 1.
type flagged[T any] struct{ inner serde.NullAware[T] }

func (s flagged[T]) Name() string { return s.inner.Name() }

func (s flagged[T]) Append(ctx *serde.Context, dst []byte, v T) ([]byte, error) {
	if s.inner.IsNull(v) {
		return dst, nil
	}
	return s.inner.Append(ctx, append(dst, 1), v)
}

func (s flagged[T]) Decode(ctx *serde.Context, src []byte) (T, error) {
	switch {
	case len(src) == 0:
		return s.inner.Null(), nil
	case src[0] != 1:
		return s.inner.Null(), errFields
	}
	return s.inner.Decode(ctx, src[1:])
}
