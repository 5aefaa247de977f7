package changelog

import (
	"sort"
	"sync"

	"github.com/kappa/kappa/internal/state/backend"
)

// batch is what one Flush writes. It never changes.
type batch struct {
	// changes returns them in order.
	changes func() []backend.Change
}

func newBatch(changes []backend.Change) *batch {
	return &batch{sync.OnceValue(func() []backend.Change { return sortChanges(changes) })}
}

// find may be called on nil.
func (b *batch) find(key string) (row []byte, found bool) {
	if b == nil {
		return nil, false
	}
	changes := b.changes()
	if i := position(changes, key); i < len(changes) && changes[i].Key == key {
		return changes[i].Value, true
	}
	return nil, false
}

// position returns that of the first change at or after a key.
func position(changes []backend.Change, key string) int {
	return sort.Search(len(changes), func(i int) bool { return changes[i].Key >= key })
}
