package plan

import (
	"errors"
	"slices"

	"github.com/kappa/kappa/internal/graph/flow"
)

// encoder returns the bytes of a record on an edge, for one that is set aside and was never in a topic.
type encoder func(n *flow.Node, topic string, key, value any, m *flow.Meta) (k, v []byte, err error)

var errNoSerde = errors.New("the stream has no serde for it")

// Into notes that n consumes the stream.
func (s *Stream[K, V]) Into(n *Node) {
	if n.encoders == nil {
		n.encoders = map[any]encoder{}
	}
	if s.Port.Side != "" {
		n.Settings = append(n.Settings, "of "+s.Port.Side)
	}
	if s.Assumed {
		n.assumed = append(n.assumed, s.Port.Node)
	}
	n.encoders[s.Port] = func(n *flow.Node, topic string, key, value any, m *flow.Meta) (k, v []byte, err error) {
		if s.Keys != nil {
			typed, _ := key.(K) // it fails for a nil of an interface type
			k, err = flow.NewCodec(n, s.Keys, topic, true).Bytes(typed, m.NullKey)
		}
		if err != nil || m.NullValue {
			return k, nil, err
		}
		if s.Values == nil {
			return k, nil, errNoSerde
		}
		typed, _ := value.(V)
		v, err = flow.NewCodec(n, s.Values, topic, false).Bytes(typed, false)
		return k, v, err
	}
}

// Consumed reports whether any node takes the records of a [Port].
func (g *Graph) Consumed(port any) bool {
	return slices.ContainsFunc(g.Nodes, func(n *Node) bool { return n.encoders[port] != nil })
}

var errNullValue = errors.New("the record's value is null, and this step needs one; to handle such records, give the topic a serde.Nullable")

// setAside writes a record that has come by port, if the consumer has asked for that.
func (w *Wiring) setAside(port, key, value any, m *flow.Meta) error {
	return w.Node.WriteAside(m, func() (k, v []byte, err error) {
		encode := w.Spec.encoders[port]
		if encode == nil {
			return nil, nil, errNoSerde
		}
		// A serde that registers schemas does so under a name that no other type has.
		return encode(w.Node, w.Plan.SetAsideTopic()+"-"+w.Node.Name, key, value, m)
	})
}
