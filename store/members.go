package store

import (
	"errors"

	"github.com/kappa/kappa/internal/graph/storespec"
	"github.com/kappa/kappa/internal/operator"
	"github.com/kappa/kappa/internal/operator/custom"
	"github.com/kappa/kappa/internal/state"
	"github.com/kappa/kappa/serde"
)

// members is the rows behind lists and maps: one for each member, and one for the extent of each key that has any.
type members[K, V any] struct {
	*typed[K, V]
	tag     string
	extents *state.Section[extent]
	rowKey  []byte
}

// extent is a key's number of members. A list's have the indexes from first on.
type extent struct{ first, size int64 }

type extentCodec struct{}

func (extentCodec) Append(dst []byte, e extent) ([]byte, error) {
	return operator.AppendNumber(operator.AppendNumber(dst, e.first), e.size), nil
}

func (extentCodec) Decode(src []byte) (extent, error) {
	f := operator.Fields{Rest: src}
	e := extent{f.Number(), f.Number()}
	return e, f.Err
}

func openMembers[K, V any](p *custom.Processor, d declaration[K, V], tag string) *members[K, V] {
	return openShared(p, d.spec, func(store *state.Store, changelog string) (m *members[K, V], err error) {
		m = &members[K, V]{tag: tag}
		if m.extents, err = state.NewSection(store, storespec.TagExtent, extentCodec{}); err == nil {
			m.typed, err = d.open(p, store, changelog, tag)
		}
		return m, err
	})
}

// prefix begins the row key of a member of the key last encoded. It is valid until the next call.
func (m *members[K, V]) prefix() []byte {
	m.rowKey = state.AppendSized(append(m.rowKey[:0], m.tag...), m.key)
	return m.rowKey
}

func (m *members[K, V]) extentKey() []byte {
	m.rowKey = append(append(m.rowKey[:0], storespec.TagExtent...), m.key...)
	return m.rowKey
}

// extentOf encodes a key, and returns its extent.
func (m *members[K, V]) extentOf(p *custom.Processor, key K) (extent, error) {
	if _, err := m.encode(key); err != nil {
		return extent{}, err
	}
	e, _, err := operator.LookUp(m.extents, m.extentKey())
	return e.Value, p.Check(err)
}

// setExtent is for the key last encoded.
func (m *members[K, V]) setExtent(p *custom.Processor, e extent) {
	operator.Replace(m.extents, m.extentKey(), p.Current.Time, serde.Optional[extent]{Value: e, Valid: e.size > 0})
}

// each yields a key's members in order, with the part of their rows' keys that tells them apart.
func (m *members[K, V]) each(p *custom.Processor, key K, yield func(string, V) bool) {
	e, err := m.extentOf(p, key)
	if p.Check(err) != nil || e.size == 0 {
		return
	}
	prefix := string(m.prefix())
	from := prefix
	if m.tag == storespec.TagItem {
		from = string(itemKey([]byte(prefix), e.first))
	}
	for row, err := range m.rows.Scan(from, state.After(prefix), false) {
		if value, ok, _ := m.get(p, row, err); !ok || !yield(row.Key()[len(prefix):], value) {
			return
		}
	}
}

var errNullMember = errors.New("a list or a map cannot hold a null")
