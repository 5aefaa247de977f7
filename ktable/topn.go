package ktable

import (
	"github.com/kappa/kappa/internal/operator/aggregate"
	"github.com/kappa/kappa/internal/operator/numeric"
	"github.com/kappa/kappa/serde"
)

// Score is what rows can be ranked by: any integer or float.
type Score interface {
	~int | ~int8 | ~int16 | ~int32 | ~int64 | ~uint | ~uint8 | ~uint16 | ~uint32 | ~uint64 | ~float32 | ~float64
}

// Ranked is one of a table's rows in a ranking.
type Ranked[K, V any] struct {
	Key   K
	Value V
}

// TopN keeps the n rows of each group that have the highest scores, highest first, up to 10,000. place returns a row's
// group and its score; to rank from the lowest, negate that. Equal scores rank by their rows' encoded keys, and NaN last.
//
// A row that falls, changes its group or is deleted leaves the ranking, and the next takes its place. A group
// that loses its last row is deleted. The rows travel through a repartition topic of the given name, and
// are kept in stores named name and name-members. The rankings' serde is JSON.
func TopN[K, V, G any, S Score](t Table[K, V], name string, n int, groups serde.Serde[G], place func(K, V) (G, S)) Table[G, []Ranked[K, V]] {
	rankings := aggregate.TopN(t.inner(), name, n, groups, func(k K, v V) (G, uint64) {
		group, score := place(k, v)
		return group, numeric.Descending(score)
	})
	rankings.Changes.Port.Node.Require(place != nil, "its function")
	return wrap(aggregate.Conclude(rankings, serde.JSON[[]Ranked[K, V]](), func(top []aggregate.Scored[K, V]) ([]Ranked[K, V], error) {
		rows := make([]Ranked[K, V], len(top))
		for i, s := range top {
			rows[i] = Ranked[K, V]{s.Key, s.Value}
		}
		return rows, nil
	}))
}
