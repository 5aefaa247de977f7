package stat

import (
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/axiomhq/hyperloglog"
	"github.com/cespare/xxhash/v2"

	"github.com/kappa/kappa/internal/graph/flow"
	"github.com/kappa/kappa/internal/graph/storespec"
	"github.com/kappa/kappa/internal/operator"
	"github.com/kappa/kappa/internal/operator/aggregate"
	"github.com/kappa/kappa/internal/operator/numeric"
	"github.com/kappa/kappa/kstream"
	"github.com/kappa/kappa/serde"
)

// maxDistinct is the most values that [Distinct] keeps in a row, which is written whole at each commit that changes it.
const maxDistinct = 10_000

// Distinct counts the different values that of takes from a group's records, exactly. Values differ if their bytes do, and
// a null is not counted.
//
// It keeps them in the group's row, so it is for small sets: a record that brings a group its 10,001st is a bad record.
// kstream.CountDistinct has no such limit.
func Distinct[V, D any](members serde.Serde[D], of func(V) D) kstream.Stat[V, int64] {
	return counting("distinct", members, of, func(bytesOf bytesOf[V]) counter[V] { return &set[V]{of: bytesOf, members: map[string]struct{}{}} })
}

// ApproxDistinct estimates what [Distinct] counts, in at most 16 KB for any number of values. Up to 512 it is exact. Beyond that
// its standard error is 0.81%, so 99 estimates in 100 are within 2.1%. Its summary is a HyperLogLog.
func ApproxDistinct[V, D any](members serde.Serde[D], of func(V) D) kstream.Stat[V, int64] {
	return counting("approx-distinct", members, of, func(bytesOf bytesOf[V]) counter[V] { return &estimate[V]{of: bytesOf} })
}

type counter[V any] interface {
	aggregate.Summary[V]
	count() int64
}

// bytesOf appends the bytes of a record's member, unless that is a null.
type bytesOf[V any] func(dst []byte, v V) (_ []byte, ok bool)

func counting[V, D any](kind string, members serde.Serde[D], of func(V) D, empty func(bytesOf[V]) counter[V]) kstream.Stat[V, int64] {
	nulls, fault := operator.NullsOf(members), numeric.Missing(of)
	if members == nil {
		fault = errors.New("its serde is nil")
	}
	member := func(dst []byte, v V) ([]byte, bool) {
		d := of(v)
		if nulls.Is(d) {
			return dst, false
		}
		return encode(members, dst, d, true), true
	}
	return wrap(aggregate.Stat[V, int64]{
		Name: operator.WrapperName(kind, members), Results: serde.Int64(), Holds: []storespec.Named{members}, Fault: fault,
		New:    func() aggregate.Summary[V] { return empty(member) },
		Result: func(s aggregate.Summary[V]) (int64, error) { return s.(counter[V]).count(), nil },
	})
}

type set[V any] struct {
	of      bytesOf[V]
	members map[string]struct{}
	scratch []byte
}

func (s *set[V]) count() int64 { return int64(len(s.members)) }

func (s *set[V]) Add(v V, _ *flow.Meta) {
	var ok bool
	s.scratch, ok = s.of(s.scratch[:0], v)
	if _, known := s.members[string(s.scratch)]; ok && !known {
		s.members[string(s.scratch)] = struct{}{}
	}
}

func (s *set[V]) Merge(other aggregate.Summary[V]) { maps.Copy(s.members, other.(*set[V]).members) }

func (s *set[V]) Append(_ *serde.Context, dst []byte) ([]byte, error) {
	if len(s.members) > maxDistinct {
		return dst, fmt.Errorf("the group has over %d distinct values, which is too many for stat.Distinct; use kstream.CountDistinct or stat.ApproxDistinct", maxDistinct)
	}
	for _, member := range slices.Sorted(maps.Keys(s.members)) {
		dst = operator.AppendField(dst, member)
	}
	return dst, nil
}

func (s *set[V]) Parse(_ *serde.Context, src []byte) error {
	f := operator.Fields{Rest: src}
	for len(f.Rest) > 0 {
		s.members[string(f.Bytes())] = struct{}{}
	}
	return f.Err
}

// maxHashes is how many an estimate keeps before it takes registers. The sketch has a sparse form of its own, but when
// it leaves that depends on the order of its values, and so would the result.
const maxHashes = 512

// estimate has either sorted hashes or registers.
type estimate[V any] struct {
	of        bytesOf[V]
	hashes    []uint64
	registers *hyperloglog.Sketch
	// known is the registers' estimate, which takes long to work out, or 0.
	known   int64
	scratch []byte
}

func (s *estimate[V]) count() int64 {
	if s.registers != nil && s.known == 0 {
		s.known = max(int64(s.registers.Estimate()), maxHashes+1)
	}
	return s.known + int64(len(s.hashes))
}

func (s *estimate[V]) Add(v V, _ *flow.Meta) {
	var ok bool
	if s.scratch, ok = s.of(s.scratch[:0], v); ok {
		s.insert(xxhash.Sum64(s.scratch))
	}
}

func (s *estimate[V]) insert(hash uint64) {
	if s.registers != nil {
		s.registers.InsertHash(hash)
		s.known = 0
	} else if at, found := slices.BinarySearch(s.hashes, hash); !found {
		if s.hashes = slices.Insert(s.hashes, at, hash); len(s.hashes) > maxHashes {
			s.spread()
		}
	}
}

// spread moves the hashes into registers.
func (s *estimate[V]) spread() {
	if s.registers == nil {
		s.registers = hyperloglog.NewNoSparse()
	}
	for _, hash := range s.hashes {
		s.registers.InsertHash(hash)
	}
	s.hashes, s.known = nil, 0
}

func (s *estimate[V]) Merge(other aggregate.Summary[V]) {
	o := other.(*estimate[V])
	for _, hash := range o.hashes {
		s.insert(hash)
	}
	if o.registers != nil {
		s.spread()
		_ = s.registers.Merge(o.registers) // it fails only for sketches of different precision
	}
}

func (s *estimate[V]) Append(_ *serde.Context, dst []byte) ([]byte, error) {
	if dst = operator.AppendNumber(dst, s.count()); s.registers != nil {
		return s.registers.AppendBinary(dst)
	}
	for _, hash := range s.hashes {
		dst = binary.BigEndian.AppendUint64(dst, hash)
	}
	return dst, nil
}

func (s *estimate[V]) Parse(_ *serde.Context, src []byte) error {
	f := operator.Fields{Rest: src}
	switch count := f.Number(); {
	case count > maxHashes:
		s.known, s.registers = count, new(hyperloglog.Sketch)
		return s.registers.UnmarshalBinary(f.Rest)
	case int64(len(f.Rest)) != 8*count:
		return operator.ErrFields
	}
	for hash := range slices.Chunk(f.Rest, 8) {
		s.hashes = append(s.hashes, binary.BigEndian.Uint64(hash))
	}
	return f.Err
}
