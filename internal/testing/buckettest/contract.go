package buckettest

import (
	"bytes"
	"context"
	"io"
	"io/fs"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/iotest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kappa/kappa/bucket"
)

// Part is the size of an S3 upload's parts. The contract tries sizes around it.
const Part = 5 << 20

// Run tests the empty buckets that open returns.
func Run(t *testing.T, open func(*testing.T) bucket.Bucket) {
	for name, test := range map[string]func(*testing.T, bucket.Bucket){
		"ObjectsComeBackWhole":        roundTrip,
		"OneOfManyCreatesWins":        create,
		"ListingIsOfOneDirectory":     listing,
		"FailedPutPublishesNothing":   failedPut,
		"SweepSparesWhatIsInProgress": sweep,
		"EndedContextIsAnError":       endedContext,
	} {
		t.Run(name, func(t *testing.T) { test(t, open(t)) })
	}
}

// Noise returns bytes that do not compress.
func Noise(size int) []byte {
	b := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(b) // it cannot fail
	return b
}

// Read returns an object's content.
func Read(t *testing.T, b bucket.Bucket, name string) []byte {
	t.Helper()
	body, err := b.Get(t.Context(), name)
	require.NoError(t, err)
	defer body.Close()
	content, err := io.ReadAll(body)
	require.NoError(t, err)
	return content
}

// List returns a directory's objects.
func List(t *testing.T, b bucket.Bucket, dir string) []bucket.Object {
	t.Helper()
	objects, err := b.List(t.Context(), dir)
	require.NoError(t, err)
	return objects
}

func roundTrip(t *testing.T, b bucket.Bucket) {
	for _, size := range []int{0, 1, 64 << 10, Part, 2*Part + 1} {
		content := Noise(size)
		require.NoError(t, b.Put(t.Context(), "d/object", iotest.DataErrReader(bytes.NewReader(content))))
		assert.True(t, bytes.Equal(content, Read(t, b, "d/object")), "%d bytes", size)
		assert.Equal(t, []bucket.Object{{Name: "d/object", Size: int64(size)}}, List(t, b, "d"))
	}
	for range 2 {
		require.NoError(t, b.Delete(t.Context(), "d/object"))
	}
	_, err := b.Get(t.Context(), "d/object")
	require.ErrorIs(t, err, fs.ErrNotExist)
}

// create has few rivals, since SeaweedFS makes each wait about a second for the one before.
func create(t *testing.T, b bucket.Bucket) {
	for round := range 2 {
		name, errs := "d/"+strconv.Itoa(round), make([]error, 3)
		var wg sync.WaitGroup
		for i := range errs {
			wg.Go(func() { errs[i] = b.Create(t.Context(), name, []byte{byte(i)}) })
		}
		wg.Wait()
		winner := slices.Index(errs, nil)
		require.NotEqual(t, -1, winner, "%v", errs)
		for _, err := range slices.Delete(errs, winner, winner+1) {
			require.ErrorIs(t, err, fs.ErrExist)
		}
		assert.Equal(t, []byte{byte(winner)}, Read(t, b, name))
	}
}

func listing(t *testing.T, b bucket.Bucket) {
	for _, name := range []string{"app/1/a", "app/1/b", "app/1/below/c", "app/10/d"} {
		require.NoError(t, b.Put(t.Context(), name, strings.NewReader("x")))
	}
	assert.ElementsMatch(t, []bucket.Object{{Name: "app/1/a", Size: 1}, {Name: "app/1/b", Size: 1}}, List(t, b, "app/1"))
	assert.Empty(t, List(t, b, "app/2"))
	require.NoError(t, b.Sweep(t.Context(), "app/2", time.Now()))

	for dir, want := range map[string]string{"app/1": "app/1/a app/1/b app/1/below/c", "app/2": "", ".": "app/1/a app/1/b app/1/below/c app/10/d"} {
		files, err := b.(bucket.Walker).Walk(t.Context(), dir)
		require.NoError(t, err)
		var names []string
		for _, f := range files {
			names = append(names, f.Name)
			assert.WithinDuration(t, time.Now(), f.Modified, time.Hour)
		}
		assert.ElementsMatch(t, strings.Fields(want), names)
	}
}

func failedPut(t *testing.T, b bucket.Bucket) {
	for _, size := range []int{10, Part + 10} {
		content := io.MultiReader(bytes.NewReader(Noise(size)), iotest.ErrReader(io.ErrUnexpectedEOF))
		require.ErrorIs(t, b.Put(t.Context(), "d/object", content), io.ErrUnexpectedEOF)
		assert.Empty(t, List(t, b, "d"))
	}
}

// pause is a reader with no content, which calls a function.
type pause func()

func (p pause) Read([]byte) (int, error) {
	p()
	return 0, io.EOF
}

func sweep(t *testing.T, b bucket.Bucket) {
	ctx := t.Context()
	put := func(name string, midway func()) error {
		return b.Put(ctx, name, io.MultiReader(bytes.NewReader(Noise(Part+1)), pause(midway)))
	}
	require.NoError(t, put("app/1/spared", func() {
		assert.Empty(t, List(t, b, "app/1"))
		assert.NoError(t, b.Sweep(ctx, "app/1", time.Now().Add(-time.Hour)))
	}))
	require.NoError(t, put("app/10/spared", func() { assert.NoError(t, b.Sweep(ctx, "app/1", time.Now().Add(time.Hour))) }))
	require.Error(t, put("app/1/swept", func() { assert.NoError(t, b.Sweep(ctx, "app/1", time.Now().Add(time.Hour))) }))
	assert.Equal(t, []bucket.Object{{Name: "app/1/spared", Size: Part + 1}}, List(t, b, "app/1"))
}

func endedContext(t *testing.T, b bucket.Bucket) {
	ctx, cancel := context.WithCancel(t.Context())
	content := io.MultiReader(bytes.NewReader(Noise(Part+1)), pause(cancel), bytes.NewReader(Noise(Part)))
	require.ErrorIs(t, b.Put(ctx, "d/object", content), context.Canceled)
	assert.Empty(t, List(t, b, "d"))
	_, err := b.List(ctx, "d")
	require.ErrorIs(t, err, context.Canceled)
}
