package aggregate

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strings"

	"github.com/kappa/kappa/internal/graph/flow"
	"github.com/kappa/kappa/internal/graph/plan"
	"github.com/kappa/kappa/internal/graph/rowkey"
	"github.com/kappa/kappa/internal/graph/storespec"
	"github.com/kappa/kappa/internal/operator"
	"github.com/kappa/kappa/internal/operator/table"
	"github.com/kappa/kappa/internal/state"
	"github.com/kappa/kappa/serde"
)

// MaxTopN bounds a ranking, which is one row.
const MaxTopN = 10_000

// Scored is a table's row as it travels to its group.
type Scored[K, V any] struct {
	Key   K
	Value V
	// order sorts lower for a row that ranks higher. In a ranking it ends with the bytes of the key.
	order string
}

// TopN ranks a table's rows in each group. place returns a row's group, and a number that is lower for a higher rank.
//
// Every row is in a second store, in order of rank, so one that leaves the ranking is replaced at the cost of one seek.
func TopN[K, V, G any](in *plan.Table[K, V], name string, size int, groups serde.Serde[G], place func(K, V) (G, uint64)) *plan.Table[G, []Scored[K, V]] {
	format := scoredSerde[K, V]{in.Changes.Keys, in.Values}
	changes := Regroup(in, name, groups, format, func(k K, v V) (G, Scored[K, V]) {
		group, order := place(k, v)
		return group, Scored[K, V]{k, v, string(binary.BigEndian.AppendUint64(nil, order))}
	})
	rankings := rankingSerde[K, V]{format}
	n := changes.Next("top-n")
	n.Name, n.Settings = name, []string{fmt.Sprint("top ", size)}
	n.AddStore(name, "rankings", rowkey.Plain, groups, rankings)
	n.AddStore(MembersStore(name), storespec.MembersKind, rowkey.Members, groups, in.Values, in.Changes.Keys)
	n.Stores[1].Holds[1] = operator.KeepingNulls(in.Values)
	operator.RequireKeys(n, in.Changes)
	if in.Values == nil {
		n.Faultf("the values of table %q have no serde; call WithValueSerde on it", in.Changes.Port.Node.Name)
	}
	if size < 1 || size > MaxTopN {
		n.Faultf("it is to keep %d rows of each group; give from 1 to %d", size, MaxTopN)
	}
	out := keptByKey(changes, n, name, rankings)
	n.Wire = func(w *plan.Wiring) (err error) {
		members := MembersStore(name)
		r := &ranker[K, V, G]{size: size, keys: operator.CodecFor(w.Node, members, in.Changes.Keys, true), values: operator.CodecFor(w.Node, members, operator.KeepingNulls(in.Values), false)}
		if r.rankings, err = table.NewRows(w, name, out); err == nil {
			r.members, err = operator.Section(w.Node, members, storespec.TagMember, r.values)
		}
		changes.Port.Attach(w, func(group G, c flow.Change[Scored[K, V]], m *flow.Meta) error {
			key, ok, err := r.rankings.EncodeKey(group, m)
			if !ok {
				return err
			}
			return r.rankings.Check(m, r.change(key, c, m))
		})
		return err
	}
	return out
}

type ranker[K, V, G any] struct {
	size     int
	rankings *table.Rows[G, []Scored[K, V]]
	members  *state.Section[V]
	keys     *flow.Codec[K]
	values   *flow.Codec[V]
	rowKey   []byte
}

func (r *ranker[K, V, G]) change(group []byte, c flow.Change[Scored[K, V]], m *flow.Meta) (err error) {
	prefix := string(state.AppendSized([]byte(storespec.TagMember), group))
	if c.Old.Valid {
		if err := r.locate(prefix, &c.Old.Value); err != nil {
			return err
		}
		r.members.Delete(string(r.rowKey))
	}
	if c.New.Valid {
		if err := r.locate(prefix, &c.New.Value); err != nil {
			return err
		}
		r.members.Put(r.rowKey, m.Time, c.New.Value.Value)
	}
	top, _, err := operator.LookUp(r.rankings.Rows, group)
	matters := func(s serde.Optional[Scored[K, V]]) bool {
		return s.Valid && (len(top.Value) < r.size || s.Value.order <= top.Value[r.size-1].order)
	}
	if err != nil || !matters(c.Old) && !matters(c.New) {
		return err
	}
	row, err := r.rankings.Edit(group, m)
	if err != nil {
		return err
	}
	if row.Value, err = r.rank(row.Value, prefix, c); len(row.Value) == 0 {
		r.rankings.Rows.Delete(row.Key())
	} else {
		r.rankings.Rows.Create(row)
	}
	return err
}

