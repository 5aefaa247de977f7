package window

import (
	"encoding/binary"
	"errors"
	"fmt"
	"time"

	"github.com/kappa/kappa/internal/base/span"
	"github.com/kappa/kappa/serde"
)

// Key names one key's window. Its times are in UTC, so keys can be compared
// with ==.
type Key[K any] struct {
	Key K
	// Start is the window's first instant. End is exclusive for tumbling,
	// hopping and day windows, and inclusive for sliding windows and sessions.
	Start, End time.Time
}

// KeySerde writes the keys of spec's windows as Kafka Streams does: the inner
// key and the start, or for sessions the inner key, the end and the start. Such
// keys are partitioned by the inner key alone.
func KeySerde[K any](spec Spec, inner serde.Serde[K]) serde.Serde[Key[K]] {
	return &keySerde[K]{spec: spec.inner(), inner: inner}
}

type keySerde[K any] struct {
	spec  span.Spec
	inner serde.Serde[K]
}

func (s *keySerde[K]) Name() string {
	spec := s.spec
	spec.Grace = 0
	return fmt.Sprintf("window(%s; %s)", &spec, s.inner.Name())
}

// Inner returns the serde of the inner key.
func (s *keySerde[K]) Inner() serde.Serde[K] { return s.inner }

// Split returns that serde without its type, and how many bytes follow its key.
func (s *keySerde[K]) Split() (inner interface{ Name() string }, suffix int) {
	return s.inner, s.suffix()
}

// WindowLength returns the length that a decoded key's window has, or -1 if the key holds both its ends.
func (s *keySerde[K]) WindowLength() int64 {
	if s.spec.Kind == span.Session || s.spec.Kind == 0 || s.spec.Fault != nil {
		return -1
	}
	first := s.spec.From(0)
	return s.spec.End(first.Last) - first.First
}

func (s *keySerde[K]) suffix() int {
	if s.spec.Kind == span.Session {
		return 16
	}
	return 8
}

// PartitionKey returns the part of an encoded key that picks its partition.
func (s *keySerde[K]) PartitionKey(key []byte) []byte { return key[:len(key)-s.suffix()] }

func (s *keySerde[K]) Append(ctx *serde.Context, dst []byte, k Key[K]) ([]byte, error) {
	dst, err := s.inner.Append(ctx, dst, k.Key)
	if err != nil {
		return dst, err
	}
	if s.spec.Kind == span.Session {
		dst = binary.BigEndian.AppendUint64(dst, uint64(k.End.UnixMilli()))
	}
	return binary.BigEndian.AppendUint64(dst, uint64(k.Start.UnixMilli())), nil
}

func (s *keySerde[K]) Decode(ctx *serde.Context, src []byte) (Key[K], error) {
	if s.spec.Kind == 0 || s.spec.Fault != nil {
		return Key[K]{}, errors.Join(errors.New("the key serde's window.Spec is not valid"), s.spec.Fault)
	}
	n := len(src) - s.suffix()
	if n < 0 {
		return Key[K]{}, fmt.Errorf("a key of %s has at least %d bytes, and this one has %d", &s.spec, s.suffix(), len(src))
	}
	start := int64(binary.BigEndian.Uint64(src[len(src)-8:]))
	var end int64
	if s.spec.Kind == span.Session {
		end = int64(binary.BigEndian.Uint64(src[n:]))
	} else {
		end = s.spec.End(s.spec.From(start).Last)
	}
	key, err := s.inner.Decode(ctx, src[:n])
	return Key[K]{Key: key, Start: time.UnixMilli(start).UTC(), End: time.UnixMilli(end).UTC()}, err
}
