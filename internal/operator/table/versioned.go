package table

import (
	"github.com/kappa/kappa/internal/base/eventtime"
	"github.com/kappa/kappa/internal/graph/flow"
	"github.com/kappa/kappa/internal/graph/plan"
	"github.com/kappa/kappa/internal/graph/rowkey"
	"github.com/kappa/kappa/internal/operator"
	"github.com/kappa/kappa/internal/operator/stateless"
	"github.com/kappa/kappa/internal/state"
	"github.com/kappa/kappa/serde"
)

// Versioned is a table's versions, in the order in which they come.
type Versioned[K, V any] struct {
	Upserts[K, V]
	// History is the grace for versions and for the records that look them up.
	History int64
	// UntimedDeletes says that a tombstone has only its Kafka timestamp, where the versions have times
	// of their own. The two cannot be compared, so it deletes the version that is before it in the log.
	UntimedDeletes bool
}

// NewVersioned sets aside the versions that have no key or are late, once for all consumers.
func NewVersioned[K, V any](in Upserts[K, V], history int64, fault error) *Versioned[K, V] {
	keyed := stateless.Step(in.Stream, "versions", true, func(n *flow.Node, emit flow.Emit[K, serde.Optional[V]]) flow.Emit[K, serde.Optional[V]] {
		keys := flow.NewCodec(n, in.Stream.Keys, "", true)
		return func(k K, v serde.Optional[V], m *flow.Meta) error {
			if operator.LacksKey(n, keys, k, m) {
				return nil
			}
			if deadline := m.Time + history; m.Origin > deadline {
				operator.SetAsideLate(n, m, deadline)
				return nil
			}
			return emit(k, v, m)
		}
	})
	n := keyed.Port.Node
	n.Fault(fault)
	n.Set("history", history)
	operator.RequireKeys(n, in.Stream)
	if in.Values == nil {
		n.Fault(operator.NoValueSerde(in.Stream.Port.Node))
	}
	keyed.Keys = in.Stream.Keys
	return &Versioned[K, V]{Upserts[K, V]{keyed, in.Values}, history, n.Upstream(func(n *plan.Node) bool {
		return n.Source != nil && n.Source.UntimedNulls
	})}
}

const (
	// tagNewest is followed by a key. The row's time is that of the key's newest version.
	tagNewest = "n"
	// tagDeleted is followed by the time of a delete and its key.
	tagDeleted = "x"
)

// Latest is the table of each key's version with the highest time.
func Latest[K, V any](in *Versioned[K, V], name string) *plan.Table[K, V] {
	n := in.Stream.Next("newest")
	n.Name, n.Timed, n.Stateless = name+"-times", true, true // for what is read ahead, which passes it by
	n.AddStore(n.Name, "the time of each key's newest version", rowkey.Tagged, in.Stream.Keys)
	store := n.Name
	out := plan.Derive[K, serde.Optional[V]](in.Stream, n)
	out.Keys = in.Stream.Keys
	n.Wire = func(w *plan.Wiring) error {
		o, emit := operator.NewKeyed(w.Node, store, out.Keys), out.Port.Emit(w)
		newest, err := state.NewSection(o.Store, tagNewest, state.Text{})
		if err != nil {
			return err
		}
		deleted, err := state.NewQueue(o.Store, tagDeleted, state.Nothing{})
		var rowKey []byte
		// The row's value is "-" after a delete, which has to be remembered while older versions may come.
		const gone = "-"
		in.Stream.Port.Attach(w, func(k K, v serde.Optional[V], m *flow.Meta) error {
			if m.Ahead {
				return emit(k, v, m)
			}
			key, ok, err := o.EncodeKey(k, m)
			if !ok {
				return err
			}
			rowKey = append(append(rowKey[:0], tagNewest...), key...)
			row, err := newest.Find(rowKey)
			t := m.Time
			switch {
			case err != nil:
				return o.Check(m, err)
			case !v.Valid && in.UntimedDeletes && row == nil:
				return nil
			case !v.Valid && in.UntimedDeletes:
				t = row.Time
			case row != nil && row.Time > t:
				return nil
			}
			if newest.Put(rowKey, t, ""); !v.Valid {
				newest.Put(rowKey, t, gone)
				deleted.Put(deleted.Key(t, key), 0, struct{}{})
			}
			return emit(k, v, m)
		})
		w.Node.Advance = func(watermark int64) (int64, bool, error) {
			done, err := operator.Drain(w.Node, deleted, eventtime.Back(watermark, in.History+out.Lag), func(t int64, key string) error {
				mark, at, err := operator.LookUp(newest, []byte(tagNewest+key))
				if at == t && mark.Value == gone {
					newest.Delete(tagNewest + key)
				}
				return err
			})
			return watermark, done, err
		}
		return err
	}
	return Keep(Upserts[K, V]{out, in.Values}, name)
}
