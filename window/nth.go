package window

import (
	"encoding/binary"
	"fmt"

	"github.com/kappa/kappa/serde"
)

// Nth names one key's count window: the Index-th run of its records, from 0.
type Nth[K any] struct {
	Key   K
	Index int64
}

// NthSerde writes the inner key and then the index, big-endian. Such keys are
// partitioned by the inner key alone.
func NthSerde[K any](inner serde.Serde[K]) serde.Serde[Nth[K]] { return nthSerde[K]{inner} }

type nthSerde[K any] struct{ inner serde.Serde[K] }

const indexSize = 8

func (s nthSerde[K]) Name() string { return "nth(" + s.inner.Name() + ")" }

// Split returns the serde of the inner key, and how many bytes follow that key.
func (s nthSerde[K]) Split() (inner interface{ Name() string }, suffix int) {
	return s.inner, indexSize
}

// PartitionKey returns the part of an encoded key that picks its partition.
func (nthSerde[K]) PartitionKey(key []byte) []byte { return key[:len(key)-indexSize] }

func (s nthSerde[K]) Append(ctx *serde.Context, dst []byte, k Nth[K]) ([]byte, error) {
	dst, err := s.inner.Append(ctx, dst, k.Key)
	return binary.BigEndian.AppendUint64(dst, uint64(k.Index)), err
}

func (s nthSerde[K]) Decode(ctx *serde.Context, src []byte) (Nth[K], error) {
	n := len(src) - indexSize
	if n < 0 {
		return Nth[K]{}, fmt.Errorf("a count window's key has at least %d bytes, and this one has %d", indexSize, len(src))
	}
	key, err := s.inner.Decode(ctx, src[:n])
	return Nth[K]{Key: key, Index: int64(binary.BigEndian.Uint64(src[n:]))}, err
}
