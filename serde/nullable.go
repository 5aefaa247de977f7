package serde

import (
	"errors"

	"github.com/kappa/kappa/internal/base/shape"
)

// Optional is a value that may be absent: a null in a topic, or the missing
// side of a change or a join.
type Optional[T any] struct {
	Value T
	// Valid is false when the value is absent.
	Valid bool
}

// Some returns a present Optional.
func Some[T any](v T) Optional[T] { return Optional[T]{Value: v, Valid: true} }

// NullAware is a [Serde] whose type has a value that stands for Kafka's null.
// kappa never passes that value to Append, nor a null to Decode.
type NullAware[T any] interface {
	Serde[T]
	// Null returns the value that a null is read as.
	Null() T
	// IsNull reports whether v is written as a null.
	IsNull(v T) bool
}

// Nullable lets nulls through as absent values. With any other serde, a stream
// skips and counts a record whose value is null.
func Nullable[T any](inner Serde[T]) Serde[Optional[T]] { return nullable[T]{inner} }

type nullable[T any] struct{ inner Serde[T] }

func (n nullable[T]) Name() string            { return n.inner.Name() }
func (nullable[T]) Null() Optional[T]         { return Optional[T]{} }
func (nullable[T]) IsNull(v Optional[T]) bool { return !v.Valid }

func (n nullable[T]) Shape() shape.Shape { return shape.Of(n.inner) }

func (n nullable[T]) Intake() func(*Context, []byte) ([]byte, error) { return intakeOf(n.inner) }

// intakeOf returns the function with which a serde has each record prepared as it is read from a user's topic, if it has one.
func intakeOf(s any) func(*Context, []byte) ([]byte, error) {
	if s, ok := s.(interface {
		Intake() func(*Context, []byte) ([]byte, error)
	}); ok {
		return s.Intake()
	}
	return nil
}

func (n nullable[T]) SortsAsValues() bool {
	sorted, ok := n.inner.(Sorted)
	return ok && sorted.SortsAsValues()
}

func (n nullable[T]) Append(ctx *Context, dst []byte, v Optional[T]) ([]byte, error) {
	if !v.Valid {
		return dst, errors.New("an absent value has no bytes: it can be a record's whole key or value, but not a part of one")
	}
	return n.inner.Append(ctx, dst, v.Value)
}

func (n nullable[T]) Decode(ctx *Context, src []byte) (Optional[T], error) {
	v, err := n.inner.Decode(ctx, src)
	return Optional[T]{Value: v, Valid: err == nil}, err
}