// locate leaves a member's key in rowKey, and completes its order.
func (r *ranker[K, V, G]) locate(prefix string, s *Scored[K, V]) (err error) {
	if r.rowKey, err = operator.AppendMember(r.keys, append(append(r.rowKey[:0], prefix...), s.order...), s.Key); err == nil {
		s.order = string(r.rowKey[len(prefix):])
	}
	return err
}

// rank applies a change to a ranking. The members have it already.
func (r *ranker[K, V, G]) rank(top []Scored[K, V], prefix string, c flow.Change[Scored[K, V]]) ([]Scored[K, V], error) {
	find := func(order string) (int, bool) {
		return slices.BinarySearchFunc(top, order, func(s Scored[K, V], order string) int { return strings.Compare(s.order, order) })
	}
	if at, found := find(c.Old.Value.order); found && c.Old.Valid {
		top = slices.Delete(top, at, at+1)
	}
	// A row that comes after all the others may not be the next, which only the members show.
	if at, found := find(c.New.Value.order); found && c.New.Valid {
		top[at] = c.New.Value
	} else if at < len(top) && c.New.Valid {
		top = slices.Insert(top, at, c.New.Value)
	}
	if len(top) >= r.size {
		return top[:r.size], nil
	}
	from := prefix
	if len(top) > 0 {
		from += top[len(top)-1].order + "\x00"
	}
	for member, err := range r.members.Scan(from, state.After(prefix), false) {
		var next Scored[K, V]
		if err == nil {
			next.order = member.Key()[len(prefix):]
			next.Key, err = r.keys.Decode([]byte(next.order[8:]))
		}
		if err == nil {
			err = r.members.Load(member)
		}
		if err != nil {
			return top, err
		}
		next.Value = member.Value
		if top = append(top, next); len(top) == r.size {
			break
		}
	}
	return top, nil
}

// scoredSerde writes the order as a field, and the key and the value as optional ones.
type scoredSerde[K, V any] struct {
	keys   serde.Serde[K]
	values serde.Serde[V]
}

func (s scoredSerde[K, V]) Name() string {
	return "scored(" + strings.Join(storespec.Names(s.keys, s.values), ", ") + ")"
}

func (s scoredSerde[K, V]) Append(ctx *serde.Context, dst []byte, row Scored[K, V]) ([]byte, error) {
	keys := *ctx
	keys.IsKey = true
	dst, err := operator.AppendOptional(&keys, operator.AppendField(dst, row.order), s.keys, serde.Some(row.Key))
	if err != nil {
		return dst, err
	}
	return operator.AppendOptional(ctx, dst, s.values, serde.Some(row.Value))
}

func (s scoredSerde[K, V]) read(ctx *serde.Context, f *operator.Fields) Scored[K, V] {
	keys := *ctx
	keys.IsKey = true
	return Scored[K, V]{order: string(f.Bytes()), Key: operator.ReadOptional(&keys, f, s.keys).Value, Value: operator.ReadOptional(ctx, f, s.values).Value}
}

func (s scoredSerde[K, V]) Decode(ctx *serde.Context, src []byte) (Scored[K, V], error) {
	f := operator.Fields{Rest: src}
	row := s.read(ctx, &f)
	return row, f.Err
}

// rankingSerde writes a ranking's rows one after another.
type rankingSerde[K, V any] struct{ rows scoredSerde[K, V] }

func (s rankingSerde[K, V]) Name() string { return operator.WrapperName("ranking", s.rows) }

func (s rankingSerde[K, V]) Append(ctx *serde.Context, dst []byte, top []Scored[K, V]) (_ []byte, err error) {
	for i := 0; i < len(top) && err == nil; i++ {
		dst, err = s.rows.Append(ctx, dst, top[i])
	}
	return dst, err
}

func (s rankingSerde[K, V]) Decode(ctx *serde.Context, src []byte) (top []Scored[K, V], _ error) {
	f := operator.Fields{Rest: src}
	for len(f.Rest) > 0 {
		top = append(top, s.rows.read(ctx, &f))
	}
	return top, f.Err
}
