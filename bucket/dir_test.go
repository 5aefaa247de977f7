package bucket_test

import (
	"context"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/kappa/kappa/bucket"
	"github.com/kappa/kappa/internal/testing/buckettest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestDir(t *testing.T) {
	buckettest.Run(t, func(t *testing.T) bucket.Bucket { return bucket.Dir(filepath.Join(t.TempDir(), "new")) })
}

func TestDirKeepsNoFileOfAFailedPut(t *testing.T) {
	root := t.TempDir()
	require.ErrorIs(t, bucket.Dir(root).Put(t.Context(), "object", iotest.ErrReader(assert.AnError)), assert.AnError)
	files, err := os.ReadDir(root)
	require.NoError(t, err)
	assert.Empty(t, files)
}

// interrupt ends a context when it is read.
type interrupt context.CancelFunc

func (i interrupt) Read([]byte) (int, error) {
	i()
	return 0, context.Canceled
}

// A process may exit, or remove the directory, as soon as the call has returned.
func TestDirHasClearedUpWhenAnInterruptedPutReturns(t *testing.T) {
	root := t.TempDir()
	for range 100 {
		ctx, cancel := context.WithCancel(t.Context())
		content := io.MultiReader(strings.NewReader("x"), interrupt(cancel))
		require.ErrorIs(t, bucket.Dir(root).Put(ctx, "object", content), context.Canceled)
		files, err := os.ReadDir(root)
		require.NoError(t, err)
		require.Empty(t, files)
	}
}

func TestDirMakesNothingAfterTheContextHasEnded(t *testing.T) {
	root := t.TempDir()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	require.ErrorIs(t, bucket.Dir(root).Create(ctx, "dir/object", []byte("x")), context.Canceled)
	assert.NoDirExists(t, filepath.Join(root, "dir"))
}

func TestDirStaysWithinItsRoot(t *testing.T) {
	outer := t.TempDir()
	require.ErrorContains(t, bucket.Dir(filepath.Join(outer, "root")).Put(t.Context(), "../out", strings.NewReader("x")), "not a name within the bucket")
	_, err := os.Stat(filepath.Join(outer, "out"))
	require.ErrorIs(t, err, fs.ErrNotExist)
	_, err = bucket.Dir("").List(t.Context(), "d")
	require.ErrorContains(t, err, "empty path")
}
