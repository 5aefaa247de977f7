//go:build unix

package bucket_test

import (
	"context"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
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

func TestDirGivesUpOnACallThatHangs(t *testing.T) {
	root := t.TempDir()
	require.NoError(t, syscall.Mkfifo(filepath.Join(root, "object"), 0o600))
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	// A named pipe does not open until it has a writer.
	_, err := bucket.Dir(root).Get(ctx, "object")
	require.ErrorIs(t, err, context.DeadlineExceeded)

	writer, err := os.OpenFile(filepath.Join(root, "object"), os.O_RDWR, 0)
	require.NoError(t, err)
	require.NoError(t, writer.Close())
}

// modes returns the permissions of all that a bucket makes, under the usual umask.
func modes(t *testing.T, open func(string) bucket.Bucket) (found []fs.FileMode) {
	defer syscall.Umask(syscall.Umask(0o022))
	root := filepath.Join(t.TempDir(), "root")
	require.NoError(t, open(root).Put(t.Context(), "dir/put", strings.NewReader("x")))
	require.NoError(t, open(root).Create(t.Context(), "dir/created", []byte("x")))
	require.NoError(t, filepath.Walk(root, func(_ string, info fs.FileInfo, err error) error {
		if err == nil {
			found = append(found, info.Mode().Perm())
		}
		return err
	}))
	return found
}

func TestDirIsPrivate(t *testing.T) {
	assert.Equal(t, []fs.FileMode{0o700, 0o700, 0o600, 0o600}, modes(t, bucket.Dir))
}

func TestSharedDirFollowsTheUmask(t *testing.T) {
	assert.Equal(t, []fs.FileMode{0o755, 0o755, 0o644, 0o644}, modes(t, bucket.SharedDir))
}
