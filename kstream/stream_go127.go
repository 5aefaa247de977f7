//go:build go1.27

package kstream

import (
	"context"
	"iter"
	"time"

	"github.com/kappa/kappa/ktable"
	"github.com/kappa/kappa/processor"
	"github.com/kappa/kappa/serde"
)

// AsyncMapValues is the function [AsyncMapValues].
func (s Stream[K, V]) AsyncMapValues[V2 any](name string, how Async, fn func(context.Context, K, V) (V2, error)) Stream[K, V2] {
	return AsyncMapValues(s, name, how, fn)
}

// Deduplicate is the function [Deduplicate].
func (s Stream[K, V]) Deduplicate[_ struct{}](name string, period time.Duration) Stream[K, V] {
	return Deduplicate(s, name, period)
}

// GroupByKey is the function [GroupByKey].
func (s Stream[K, V]) GroupByKey[_ struct{}]() Grouped[K, V] {
	return GroupByKey(s)
}

// GroupBy is the function [GroupBy].
func (s Stream[K, V]) GroupBy[K2 any](name string, keys serde.Serde[K2], fn func(K, V) K2) Grouped[K2, V] {
	return GroupBy(s, name, keys, fn)
}

// Join is the function [Join].
func (s Stream[K, V]) Join[R, Out any](right Stream[K, R], name string, within JoinWindow, joiner func(K, V, R) Out) Stream[K, Out] {
	return Join(s, right, name, within, joiner)
}

// LeftJoin is the function [LeftJoin].
func (s Stream[K, V]) LeftJoin[R, Out any](right Stream[K, R], name string, within JoinWindow, joiner func(K, V, serde.Optional[R]) Out) Stream[K, Out] {
	return LeftJoin(s, right, name, within, joiner)
}

// OuterJoin is the function [OuterJoin].
func (s Stream[K, V]) OuterJoin[R, Out any](right Stream[K, R], name string, within JoinWindow, joiner func(K, serde.Optional[V], serde.Optional[R]) Out) Stream[K, Out] {
	return OuterJoin(s, right, name, within, joiner)
}

// JoinTable is the function [JoinTable].
func (s Stream[K, V]) JoinTable[R, Out any](table ktable.Table[K, R], name string, joiner func(K, V, R) Out) Stream[K, Out] {
	return JoinTable(s, table, name, joiner)
}

// LeftJoinTable is the function [LeftJoinTable].
func (s Stream[K, V]) LeftJoinTable[R, Out any](table ktable.Table[K, R], name string, joiner func(K, V, serde.Optional[R]) Out) Stream[K, Out] {
	return LeftJoinTable(s, table, name, joiner)
}

// JoinAsOf is the function [JoinAsOf].
func (s Stream[K, V]) JoinAsOf[R, Out any](table ktable.Versioned[K, R], name string, joiner func(K, V, R) Out) Stream[K, Out] {
	return JoinAsOf(s, table, name, joiner)
}

// LeftJoinAsOf is the function [LeftJoinAsOf].
func (s Stream[K, V]) LeftJoinAsOf[R, Out any](table ktable.Versioned[K, R], name string, joiner func(K, V, serde.Optional[R]) Out) Stream[K, Out] {
	return LeftJoinAsOf(s, table, name, joiner)
}

// JoinGlobal is the function [JoinGlobal].
func (s Stream[K, V]) JoinGlobal[G, R, Out any](table ktable.Global[G, R], key func(K, V) (G, bool), joiner func(K, V, R) Out) Stream[K, Out] {
	return JoinGlobal(s, table, key, joiner)
}

// LeftJoinGlobal is the function [LeftJoinGlobal].
func (s Stream[K, V]) LeftJoinGlobal[G, R, Out any](table ktable.Global[G, R], key func(K, V) (G, bool), joiner func(K, V, serde.Optional[R]) Out) Stream[K, Out] {
	return LeftJoinGlobal(s, table, key, joiner)
}

