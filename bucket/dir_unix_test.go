//go:build unix

package bucket_test

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/kappa/kappa/bucket"
)

// A named pipe that nobody writes to stands for a mount that hangs.
func TestDirGivesUpOnAReadThatHangs(t *testing.T) {
	root := t.TempDir()
	require.NoError(t, syscall.Mkfifo(filepath.Join(root, "object"), 0o600))
	silent, err := os.OpenFile(filepath.Join(root, "object"), os.O_RDWR, 0)
	require.NoError(t, err)
	defer silent.Close()

	ctx, cancel := context.WithCancel(t.Context())
	body, err := bucket.Dir(root).Get(ctx, "object")
	cancel()
	require.NoError(t, err)
	defer body.Close()
	_, err = io.ReadAll(body)
	require.ErrorIs(t, err, context.Canceled)
}
