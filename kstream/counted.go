package kstream

import (
	"github.com/kappa/kappa/internal/operator/numeric"
	"github.com/kappa/kappa/internal/operator/topicio"
	"github.com/kappa/kappa/internal/operator/windowing"
	"github.com/kappa/kappa/ktable"
	"github.com/kappa/kappa/window"
)

// Counted is a stream that is ready to be aggregated by key and count window.
type Counted[K, V any] struct{ spec groups[K, V] }

// CountWindow groups each key's records n at a time, in the order in which they come:
// put [OrderByTime] first for a replay to make the same groups.
//
// A window is emitted once, when it is full, with the time of its last record. An
// unfinished one is emitted only when a bounded run closes all windows. Each key's
// number of records is kept for good.
func CountWindow[K, V any](g Grouped[K, V], n int) Counted[K, V] {
	spec := g.groups(nil)
	spec.every = &n
	return Counted[K, V]{spec}
}

// Count counts the records of each window, in a store of the given name.
func (c Counted[K, V]) Count(name string) ktable.Table[window.Nth[K], int64] {
	return wrapTable(windowing.CountWindow(topicio.ByKey(c.spec.stream, name), name, int64(*c.spec.every), numeric.Count[V]()))
}

func (c Counted[K, V]) groups(*window.Nth[K]) groups[K, V] { return c.spec }
