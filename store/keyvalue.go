package store

import (
	"iter"
	"slices"
	"time"

	"github.com/kappa/kappa/internal/base/eventtime"
	"github.com/kappa/kappa/internal/base/span"
	"github.com/kappa/kappa/internal/graph/rowkey"
	"github.com/kappa/kappa/internal/graph/storespec"
	"github.com/kappa/kappa/internal/operator/custom"
	"github.com/kappa/kappa/internal/state"
	"github.com/kappa/kappa/processor"
	"github.com/kappa/kappa/serde"
)

// KeyValue declares a store with one value for each key. Its changelog holds the
// keys' and values' own bytes, so any consumer can read it.
type KeyValue[K, V any] struct {
	declaration[K, V]
	ttl int64
}

// NewKeyValue declares a key-value store. Its name is durable.
func NewKeyValue[K, V any](name string, keys serde.Serde[K], values serde.Serde[V]) KeyValue[K, V] {
	d := declare(name, storespec.KeyValueKind, rowkey.Plain, keys, values)
	d.spec.Entries = storespec.NewEntries(storespec.KeyValues, keys, values)
	d.spec.Rows = &storespec.RowFormat[K, V]{Decode: d.decode}
	return KeyValue[K, V]{declaration: d}
}

// WithTTL declares a store like d whose entries are gone once event time has passed their
// last Put by ttl. They are then deleted from the changelog too. A second store, named
// after this one with "-expiry", indexes them. So a store that has been deployed can
// neither gain nor lose a time to live, unless it gets a new name.
func (d KeyValue[K, V]) WithTTL(ttl time.Duration) KeyValue[K, V] {
	spec := *d.spec
	var err error
	d.ttl, err = span.Millis("the time to live of store "+spec.Name, ttl, time.Millisecond)
	spec.Faults, spec.Mode, spec.Lifetime = append(slices.Clip(spec.Faults), err), "with a time to live", d.ttl
	spec.Index = &storespec.Spec{Name: spec.Name + "-expiry", Kind: storespec.ExpiryKind, Keys: spec.Keys, KeyLayout: rowkey.Tagged, OwnKeys: true}
	d.spec = &spec
	return d
}

// ID implements [processor.Resource].
func (d KeyValue[K, V]) ID() processor.ID { return d.id() }

// Open returns the task's part of the store. Call it in the processor's
// constructor.
func (d KeyValue[K, V]) Open(ctx processor.Context) *KeyValues[K, V] {
	p := custom.Of(ctx)
	s := &KeyValues[K, V]{p: p, typed: openShared(p, d.spec, func(store *state.Store, changelog string) (*typed[K, V], error) {
		return d.open(p, store, changelog, "")
	})}
	if d.spec.Index != nil {
		s.expiry = openShared(p, d.spec.Index, func(store *state.Store, _ string) (*expiry, error) {
			return newExpiry(store, d.ttl, s.expire)
		})
		s.expiry.join(p)
	}
	return s
}

// KeyValues is one task's part of a [KeyValue] store.
type KeyValues[K, V any] struct {
	p     *custom.Processor
	typed *typed[K, V]
	// expiry is nil without a time to live. It has each key once, at the time of some
	// Put, so that putting a key again costs nothing there.
	expiry *expiry
}

func (s *KeyValues[K, V]) gone(row *state.Row[V]) bool {
	return s.expiry != nil && row != nil && s.expiry.gone(s.p, row.Time)
}

// expire removes a key that was last put at time, or else indexes it anew.
func (s *KeyValues[K, V]) expire(time int64, key string) error {
	row, err := s.typed.rows.Find([]byte(key))
	switch {
	case row == nil:
	case row.Time > time:
		s.expiry.add(row.Time, []byte(key))
	default:
		s.typed.rows.Delete(key)
	}
	return err
}

// Get returns the key's value, if it has one.
func (s *KeyValues[K, V]) Get(key K) (value V, ok bool, err error) {
	rowKey, err := s.typed.encode(key)
	if err != nil {
		return value, false, err
	}
	row, err := s.typed.rows.Find(rowKey)
	if s.gone(row) {
		row = nil
	}
	return s.typed.get(s.p, row, err)
}

// Put sets the key's value. The null of a serde.Nullable deletes the key.
func (s *KeyValues[K, V]) Put(key K, value V) error {
	rowKey, err := s.typed.encode(key)
	if err != nil {
		return err
	}
	if s.expiry == nil {
		return s.typed.put(rowKey, s.p.Current.Time, value)
	}
	old, err := s.typed.rows.Find(rowKey)
	if err != nil {
		return s.p.Check(err)
	}
	at := min(s.p.Now(), eventtime.Max)
	if old != nil {
		return s.typed.put(rowKey, max(at, old.Time), value)
	}
	if err = s.typed.put(rowKey, at, value); err == nil {
		s.expiry.add(at, rowKey)
	}
	return err
}

// Update has change alter the key's value in place, and deletes the key unless that returns true. If the key has
// no value, change gets V's zero and false.
//
// Get and Put copy a value through its serde. Update leaves it decoded, and it is encoded once for each commit. So
// change must not keep the pointer, nor put memory into the value that something else goes on to alter.
func (s *KeyValues[K, V]) Update(key K, change func(value *V, found bool) (keep bool)) error {
	rowKey, err := s.typed.encode(key)
	if err != nil {
		return err
	}
	rows := s.typed.rows
	row, err := rows.Edit(rowKey)
	if err != nil {
		return s.p.Check(err)
	}
	indexed := row.Live()
	found := indexed && !s.gone(row)
	if !found {
		row.Value = *new(V)
	}
	if !change(&row.Value, found) || s.typed.values.IsNull(row.Value) {
		rows.Delete(row.Key())
		return nil
	}
	switch at := min(s.p.Now(), eventtime.Max); {
	case s.expiry == nil:
		row.Time = s.p.Current.Time
	case indexed:
		row.Time = max(row.Time, at)
	default:
		row.Time = at
		s.expiry.add(at, []byte(row.Key()))
	}
	rows.Changed(row)
	return nil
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
		stretches, err := r.inner().Stretches(s.typed.keys)
		if s.p.Check(err) != nil {
			return
		}
		for _, stretch := range stretches {
			for row, err := range s.typed.rows.Scan(string(stretch.From), string(stretch.To), r.inner().Reverse) {
				if s.gone(row) {
					continue
				}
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
}
