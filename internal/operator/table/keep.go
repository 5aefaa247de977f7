package table

import (
	"time"

	"github.com/kappa/kappa/internal/graph/flow"
	"github.com/kappa/kappa/internal/graph/plan"
	"github.com/kappa/kappa/internal/graph/rowkey"
	"github.com/kappa/kappa/internal/graph/storespec"
	"github.com/kappa/kappa/internal/operator"
	"github.com/kappa/kappa/internal/operator/stateless"
	"github.com/kappa/kappa/internal/operator/topicio"
	"github.com/kappa/kappa/internal/state"
	"github.com/kappa/kappa/serde"
)

// Upserts is a stream whose records set or delete their keys.
type Upserts[K, V any] struct {
	Stream *plan.Stream[K, serde.Optional[V]]
	Values serde.Serde[V]
}

// UpsertsOf reads a topic in which a null deletes its key. With first, a task reads it to
// its end before any other input.
func UpsertsOf[K, V any](g *plan.Graph, t plan.Topic[K, V], first bool) Upserts[K, V] {
	nullable := plan.Topic[K, serde.Optional[V]]{Name: t.Name, Keys: t.Keys, Options: t.Options}
	if t.Values != nil {
		nullable.Values = serde.Nullable(t.Values)
	}
	if t.EventTime != nil {
		nullable.EventTime = func(v serde.Optional[V]) time.Time { return t.EventTime(v.Value) }
	}
	s := topicio.Source(g, nullable, plan.Earliest)
	source := s.Port.Node.Source
	source.Table, source.First, source.UntimedNulls = true, first, t.EventTime != nil && !t.ProcessingTime
	if first {
		s.Port.Node.Settings = []string{"preloaded"}
	}
	return Upserts[K, V]{s, t.Values}
}

// UpsertsFrom takes each record of a stream as its key's new value, and a null as a delete.
func UpsertsFrom[K, V any](in *plan.Stream[K, V], name string) Upserts[K, V] {
	in = topicio.ByKey(in, name)
	nulls, _ := in.Values.(serde.NullAware[V])
	// Tables keep values as they are given, and a processor may reuse the memory of those it forwards.
	borrowed := in.Values != nil && operator.Borrows(in.Port.Node)
	out := stateless.Step(in, "upserts", true, func(n *flow.Node, emit flow.Emit[K, serde.Optional[V]]) flow.Emit[K, V] {
		values := flow.NewCodec(n, in.Values, "", false)
		var deleted flow.Meta
		return func(k K, v V, m *flow.Meta) (err error) {
			valid := !m.NullValue && (nulls == nil || !nulls.IsNull(v))
			if valid && borrowed {
				if v, err = values.Copy(v); err != nil {
					return n.Reject(m, err)
				}
			}
			if m.NullValue {
				deleted = *m
				m, deleted.NullValue = &deleted, false
			}
			return emit(k, serde.Optional[V]{Value: v, Valid: valid}, m)
		}
	})
	if out.Keys, out.Port.Node.PassesNulls = in.Keys, true; borrowed {
		out.Port.Node.Copies(in.Values)
	}
	return Upserts[K, V]{out, in.Values}
}

