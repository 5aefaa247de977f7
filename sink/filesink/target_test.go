package filesink_test

import (
	"context"
	"errors"
	"io"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kappa/kappa/bucket"
	"github.com/kappa/kappa/internal/testing/sinktest"
	"github.com/kappa/kappa/serde"
	"github.com/kappa/kappa/sink/filesink"
)

var lines = filesink.JSONLines(func(r sinktest.Record) (int64, bool) { return r.Value, !r.Tombstone })

func open(t *testing.T, b bucket.Bucket) sinktest.Target {
	t.Helper()
	target, err := filesink.New(b, lines, filesink.Config{})
	require.NoError(t, err)
	return target
}

// glob reads the files as a user would.
func glob(t *testing.T, root string) (values []int64) {
	t.Helper()
	names, err := filepath.Glob(filepath.Join(root, "app/copy/numbers/*/*.jsonl"))
	require.NoError(t, err)
	for _, name := range names {
		content, err := os.ReadFile(name)
		require.NoError(t, err)
		for line := range strings.FieldsSeq(string(content)) {
			v, err := strconv.ParseInt(line, 10, 64)
			require.NoError(t, err)
			values = append(values, v)
		}
	}
	return values
}

func firstCommit(root string) string {
	return filepath.Join(root, "app/copy/_commits/0/00000000000000000001")
}

func TestContract(t *testing.T) {
	root := t.TempDir()
	sinktest.Run(t, func() sinktest.Target { return open(t, bucket.Dir(root)) }, func() []int64 { return glob(t, root) })
}

func TestFilesArePartitionedByTime(t *testing.T) {
	root := t.TempDir()
	target, err := filesink.New(bucket.Dir(root), lines, filesink.Config{Layout: "date=2006-01-02/hour=15"})
	require.NoError(t, err)
	b := sinktest.Batch("", "a", 1, 26, 27)
	b.Records[2].Time = b.Records[0].Time
	require.NoError(t, target.Write(t.Context(), b))
	for name, want := range map[string]string{
		"numbers/date=1970-01-01/hour=01/0-00000000000000000001.jsonl": "1\n27\n",
		"numbers/date=1970-01-02/hour=02/0-00000000000000000026.jsonl": "26\n",
		"_commits/0/00000000000000000001": `{"version":1,"position":"a","written":["app/copy/numbers/date=1970-01-01/hour=01/0-00000000000000000001.jsonl",` +
			`"app/copy/numbers/date=1970-01-02/hour=02/0-00000000000000000026.jsonl"]}` + "\n",
	} {
		content, err := os.ReadFile(filepath.Join(root, "app/copy", name))
		require.NoError(t, err)
		assert.Equal(t, want, string(content))
	}
}

// gated calls before ahead of each write, which fails if that does.
type gated struct {
	bucket.Bucket
	before func() error
}

func (g gated) Put(ctx context.Context, name string, content io.Reader) error {
	if err := g.before(); err != nil {
		return err
	}
	return g.Bucket.Put(ctx, name, content)
}

func (g gated) Create(ctx context.Context, name string, content []byte) error {
	if err := g.before(); err != nil {
		return err
	}
	return g.Bucket.Create(ctx, name, content)
}

// A batch of three days takes five writes. Before each in turn, the instance dies or freezes while
// a successor, which cuts its batches elsewhere, goes past it.
func TestACrashOrAFreezeAtAnyStepRepeatsNothing(t *testing.T) {
	for _, fate := range []error{errors.New("dead"), nil} {
		for step := 1; step <= 5; step++ {
			root, writes := t.TempDir(), 0
			first := open(t, gated{bucket.Dir(root), func() error {
				if writes++; writes != step {
					return nil
				}
				successor := open(t, bucket.Dir(root))
				if sinktest.Position(t, successor) == "" {
					require.NoError(t, successor.Write(t.Context(), sinktest.Batch("", "a", 1)))
					require.NoError(t, successor.Write(t.Context(), sinktest.Batch("a", "b", 2, 30, 60)))
				}
				require.NoError(t, successor.Write(t.Context(), sinktest.Batch("b", "c", 61)))
				return fate
			}})
			if err := first.Write(t.Context(), sinktest.Batch("", "b", 1, 2, 30, 60)); fate != nil || step == 1 {
				require.ErrorIs(t, err, serde.ErrTryAgain)
			} else {
				require.NoError(t, err)
			}
			assert.Equal(t, []int64{1, 2, 30, 60, 61}, glob(t, root), "step %d, %v", step, fate)
			assert.Equal(t, "c", sinktest.Position(t, first))
		}
	}
}

func TestACommitIsFinishedByCallsThatEachWriteLittle(t *testing.T) {
	root, allowed := t.TempDir(), 2
	target := open(t, gated{bucket.Dir(root), func() error {
		if allowed--; allowed < 0 {
			return context.DeadlineExceeded
		}
		return nil
	}})
	err := target.Write(t.Context(), sinktest.Batch("", "a", 0, 24, 48, 72, 96, 120))
	for calls := 0; err != nil; calls++ {
		require.Less(t, calls, 4)
		allowed = 2
		_, err = target.Position(t.Context(), sinktest.Name, 0)
	}
	assert.Equal(t, []int64{0, 24, 48, 72, 96, 120}, glob(t, root))
}

