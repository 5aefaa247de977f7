package store

import (
	"fmt"

	"github.com/kappa/kappa/internal/base/hidden"
	"github.com/kappa/kappa/internal/graph/flow"
	"github.com/kappa/kappa/internal/graph/rowkey"
	"github.com/kappa/kappa/internal/graph/storespec"
	"github.com/kappa/kappa/internal/operator/custom"
	"github.com/kappa/kappa/internal/state"
	"github.com/kappa/kappa/processor"
	"github.com/kappa/kappa/serde"
)

// declaration is what every kind of store declares.
type declaration[K, V any] struct {
	spec   *storespec.Spec
	keys   serde.Serde[K]
	values serde.Serde[V]
}

func declare[K, V any](name, kind string, layout rowkey.Layout, keys serde.Serde[K], values serde.Serde[V], faults ...error) declaration[K, V] {
	if keys == nil || values == nil {
		faults = append(faults, fmt.Errorf("store %q lacks a serde", name))
	}
	spec := &storespec.Spec{Name: name, Kind: kind, Serdes: storespec.Names(keys, values), Holds: []storespec.Named{keys, values}, Keys: keys, KeyLayout: layout, OwnKeys: true, Faults: faults}
	return declaration[K, V]{spec: spec, keys: keys, values: values}
}

// decode parses an entry's key and value outside any task.
func (d declaration[K, V]) decode(changelog string, key, value []byte) (K, V, error) {
	return storespec.DecodeRow(d.keys, d.values, changelog, key, value)
}

func (d declaration[K, V]) id() processor.ID {
	if d.spec == nil {
		return processor.ID{}
	}
	return hidden.In[processor.ID](any(d.spec))
}

// typed is a section of a store with the user's key and value types.
type typed[K, V any] struct {
	store   *state.Store
	keys    *flow.Codec[K]
	values  *flow.Codec[V]
	rows    *state.Section[V]
	key     []byte
	scratch []byte
}

// openShared returns the task's one instance of a store, made by create. It ends
// the task on an error, which the constructor's caller then notices.
func openShared[T any](p *custom.Processor, spec *storespec.Spec, create func(store *state.Store, changelog string) (T, error)) T {
	store, changelog := p.Store(spec)
	shared, err := flow.Shared(p.Node, spec, func() (T, error) { return create(store, changelog) })
	_ = p.Check(err)
	return shared
}

func (d declaration[K, V]) open(p *custom.Processor, store *state.Store, changelog, prefix string) (*typed[K, V], error) {
	t := &typed[K, V]{store: store, keys: flow.NewCodec(p.Node, d.keys, changelog, true), values: flow.NewCodec(p.Node, d.values, changelog, false)}
	var err error
	t.rows, err = state.NewSection(store, prefix, t.values)
	return t, err
}

// encode returns a key's bytes, valid until the next call.
func (t *typed[K, V]) encode(key K) (_ []byte, err error) {
	t.key, err = flow.AppendKey(t.keys, t.key[:0], key)
	return t.key, err
}

// put stores a private copy of value, or deletes the row for a null.
func (t *typed[K, V]) put(rowKey []byte, time int64, value V) (err error) {
	switch {
	case t.values.IsNull(value):
		t.rows.Delete(string(rowKey))
	case t.values.Fixed():
		t.rows.Put(rowKey, time, value)
		return t.store.CheckRoom()
	default:
		if t.scratch, err = t.values.Append(t.scratch[:0], value); err != nil {
			return fmt.Errorf("encoding the value: %w", err)
		}
		return t.rows.PutBytes(rowKey, time, t.scratch)
	}
	return nil
}

// get returns a copy of a row's value. row may be nil.
func (t *typed[K, V]) get(p *custom.Processor, row *state.Row[V], err error) (value V, ok bool, _ error) {
	if row == nil {
		return value, false, p.Check(err)
	}
	value, err = flow.Export(t.values, t.rows, row)
	return value, err == nil, p.Check(err)
}
