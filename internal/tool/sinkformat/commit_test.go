package sinkformat

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzCommit(f *testing.F) {
	f.Add(Commit{Position: "a", Files: []File{{"d/x", 2, []byte("1\n")}, {"d/y", 0, nil}}}.Encode())
	f.Fuzz(func(t *testing.T, stored []byte) {
		if c, err := DecodeCommit(stored); err == nil {
			again, err := DecodeCommit(c.Encode())
			require.NoError(t, err)
			require.Equal(t, c.Encode(), again.Encode())
		}
	})
}
