package filesink

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzCommit(f *testing.F) {
	f.Add(commit{Position: "a", Files: []file{{"d/x", 2, []byte("1\n")}, {"d/y", 0, nil}}}.encode())
	f.Fuzz(func(t *testing.T, stored []byte) {
		if c, err := decodeCommit(stored); err == nil {
			again, err := decodeCommit(c.encode())
			require.NoError(t, err)
			require.Equal(t, c.encode(), again.encode())
		}
	})
}
