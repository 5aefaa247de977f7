package kstream

import (
	"github.com/kappa/kappa/internal/graph/flow"
	"github.com/kappa/kappa/internal/operator/custom"
	"github.com/kappa/kappa/internal/operator/process"
	"github.com/kappa/kappa/ktable"
	"github.com/kappa/kappa/processor"
	"github.com/kappa/kappa/serde"
)

// Process runs a custom operator. build is called once for each task; it opens
// the resources listed here and returns the function that handles a record.
//
// With stores or tables, a re-keyed input is first repartitioned under the processor's
// name, which drops and counts records without a key. The output has no serdes
// and counts as re-keyed; [ProcessValues] keeps both.
func Process[K, V, K2, V2 any](s Stream[K, V], name string,
	build func(ctx processor.Context, forward processor.Forward[K2, V2]) processor.Func[K, V], uses ...processor.Resource,
) Stream[K2, V2] {
	return wrap(process.Process(s.inner(), name, build, uses))
}

// ProcessValues is [Process] for an operator that keeps keys. What it forwards has the key, the time and the
// headers of the record being handled, or the key and the time of the timer. So the output needs no
// repartition, and has the input's serdes for the types that have stayed the same.
//
// It can set timers only for the key being handled, and cannot forward from anything else, such as a further input.
func ProcessValues[K, V, V2 any](s Stream[K, V], name string,
	build func(ctx processor.Context, forward func(V2) error) processor.Func[K, V], uses ...processor.Resource,
) Stream[K, V2] {
	return wrap(process.Values(s.inner(), name, build, uses))
}

// ProcessTable is [ProcessValues] with a table as its output, in a store of the given name. set gives the key being
// handled a new row, or deletes its row if the value is not valid. As an aggregate does, the table emits a key's change once per commit.
func ProcessTable[K, V, R any](s Stream[K, V], name string, values serde.Serde[R],
	build func(ctx processor.Context, set func(serde.Optional[R]) error) processor.Func[K, V], uses ...processor.Resource,
) ktable.Table[K, R] {
	return wrapTable(process.Table(s.inner(), name, values, build, uses))
}

// Input is a further input of a processor, with types of its own. Pass it to [Process].
type Input[K, V any] struct{ inner *process.Input[K, V] }

// SideInput makes a stream a further input. If the processor has stores or tables, the
// stream is partitioned as its other inputs are, through a repartition of the given name if
// need be. To react to a table, pass its [Changes].
func SideInput[K, V any](s Stream[K, V], name string) Input[K, V] {
	return Input[K, V]{&process.Input[K, V]{Name: name, Stream: s.inner()}}
}

// Watch makes a global table's changes an input, which every task of the processor gets. A
// task that is new first gets each row, before any record. Changes that come close together may
// arrive as one, and have the watermark as their time.
//
// Each task keeps the rows that it has been told of in a store of the given name, so it acts on a
// change exactly once. That suits small tables, such as rules. An error from the input's function
// stops the application.
func Watch[K, V any](g ktable.Global[K, V], name string) Input[K, ktable.Change[V]] {
	return Input[K, ktable.Change[V]]{process.Watch(innerGlobal(g), name, func(c flow.Change[V]) ktable.Change[V] { return ktable.Change[V](c) })}
}

// ID implements [processor.Resource].
func (in Input[K, V]) ID() processor.ID { return process.ID(in.inner) }

// Handle sets the function for the input's records. Call it in the processor's constructor.
func (in Input[K, V]) Handle(ctx processor.Context, fn processor.Func[K, V]) {
	*custom.Resource[*processor.Func[K, V]](custom.Of(ctx), in.inner) = fn
}

// Output is a further output of a processor, with types of its own. Pass it to [Process].
type Output[K, V any] struct{ inner *process.Output[K, V] }

// SideOutput returns an output for one processor.
func SideOutput[K, V any]() Output[K, V] { return Output[K, V]{new(process.Output[K, V])} }

// ID implements [processor.Resource].
func (o Output[K, V]) ID() processor.ID { return process.ID(o.inner) }

// Open returns the function that sends a record to the output. Call it in the processor's
// constructor.
func (o Output[K, V]) Open(ctx processor.Context) processor.Forward[K, V] {
	return custom.Resource[processor.Forward[K, V]](custom.Of(ctx), o.inner)
}

// Stream returns the output's records. It panics unless the output has been passed to [Process].
func (o Output[K, V]) Stream() Stream[K, V] {
	if o.inner == nil || o.inner.Stream == nil {
		panic("kstream: Output.Stream was called before the output was passed to Process")
	}
	return wrap(o.inner.Stream)
}
