package join

import (
	"github.com/kappa/kappa/internal/base/usercode"
	"github.com/kappa/kappa/internal/graph/flow"
	"github.com/kappa/kappa/internal/graph/plan"
	"github.com/kappa/kappa/internal/graph/rowkey"
	"github.com/kappa/kappa/internal/operator"
	"github.com/kappa/kappa/internal/operator/table"
	"github.com/kappa/kappa/internal/operator/topicio"
	"github.com/kappa/kappa/internal/state"
	"github.com/kappa/kappa/internal/state/backend"
	"github.com/kappa/kappa/serde"
)

// Foreign joins each left row to the right row whose key it names.
//
// A left row subscribes to its foreign key, at the right row's task, which answers at once
// and again whenever the right row changes. Each subscription has a ticket that is never
// used again, and an answer with an old ticket is dropped. A left row keeps the last answer,
// so a change that leaves its foreign key alone needs no round trip. While a new key's
// answer is on its way, the old result stands: no tombstone comes between the two.
//
//	left -> subscribe -> [requests] -> answer <- right
//	            |                        |
//	            +---> resolve <- [answers]
func Foreign[K, L, F, R, Out any](left *plan.Table[K, L], right *plan.Table[F, R], name string, foreignKey func(K, L) (F, bool), j Joiner[K, L, R, Out]) *plan.Table[K, Out] {
	if n := zeroSide(name, nodeOfTable(left), nodeOfTable(right)); n != nil {
		return faultyTable[K, Out](n)
	}
	keys, foreignKeys := left.Changes.Keys, right.Changes.Keys
	rowSerde := referrerSerde[L, R]{left.Values, right.Values}

	subscribe := left.Changes.Next("foreign-key-subscribe")
	subscribe.Name = name + "-left"
	j.describe(subscribe)
	subscribe.AddStore(name+"-left", "left rows of a foreign-key join", rowkey.Referrers, keys, foreignKeys, left.Values, right.Values)
	subscribe.Require(foreignKey != nil, "its foreign-key function")
	subscribe.Require(j.Combine != nil, "its joiner")
	operator.RequireKeys(subscribe, left.Changes)
	operator.RequireTableValues(subscribe, left)
	operator.RequireTableValues(subscribe, right)
	direct := &plan.Port[K, flow.Change[Out]]{Node: subscribe}
	requests := plan.Derive[F, request](left.Changes, subscribe)
	requests.Keys, requests.Values, requests.Partitioner = foreignKeys, requestSerde{}, right.Changes.Partitioner

	answers := answer(operator.Strictly(topicio.Repartition(requests, name+"-requests", 0, false)), right, name+"-right")
	answers = operator.Strictly(topicio.Repartition(answers, name+"-answers", 0, false))

	resolve := subscribe.Graph.Add("foreign-key-join", subscribe, answers.Port.Node)
	resolve.Name, resolve.Stores = name, subscribe.Stores
	out := table.New[K, Out](left.Changes, resolve, keys, nil)
	out.Changes.Lag = answers.Lag

	open := func(n *flow.Node) (*referrers[K, L, R], error) {
		rows, err := operator.Section(n, name+"-left", tagLeft, operator.CodecFor(n, name+"-left", serde.Serde[referrer[L, R]](rowSerde), false))
		return &referrers[K, L, R]{Keyed: operator.NewKeyed(n, name+"-left", keys), rows: rows}, err
	}
	out.View = func(n *flow.Node) (*flow.View[K, Out], error) {
		o, err := open(n)
		return operator.SectionView(o.Keys, o.rows, tagLeft, func(k K, row *state.Row[referrer[L, R]]) (none serde.Optional[Out], _ error) {
			if err := o.rows.Load(row); err != nil {
				return none, err
			}
			return j.result(k, row.Value.shown.left, row.Value.shown.right)
		}), err
	}
	subscribe.Wire = func(w *plan.Wiring) error {
		rows, err := open(w.Node)
		if err != nil {
			return err
		}
		o := &subscriber[K, L, F, R, Out]{
			referrers: rows, foreignKey: foreignKey, request: requests.Port.Emit(w), results: newPairEmitter(w, j, direct, *out.WantOld),
			foreignKeys: flow.NewCodec(w.Node, foreignKeys, w.Plan.RepartitionTopic(name+"-requests"), true),
		}
		left.Changes.Port.Attach(w, o.change)
		o.tickets, err = state.NewSection(o.Store, tagTicket, operator.Instant{})
		return err
	}
	resolve.Wire = func(w *plan.Wiring) error {
		o, err := open(w.Node)
		e := newPairEmitter(w, j, out.Changes.Port, *out.WantOld)
		direct.Attach(w, e.emit)
		answers.Port.Attach(w, func(_ int32, a reply[R], m *flow.Meta) error {
			k, was, row, err := o.resolve(a)
			if row == nil {
				return o.Check(m, err)
			}
			return e.send(k, was, row.Value.shown, m, max(row.Time, a.time))
		})
		return err
	}
	return out
}

