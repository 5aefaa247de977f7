package envelope_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/kappa/kappa/internal/graph/envelope"
	"github.com/kappa/kappa/internal/graph/flow"
)

func FuzzOpen(f *testing.F) {
	f.Add(append(envelope.Append(nil, &flow.Meta{Time: 5, Origin: 9, LogOrigin: 7, Source: flow.Position{Topic: 1, Offset: 300}}, envelope.Content{Null: false}), "value"...))
	f.Add(envelope.Append(nil, &flow.Meta{Time: 5, Origin: 5, LogOrigin: 5, Written: 3}, envelope.Content{Null: true, Written: true}))
	f.Fuzz(func(t *testing.T, src []byte) {
		var m, again flow.Meta
		if value, err := envelope.Open(src, &m); err == nil {
			same, err := envelope.Open(append(envelope.Append(nil, &m, envelope.Content{Null: value == nil, Written: true}), value...), &again)
			require.NoError(t, err)
			require.Equal(t, []any{m, value}, []any{again, same})
		}
	})
}
