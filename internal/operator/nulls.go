package operator

import (
	"slices"

	"github.com/kappa/kappa/internal/base/shape"
	"github.com/kappa/kappa/serde"
)

// Nulls knows the value that a serde writes as a null, if it has one.
type Nulls[T any] struct{ Aware serde.NullAware[T] }

// NullsOf returns what a serde knows of nulls.
func NullsOf[T any](s serde.Serde[T]) Nulls[T] {
	aware, _ := s.(serde.NullAware[T])
	return Nulls[T]{aware}
}

// Is reports whether v is written as a null.
func (n Nulls[T]) Is(v T) bool { return n.Aware != nil && n.Aware.IsNull(v) }

// KeepingNulls returns a serde that has bytes for every value of s. A window cannot
// drop a null aggregate as a table does: a session still has its extent, and the result
// would depend on the order of arrival. Nor can a join drop a row that was mapped to a null.
func KeepingNulls[T any](s serde.Serde[T]) serde.Serde[T] {
	if aware, ok := s.(serde.NullAware[T]); ok {
		return flagged[T]{aware}
	}
	return s
}

// flagged writes a null as no bytes, and any other value after a byte of 1.
type flagged[T any] struct{ inner serde.NullAware[T] }

func (s flagged[T]) Name() string { return s.inner.Name() }

func (s flagged[T]) Shape() shape.Shape {
	all := slices.Clone(shape.Of(s.inner))
	for i := range all {
		all[i].Flagged = true
	}
	return all
}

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
		return s.inner.Null(), ErrFields
	}
	return s.inner.Decode(ctx, src[1:])
}
