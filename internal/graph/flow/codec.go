package flow

import (
	"errors"
	"reflect"
	"time"

	"github.com/kappa/kappa/internal/base/usercode"
	"github.com/kappa/kappa/internal/graph/storespec"
	"github.com/kappa/kappa/serde"
)

// Codec is a user's serde, bound to one topic within one node. It turns panics
// into errors, and waits out a serde that asks to be tried again.
type Codec[T any] struct {
	// Context is passed to the serde. Its owner sets the headers.
	Context serde.Context

	serde   serde.Serde[T]
	nulls   serde.NullAware[T]
	node    *Node
	flat    bool
	fixed   bool
	plain   bool
	scratch []byte
	order   *storespec.KeyOrder
}

// NewCodec binds s to a node and an internal topic, or to no topic for copies.
func NewCodec[T any](n *Node, s serde.Serde[T], topic string, isKey bool) *Codec[T] {
	nulls, _ := s.(serde.NullAware[T])
	return &Codec[T]{
		Context: serde.Context{Topic: topic, Internal: topic != "", IsKey: isKey},
		serde:   s, nulls: nulls, node: n,
		plain: any(s) == serde.String() || any(s) == serde.Bytes() || any(s) == serde.Unit(),
		flat:  Flat[T](), fixed: isFlat(reflect.TypeFor[T](), false),
	}
}

// Aim binds the codec to another topic, which may be the user's.
func (c *Codec[T]) Aim(topic string, internal bool) *Codec[T] {
	c.Context.Topic, c.Context.Internal = topic, internal
	return c
}

// Plain reports that the serde takes any value and any bytes, and has no effects.
func (c *Codec[T]) Plain() bool { return c.plain }

// Canonical reports that keys which decode equal have equal bytes, whoever wrote them.
func (c *Codec[T]) Canonical() bool { return storespec.Canonical(c.serde) }

// IsNull reports whether v is written as a null.
func (c *Codec[T]) IsNull(v T) bool { return c.nulls != nil && c.nulls.IsNull(v) }

// Null returns the value that a null is read as, if the serde has one.
func (c *Codec[T]) Null() (v T, ok bool) {
	if c.nulls == nil {
		return v, false
	}
	return c.nulls.Null(), true
}

// Append appends v's encoding to dst.
func (c *Codec[T]) Append(dst []byte, v T) ([]byte, error) {
	if c.plain {
		return c.serde.Append(&c.Context, dst, v)
	}
	for attempt := 0; ; attempt++ {
		out, err := c.append(dst, v)
		if err == nil {
			return out, nil
		}
		if err = Retry(c.node, attempt, err); err != nil {
			return dst, err
		}
	}
}

// Bytes returns v's encoding in memory of its own, or nil for a null.
func (c *Codec[T]) Bytes(v T, null bool) ([]byte, error) {
	if null || c.IsNull(v) {
		return nil, nil
	}
	return c.Append([]byte{}, v)
}

// Decode parses src.
func (c *Codec[T]) Decode(src []byte) (T, error) {
	if c.plain {
		return c.serde.Decode(&c.Context, src)
	}
	for attempt := 0; ; attempt++ {
		v, err := c.decode(src)
		if err == nil {
			return v, nil
		}
		if err = Retry(c.node, attempt, err); err != nil {
			return v, err
		}
	}
}

func (c *Codec[T]) append(dst []byte, v T) (_ []byte, err error) {
	defer usercode.Recover(&err)
	return c.serde.Append(&c.Context, dst, v)
}

func (c *Codec[T]) decode(src []byte) (_ T, err error) {
	defer usercode.Recover(&err)
	return c.serde.Decode(&c.Context, src)
}

// Fixed reports whether a T refers to nothing, not even a string's bytes, so that
// it can be kept as it is and cannot be too large.
func (c *Codec[T]) Fixed() bool { return c.fixed }

// Copy returns a value that shares no changeable memory with v.
func (c *Codec[T]) Copy(v T) (T, error) {
	if c.flat || c.IsNull(v) {
		return v, nil
	}
	b, err := c.Append(c.scratch[:0], v)
	if err != nil {
		return v, err
	}
	c.scratch = b
	return c.Decode(b)
}

// Retry returns nil, after a pause, if cause asks for another attempt.
func Retry(n *Node, attempt int, cause error) error {
	if !errors.Is(cause, serde.ErrTryAgain) {
		return cause
	}
	return n.Task.Wait(n.Name, attempt, cause)
}

// Flat reports whether assigning a T copies all that could be changed in it.
func Flat[T any]() bool { return isFlat(reflect.TypeFor[T](), true) }

// isFlat reports whether assigning a t copies all that could be changed in it.
func isFlat(t reflect.Type, allowStrings bool) bool {
	switch t.Kind() {
	case reflect.String:
		return allowStrings
	case reflect.Pointer, reflect.UnsafePointer, reflect.Map, reflect.Slice, reflect.Interface, reflect.Chan, reflect.Func:
		return false
	case reflect.Array:
		return isFlat(t.Elem(), allowStrings)
	case reflect.Struct:
		// A time points only to its location, which never changes.
		if t == reflect.TypeFor[time.Time]() {
			return true
		}
		for field := range t.Fields() {
			if !isFlat(field.Type, allowStrings) {
				return false
			}
		}
		return true
	default:
		return true
	}
}

// Order returns that of the keys that the codec writes.
func (c *Codec[T]) Order() storespec.KeyOrder {
	if c.order == nil {
		c.order = new(storespec.OrderOf(c.serde, reflect.TypeFor[T]()))
	}
	return *c.order
}
