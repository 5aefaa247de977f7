package filesource_test

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kappa/kappa/bucket"
	"github.com/kappa/kappa/serde"
	"github.com/kappa/kappa/source"
	"github.com/kappa/kappa/source/filesource"
)

type (
	origin = source.Origin[string, int]
	record = source.Record[string, int]
	row    struct {
		N      int   `json:"n"`
		Offset int64 `json:"offset,omitempty"`
	}
)

var format = filesource.JSONLines(func(r row) filesource.Record[string, int] {
	return filesource.Record[string, int]{Value: r.N, Offset: r.Offset, Time: time.Unix(int64(r.N), 0)}
})

func put(t *testing.T, b bucket.Bucket, name, content string) {
	require.NoError(t, b.Put(t.Context(), name, strings.NewReader(content)))
}

func open(t *testing.T) (bucket.Bucket, origin) {
	b := bucket.Dir(t.TempDir())
	o, err := filesource.New(b, format, filesource.Config{})
	require.NoError(t, err)
	return b, o
}

var errCaughtUp = errors.New("caught up")

// read returns the values and the positions of a split, up to its first fault or to the present.
func read(t *testing.T, o origin, split, position string) (values []int, positions []string, _ error) {
	err := o.Read(t.Context(), split, position, func(r record) error {
		if r.CaughtUp {
			return errCaughtUp
		}
		if !r.Absent && r.Fault == nil {
			values, positions = append(values, r.Value), append(positions, r.Position)
		}
		return r.Fault
	})
	if errors.Is(err, errCaughtUp) {
		err = nil
	}
	return values, positions, err
}

func TestWhichFilesAreReadAndInWhatOrder(t *testing.T) {
	b, o := open(t)
	put(t, b, "notes.txt", "")
	_, err := o.Splits(t.Context())
	require.ErrorContains(t, err, "notes.txt")
	want := []string{"a.JSONL", "day=2/a.ndjson", "day=2/a01.json", "day=2/a2.jsonl.gz", "day=10/a.jsonl"}
	for _, name := range append([]string{"_temporary/a.jsonl", "day=2/.a.jsonl"}, want...) {
		put(t, b, name, "")
	}
	splits, err := o.Splits(t.Context())
	require.NoError(t, err)
	require.Len(t, splits, len(want))
	for i, s := range splits {
		assert.Equal(t, want[i], s.Name)
		assert.Equal(t, splits[0].Series, s.Series)
	}
	put(t, b, "table/_delta_log/00000000000000000000.json", "")
	_, err = o.Splits(t.Context())
	require.ErrorContains(t, err, "Delta table")
}

func TestAFileThatChanges(t *testing.T) {
	b, o := open(t)
	put(t, b, "f.jsonl", "\ufeff{\"n\":1}\r\n\r\n{\"n\":2}\r\n{\"n\"")
	values, positions, err := read(t, o, "f.jsonl", "")
	require.ErrorIs(t, err, serde.ErrTryAgain)
	require.Equal(t, []int{1, 2}, values)

	for content, want := range map[string]string{
		"{\"n\":1}\n{\"n\":2}\n{\"n\":3}":         "",
		"{\"n\":1}\n{\"n\":2}\n{\"n\":3}\noops\n": "line 4",
		"{\"n\":1}\n{\"n\":2}\n{\"n\":3}\n\xe9\n": "UTF-8",
	} {
		put(t, b, "f.jsonl", content)
		values, _, err := read(t, o, "f.jsonl", positions[1])
		if assert.Equal(t, []int{3}, values); want == "" {
			require.NoError(t, err)
		} else {
			require.ErrorContains(t, err, want)
			require.NotErrorIs(t, err, serde.ErrTryAgain)
		}
	}
	for _, content := range []string{"{\"n\":9}\n{\"n\":2}\n{\"n\":3}", "{\"n\":1}"} {
		put(t, b, "f.jsonl", content)
		values, _, err := read(t, o, "f.jsonl", positions[1])
		require.ErrorContains(t, err, "no longer begins with the 2 rows")
		assert.Empty(t, values)
	}
}

func TestGzipThatIsCutShortIsWaitedFor(t *testing.T) {
	b, o := open(t)
	var whole bytes.Buffer
	w := gzip.NewWriter(&whole)
	fmt.Fprint(w, strings.Repeat("{\"n\":1}\n", 3))
	require.NoError(t, w.Close())
	for size := 2; size < whole.Len(); size++ {
		put(t, b, "f.jsonl.gz", whole.String()[:size])
		_, _, err := read(t, o, "f.jsonl.gz", "")
		require.ErrorIs(t, err, serde.ErrTryAgain, "%d bytes", size)
	}
}
