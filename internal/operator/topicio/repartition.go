package topicio

import (
	"slices"

	"github.com/kappa/kappa/internal/graph/flow"
	"github.com/kappa/kappa/internal/graph/plan"
	"github.com/kappa/kappa/internal/graph/storespec"
	"github.com/kappa/kappa/internal/operator"
	"github.com/kappa/kappa/serde"
)

// Repartition sends a stream through an internal topic, so that each record
// reaches the task of its key. partitions may be zero. Unless keepNullKeys,
// records without a key are set aside before the topic. Values that have no serde are
// left behind, which suits only consumers that ignore them.
func Repartition[K, V any](in *plan.Stream[K, V], name string, partitions int32, keepNullKeys bool) *plan.Stream[K, V] {
	sink := in.Next("repartition")
	link := &plan.Repartition{Name: name, Partitions: partitions, KeepNullKeys: keepNullKeys, Writer: sink}
	source := sink.Graph.Add("source")
	out := plan.Derive[K, V](in, source)
	out.Keys, out.Values, out.Rekeyed, out.Ordered, link.Reader = in.Keys, in.Values, false, false, source
	// carried is the stream as the topic has it.
	carried := *out
	if in.Values == nil {
		carried.Values = noValue[V]{}
		sink.FaultIf(func() error {
			if slices.ContainsFunc(sink.Graph.Nodes, func(n *plan.Node) bool {
				return slices.Contains(n.Inputs, source) && (n.IgnoresValues == nil || !n.IgnoresValues())
			}) {
				return operator.NoValueSerde(in.Port.Node)
			}
			return nil
		})
	}
	link.Serdes, link.Partitioner = []storespec.Named{in.Keys, carried.Values}, in.Partitioner.Name()
	sink.Name, sink.Repartition, sink.PassesNulls = name+"-writer", link, true
	operator.RequireKeys(sink, in)
	if partitions < 0 {
		sink.Faultf("the partition count is %d; give a positive one, or 0 for as many as the input has", partitions)
	}
	sink.Wire = func(w *plan.Wiring) error {
		out := newWriter(w, plan.Topic[K, V]{Keys: in.Keys, Values: carried.Values, Options: plan.Options{Partitioner: w.Plan.Partitioner(source), StampNow: true}})
		out.internal, out.content.Written = true, link.KeepWritten
		if c := combinerOf[V](link); c != nil {
			out.combiner = newCombiner(w, c, out.writeEncoded)
		}
		in.Port.Attach(w, func(k K, v V, m *flow.Meta) error {
			switch {
			case link.KeepNullKeys:
			case sink.Strict && out.keys.IsNull(k):
				// It is a table's row that the user's function has put in no group.
				w.Node.Count(flow.NullKeys)
				return nil
			case operator.LacksKey(w.Node, out.keys, k, m):
				return nil
			}
			return out.write(k, v, m.NullValue, m)
		})
		return out.aim(w.Plan.RepartitionTopic(name))
	}

	source.Name, source.Source = name+"-reader", &plan.Source{Repartition: link, Partitioner: in.Partitioner, Keys: []storespec.Named{in.Keys}}
	source.Wire = func(w *plan.Wiring) error {
		w.NewReader = func(in plan.Input) (plan.Reader, error) {
			return &envelopeReader[K, V]{decoder: newDecoder(w, &carried, in.Topic, true, false), graph: source.Graph, stores: w.Sub.Stores}, nil
		}
		return nil
	}
	return out
}

// noValue writes no bytes, and reads the zero value.
type noValue[V any] struct{}

func (noValue[V]) Name() string { return serde.Unit().Name() }

func (noValue[V]) Append(_ *serde.Context, dst []byte, _ V) ([]byte, error) { return dst, nil }

func (noValue[V]) Decode(*serde.Context, []byte) (zero V, _ error) { return zero, nil }
