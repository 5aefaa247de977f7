package store

import (
	"fmt"
	"iter"

	"github.com/kappa/kappa/internal/graph/flow"
	"github.com/kappa/kappa/internal/graph/rowkey"
	"github.com/kappa/kappa/internal/graph/storespec"
	"github.com/kappa/kappa/internal/operator"
	"github.com/kappa/kappa/internal/operator/custom"
	"github.com/kappa/kappa/internal/state"
	"github.com/kappa/kappa/processor"
	"github.com/kappa/kappa/serde"
)

// Map declares a store with a map for each key, from fields of type F to values. Each field is a row of its own, so
// changing one costs the same however large the map is. For a set, use serde.Unit for the values.
type Map[K, F, V any] struct {
	declaration[K, V]
	fields serde.Serde[F]
}

// NewMap declares a map store. Its name is durable.
func NewMap[K, F, V any](name string, keys serde.Serde[K], fields serde.Serde[F], values serde.Serde[V]) Map[K, F, V] {
	d := declare(name, "maps", rowkey.Members, keys, values)
	if fields == nil {
		d.spec.Faults = append(d.spec.Faults, fmt.Errorf("store %q lacks a serde for its fields", name))
	}
	d.spec.Holds = append(d.spec.Holds, fields)
	d.spec.Serdes = storespec.Names(d.spec.Holds...)
	return Map[K, F, V]{d, fields}
}

// ID implements [processor.Resource].
func (d Map[K, F, V]) ID() processor.ID { return d.id() }

// Open returns the task's part of the store. Call it in the processor's constructor.
func (d Map[K, F, V]) Open(ctx processor.Context) *Maps[K, F, V] {
	p := custom.Of(ctx)
	return &Maps[K, F, V]{p, openMembers(p, d.declaration, storespec.TagField), operator.CodecFor(p.Node, d.spec.Name, d.fields, true)}
}

// Maps is one task's part of a [Map] store.
type Maps[K, F, V any] struct {
	p       *custom.Processor
	entries *members[K, V]
	fields  *flow.Codec[F]
}

// find returns a field's row if it has one, and that row's key.
func (s *Maps[K, F, V]) find(key K, field F) (row *state.Row[V], rowKey []byte, err error) {
	if _, err := s.entries.encode(key); err != nil {
		return nil, nil, err
	}
	if rowKey, err = operator.AppendMember(s.fields, s.entries.prefix(), field); err != nil {
		return nil, nil, err
	}
	row, err = s.entries.rows.Find(rowKey)
	return row, rowKey, s.p.Check(err)
}

func (s *Maps[K, F, V]) resize(key K, by int64) error {
	e, err := s.entries.extentOf(s.p, key)
	if err == nil {
		s.entries.setExtent(s.p, extent{size: e.size + by})
	}
	return err
}

// Get returns the value of a field of the key's map, if it has one.
func (s *Maps[K, F, V]) Get(key K, field F) (value V, ok bool, err error) {
	row, _, err := s.find(key, field)
	if err != nil {
		return value, false, err
	}
	return s.entries.get(s.p, row, nil)
}

// Put sets a field of the key's map.
func (s *Maps[K, F, V]) Put(key K, field F, value V) error {
	row, rowKey, err := s.find(key, field)
	if err != nil {
		return err
	}
	if s.entries.values.IsNull(value) {
		return errNullMember
	}
	if err := s.entries.put(rowKey, s.p.Current.Time, value); err != nil || row != nil {
		return err
	}
	return s.resize(key, 1)
}

// Delete removes a field of the key's map, if it is there.
func (s *Maps[K, F, V]) Delete(key K, field F) error {
	row, _, err := s.find(key, field)
	if row == nil {
		return err
	}
	s.entries.rows.Delete(row.Key())
	return s.resize(key, -1)
}

// Len returns the number of fields in the key's map.
func (s *Maps[K, F, V]) Len(key K) (int, error) {
	e, err := s.entries.extentOf(s.p, key)
	return int(e.size), err
}

// Scan yields the fields of the key's map, in the order of their bytes.
func (s *Maps[K, F, V]) Scan(key K) iter.Seq2[F, V] {
	return func(yield func(F, V) bool) {
		s.entries.each(s.p, key, func(encoded string, v V) bool {
			field, err := s.fields.Decode([]byte(encoded))
			return s.p.Check(err) == nil && yield(field, v)
		})
	}
}
