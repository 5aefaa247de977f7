package process

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/kappa/kappa/internal/base/eventtime"
	"github.com/kappa/kappa/internal/base/hidden"
	"github.com/kappa/kappa/internal/graph/flow"
	"github.com/kappa/kappa/internal/graph/plan"
	"github.com/kappa/kappa/internal/graph/storespec"
	"github.com/kappa/kappa/internal/operator"
	"github.com/kappa/kappa/internal/operator/custom"
	"github.com/kappa/kappa/internal/operator/topicio"
	"github.com/kappa/kappa/partitioner"
	"github.com/kappa/kappa/processor"
)

// resource is what a processor.ID holds, unless that is a store. See resources.go.
type resource interface{ declare(d *declaration) }

// declaration gathers what a processor uses, before its node exists.
type declaration struct {
	// byKey says that its inputs must be partitioned by key, by placedBy if that is set.
	byKey    bool
	placedBy *partitioner.Partitioner
	// inputs return the nodes of its side inputs, once placed, and what those are like.
	inputs []func(partitioner.Partitioner) (*plan.Node, outputShape)
	// added are called with its node and the stream that its outputs are like.
	added []func(n *plan.Node, like outputShape)
	// outputs counts its side outputs.
	outputs int
	// before and after are called for each task, around the user's constructor.
	before, after []func(*plan.Wiring, *processorNode) error
}

// outputShape is what is known of a processor's outputs.
type outputShape struct {
	partitioner   partitioner.Partitioner
	lag, disorder int64
}

func output[K, V any](n *plan.Node, like outputShape) *plan.Stream[K, V] {
	return &plan.Stream[K, V]{Port: &plan.Port[K, V]{Node: n}, Partitioner: like.partitioner, Lag: like.lag, Disorder: like.disorder, Rekeyed: true}
}

// Process adds a custom processor. With stores or tables, its inputs are partitioned by key.
func Process[K, V, K2, V2 any](in *plan.Stream[K, V], name string,
	build func(processor.Context, processor.Forward[K2, V2]) processor.Func[K, V], uses []processor.Resource,
) *plan.Stream[K2, V2] {
	out, _ := add(in, name, build, uses)
	return out
}

// add also returns the input as the processor gets it.
func add[K, V, K2, V2 any](in *plan.Stream[K, V], name string,
	build func(processor.Context, processor.Forward[K2, V2]) processor.Func[K, V], uses []processor.Resource,
) (out *plan.Stream[K2, V2], placed *plan.Stream[K, V]) {
	d := declare(uses)
	like := outputShape{in.Partitioner, in.Lag, in.Disorder}
	if d.byKey {
		like.partitioner = *cmp.Or(d.placedBy, &in.Partitioner)
		in = topicio.Align(in, topicio.Layout[K]{Keys: in.Keys, Partitioner: like.partitioner}, name, false)
	}
	inputs := []*plan.Node{in.Port.Node}
	for _, place := range d.inputs {
		node, side := place(like.partitioner)
		inputs, like.lag, like.disorder = append(inputs, node), max(like.lag, side.lag), max(like.disorder, side.disorder)
	}
	n := in.Port.Node.Graph.Add("process", inputs...)
	in.Into(n)
	// The constructor may ask for punctuation, which nothing declares beforehand.
	n.Name, n.Timed, n.Lends = name, true, true
	n.Require(build != nil, "its constructor")
	for _, added := range d.added {
		added(n, like)
	}
	rule := flow.Closing{Lag: like.lag, Stated: like.lag}
	if slices.ContainsFunc(n.Stores, func(s *storespec.Spec) bool { return s.Graced }) {
		rule = operator.Closing(n, 0, like.disorder, like.lag)
	}
	ordered := in.Ordered && len(inputs) == 1
	if d.byKey && !ordered && n.Caveat == "" {
		n.Caveat = "its state may depend on the order of arrival; put OrderByTime before it"
	}
	out = output[K2, V2](n, like)
	n.Wire = func(w *plan.Wiring) error {
		p := &processorNode{ordered: ordered, Processor: custom.Processor{
			Node: w.Node, Stores: n.Stores, Counters: n.Counters, Resources: map[any]any{}, Closing: operator.ClosingIn(w, rule), Watermark: eventtime.Unknown, Began: eventtime.Unknown, Settled: eventtime.Unknown,
		}}
		p.Open()
		if err := runAll(d.before, w, p); err != nil {
			return err
		}
		handle := build(p.Public(), forwarder(p, out.Port.Emit(w)))
		if p.Started = true; handle == nil {
			return errors.New("its constructor returned a nil function")
		}
		w.Node.Advance = p.advance
		if len(p.Wall) > 0 {
			w.Node.Tick = p.tick
		}
		in.Port.Attach(w, handler(p, handle))
		return runAll(d.after, w, p)
	}
	return out, in
}

func runAll(steps []func(*plan.Wiring, *processorNode) error, w *plan.Wiring, p *processorNode) error {
	for _, step := range steps {
		if err := step(w, p); err != nil {
			return err
		}
	}
	return nil
}

func declare(uses []processor.Resource) *declaration {
	d := &declaration{}
	for i, use := range uses {
		var inner any
		if use != nil {
			inner = hidden.Get(use.ID())
		}
		switch r := inner.(type) {
		case *storespec.Spec:
			d.byKey = true
			d.added = append(d.added, func(n *plan.Node, _ outputShape) {
				n.Stores, n.Caveat = append(n.Stores, r), cmp.Or(n.Caveat, r.Caveat)
				if r.Lifetime > 0 {
					n.Set("entries kept for", r.Lifetime)
				}
				if r.Index != nil {
					n.Stores = append(n.Stores, r.Index)
				}
			})
		case string:
			d.added = append(d.added, func(n *plan.Node, _ outputShape) { addCounter(n, r) })
		case resource:
			r.declare(d)
		default:
			d.added = append(d.added, func(n *plan.Node, _ outputShape) {
				n.Fault(fmt.Errorf("resource %d is nil or a zero value; make it with its package's function", i+1))
			})
		}
	}
	return d
}

func addCounter(n *plan.Node, name string) {
	n.Fault(plan.CheckName("counter", name))
	if len(n.Counters) == flow.MaxOwn {
		n.Faultf("it declares more than %d counters", flow.MaxOwn)
		return
	}
	n.Counters = append(n.Counters, name)
}

// ID wraps what a processor can use. A nil pointer stays a nil, to be reported.
func ID[T any](r *T) processor.ID {
	if r == nil {
		return processor.ID{}
	}
	return hidden.In[processor.ID](any(r))
}
