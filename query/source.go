package query

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/kappa/kappa/internal/base/hidden"
	"github.com/kappa/kappa/internal/graph/plan"
	"github.com/kappa/kappa/internal/graph/storespec"
	"github.com/kappa/kappa/internal/query/entries"
	"github.com/kappa/kappa/internal/query/route"
	"github.com/kappa/kappa/ktable"
	"github.com/kappa/kappa/processor"
	"github.com/kappa/kappa/serde"
)

// Row is a key and its value.
type Row[K, V any] struct {
	Key   K
	Value V
}

// Page is a part of what a query selects.
type Page[K, V any] struct {
	Rows []Row[K, V]
	// Next is the cursor to give [After] for the next page. Only an empty one marks the last page:
	// others may have fewer rows than the limit, or none. It works on any instance, and does not expire.
	Next string
	// Stale says that a standby, or an instance that may have lost its task, answered for some partition. See [AllowStale].
	Stale bool
}

// source is a store's name and types.
type source[K, V any] struct {
	name   string
	keys   serde.Serde[K]
	values serde.Serde[V]
}

// declare has a store served from now on.
func declare[K, V any](spec *storespec.Spec) (s source[K, V]) {
	if spec == nil {
		return s
	}
	spec.Entries.Declared.Store(true)
	return sourceOf[K, V](spec.Name, spec.Entries)
}

func sourceOf[K, V any](name string, e *storespec.Entries) source[K, V] {
	s := source[K, V]{name: name}
	s.keys, _ = e.Keys.Typed().(serde.Serde[K])
	s.values, _ = e.Values.Typed().(serde.Serde[V])
	return s
}

func specOf(r processor.Resource) *storespec.Spec {
	spec, _ := hidden.Get(r.ID()).(*storespec.Spec)
	return spec
}

// declareTable has a table of the given layout served, and gives it a store if it can have one and has none. Key is
// the type of its keys without their windows.
func declareTable[Key, K, V any](table ktable.Table[K, V], layout storespec.Layout, otherwise string) (none source[Key, V], _ error) {
	t := hidden.Get(table)
	if t == nil {
		return none, errors.New("the table is a zero value; pass one that an operator has returned")
	}
	n := t.Changes.Port.Node
	if t.Rows != nil && !*t.Stored {
		if n.Graph.Compiled() {
			return none, fmt.Errorf("table %q has no store, and its application has been made already; declare the query before kappa.New", t.Rows.Store)
		}
		t.Materialize()
	}
	var spec *storespec.Spec
	if t.Rows != nil {
		spec = n.Graph.StoreNamed(t.Rows.Store)
	}
	switch {
	case spec == nil || spec.Entries == nil:
		return none, fmt.Errorf("table %q passes its rows on and keeps none to read; query the table that it is derived from, or make one that keeps them with kstream.FromTable and kstream.ToTable", n.Name)
	case spec.Entries.Layout != layout:
		return none, fmt.Errorf("table %q %s", spec.Name, otherwise)
	case len(t.Rows.Steps) == 0 && t.Name == "":
		return declare[Key, V](spec), nil
	}
	view := plan.View{Name: cmp.Or(t.Name, strings.Join(append([]string{spec.Name}, t.Rows.Steps...), "-")), Store: spec.Name}
	if t.Values == nil {
		return none, fmt.Errorf("the values of table %q have no serde, and answers travel between instances; call WithValueSerde", view.Name)
	}
	view.Entries = storespec.Derive(spec.Entries, t.Values, func(changelog string, rowKey, stored []byte) (serde.Optional[V], error) {
		_, v, err := t.Rows.Decode(changelog, rowKey, stored)
		if errors.Is(err, plan.ErrNoRow) {
			return serde.Optional[V]{}, nil
		}
		return serde.Some(v), err
	})
	return sourceOf[Key, V](view.Name, view.Entries), n.Graph.AddView(view, "give the table a name with Named")
}

// read checks that the client's store is this one, has choose complete the request, and decodes its page.
// keyOf makes a row's key.
func read[K, V, R any](ctx context.Context, c *Client, s source[K, V], windowed bool, options []Option,
	choose func(r *route.Request, encode func(K) []byte), keyOf func(K, *entries.Row) R,
) (Page[R, V], error) {
	var none Page[R, V]
	if s.keys == nil || s.values == nil {
		return none, route.Bad("store %q lacks a serde, or is a zero value; declare it with a function of package query", s.name)
	}
	info, err := c.via.store(ctx, s.name)
	switch {
	case err != nil:
		return none, err
	case windowed == (info.Kind == kindKeyValue):
		return none, route.Bad("store %q is a %s store; use query.Named for a key-value store, and query.NamedWindows for any other", s.name, info.Kind)
	case info.KeySerde != s.keys.Name() || info.ValueSerde != s.values.Name():
		return none, route.Bad("store %q has the serdes %s and %s, and the query has %s and %s; use the application's", s.name, info.KeySerde, info.ValueSerde, s.keys.Name(), s.values.Name())
	}
	request := newRequest(s.name, options)
	choose(&request, func(key K) (b []byte) {
		if err == nil {
			b, err = encodeKey(s.keys, info, key)
		}
		return b
	})
	if err != nil {
		return none, err
	}
	answer, err := c.via.read(ctx, request)
	if err != nil {
		return none, err
	}
	page := Page[R, V]{Next: answer.Next, Stale: answer.Stale}
	for _, row := range answer.Rows {
		key, keyErr := decode(s.keys, info, true, row.Key)
		value, valueErr := decode(s.values, info, false, row.Value)
		if err := errors.Join(keyErr, valueErr); err != nil {
			return none, err
		}
		page.Rows = append(page.Rows, Row[R, V]{keyOf(key, &row), value})
	}
	return page, nil
}
