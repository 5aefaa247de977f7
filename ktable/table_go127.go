//go:build go1.27

package ktable

import (
	"time"

	"github.com/kappa/kappa/processor"
	"github.com/kappa/kappa/serde"
)

// GroupBy is the function [GroupBy].
func (t Table[K, V]) GroupBy[K2, V2 any](name string, keys serde.Serde[K2], values serde.Serde[V2], fn func(K, V) (K2, V2)) Grouped[K2, V2] {
	return GroupBy(t, name, keys, values, fn)
}

// Aggregate is the function [Aggregate].
func (g Grouped[K, V]) Aggregate[A any](name string, a Aggregator[V, A]) Table[K, A] {
	return Aggregate(g, name, a)
}

// Join is the function [Join].
func (t Table[K, V]) Join[R, Out any](right Table[K, R], name string, joiner func(K, V, R) Out) Table[K, Out] {
	return Join(t, right, name, joiner)
}

// LeftJoin is the function [LeftJoin].
func (t Table[K, V]) LeftJoin[R, Out any](right Table[K, R], name string, joiner func(K, V, serde.Optional[R]) Out) Table[K, Out] {
	return LeftJoin(t, right, name, joiner)
}

// OuterJoin is the function [OuterJoin].
func (t Table[K, V]) OuterJoin[R, Out any](right Table[K, R], name string, joiner func(K, serde.Optional[V], serde.Optional[R]) Out) Table[K, Out] {
	return OuterJoin(t, right, name, joiner)
}

// JoinForeign is the function [JoinForeign].
func (t Table[K, V]) JoinForeign[F, R, Out any](right Table[F, R], name string, foreignKey func(K, V) (F, bool), joiner func(K, V, R) Out) Table[K, Out] {
	return JoinForeign(t, right, name, foreignKey, joiner)
}

// LeftJoinForeign is the function [LeftJoinForeign].
func (t Table[K, V]) LeftJoinForeign[F, R, Out any](right Table[F, R], name string, foreignKey func(K, V) (F, bool), joiner func(K, V, serde.Optional[R]) Out) Table[K, Out] {
	return LeftJoinForeign(t, right, name, foreignKey, joiner)
}

// Suppress is the function [Suppress].
func (t Table[K, V]) Suppress[_ struct{}](name string, interval time.Duration, clock processor.Clock) Table[K, V] {
	return Suppress(t, name, interval, clock)
}

// MapValues is the function [MapValues].
func (t Table[K, V]) MapValues[V2 any](fn func(K, V) V2) Table[K, V2] {
	return MapValues(t, fn)
}
