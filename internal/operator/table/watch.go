package table

import (
	"slices"

	"github.com/kappa/kappa/internal/graph/flow"
	"github.com/kappa/kappa/internal/operator"
	"github.com/kappa/kappa/internal/state"
	"github.com/kappa/kappa/serde"
)

// Watcher tells one task of a global table's changes.
//
// The table is outside every transaction, so the task keeps its own record of the rows that it has
// been told of, and commits that with what it did about them. A change is whatever differs between
// the two. So it is acted on once, through crashes and moves, and a new task hears of every row.
type Watcher[K, V any] struct {
	*GlobalRows[K, V]
	Node *flow.Node
	Told *state.Section[string]
	// version is the table's when todo was last filled.
	version uint64
	// todo has the keys that may differ.
	todo []string
	Tell func(K, flow.Change[V]) error
}

// CatchUp tells of changes until there are none or the task is full.
func (w *Watcher[K, V]) CatchUp() (done bool, err error) {
	if len(w.todo) == 0 {
		var complete bool
		if w.todo, w.version, complete = w.source.Since(w.version); !complete {
			if w.todo, err = w.differing(); err != nil {
				return false, err
			}
		}
	}
	for ; len(w.todo) > 0; w.todo = w.todo[1:] {
		if w.Node.Task.Full() {
			return false, nil
		}
		if err := w.compare([]byte(w.todo[0])); err != nil {
			return false, err
		}
	}
	return true, nil
}

// differing compares the whole table with what was told.
func (w *Watcher[K, V]) differing() (keys []string, err error) {
	err = w.scan("", "", false, func(key, value []byte) (bool, error) {
		old, _, err := operator.LookUp(w.Told, key)
		if !old.Valid || old.Value != string(value) {
			keys = append(keys, string(key))
		}
		return true, err
	})
	if err != nil {
		return nil, err
	}
	present := len(keys)
	for row, err := range w.Told.Scan("", "", false) {
		var value []byte
		if err == nil {
			value, err = w.bytes([]byte(row.Key()))
		}
		if err != nil {
			return nil, err
		}
		if value == nil {
			keys = append(keys, row.Key())
		}
	}
	if !w.keys.Canonical() {
		// A key that has gone may decode to the same as one that has come.
		return slices.Concat(keys[present:], keys[:present]), nil
	}
	slices.Sort(keys)
	return keys, nil
}

func (w *Watcher[K, V]) compare(key []byte) error {
	value, err := w.bytes(key)
	if err != nil {
		return err
	}
	is := serde.Optional[string]{Value: string(value), Valid: value != nil}
	was, _, err := operator.LookUp(w.Told, key)
	if err != nil || was == is {
		return err
	}
	var c flow.Change[V]
	k, err := w.key(key)
	if err == nil && was.Valid {
		c.Old, err = w.value(key, append([]byte{}, was.Value...))
	}
	if err == nil {
		c.New, err = w.value(key, value)
	}
	if err != nil {
		return err
	}
	operator.Replace(w.Told, key, 0, is)
	return w.Tell(k, c)
}