// tagTicket has one row: the last ticket that the task gave out.
const tagTicket = "t"

// referrers is the left rows of a foreign-key join, under tagLeft.
type referrers[K, L, R any] struct {
	operator.Keyed[K]
	rows   *state.Section[referrer[L, R]]
	rowKey []byte
}

func (o *referrers[K, L, R]) locate(key string) []byte {
	o.rowKey = append(append(o.rowKey[:0], tagLeft...), key...)
	return o.rowKey
}

// resolve takes an answer into its left row. It returns no row if the answer is out of date.
func (o *referrers[K, L, R]) resolve(a reply[R]) (k K, was pair[L, R], row *state.Row[referrer[L, R]], err error) {
	current, _, err := operator.LookUp(o.rows, o.locate(a.key))
	if err != nil || !current.Valid || current.Value.ticket != a.ticket {
		return k, was, nil, err
	}
	if k, err = o.DecodeKey(a.key); err != nil {
		return k, was, nil, err
	}
	if row, err = o.rows.Edit(o.locate(a.key)); err != nil {
		return k, was, nil, err
	}
	r := &row.Value
	was = r.shown
	if r.waiting.Valid {
		r.shown.left, r.waiting = r.waiting, serde.Optional[L]{}
	}
	r.shown.right, r.rightTime = a.value, a.time
	return k, was, row, nil
}

type subscriber[K, L, F, R, Out any] struct {
	*referrers[K, L, R]
	foreignKey  func(K, L) (F, bool)
	foreignKeys *flow.Codec[F]
	tickets     *state.Section[int64]
	request     flow.Emit[F, request]
	results     *pairEmitter[K, L, R, Out]
	target      []byte
}

// aim returns a left value's foreign key, and leaves its bytes in target.
func (o *subscriber[K, L, F, R, Out]) aim(k K, v serde.Optional[L], keySize int) (f F, ok bool, err error) {
	defer usercode.Recover(&err)
	if v.Valid {
		f, ok = o.foreignKey(k, v.Value)
	}
	if !ok || o.foreignKeys.IsNull(f) {
		return f, false, nil
	}
	if o.target, err = flow.AppendKey(o.foreignKeys, o.target[:0], f); err == nil && len(o.target)+keySize > backend.MaxKeySize {
		err = errForeignKeySize
	}
	return f, true, err
}

func (o *subscriber[K, L, F, R, Out]) change(k K, c flow.Change[L], m *flow.Meta) error {
	encoded, ok, err := o.EncodeKey(k, m)
	if !ok {
		return err
	}
	key := string(encoded)
	f, refers, err := o.aim(k, c.New, len(key))
	if err != nil {
		return o.Node.Fail(m, err)
	}
	row, err := o.rows.Edit(o.locate(key))
	if err != nil {
		return o.Check(m, err)
	}
	o.rows.Create(row)
	r, was := &row.Value, row.Value.shown
	row.Time = m.Time
	stays := refers && r.ticket != 0 && r.target == string(o.target)
	if r.ticket != 0 && !stays {
		if err := o.unsubscribe(key, r.target, m); err != nil {
			return err
		}
	}
	switch {
	case stays && r.waiting.Valid:
		r.waiting = c.New
		return nil
	case stays:
		r.shown.left = c.New
	case refers:
		r.waiting, r.target = c.New, string(o.target)
		if r.ticket, err = o.nextTicket(); err != nil {
			return o.Check(m, err)
		}
		return o.request(f, request{key: key, task: o.Node.Task.Partition(), ticket: r.ticket}, m)
	default:
		*r = referrer[L, R]{shown: pair[L, R]{left: c.New}}
	}
	is, rightTime := r.shown, r.rightTime
	if !c.New.Valid {
		o.rows.Delete(row.Key())
	}
	return o.results.send(k, was, is, m, rightTime)
}

func (o *subscriber[K, L, F, R, Out]) unsubscribe(key, target string, m *flow.Meta) error {
	f, err := o.foreignKeys.Decode([]byte(target))
	if err != nil {
		return o.Check(m, err)
	}
	return o.request(f, request{key: key, task: o.Node.Task.Partition()}, m)
}

func (o *subscriber[K, L, F, R, Out]) nextTicket() (int64, error) {
	row, err := o.tickets.Edit([]byte(tagTicket))
	if err != nil {
		return 0, err
	}
	row.Value++
	o.tickets.Create(row)
	return row.Value, nil
}
