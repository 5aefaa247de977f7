package match_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/kappa/kappa/internal/operator/match"
	"github.com/kappa/kappa/serde"
)

// FuzzState checks that whatever decodes can be run.
func FuzzState(f *testing.F) {
	p, err := match.Compile(match.Spec[string]{Limit: 100, Within: 9, Steps: []match.Step[string]{
		{Name: "a", Least: 1, Most: 2}, {Name: "b", Order: match.Any, Least: 1, Most: 1},
	}})
	require.NoError(f, err)
	format, m := match.Serde[string]{Values: serde.String(), Steps: 2}, match.Matcher[string]{Pattern: p}
	var s match.State[string]
	for i := range int64(4) {
		_, err = m.Add(&s, "v", i)
		require.NoError(f, err)
		row, err := format.Append(&serde.Context{}, nil, s)
		require.NoError(f, err)
		f.Add(row)
	}
	f.Fuzz(func(t *testing.T, row []byte) {
		s, err := format.Decode(&serde.Context{}, row)
		if err != nil {
			return
		}
		if _, err := m.Add(&s, "v", 5); err == nil {
			m.Expire(&s, 10)
			_, err = format.Append(&serde.Context{}, nil, s)
			require.NoError(t, err)
		}
	})
}