func TestTheLastCommitIsFoundAlsoWhenTheFirstHasExpired(t *testing.T) {
	root := t.TempDir()
	writer, from := open(t, bucket.Dir(root)), ""
	for i := range 20 {
		require.NoError(t, writer.Write(t.Context(), sinktest.Batch(from, strconv.Itoa(i))))
		from = strconv.Itoa(i)
		require.Equal(t, from, sinktest.Position(t, open(t, bucket.Dir(root))))
	}
	require.NoError(t, os.Remove(firstCommit(root)))
	assert.Equal(t, from, sinktest.Position(t, open(t, bucket.Dir(root))))
}

func TestStoredCommits(t *testing.T) {
	const header = `{"version":1,"position":"a","files":[{"name":"app/copy/numbers/d/0-1.jsonl","size":2}]}` + "\n"
	root := t.TempDir()
	require.NoError(t, os.MkdirAll(filepath.Dir(firstCommit(root)), 0o700))
	for _, damaged := range []string{"", `{"version":2,"position":"a"}`, header + "7", header + "7\n8", strings.Replace(header, "app", "..", 1) + "7\n"} {
		require.NoError(t, os.WriteFile(firstCommit(root), []byte(damaged), 0o600))
		_, err := open(t, bucket.Dir(root)).Position(t.Context(), sinktest.Name, 0)
		require.ErrorContains(t, err, "damaged")
		require.NotErrorIs(t, err, serde.ErrTryAgain)
	}
	require.NoError(t, os.WriteFile(firstCommit(root), []byte(header+"7\n"), 0o600))
	assert.Equal(t, "a", sinktest.Position(t, open(t, bucket.Dir(root))))
	assert.Equal(t, []int64{7}, glob(t, root))
}

func TestARowThatIsNoJSONIsNamed(t *testing.T) {
	logarithms := filesink.JSONLines(func(r sinktest.Record) (float64, bool) { return math.Log(float64(r.Value)), true })
	target, err := filesink.New(bucket.Dir(t.TempDir()), logarithms, filesink.Config{})
	require.NoError(t, err)
	sinktest.Refused(t, target.Write(t.Context(), sinktest.Batch("", "a", 1, -5)), -5)
	assert.Empty(t, sinktest.Position(t, target))
}

func TestBadArgumentsAreReportedTogether(t *testing.T) {
	_, err := filesink.New(nil, filesink.Format[string, int64]{}, filesink.Config{Layout: "../2006"})
	for _, fault := range []string{"bucket is nil", "Extension", "Config.Layout"} {
		require.ErrorContains(t, err, fault)
	}
}

// The writer of these commits died before it had written the second one's file.
func TestCommitsOfFormatOne(t *testing.T) {
	root := t.TempDir()
	require.NoError(t, os.CopyFS(root, fstest.MapFS{
		"app/copy/_commits/0/00000000000000000001":                      {Data: []byte(`{"version":1,"position":"a"}` + "\n")},
		"app/copy/numbers/date=1970-01-01/0-00000000000000000001.jsonl": {Data: []byte("1\n")},
		"app/copy/_commits/0/00000000000000000002": {Data: []byte(`{"version":1,"position":"b","files":` +
			`[{"name":"app/copy/numbers/date=1970-01-01/0-00000000000000000002.jsonl","size":4}]}` + "\n2\n3\n")},
	}))
	target := open(t, bucket.Dir(root))
	require.Equal(t, "b", sinktest.Position(t, target))
	require.NoError(t, target.Write(t.Context(), sinktest.Batch("b", "c", 4)))
	assert.Equal(t, []int64{1, 2, 3, 4}, glob(t, root))
}

func TestRecordsThatAreLeftOutMakeNoFile(t *testing.T) {
	root := t.TempDir()
	target, b := open(t, bucket.Dir(root)), sinktest.Batch("", "a", 1, 2, 30)
	b.Records[1].Tombstone, b.Records[2].Tombstone = true, true
	require.NoError(t, target.Write(t.Context(), b))
	assert.Equal(t, []int64{1}, glob(t, root))
	assert.NoDirExists(t, filepath.Join(root, "app/copy/numbers/date=1970-01-02"))
	assert.Equal(t, "a", sinktest.Position(t, target))
}

func TestAnotherLanguagesLayoutIsRefused(t *testing.T) {
	for _, layout := range []string{"date=YYYY-MM-DD", "%Y/%m"} {
		_, err := filesink.New(bucket.Dir(t.TempDir()), lines, filesink.Config{Layout: layout})
		require.ErrorContains(t, err, "2006-01-02")
	}
}

func TestABucketThatGoesBackInTimeIsNoticed(t *testing.T) {
	for _, refilled := range []bool{false, true} {
		root, backup := filepath.Join(t.TempDir(), "lake"), filepath.Join(t.TempDir(), "backup")
		target, want := open(t, bucket.Dir(root)), "a"
		require.NoError(t, target.Write(t.Context(), sinktest.Batch("", "a", 1)))
		require.NoError(t, os.CopyFS(backup, os.DirFS(root)))
		require.NoError(t, target.Write(t.Context(), sinktest.Batch("a", "c", 2, 3)))
		require.NoError(t, errors.Join(os.RemoveAll(root), os.Rename(backup, root)))
		if refilled {
			require.NoError(t, open(t, bucket.Dir(root)).Write(t.Context(), sinktest.Batch("a", "b", 2)))
			want = "b"
		}
		require.ErrorIs(t, target.Write(t.Context(), sinktest.Batch("c", "d", 4)), serde.ErrTryAgain)
		assert.Equal(t, want, sinktest.Position(t, target))
	}
}
