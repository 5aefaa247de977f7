//go:build go1.27

package kstream

import (
	"github.com/kappa/kappa/ktable"
	"github.com/kappa/kappa/serde"
	"github.com/kappa/kappa/window"
)

// CountWindow is the function [CountWindow].
func (g Grouped[K, V]) CountWindow[_ struct{}](n int) Counted[K, V] {
	return CountWindow(g, n)
}

// Aggregate is the function [Aggregate].
func (g Grouped[K, V]) Aggregate[A any](name string, a Aggregator[V, A]) ktable.Table[K, A] {
	return Aggregate(g, name, a)
}

// Reduce is the function [Reduce].
func (g Grouped[K, V]) Reduce[_ struct{}](name string, combine func(V, V) V) ktable.Table[K, V] {
	return Reduce(g, name, combine)
}

// Sum is the function [Sum].
func (g Grouped[K, V]) Sum[N Number](name string, of func(V) N) ktable.Table[K, N] {
	return Sum(g, name, of)
}

// Min is the function [Min].
func (g Grouped[K, V]) Min[N Number](name string, of func(V) N) ktable.Table[K, N] {
	return Min(g, name, of)
}

// Max is the function [Max].
func (g Grouped[K, V]) Max[N Number](name string, of func(V) N) ktable.Table[K, N] {
	return Max(g, name, of)
}

// Mean is the function [Mean].
func (g Grouped[K, V]) Mean[N Number](name string, of func(V) N) ktable.Table[K, float64] {
	return Mean(g, name, of)
}

// Aggregate is the function [Aggregate].
func (w Windowed[K, V]) Aggregate[A any](name string, a Aggregator[V, A]) ktable.Table[window.Key[K], A] {
	return Aggregate(w, name, a)
}

// Reduce is the function [Reduce].
func (w Windowed[K, V]) Reduce[_ struct{}](name string, combine func(V, V) V) ktable.Table[window.Key[K], V] {
	return Reduce(w, name, combine)
}

// Sum is the function [Sum].
func (w Windowed[K, V]) Sum[N Number](name string, of func(V) N) ktable.Table[window.Key[K], N] {
	return Sum(w, name, of)
}

// Min is the function [Min].
func (w Windowed[K, V]) Min[N Number](name string, of func(V) N) ktable.Table[window.Key[K], N] {
	return Min(w, name, of)
}

// Max is the function [Max].
func (w Windowed[K, V]) Max[N Number](name string, of func(V) N) ktable.Table[window.Key[K], N] {
	return Max(w, name, of)
}

// Mean is the function [Mean].
func (w Windowed[K, V]) Mean[N Number](name string, of func(V) N) ktable.Table[window.Key[K], float64] {
	return Mean(w, name, of)
}

// Aggregate is the function [Aggregate].
func (c Counted[K, V]) Aggregate[A any](name string, a Aggregator[V, A]) ktable.Table[window.Nth[K], A] {
	return Aggregate(c, name, a)
}

// Reduce is the function [Reduce].
func (c Counted[K, V]) Reduce[_ struct{}](name string, combine func(V, V) V) ktable.Table[window.Nth[K], V] {
	return Reduce(c, name, combine)
}

// Sum is the function [Sum].
func (c Counted[K, V]) Sum[N Number](name string, of func(V) N) ktable.Table[window.Nth[K], N] {
	return Sum(c, name, of)
}

// Min is the function [Min].
func (c Counted[K, V]) Min[N Number](name string, of func(V) N) ktable.Table[window.Nth[K], N] {
	return Min(c, name, of)
}

// Max is the function [Max].
func (c Counted[K, V]) Max[N Number](name string, of func(V) N) ktable.Table[window.Nth[K], N] {
	return Max(c, name, of)
}

// Mean is the function [Mean].
func (c Counted[K, V]) Mean[N Number](name string, of func(V) N) ktable.Table[window.Nth[K], float64] {
	return Mean(c, name, of)
}

// Summarize is the function [Summarize].
func (g Grouped[K, V]) Summarize[R any](name string, s Stat[V, R]) ktable.Table[K, R] {
	return Summarize(g, name, s)
}

// CountDistinct is the function [CountDistinct].
func (g Grouped[K, V]) CountDistinct[D any](name string, members serde.Serde[D], of func(V) D) ktable.Table[K, int64] {
	return CountDistinct(g, name, members, of)
}

// Summarize is the function [Summarize].
func (w Windowed[K, V]) Summarize[R any](name string, s Stat[V, R]) ktable.Table[window.Key[K], R] {
	return Summarize(w, name, s)
}

// CountDistinct is the function [CountDistinct].
func (w Windowed[K, V]) CountDistinct[D any](name string, members serde.Serde[D], of func(V) D) ktable.Table[window.Key[K], int64] {
	return CountDistinct(w, name, members, of)
}

// Summarize is the function [Summarize].
func (c Counted[K, V]) Summarize[R any](name string, s Stat[V, R]) ktable.Table[window.Nth[K], R] {
	return Summarize(c, name, s)
}
