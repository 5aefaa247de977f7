package table

import (
	"bytes"
	"fmt"
	"reflect"
	"slices"

	"github.com/kappa/kappa/internal/base/usercode"
	"github.com/kappa/kappa/internal/graph/flow"
	"github.com/kappa/kappa/internal/graph/intake"
	"github.com/kappa/kappa/internal/graph/plan"
	"github.com/kappa/kappa/internal/graph/storespec"
	"github.com/kappa/kappa/internal/kafka/wire"
	"github.com/kappa/kappa/internal/state"
	"github.com/kappa/kappa/serde"
)

// Global is a topic that every instance keeps a whole copy of.
type Global[K, V any] struct {
	Graph *plan.Graph
	Topic plan.Topic[K, V]
}

// ReadBy makes n a reader of the table. A table that has none is not loaded.
func (g *Global[K, V]) ReadBy(n *plan.Node) {
	if g == nil {
		n.Faultf("its global table is a zero value; make it with ktable.GlobalFrom")
		return
	}
	n.Fault(g.Topic.Check())
	if n.Graph != g.Graph {
		n.Faultf("global table %s belongs to another topology", g.Topic.Name)
	}
	n.Globals = append(n.Globals, g.Topic.Name)
	if g.Topic.Keys != nil {
		n.Fault(g.readKeys())
	}
	n.Caveat = "it sees a global table as it is when a record arrives"
}

// readKeys says how the keys of the table's copy are written.
func (g *Global[K, V]) readKeys() error {
	keys, prepare := g.Topic.Keys, intake.New(g.Topic.Name, g.Topic.Keys, g.Topic.Values)
	canonical := storespec.Canonical(keys)
	rewrite := func(r *wire.Record) (err error) {
		defer usercode.Recover(&err)
		if err := prepare.Apply(r); err != nil || canonical {
			return err
		}
		ctx := &serde.Context{Topic: g.Topic.Name, IsKey: true}
		k, err := keys.Decode(ctx, r.Key)
		if err != nil {
			return err
		}
		key, err := keys.Append(ctx, []byte{}, k)
		if err == nil {
			r.Key = key
		}
		return err
	}
	if canonical && prepare == nil {
		rewrite = nil
	}
	return g.Graph.ReadGlobal(g.Topic.Name, keys, reflect.TypeFor[K](), rewrite)
}

// Serve has the table loaded, and its queries answered.
func (g *Global[K, V]) Serve() (plan.View, error) {
	t := &g.Topic
	if err := t.Check(); err != nil {
		return plan.View{}, err
	}
	v := plan.View{Name: t.Name, Global: t.Name, Entries: storespec.NewEntries(storespec.KeyValues, t.Keys, storespec.Current(t.Values))}
	if err := g.Graph.AddView(v, "declare it once, or rename the store"); err != nil {
		return v, err
	}
	return v, g.readKeys()
}

// globalPage is how many rows of a global table are read at a time, so that its backend is not
// in a scan while the user's code runs.
const globalPage = 256

// GlobalRows decodes a global table for one node.
type GlobalRows[K, V any] struct {
	source flow.Global
	keys   *flow.Codec[K]
	values *flow.Codec[V]
}

// Open returns the rows for a node to read.
func (g *Global[K, V]) Open(n *flow.Node) *GlobalRows[K, V] {
	t := &g.Topic
	keys, values := flow.NewCodec(n, t.Keys, "", true).Aim(t.Name, false), flow.NewCodec(n, t.Values, "", false).Aim(t.Name, false)
	return &GlobalRows[K, V]{n.Task.Global(t.Name), keys, values}
}

// value decodes a value's bytes, which are nil if it is absent.
func (r *GlobalRows[K, V]) value(key, value []byte) (none serde.Optional[V], _ error) {
	if value == nil {
		return none, nil
	}
	v, err := r.values.Decode(value)
	if err != nil {
		return none, fmt.Errorf("decoding the value of key %.64q in global table %s: %w; write a good value or a tombstone for that key", key, r.keys.Context.Topic, err)
	}
	return serde.Some(v), nil
}

func (r *GlobalRows[K, V]) key(key []byte) (K, error) {
	k, err := r.keys.Decode(key)
	if err != nil {
		err = fmt.Errorf("decoding key %.64q in global table %s: %w; write a tombstone for it", key, r.keys.Context.Topic, err)
	}
	return k, err
}

// bytes returns a key's value, or nil.
func (r *GlobalRows[K, V]) bytes(key []byte) ([]byte, error) {
	row, err := r.source.Get(key)
	if row == nil {
		return nil, err
	}
	_, value := state.Split(row)
	return value, nil
}

// scan visits each key and value, until visit returns false or an error.
func (r *GlobalRows[K, V]) scan(from, to string, reverse bool, visit func(key, value []byte) (bool, error)) error {
	low, high := []byte(from), []byte(to)
	if to == "" {
		high = nil
	}
	for {
		var page [][2][]byte
		err := r.source.Scan(low, high, reverse, func(key, row []byte) bool {
			_, value := state.Split(bytes.Clone(row))
			page = append(page, [2][]byte{append([]byte{}, key...), value})
			return len(page) < globalPage
		})
		if err != nil {
			return err
		}
		for _, entry := range page {
			if more, err := visit(entry[0], entry[1]); err != nil || !more {
				return err
			}
		}
		if len(page) < globalPage {
			return nil
		}
		if last := page[globalPage-1][0]; reverse {
			high = last
		} else {
			low = slices.Concat(last, []byte{0})
		}
	}
}

// View reads the table for one node.
func (g *Global[K, V]) View(n *flow.Node) *flow.View[K, V] {
	r := g.Open(n)
	return &flow.View[K, V]{
		Keys: r.keys,
		Get: func(_ K, key []byte) (none serde.Optional[V], _ error) {
			value, err := r.bytes(key)
			if err != nil {
				return none, err
			}
			return r.value(key, value)
		},
		Scan: func(from, to string, reverse bool, yield func(K, V) bool) error {
			return r.scan(from, to, reverse, func(key, value []byte) (bool, error) {
				k, err := r.key(key)
				if err != nil {
					return false, err
				}
				v, err := r.value(key, value)
				return err == nil && yield(k, v.Value), err
			})
		},
	}
}
