package stateless

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/kappa/kappa/internal/base/shape"
	"github.com/kappa/kappa/internal/base/span"
	"github.com/kappa/kappa/internal/base/usercode"
	"github.com/kappa/kappa/internal/graph/flow"
	"github.com/kappa/kappa/internal/graph/plan"
	"github.com/kappa/kappa/internal/operator"
	"github.com/kappa/kappa/internal/state/backend"
	"github.com/kappa/kappa/serde"
)

// Part is one row of a windowed table, on its way into a larger window.
type Part[V any] struct {
	// ID tells the row from the others in the larger window.
	ID string
	// Value is absent when the row is retracted.
	Value serde.Optional[V]
}

// PartStream is a stream of parts, with the serde of their values.
type PartStream[K, V any] struct {
	Stream *plan.Stream[K, Part[V]]
	Values serde.Serde[V]
	// Windows are those of the parts, if they are known.
	Windows *span.Spec
}

// ErrPartKey says that a part's key is too large to store.
var ErrPartKey = fmt.Errorf("the keys of the two windows take more than %d bytes together; key by a hash", backend.MaxKeySize)

// Parts turns a table's changes into parts for the store of the given name. A
// part's ID is its row's encoded key, followed by the task's partition if perTask.
// group gives its key, and value its value. The caller sets Rekeyed.
func Parts[K, V, G, P any](in *plan.Table[K, V], name string, perTask bool,
	keys serde.Serde[G], group func(K) G, values serde.Serde[P], value func(id string, v V) P,
) *PartStream[G, P] {
	n := in.Changes.Next("parts")
	n.Name = name + "-parts"
	operator.RequireKeys(n, in.Changes)
	if values == nil {
		n.Faultf("the values from %q have no serde; call WithValueSerde on that table", in.Changes.Port.Node.Name)
	}
	values = operator.KeepingNulls(values)
	out := plan.Derive[G, Part[P]](in.Changes, n)
	out.Keys, out.Values = keys, partSerde[P]{values}
	n.Wire = func(w *plan.Wiring) error {
		ids, emit := flow.NewCodec(w.Node, in.Changes.Keys, w.Plan.ChangelogTopic(name), true), out.Port.Emit(w)
		var id []byte
		convert := func(k K, c flow.Change[V]) (g G, part Part[P], err error) {
			defer usercode.Recover(&err)
			if id, err = ids.Append(id[:0], k); perTask {
				id = binary.BigEndian.AppendUint32(id, uint32(w.Node.Task.Partition()))
			}
			if part.ID = string(id); c.New.Valid {
				part.Value = serde.Some(value(part.ID, c.New.Value))
			}
			return group(k), part, err
		}
		in.Changes.Port.Attach(w, func(k K, c flow.Change[V], m *flow.Meta) error {
			g, part, err := convert(k, c)
			if err != nil {
				return w.Node.Fail(m, err)
			}
			return emit(g, part, m)
		})
		return nil
	}
	return &PartStream[G, P]{Stream: out, Values: values, Windows: in.Windows}
}

// partSerde writes a part's ID after its length, then an optional value.
type partSerde[V any] struct{ values serde.Serde[V] }

func (s partSerde[V]) Name() string { return operator.WrapperName("part", s.values) }

func (s partSerde[V]) Shape() shape.Shape { return shape.Of(s.values) }

func (s partSerde[V]) Append(ctx *serde.Context, dst []byte, p Part[V]) ([]byte, error) {
	dst = operator.AppendField(dst, p.ID)
	if !p.Value.Valid {
		return append(dst, 0), nil
	}
	return s.values.Append(ctx, append(dst, 1), p.Value.Value)
}

func (s partSerde[V]) Decode(ctx *serde.Context, src []byte) (p Part[V], err error) {
	f := operator.Fields{Rest: src}
	p.ID = string(f.Bytes())
	if p.Value.Valid = f.Number() == 1; f.Err == nil && p.Value.Valid {
		p.Value.Value, err = s.values.Decode(ctx, f.Rest)
	}
	return p, errors.Join(f.Err, err)
}