// MapValues is the function [MapValues].
func (s Stream[K, V]) MapValues[V2 any](fn func(K, V) V2) Stream[K, V2] {
	return MapValues(s, fn)
}

// TryMapValues is the function [TryMapValues].
func (s Stream[K, V]) TryMapValues[V2 any](fn func(context.Context, K, V) (V2, error)) Stream[K, V2] {
	return TryMapValues(s, fn)
}

// FlatMapValues is the function [FlatMapValues].
func (s Stream[K, V]) FlatMapValues[V2 any](fn func(K, V) []V2) Stream[K, V2] {
	return FlatMapValues(s, fn)
}

// FlatMapValuesSeq is the function [FlatMapValuesSeq].
func (s Stream[K, V]) FlatMapValuesSeq[V2 any](fn func(K, V) iter.Seq[V2]) Stream[K, V2] {
	return FlatMapValuesSeq(s, fn)
}

// Map is the function [Map].
func (s Stream[K, V]) Map[K2, V2 any](fn func(K, V) (K2, V2)) Stream[K2, V2] {
	return Map(s, fn)
}

// TryMap is the function [TryMap].
func (s Stream[K, V]) TryMap[K2, V2 any](fn func(context.Context, K, V) (K2, V2, error)) Stream[K2, V2] {
	return TryMap(s, fn)
}

// FlatMap is the function [FlatMap].
func (s Stream[K, V]) FlatMap[K2, V2 any](fn func(K, V) []Pair[K2, V2]) Stream[K2, V2] {
	return FlatMap(s, fn)
}

// FlatMapSeq is the function [FlatMapSeq].
func (s Stream[K, V]) FlatMapSeq[K2, V2 any](fn func(K, V) iter.Seq2[K2, V2]) Stream[K2, V2] {
	return FlatMapSeq(s, fn)
}

// KeyBy is the function [KeyBy].
func (s Stream[K, V]) KeyBy[K2 any](keys serde.Serde[K2], fn func(K, V) K2) Stream[K2, V] {
	return KeyBy(s, keys, fn)
}

// OrderByTime is the function [OrderByTime].
func (s Stream[K, V]) OrderByTime[_ struct{}](name string, grace time.Duration) (ordered, late Stream[K, V]) {
	return OrderByTime(s, name, grace)
}

// Process is the function [Process].
func (s Stream[K, V]) Process[K2, V2 any](name string, build func(ctx processor.Context, forward processor.Forward[K2, V2]) processor.Func[K, V], uses ...processor.Resource) Stream[K2, V2] {
	return Process(s, name, build, uses...)
}

// ToTable is the function [ToTable].
func (s Stream[K, V]) ToTable[_ struct{}](name string) ktable.Table[K, V] {
	return ToTable(s, name)
}

// ToVersioned is the function [ToVersioned].
func (s Stream[K, V]) ToVersioned[_ struct{}](name string, history time.Duration) ktable.Versioned[K, V] {
	return ToVersioned(s, name, history)
}

// MapRecords is the function [MapRecords].
func (s Stream[K, V]) MapRecords[V2 any](fn func(processor.Record[K, V]) V2) Stream[K, V2] {
	return MapRecords(s, fn)
}

// ProcessValues is the function [ProcessValues].
func (s Stream[K, V]) ProcessValues[V2 any](name string, build func(ctx processor.Context, forward func(V2) error) processor.Func[K, V], uses ...processor.Resource) Stream[K, V2] {
	return ProcessValues(s, name, build, uses...)
}

// ProcessTable is the function [ProcessTable].
func (s Stream[K, V]) ProcessTable[R any](name string, values serde.Serde[R], build func(ctx processor.Context, set func(serde.Optional[R]) error) processor.Func[K, V], uses ...processor.Resource) ktable.Table[K, R] {
	return ProcessTable(s, name, values, build, uses...)
}
