package kappatest

import (
	"errors"
	"fmt"
	"slices"

	"github.com/kappa/kappa/internal/base/hidden"
	"github.com/kappa/kappa/internal/graph/plan"
	"github.com/kappa/kappa/internal/graph/storespec"
	"github.com/kappa/kappa/ktable"
	"github.com/kappa/kappa/processor"
	"github.com/kappa/kappa/store"
)

// Row is a key and its value in a table or a store.
type Row[K, V any] struct {
	Key   K
	Value V
}

// String returns "key=value".
func (r Row[K, V]) String() string { return fmt.Sprintf("%v=%v", r.Key, r.Value) }

// Rows returns what a table's store holds in all partitions, in order of the keys'
// bytes. For a windowed table that is the windows not yet removed, emitted or
// not, in order of their ends and then of their keys. A filtered or mapped table is computed from the store before it.
func Rows[K, V any](d *Driver, table ktable.Table[K, V]) ([]Row[K, V], error) {
	t := hidden.Get(table)
	switch {
	case t == nil || t.Changes.Port.Node.Graph != d.cluster.Plan().Graph:
		return nil, errors.New("the table is not part of this driver's topology")
	case t.Rows == nil || !*t.Stored:
		return nil, fmt.Errorf("table %q has no store; read the table that it is derived from, or write it to a topic and read that", t.Changes.Port.Node.Name)
	}
	return readStore(d, t.Rows.Store, &storespec.RowFormat[K, V]{Prefix: t.Rows.Prefix, Decode: t.Rows.Decode})
}

// Entries returns what a key-value store holds in all partitions, in order of the
// keys' bytes.
func Entries[K, V any](d *Driver, s store.KeyValue[K, V]) ([]Row[K, V], error) {
	return readDeclared[K, V](d, s)
}

// WindowEntries returns what a window store holds in all partitions, oldest first.
func WindowEntries[K, V any](d *Driver, s store.Window[K, V]) ([]Row[store.WindowKey[K], V], error) {
	rows, err := readDeclared[store.WindowKey[K], V](d, s)
	slices.SortStableFunc(rows, func(a, b Row[store.WindowKey[K], V]) int { return a.Key.Time.Compare(b.Key.Time) })
	return rows, err
}

// SessionEntries returns what a session store holds in all partitions, in order of
// the sessions' ends.
func SessionEntries[K, V any](d *Driver, s store.Session[K, V]) ([]Row[store.SessionKey[K], V], error) {
	rows, err := readDeclared[store.SessionKey[K], V](d, s)
	slices.SortStableFunc(rows, func(a, b Row[store.SessionKey[K], V]) int { return a.Key.End.Compare(b.Key.End) })
	return rows, err
}

func readDeclared[K, V any](d *Driver, s processor.Resource) ([]Row[K, V], error) {
	spec, _ := hidden.Get(s.ID()).(*storespec.Spec)
	if !slices.ContainsFunc(d.cluster.Plan().Subs, func(sub *plan.Sub) bool { return slices.Contains(sub.Stores, spec) }) {
		return nil, errors.New("the store is not part of this driver's topology; use the declaration that was passed to kstream.Process")
	}
	// Each kind of declaration has the format that its caller here asks for.
	return readStore(d, spec.Name, spec.Rows.(*storespec.RowFormat[K, V]))
}

func readStore[K, V any](d *Driver, name string, format *storespec.RowFormat[K, V]) ([]Row[K, V], error) {
	var rows []Row[K, V]
	changelog := d.cluster.Plan().ChangelogTopic(name)
	for _, r := range d.cluster.Rows(name, format.Prefix) {
		k, v, err := format.Decode(changelog, []byte(r.Key), r.Value)
		if errors.Is(err, plan.ErrNoRow) {
			continue
		}
		if err != nil {
			return nil, fmt.Errorf("store %q: decoding the row of key %.64q: %w", name, r.Key, err)
		}
		rows = append(rows, Row[K, V]{k, v})
	}
	return rows, nil
}
