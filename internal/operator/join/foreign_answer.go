package join

import (
	"encoding/binary"

	"github.com/kappa/kappa/internal/graph/flow"
	"github.com/kappa/kappa/internal/graph/plan"
	"github.com/kappa/kappa/internal/graph/rowkey"
	"github.com/kappa/kappa/internal/operator"
	"github.com/kappa/kappa/internal/operator/topicio"
	"github.com/kappa/kappa/internal/state"
	"github.com/kappa/kappa/serde"
)

// tagSubscription is followed by a sized right key, the left task's partition and a left
// key. The value is the ticket.
const tagSubscription = "s"

// answer is the right side of a foreign-key join.
func answer[F, R any](requests *plan.Stream[F, request], right *plan.Table[F, R], name string) *plan.Stream[int32, reply[R]] {
	n := topicio.JoinNode("foreign-key-answer", name, requests, right.Changes, true)
	n.AddStore(name, "right rows of a foreign-key join, and subscriptions", rowkey.Referred, right.Changes.Keys, operator.KeepingNulls(right.Values))
	out := plan.Derive[int32, reply[R]](requests, n)
	out.Keys, out.Values, out.Partitioner, out.Lag = serde.Int32(), replySerde[R]{right.Values}, plan.ToTask, max(requests.Lag, right.Changes.Lag)
	n.Wire = func(w *plan.Wiring) (err error) {
		o := &answerer[F, R]{Keyed: operator.NewKeyed(w.Node, name, right.Changes.Keys), emit: out.Port.Emit(w)}
		requests.Port.Attach(w, o.request)
		right.Changes.Port.Attach(w, o.change)
		if o.rows, err = state.NewSection(o.Store, tagRight, operator.CodecFor(w.Node, name, operator.KeepingNulls(right.Values), false)); err == nil {
			o.subscriptions, err = state.NewSection(o.Store, tagSubscription, operator.Instant{})
		}
		return err
	}
	return out
}

type answerer[F, R any] struct {
	operator.Keyed[F]
	rows          *state.Section[R]
	subscriptions *state.Section[int64]
	emit          flow.Emit[int32, reply[R]]
	rowKey        []byte
}

func (o *answerer[F, R]) request(f F, q request, m *flow.Meta) error {
	key, ok, err := o.EncodeKey(f, m)
	if !ok {
		return err
	}
	o.rowKey = append(binary.BigEndian.AppendUint32(state.AppendSized(append(o.rowKey[:0], tagSubscription...), key), uint32(q.task)), q.key...)
	if operator.Replace(o.subscriptions, o.rowKey, 0, serde.Optional[int64]{Value: q.ticket, Valid: q.ticket != 0}); q.ticket == 0 {
		return nil
	}
	o.rowKey = append(append(o.rowKey[:0], tagRight...), key...)
	value, time, err := operator.LookUp(o.rows, o.rowKey)
	if err != nil {
		return o.Check(m, err)
	}
	return o.emit(q.task, reply[R]{key: q.key, ticket: q.ticket, time: time, value: value}, m)
}

func (o *answerer[F, R]) change(f F, c flow.Change[R], m *flow.Meta) error {
	key, ok, err := o.EncodeKey(f, m)
	if !ok {
		return err
	}
	o.rowKey = append(append(o.rowKey[:0], tagRight...), key...)
	old, err := o.rows.Find(o.rowKey)
	if err != nil || old == nil && !c.New.Valid {
		return o.Check(m, err)
	}
	operator.Replace(o.rows, o.rowKey, m.Time, c.New)
	a := reply[R]{value: c.New}
	if c.New.Valid {
		a.time = m.Time
	}
	prefix := string(state.AppendSized([]byte(tagSubscription), key))
	for row, err := range o.subscriptions.Scan(prefix, state.After(prefix), false) {
		if err == nil {
			err = o.subscriptions.Load(row)
		}
		if err != nil {
			return o.Check(m, err)
		}
		rest := row.Key()[len(prefix):]
		a.key, a.ticket = rest[4:], row.Value
		if err := o.emit(int32(binary.BigEndian.Uint32([]byte(rest[:4]))), a, m); err != nil {
			return err
		}
	}
	return nil
}
