package aggregate

import (
	"github.com/kappa/kappa/internal/graph/flow"
	"github.com/kappa/kappa/internal/graph/plan"
	"github.com/kappa/kappa/internal/graph/storespec"
	"github.com/kappa/kappa/internal/operator"
	"github.com/kappa/kappa/internal/state"
	"github.com/kappa/kappa/serde"
)

// Set stands for the distinct values of one row, each of which is a row in a second store.
type Set struct {
	// id tells it from the other sets of its key. It is the first instant of the window for which it was made.
	id   int64
	Size int64
}

// MembersStore returns the name of a step's second store.
func MembersStore(name string) string { return name + "-members" }

// Distinct returns the fold that counts distinct values. locate returns the user's key in that of one of its rows, and
// the first instant of that row's window.
func Distinct[V, D any](name string, members serde.Serde[D], of func(V) D, locate func(rowKey string) (string, int64)) Fold[V, Set] {
	return Fold[V, Set]{Kind: "count-distinct", Serde: setSerde{}, Open: func(w *plan.Wiring) (Adder[V, Set], error) {
		rows, err := operator.Section(w.Node, MembersStore(name), storespec.TagMember, state.Nothing{})
		return &sets[V, D]{node: w.Node, rows: rows, members: operator.CodecFor(w.Node, MembersStore(name), members, true), of: of, locate: locate}, err
	}}
}

type sets[V, D any] struct {
	node    *flow.Node
	rows    *state.Section[struct{}]
	members *flow.Codec[D]
	of      func(V) D
	locate  func(rowKey string) (string, int64)
	key     []byte
}

func (s *sets[V, D]) prefix(row *state.Row[Set], id int64) []byte {
	key, _ := s.locate(row.Key())
	s.key = state.AppendTime(state.AppendSized(append(s.key[:0], storespec.TagMember...), key), id)
	return s.key
}

func (s *sets[V, D]) Add(row *state.Row[Set], v V, _ *flow.Meta) (err error) {
	if !row.Live() {
		_, first := s.locate(row.Key())
		row.Value = Set{id: first}
	}
	member := s.of(v)
	if s.members.IsNull(member) {
		return nil
	}
	if s.key, err = operator.AppendMember(s.members, s.prefix(row, row.Value.id), member); err != nil {
		return flow.UpdateError{Err: err}
	}
	return s.insert(row, s.key)
}

func (s *sets[V, D]) insert(row *state.Row[Set], memberKey []byte) error {
	found, err := s.rows.Find(memberKey)
	if found == nil && err == nil {
		s.rows.Put(memberKey, 0, struct{}{})
		row.Value.Size++
	}
	return err
}

// Merge moves the smaller set into the larger, so that a member moves a logarithmic number of times at most.
func (s *sets[V, D]) Merge(row *state.Row[Set], other Set) error {
	if other.Size > row.Value.Size {
		row.Value, other = other, row.Value
	}
	from := string(s.prefix(row, other.id))
	for member, err := range s.rows.Scan(from, state.After(from), false) {
		if err == nil {
			err = s.insert(row, append(s.prefix(row, row.Value.id), member.Key()[len(from):]...))
		}
		if err != nil {
			return err
		}
		s.rows.Delete(member.Key())
	}
	return nil
}

func (s *sets[V, D]) Release(rows *state.Section[Set], row *state.Row[Set]) (done bool, err error) {
	if err := rows.Load(row); err != nil {
		return false, err
	}
	from := string(s.prefix(row, row.Value.id))
	for member, err := range s.rows.Scan(from, state.After(from), false) {
		if err != nil || s.node.Task.Full() {
			return false, err
		}
		s.rows.Delete(member.Key())
	}
	return true, nil
}

// setSerde writes a set as a summary whose result is its size.
type setSerde struct{}

func (setSerde) Name() string { return operator.WrapperName("summary", serde.Int64()) + " of members" }

func (setSerde) Append(ctx *serde.Context, dst []byte, s Set) ([]byte, error) {
	dst, err := operator.AppendOptional(ctx, dst, serde.Int64(), serde.Some(s.Size))
	return operator.AppendNumber(dst, s.id), err
}

func (setSerde) Decode(ctx *serde.Context, src []byte) (Set, error) {
	f := operator.Fields{Rest: src}
	s := Set{Size: operator.ReadOptional(ctx, &f, serde.Int64()).Value, id: f.Number()}
	return s, f.Err
}
