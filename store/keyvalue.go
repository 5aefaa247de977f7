package store

import (
	"iter"

	"github.com/kappa/kappa/internal/core"
	"github.com/kappa/kappa/internal/state"
	"github.com/kappa/kappa/processor"
	"github.com/kappa/kappa/serde"
)

// KeyValue declares a store with one value for each key. Its changelog holds the
// keys' and values' own bytes, so any consumer can read it.
type KeyValue[K, V any] struct{ declaration[K, V] }

// NewKeyValue declares a key-value store. Its name is durable.
func NewKeyValue[K, V any](name string, keys serde.Serde[K], values serde.Serde[V]) KeyValue[K, V] {
	d := declare(name, "key-value", keys, values)
	d.spec.Rows = &core.RowFormat[K, V]{Decode: d.decode}
	return KeyValue[K, V]{d}
}

// ID implements [Store].
func (d KeyValue[K, V]) ID() ID { return ID(core.Hide(d.spec)) }

// Open returns the task's part of the store. Call it in the processor's
// constructor.
func (d KeyValue[K, V]) Open(ctx processor.Context) *KeyValues[K, V] {
	p := processorOf(ctx)
	return &KeyValues[K, V]{p: p, typed: openShared(p, d.spec, func(store *state.Store, changelog string) (*typed[K, V], error) {
		return d.open(p, store, changelog, "")
	})}
}

// KeyValues is one task's part of a [KeyValue] store.
type KeyValues[K, V any] struct {
	p     *core.Processor
	typed *typed[K, V]
}

// Get returns the key's value, if it has one.
func (s *KeyValues[K, V]) Get(key K) (value V, ok bool, err error) {
	rowKey, err := s.typed.encode(key)
	if err != nil {
		return value, false, err
	}
	row, err := s.typed.rows.Find(rowKey)
	return s.typed.get(s.p, row, err)
}

// Put sets the key's value. The null of a serde.Nullable deletes the key.
func (s *KeyValues[K, V]) Put(key K, value V) error {
	rowKey, err := s.typed.encode(key)
	if err != nil {
		return err
	}
	return s.typed.put(rowKey, s.p.Current.Time, value)
}

// Delete removes the key, if it is there.
func (s *KeyValues[K, V]) Delete(key K) error {
	rowKey, err := s.typed.encode(key)
	if err == nil {
		s.typed.rows.Delete(string(rowKey))
	}
	return err
}

// Scan yields the entries in a range of keys.
func (s *KeyValues[K, V]) Scan(r Range[K]) iter.Seq2[K, V] {
	return func(yield func(K, V) bool) {
		from, to, empty, err := r.bounds(s.typed.keys)
		if s.p.Check(err) != nil || empty {
			return
		}
		for row, err := range s.typed.rows.Scan(from, to, r.reverse) {
			value, ok, _ := s.typed.get(s.p, row, err)
			if !ok {
				return
			}
			key, err := s.typed.keys.Decode([]byte(row.Key()))
			if s.p.Check(err) != nil || !yield(key, value) {
				return
			}
		}
	}
}
