package operator

import (
	"strings"

	"github.com/kappa/kappa/internal/base/usercode"
	"github.com/kappa/kappa/internal/graph/flow"
	"github.com/kappa/kappa/internal/graph/plan"
	"github.com/kappa/kappa/internal/state"
	"github.com/kappa/kappa/serde"
)

// Section returns the task's one instance of a part of a store, so that the node that
// writes it and those that read it can be wired in any order.
func Section[V any](n *flow.Node, store, prefix string, codec state.Codec[V]) (*state.Section[V], error) {
	type id struct{ store, prefix string }
	return flow.Shared(n, id{store, prefix}, func() (*state.Section[V], error) {
		s, _ := n.Task.Store(store)
		return state.NewSection(s, prefix, codec)
	})
}

// CodecFor binds a serde to a node and one of the task's stores.
func CodecFor[T any](n *flow.Node, store string, s serde.Serde[T], isKey bool) *flow.Codec[T] {
	_, changelog := n.Task.Store(store)
	return flow.NewCodec(n, s, changelog, isKey)
}

// SectionView reads a table whose rows are a section's, by prefix and key. value gives a
// row's value in the table, if it has one.
func SectionView[K, R, V any](keys *flow.Codec[K], rows *state.Section[R], prefix string,
	value func(K, *state.Row[R]) (serde.Optional[V], error),
) *flow.View[K, V] {
	var scratch []byte
	return &flow.View[K, V]{
		Keys: keys, Foresee: ForeseeKeys(rows, prefix),
		Get: func(k K, key []byte) (none serde.Optional[V], _ error) {
			scratch = append(append(scratch[:0], prefix...), key...)
			row, err := rows.Find(scratch)
			if row == nil {
				return none, err
			}
			return value(k, row)
		},
		Scan: func(from, to string, reverse bool, yield func(K, V) bool) error {
			if to != "" {
				to = prefix + to
			}
			for row, err := range rows.Scan(prefix+from, to, reverse) {
				if err != nil {
					return err
				}
				k, err := keys.Decode([]byte(strings.TrimPrefix(row.Key(), prefix)))
				if err != nil {
					return err
				}
				if v, err := value(k, row); err != nil || v.Valid && !yield(k, v.Value) {
					return err
				}
			}
			return nil
		},
	}
}

// MapView is the view of a table derived row by row.
func MapView[K, V, V2 any](in *flow.View[K, V], fn func(K, V) serde.Optional[V2]) *flow.View[K, V2] {
	return ConvertView(in, func(k K, v V) (serde.Optional[V2], error) { return usercode.Call(fn, k, v) })
}

// ConvertView is [MapView] for a function that can fail.
func ConvertView[K, V, V2 any](in *flow.View[K, V], convert func(K, V) (serde.Optional[V2], error)) *flow.View[K, V2] {
	return &flow.View[K, V2]{
		Keys: in.Keys, Foresee: in.Foresee,
		Get: func(k K, key []byte) (none serde.Optional[V2], _ error) {
			v, err := in.Get(k, key)
			if err != nil || !v.Valid {
				return none, err
			}
			return convert(k, v.Value)
		},
		Scan: func(from, to string, reverse bool, yield func(K, V2) bool) (err error) {
			scanErr := in.Scan(from, to, reverse, func(k K, v V) bool {
				var mapped serde.Optional[V2]
				mapped, err = convert(k, v)
				return err == nil && (!mapped.Valid || yield(k, mapped.Value))
			})
			if scanErr != nil {
				return scanErr
			}
			return err
		},
	}
}

// Read makes n a reader of the table, in the same tasks. The table's watermark does not
// hold n back.
func Read[K, V any](n *plan.Node, t *plan.Table[K, V]) {
	if t.View == nil {
		n.Faultf("table %q passes its rows on and keeps none to read; make one that does with kstream.FromTable and ToTable", t.Changes.Port.Node.Name)
	}
	t.NeededBy(n)
	n.Read(t.Changes.Port.Node)
}

// Loaded returns a row's value without copying it, for rows that are replaced and never
// changed in place. row may be nil.
func Loaded[V any](rows *state.Section[V], row *state.Row[V]) (none serde.Optional[V], _ error) {
	if row == nil || !row.Live() {
		return none, nil
	}
	err := rows.Load(row)
	return serde.Some(row.Value), err
}

// Replace sets or deletes a row.
func Replace[V any](rows *state.Section[V], key []byte, time int64, v serde.Optional[V]) {
	if v.Valid {
		rows.Put(key, time, v.Value)
	} else {
		rows.Delete(string(key))
	}
}

// FirstKey returns the first key within bounds, without its tag.
func FirstKey[V any](rows *state.Section[V], tag, from, to string, reverse bool) (key string, found bool, err error) {
	if to != "" {
		to = tag + to
	}
	for row, err := range rows.Scan(tag+from, to, reverse) {
		if err != nil {
			return "", false, err
		}
		return row.Key()[len(tag):], true, nil
	}
	return "", false, nil
}

// LookUp returns a key's value, as [Loaded] does, and its time.
func LookUp[V any](rows *state.Section[V], key []byte) (v serde.Optional[V], time int64, err error) {
	row, err := rows.Find(key)
	if row == nil {
		return v, 0, err
	}
	v, err = Loaded(rows, row)
	return v, row.Time, err
}
