package kstream

import (
	"errors"

	"github.com/kappa/kappa/internal/graph/flow"
	"github.com/kappa/kappa/internal/graph/plan"
	"github.com/kappa/kappa/internal/operator/aggregate"
	"github.com/kappa/kappa/internal/operator/stateless"
	"github.com/kappa/kappa/internal/operator/topicio"
	"github.com/kappa/kappa/internal/operator/windowing"
	"github.com/kappa/kappa/ktable"
	"github.com/kappa/kappa/serde"
	"github.com/kappa/kappa/window"
)

// Groups is what can be aggregated: records with keys of type K and values of
// type V, in groups named by keys of type R. That is K for a [Grouped],
// window.Key[K] for a [Windowed], and window.Nth[K] for a [Counted].
type Groups[K, V, R any] interface {
	// groups takes an R only so that the compiler can infer that type.
	groups(*R) groups[K, V]
}

type groups[K, V any] struct {
	graph *plan.Graph
	// The input is a stream, or else the results of earlier windows.
	stream *plan.Stream[K, V]
	parts  func(name string) *stateless.PartStream[K, V]
	values serde.Serde[V]
	// windows is set for windows in time, and every for count windows.
	windows *windowing.Windows
	every   *int
	late    *windowing.Late[K, V]
}

// Aggregator folds values of type V into an aggregate of type A. For a replay to
// give the same result, it must not depend on the order of the values.
type Aggregator[V, A any] struct {
	// Serde stores the aggregate, and must keep all of it. The null of a
	// serde.Nullable deletes a key's row. A window keeps its null for the next Add
	// or Merge, and has no result meanwhile.
	Serde serde.Serde[A]
	// Init returns a new, empty aggregate. If it is nil, that is A's zero value.
	Init func() A
	// Add returns the aggregate with one more value in it. It may change the
	// aggregate in place, but not the value, nor any memory taken from a value.
	Add func(A, V) A
	// Merge returns the aggregate of two aggregates' values, and may change the
	// first in place. Only sessions and sliding windows need it.
	Merge func(A, A) A
}

// Aggregate folds each group's values, in a store of the given name. A record is bad if the
// aggregator panics on it, or makes its aggregate too large to store. The aggregate is then as it was before.
func Aggregate[K, V, R, A any](g Groups[K, V, R], name string, a Aggregator[V, A]) ktable.Table[R, A] {
	f := aggregate.Fold[V, A]{Kind: "aggregate", Serde: a.Serde, Add: a.Add, Merge: a.Merge, First: func(v V) A {
		var empty A
		if a.Init != nil {
			empty = a.Init()
		}
		return a.Add(empty, v)
	}}
	if a.Serde == nil || a.Add == nil {
		f.Fault = errors.New("its Aggregator needs both Serde and Add")
	}
	return fold(g, name, f)
}

// Reduce combines each group's values, in a store of the given name. combine may change and
// return its first argument.
func Reduce[K, V, R any](g Groups[K, V, R], name string, combine func(V, V) V) ktable.Table[R, V] {
	return fold(g, name, reducing(g.groups(nil).values, combine))
}

func reducing[V any](values serde.Serde[V], combine func(V, V) V) aggregate.Fold[V, V] {
	f := aggregate.Fold[V, V]{
		Kind: "reduce", Serde: values, Add: combine, Merge: combine,
		First: func(v V) V { return v },
		Own:   (*flow.Codec[V]).Copy,
	}
	switch {
	case combine == nil:
		f.Fault = errors.New("its function is nil")
	case values == nil:
		f.Fault = errors.New("its values have no serde; call WithValueSerde on the stream before grouping it")
	}
	return f
}

func fold[K, V, R, A any](g Groups[K, V, R], name string, f aggregate.Fold[V, A]) ktable.Table[R, A] {
	return wrapTable(foldTable(g, name, f))
}

func foldTable[K, V, R, A any](g Groups[K, V, R], name string, f aggregate.Fold[V, A]) *plan.Table[R, A] {
	spec := g.groups(nil)
	var table any
	switch {
	case spec.windows != nil:
		table = foldWindows(spec, name, f)
	case spec.every != nil:
		table = windowing.CountWindow(topicio.ByKey(spec.stream, name), name, int64(*spec.every), f)
	default:
		table = aggregate.Aggregate(topicio.ByKey(spec.stream, name), name, f)
	}
	// Each implementation of Groups has the R that its operator gives.
	return table.(*plan.Table[R, A])
}

func foldWindows[K, V, A any](spec groups[K, V], name string, f aggregate.Fold[V, A]) *plan.Table[window.Key[K], A] {
	if spec.parts != nil {
		return windowing.Chain(spec.parts(name), name, windowing.Chaining{Windows: *spec.windows}, f)
	}
	return windowing.Window(topicio.ByKey(spec.stream, name), name, *spec.windows, f, spec.late)
}
