package store

import (
	"encoding/binary"
	"iter"

	"github.com/kappa/kappa/internal/graph/rowkey"
	"github.com/kappa/kappa/internal/graph/storespec"
	"github.com/kappa/kappa/internal/operator/custom"
	"github.com/kappa/kappa/processor"
	"github.com/kappa/kappa/serde"
)

// List declares a store with a list of values for each key. Each value is a row of its own, so adding one
// costs the same however long the list is.
type List[K, V any] struct{ declaration[K, V] }

// NewList declares a list store. Its name is durable.
func NewList[K, V any](name string, keys serde.Serde[K], values serde.Serde[V]) List[K, V] {
	return List[K, V]{declare(name, "lists", rowkey.Members, keys, values)}
}

// ID implements [processor.Resource].
func (d List[K, V]) ID() processor.ID { return d.id() }

// Open returns the task's part of the store. Call it in the processor's constructor.
func (d List[K, V]) Open(ctx processor.Context) *Lists[K, V] {
	p := custom.Of(ctx)
	return &Lists[K, V]{p, openMembers(p, d.declaration, storespec.TagItem)}
}

// Lists is one task's part of a [List] store.
type Lists[K, V any] struct {
	p     *custom.Processor
	items *members[K, V]
}

func itemKey(prefix []byte, index int64) []byte {
	return binary.BigEndian.AppendUint64(prefix, uint64(index))
}

// Append adds a value to the end of the key's list.
func (s *Lists[K, V]) Append(key K, value V) error {
	e, err := s.items.extentOf(s.p, key)
	if err != nil {
		return err
	}
	if s.items.values.IsNull(value) {
		return errNullMember
	}
	if err := s.items.put(itemKey(s.items.prefix(), e.first+e.size), s.p.Current.Time, value); err != nil {
		return err
	}
	s.items.setExtent(s.p, extent{e.first, e.size + 1})
	return nil
}

// Len returns the length of the key's list.
func (s *Lists[K, V]) Len(key K) (int, error) {
	e, err := s.items.extentOf(s.p, key)
	return int(e.size), err
}

// Scan yields the key's values, oldest first.
func (s *Lists[K, V]) Scan(key K) iter.Seq[V] {
	return func(yield func(V) bool) {
		s.items.each(s.p, key, func(_ string, v V) bool { return yield(v) })
	}
}

// Trim removes all but the last n values of the key's list. With 0, nothing of the key is left.
func (s *Lists[K, V]) Trim(key K, n int) error {
	e, err := s.items.extentOf(s.p, key)
	if n = max(n, 0); err != nil || e.size <= int64(n) {
		return err
	}
	for ; e.size > int64(n); e = (extent{e.first + 1, e.size - 1}) {
		s.items.rows.Delete(string(itemKey(s.items.prefix(), e.first)))
	}
	s.items.setExtent(s.p, e)
	return nil
}