// Keep makes a table of upserts. It passes each on at once, and keeps its rows only if
// something reads the table or needs its old values.
func Keep[K, V any](in Upserts[K, V], name string) *plan.Table[K, V] {
	keys := in.Stream.Keys
	n := in.Stream.Next("table")
	n.Name = name
	operator.RequireKeys(n, in.Stream)
	out := New(in.Stream, n, keys, in.Values)
	*out.Stored, out.Optional = false, name
	out.Rows = KeyValueRows(name, keys, in.Values)
	sources := n.KeyedTopics()
	if len(sources) > 0 {
		n.AddStore(PartitionsStore(name), storespec.PartitionsKind, rowkey.Tagged, keys)
	}
	out.Store = func() {
		n.AddStore(name, storespec.KeyValueKind, rowkey.Plain, keys, in.Values)
		// The rows' store comes first.
		last := len(n.Stores) - 1
		n.Stores[0], n.Stores[last] = n.Stores[last], n.Stores[0]
		n.Stores[0].Entries = storespec.NewEntries(storespec.KeyValues, keys, in.Values)
		if in.Values == nil {
			n.Faultf("the table is read, and its values have no serde; call WithValueSerde on the stream before ToTable")
		}
	}
	out.View = func(n *flow.Node) (*flow.View[K, V], error) {
		rows, err := operator.Section(n, name, "", operator.CodecFor(n, name, in.Values, false))
		return operator.SectionView(operator.CodecFor(n, name, keys, true), rows, "", func(_ K, row *state.Row[V]) (serde.Optional[V], error) {
			return operator.Loaded(rows, row)
		}), err
	}
	first := &firstRows[K, V]{in: in, table: out, store: name + "-first"}
	out.First = &plan.FirstRows[K, V]{Keep: first.keep, View: first.view}
	n.Wire = func(w *plan.Wiring) error {
		emit := out.Changes.Port.Emit(w)
		attach := func(rows *state.Section[V], handle flow.Emit[K, serde.Optional[V]]) error {
			takeRequests(w.Node, keys, in.Values, name, rows != nil, handle)
			handle, err := first.before(w.Node, rows, handle)
			if err == nil && len(sources) > 0 {
				o := operator.NewKeyed(w.Node, PartitionsStore(name), keys)
				var p *partitions[V]
				p, err = openPartitions(w.Node, o.Store, rows, sources)
				handle = newestOnly(o, p, handle, func(key []byte) error { return first.passOver(w.Node, key) })
			}
			in.Stream.Port.Attach(w, handle)
			return err
		}
		if !out.StoredIn(w.Plan) {
			codec := flow.NewCodec(w.Node, keys, "", true)
			return attach(nil, func(k K, v serde.Optional[V], m *flow.Meta) error {
				if operator.LacksKey(w.Node, codec, k, m) {
					return nil
				}
				// The key may have had a value, for all that is known.
				return emit(k, flow.Change[V]{Old: serde.Optional[V]{Valid: true}, New: v}, m)
			})
		}
		o, wantOld, careful := operator.NewKeyed(w.Node, name, keys), *out.WantOld, w.Node.Task.Careful()
		rows, err := operator.Section(w.Node, name, "", operator.CodecFor(w.Node, name, in.Values, false))
		if err != nil {
			return err
		}
		return attach(rows, func(k K, v serde.Optional[V], m *flow.Meta) error {
			key, ok, err := o.EncodeKey(k, m)
			if !ok {
				return err
			}
			c := flow.Change[V]{Old: serde.Optional[V]{Valid: true}, New: v}
			if wantOld {
				if c.Old, _, err = operator.LookUp(rows, key); err != nil {
					return o.Check(m, err)
				}
			}
			if !careful {
				operator.Replace(rows, key, m.Time, v)
			} else if stored, err := replaceOrReject(w.Node, rows, key, v, m); !stored {
				return err
			}
			if !c.Old.Valid && !v.Valid {
				return nil
			}
			return emit(k, c, m)
		})
	}
	return out
}

// takeRequests has an operator's changes to a table go where its records do.
func takeRequests[K, V any](n *flow.Node, keys serde.Serde[K], values serde.Serde[V], name string, stored bool, handle flow.Emit[K, serde.Optional[V]]) {
	change := func(key, value []byte, time int64) (handled bool, err error) {
		codec, v := flow.NewCodec(n, keys, "", true), serde.Optional[V]{Valid: value != nil}
		if stored {
			codec = operator.CodecFor(n, name, keys, true)
		}
		k, err := codec.Decode(key)
		if err != nil {
			// No record has had such a key.
			return false, n.Task.Err()
		}
		if v.Valid {
			if v.Value, err = operator.CodecFor(n, name, values, false).Decode(value); err != nil {
				return true, err
			}
		}
		return true, handle(k, v, new(flow.At(time)))
	}
	if stored {
		n.Put = change
		return
	}
	n.Forget = func(key flow.Forgotten, time int64) error {
		_, err := change(key.Key, nil, time)
		return err
	}
}

// replaceOrReject is [operator.Replace] that finds out at once whether the row can be stored.
func replaceOrReject[V any](n *flow.Node, rows *state.Section[V], key []byte, v serde.Optional[V], m *flow.Meta) (stored bool, _ error) {
	fault, err := n.Task.Try(n, func() error {
		operator.Replace(rows, key, m.Time, v)
		return nil
	})
	if fault != nil {
		return false, n.Reject(m, fault)
	}
	return err == nil, err
}

// KeyValueRows says how to read a table out of a key-value store.
func KeyValueRows[K, V any](store string, keys serde.Serde[K], values serde.Serde[V]) *plan.Rows[K, V] {
	return &plan.Rows[K, V]{Store: store, Decode: func(changelog string, key, value []byte) (K, V, error) {
		return storespec.DecodeRow(keys, values, changelog, key, value)
	}}
}
