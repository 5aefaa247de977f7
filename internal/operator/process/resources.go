package process

import (
	"cmp"
	"fmt"

	"github.com/kappa/kappa/internal/base/eventtime"
	"github.com/kappa/kappa/internal/base/usercode"
	"github.com/kappa/kappa/internal/graph/flow"
	"github.com/kappa/kappa/internal/graph/plan"
	"github.com/kappa/kappa/internal/graph/rowkey"
	"github.com/kappa/kappa/internal/operator"
	"github.com/kappa/kappa/internal/operator/join"
	"github.com/kappa/kappa/internal/operator/table"
	"github.com/kappa/kappa/internal/operator/topicio"
	"github.com/kappa/kappa/internal/state"
	"github.com/kappa/kappa/partitioner"
	"github.com/kappa/kappa/processor"
)

// This file has what a processor can use besides stores. Each puts its part in the task into
// custom.Processor.Resources, where the user's constructor finds it.

// Input is a further input of a processor. Its part in a task is a *processor.Func.
type Input[K, V any] struct {
	Name string
	// Stream is nil if the input is a global table's changes, which watch then delivers.
	Stream *plan.Stream[K, V]
	watch  func(d *declaration, handle func(*processorNode) processor.Func[K, V])
}

func (in *Input[K, V]) declare(d *declaration) {
	if in.Stream == nil && in.watch == nil {
		d.added = append(d.added, func(n *plan.Node, _ outputShape) {
			n.Faultf("the stream of input %q is a zero value; start it with kstream.From", in.Name)
		})
		return
	}
	// It is called once the constructor has returned, when custom.Resource no longer answers.
	handle := func(p *processorNode) processor.Func[K, V] { return *p.Resources[in].(*processor.Func[K, V]) }
	d.before = append(d.before, func(_ *plan.Wiring, p *processorNode) error {
		p.Resources[in] = new(processor.Func[K, V])
		return nil
	})
	d.after = append(d.after, func(_ *plan.Wiring, p *processorNode) error {
		if handle(p) == nil {
			return fmt.Errorf("input %q has no function; call its Handle in the constructor", in.Name)
		}
		return nil
	})
	if in.Stream == nil {
		in.watch(d, handle)
		return
	}
	placed := in.Stream
	if !placed.Rekeyed {
		d.placedBy = cmp.Or(d.placedBy, &placed.Partitioner)
	}
	d.inputs = append(d.inputs, func(by partitioner.Partitioner) (*plan.Node, outputShape) {
		if d.byKey {
			placed = topicio.Align(placed, topicio.Layout[K]{Keys: placed.Keys, Partitioner: by}, in.Name, false)
		}
		return placed.Port.Node, outputShape{lag: placed.Lag, disorder: placed.Disorder}
	})
	d.added = append(d.added, func(n *plan.Node, _ outputShape) { placed.Into(n) })
	d.after = append(d.after, func(w *plan.Wiring, p *processorNode) error {
		placed.Port.Attach(w, handler(p, handle(p)))
		return nil
	})
}

// Watch returns the input that tells each task of a global table's changes. A store of the given
// name has what the task has been told.
func Watch[K, V, C any](g *table.Global[K, V], name string, convert func(flow.Change[V]) C) *Input[K, C] {
	return &Input[K, C]{Name: name, watch: func(d *declaration, handle func(*processorNode) processor.Func[K, C]) {
		d.added = append(d.added, func(n *plan.Node, _ outputShape) {
			if g.ReadBy(n); g != nil {
				n.AddStore(name, "the rows seen of global table "+g.Topic.Name, rowkey.EveryTask, g.Topic.Keys, g.Topic.Values)
			}
		})
		d.after = append(d.after, func(w *plan.Wiring, p *processorNode) (err error) {
			fn := handle(p)
			o := &table.Watcher[K, V]{GlobalRows: g.Open(w.Node), Node: w.Node, Tell: func(k K, c flow.Change[V]) error {
				p.Current = flow.At(min(max(p.Watermark, 0), eventtime.Max))
				err := usercode.Do(func() error {
					return fn(processor.Record[K, C]{Key: k, Value: convert(c), Time: eventtime.Time(p.Current.Time)})
				})
				if err != nil {
					return p.Check(fmt.Errorf("handling the change of key %.64q in global table %s, which is never skipped: %w", fmt.Sprint(k), g.Topic.Name, err))
				}
				return cmp.Or(w.Node.Task.Err(), w.Node.WriteAside(&p.Current, nil))
			}}
			store, _ := w.Node.Task.Store(name)
			o.Told, err = state.NewSection(store, "", state.Text{})
			p.watchers = append(p.watchers, o.CatchUp)
			return err
		})
	}}
}

// Output is a further output of a processor. Its part in a task is a processor.Forward.
type Output[K, V any] struct {
	// Stream is nil until a processor has declared the output.
	Stream *plan.Stream[K, V]
}

func (o *Output[K, V]) declare(d *declaration) {
	d.added = append(d.added, func(n *plan.Node, like outputShape) {
		if o.Stream != nil {
			n.Faultf("one of its outputs already belongs to %q; make one for each processor, and merge them", o.Stream.Port.Node.Name)
		}
		o.Stream, d.outputs = output[K, V](n, like), d.outputs+1
		o.Stream.Port.Side = fmt.Sprint("side output ", d.outputs)
	})
	d.before = append(d.before, func(w *plan.Wiring, p *processorNode) error {
		p.Resources[o] = forwarder(p, o.Stream.Port.Emit(w))
		return nil
	})
}

// Readable is a table as a resource. Its part in a task is a *flow.View.
type Readable[K, V any] plan.Table[K, V]

func (r *Readable[K, V]) declare(d *declaration) {
	t := (*plan.Table[K, V])(r)
	d.byKey, d.placedBy = true, &t.Changes.Partitioner
	d.added = append(d.added, func(n *plan.Node, _ outputShape) {
		operator.Read(n, t)
		join.KeepFirstRows(t)
		if by := *d.placedBy; by.Name() != t.Changes.Partitioner.Name() {
			n.Faultf("its tables place their keys by %s and by %s; give their topics the same partitioner", by.Name(), t.Changes.Partitioner.Name())
		}
		n.Caveat = "it sees a table as it is when a record arrives"
	})
	d.before = append(d.before, func(w *plan.Wiring, p *processorNode) (err error) {
		p.Resources[r], err = join.LookUpView(t, w.Node)
		return err
	})
}

// Global is a global table as a resource. Its part in a task is a *flow.View.
type Global[K, V any] table.Global[K, V]

func (r *Global[K, V]) declare(d *declaration) {
	g := (*table.Global[K, V])(r)
	d.added = append(d.added, func(n *plan.Node, _ outputShape) { g.ReadBy(n) })
	d.before = append(d.before, func(w *plan.Wiring, p *processorNode) error {
		p.Resources[r] = g.View(w.Node)
		return nil
	})
}
