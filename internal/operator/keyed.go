package operator

import (
	"errors"
	"fmt"

	"github.com/kappa/kappa/internal/base/usercode"
	"github.com/kappa/kappa/internal/graph/flow"
	"github.com/kappa/kappa/internal/state"
	"github.com/kappa/kappa/internal/state/backend"
	"github.com/kappa/kappa/serde"
)

// Keyed is what every operator needs that keeps state by key.
type Keyed[K any] struct {
	Node      *flow.Node
	Store     *state.Store
	Changelog string
	Keys      *flow.Codec[K]
	scratch   []byte
}

// NewKeyed opens one of the task's stores for a node.
func NewKeyed[K any](n *flow.Node, store string, keys serde.Serde[K]) Keyed[K] {
	s, changelog := n.Task.Store(store)
	return Keyed[K]{Node: n, Store: s, Changelog: changelog, Keys: flow.NewCodec(n, keys, changelog, true)}
}

// EncodeKey returns the key's bytes, valid until the next call. Without ok the
// record goes no further: it has no key, or a bad one.
func (o *Keyed[K]) EncodeKey(k K, m *flow.Meta) (key []byte, ok bool, err error) {
	if LacksKey(o.Node, o.Keys, k, m) {
		return nil, false, nil
	}
	if o.scratch, err = flow.AppendKey(o.Keys, o.scratch[:0], k); err != nil {
		return nil, false, o.Node.Reject(m, err)
	}
	return o.scratch, true, nil
}

// DecodeKey parses a key's bytes.
func (o *Keyed[K]) DecodeKey(key string) (K, error) {
	o.scratch = append(o.scratch[:0], key...)
	return o.Keys.Decode(o.scratch)
}

// Check ends the task if changing state for the record failed.
func (o *Keyed[K]) Check(m *flow.Meta, err error) error {
	if err == nil {
		return nil
	}
	if errors.As(err, new(*usercode.PanicError)) || errors.As(err, new(state.RowError)) {
		err = flow.UpdateError{Err: err}
	}
	return o.Node.Fail(m, err)
}

// Snapshot returns a copy of a row's value, if it has one.
func Snapshot[A any](values *flow.Codec[A], rows *state.Section[A], row *state.Row[A]) (serde.Optional[A], error) {
	if !row.Live() {
		return serde.Optional[A]{}, nil
	}
	v, err := flow.Export(values, rows, row)
	return serde.Some(v), err
}

// AppendMember completes the row key of a member of a key's map or set.
func AppendMember[T any](c *flow.Codec[T], prefix []byte, member T) ([]byte, error) {
	if c.IsNull(member) {
		return nil, errors.New("a null cannot be a field of a map or a member of a set")
	}
	rowKey, err := flow.AppendKey(c, prefix, member)
	if err == nil && len(rowKey) > backend.MaxKeySize {
		err = fmt.Errorf("a key and one of its members take %d bytes, over the limit of %d; use a hash of the member", len(rowKey), backend.MaxKeySize)
	}
	return rowKey, err
}
