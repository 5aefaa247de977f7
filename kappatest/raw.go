package kappatest

import (
	"github.com/kappa/kappa/serde"
	"github.com/kappa/kappa/topology"
)

// Raw describes the named topic as plain bytes, where nil is a null. Use it to
// pipe what the topic's own serdes would never write, and to read dead letters.
func Raw(name string) topology.Topic[[]byte, []byte] {
	return topology.NewTopic[[]byte, []byte](name, rawSerde{}, rawSerde{})
}

type rawSerde struct{}

func (rawSerde) Name() string         { return "bytes" }
func (rawSerde) Null() []byte         { return nil }
func (rawSerde) IsNull(b []byte) bool { return b == nil }

func (rawSerde) Append(_ *serde.Context, dst, b []byte) ([]byte, error) {
	return append(dst, b...), nil
}

func (rawSerde) Decode(_ *serde.Context, src []byte) ([]byte, error) {
	return append([]byte{}, src...), nil
}
