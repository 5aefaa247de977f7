package operator

import (
	"bytes"
	"encoding/binary"
	"fmt"

	"github.com/kappa/kappa/internal/graph/flow"
	"github.com/kappa/kappa/internal/state"
	"github.com/kappa/kappa/serde"
)

// Held is a record that an operator keeps for later. Its time is its row's, and its key
// and source are in the row's key. It is stored as fields: flags (1 no key, 2 matched), the
// two origins, the value, and each header's key and value.
type Held[V any] struct {
	Value             V
	origin, logOrigin int64
	headers           []serde.Header
	nullKey, Matched  bool
}

// Hold returns a record as it is kept in a store.
func Hold[V any](v V, m *flow.Meta) Held[V] {
	return Held[V]{Value: v, origin: m.Origin, logOrigin: m.LogOrigin, headers: m.Headers, nullKey: m.NullKey}
}

// Meta is the inverse of hold. source starts with what appendSource wrote.
func (h *Held[V]) Meta(time int64, source string) flow.Meta {
	b := []byte(source[:SourceSize])
	return flow.Meta{
		Time: time, Origin: h.origin, LogOrigin: h.logOrigin, Headers: h.headers, NullKey: h.nullKey,
		Source: flow.Position{Topic: binary.BigEndian.Uint32(b), Partition: int32(binary.BigEndian.Uint32(b[4:])), Offset: int64(binary.BigEndian.Uint64(b[8:]))},
	}
}

// EncodeStored is the flow.Encode of a record out of a store.
func EncodeStored[K, V any](keys *flow.Codec[K], values *flow.Codec[V], k K, v V, m *flow.Meta) (key, value []byte, err error) {
	if key, err = keys.Bytes(k, m.NullKey); err == nil {
		value, err = values.Bytes(v, false)
	}
	return key, value, err
}

const (
	// SourceSize is the bytes that [AppendSource] appends.
	SourceSize = 16
	// SerialSize is those of the number that ends a row's key, and tells apart records alike in all else.
	SerialSize = 4
)

// AppendSource appends bytes that sort as positions do.
func AppendSource(dst []byte, p flow.Position) []byte {
	dst = binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(dst, p.Topic), uint32(p.Partition))
	return binary.BigEndian.AppendUint64(dst, uint64(p.Offset))
}

// Holder puts records into a section, and is its codec.
type Holder[V any] struct {
	Values *flow.Codec[V]
	Rows   *state.Section[Held[V]]
	// last is the key of the row that was added last.
	last, Scratch []byte
}

// Encode leaves the record's bytes in scratch.
func (h *Holder[V]) Encode(r Held[V]) (err error) {
	if h.Scratch, err = h.Append(h.Scratch[:0], r); err != nil {
		return fmt.Errorf("encoding the value: %w", err)
	}
	return nil
}

// AddEncoded stores a record under its stem and a serial number, and returns that key.
func (h *Holder[V]) AddEncoded(n *flow.Node, stem, value []byte, m *flow.Meta) (key []byte, err error) {
	var serial uint32
	if len(h.last) == len(stem)+SerialSize && bytes.HasPrefix(h.last, stem) {
		serial = binary.BigEndian.Uint32(h.last[len(stem):])
	}
	for taken := true; taken; serial++ {
		h.last = binary.BigEndian.AppendUint32(append(h.last[:0], stem...), serial)
		row, err := h.Rows.Find(h.last)
		if err != nil {
			return nil, n.Fail(m, err)
		}
		taken = row != nil
	}
	if err := h.Rows.PutBytes(h.last, m.Time, value); err != nil {
		return nil, n.Reject(m, err)
	}
	return h.last, nil
}

// Append implements state.Codec.
func (h *Holder[V]) Append(dst []byte, r Held[V]) ([]byte, error) {
	var flags int64
	if r.nullKey {
		flags |= 1
	}
	if r.Matched {
		flags |= 2
	}
	dst, err := AppendValue(AppendNumber(AppendNumber(AppendNumber(dst, flags), r.origin), r.origin-r.logOrigin), h.Values, r.Value, true)
	return AppendHeaders(dst, r.headers), err
}

// Decode implements state.Codec.
func (h *Holder[V]) Decode(src []byte) (r Held[V], _ error) {
	f := Fields{Rest: src}
	flags := f.Number()
	r.nullKey, r.Matched, r.origin = flags&1 != 0, flags&2 != 0, f.Number()
	r.logOrigin = r.origin - f.Number()
	r.Value, _ = ReadValue(&f, h.Values)
	r.headers = f.Headers()
	return r, f.Err
}
