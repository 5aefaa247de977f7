//go:build unix

package sinks

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kappa/kappa/bucket"
	"github.com/kappa/kappa/bucket/hdfsbucket"
	"github.com/kappa/kappa/internal/base/columns"
	"github.com/kappa/kappa/internal/testing/buckettest"
	"github.com/kappa/kappa/internal/testing/sinktest"
	"github.com/kappa/kappa/internal/tool/parquetrows"
	"github.com/kappa/kappa/serde"
	"github.com/kappa/kappa/sink/deltasink"
)

// python has the packages deltalake and pyarrow, and the table's directory as path.
func python(t *testing.T, dir, program string) *exec.Cmd {
	t.Helper()
	const prelude = "import datetime, decimal, json, os, sys, pyarrow as pa\nfrom deltalake import *\nfrom deltalake import exceptions\npath = sys.argv[1]\n" +
		"def show(v): print(json.dumps(v, default=lambda x: x.isoformat() if hasattr(x, 'isoformat') else str(x)), flush=True)\n" +
		"def rows(sql): return pa.table(QueryBuilder().register('t', DeltaTable(path)).execute(sql).read_all()).to_pylist()\n"
	cmd := exec.CommandContext(t.Context(), sinktest.Server(t, "KAPPA_DELTALAKE", "scripts/deltalake"), "-c", prelude+program, dir)
	cmd.Stderr = t.Output()
	return cmd
}

// deltalake runs a program in Python, and decodes what it prints.
func deltalake(t *testing.T, dir, program string, into any) {
	t.Helper()
	out, err := python(t, dir, program).Output()
	require.NoError(t, err)
	if into != nil {
		require.NoError(t, json.Unmarshal(out, into))
	}
}

func openDelta(s spec) (target, error) {
	return deltasink.New(bucket.Dir(s.Dir), valueOf, deltasink.Config{})
}

func viewDelta(t *testing.T, s spec) view {
	// The checkpoints of both sides then come often.
	deltalake(t, s.Dir, `DeltaTable.create(path, pa.schema([("number", pa.int64()), ("dest", pa.string()), ("scheduled", pa.timestamp("us", "UTC"))]),
	configuration={"delta.checkpointInterval": "7"})`, nil)
	return viewTable(t, bucket.Dir(s.Dir), func() string { return s.Dir })
}

func viewTable(t *testing.T, b bucket.Bucket, local func() string) view {
	return view{
		size: func() int { return len(buckettest.List(t, b, "_delta_log")) },
		rows: func() (flights []flight) {
			deltalake(t, local(), `show(rows("select * from t"))`, &flights)
			return flights
		},
	}
}

func hdfs(s spec) (bucket.Bucket, error) {
	return hdfsbucket.New(hdfsbucket.Config{NameNodes: []string{os.Getenv("KAPPA_HDFS")}, Dir: "/kappa/" + s.ID, User: "kappa"})
}

func openHDFS(s spec) (target, error) {
	b, err := hdfs(s)
	if err != nil {
		return nil, err
	}
	return deltasink.New(b, valueOf, deltasink.Config{})
}

// viewHDFS copies the table to a directory for the reader.
func viewHDFS(t *testing.T, s spec) view {
	sinktest.Server(t, "KAPPA_HDFS", "scripts/hdfs start")
	b, err := hdfs(s)
	require.NoError(t, err)
	return viewTable(t, b, func() string {
		files, err := b.(bucket.Walker).Walk(t.Context(), ".")
		require.NoError(t, err)
		for _, f := range files {
			require.NoError(t, bucket.Dir(s.Dir).Put(t.Context(), f.Name, bytes.NewReader(buckettest.Read(t, b, f.Name))))
		}
		return s.Dir
	})
}

type numbered struct {
	N    int64   `parquet:"n"`
	Part *string `parquet:"part"`
}

// parts has what a directory's name cannot, and a null.
var parts = []*string{new("a b/c=%41"), new("é:.."), nil}

func TestDeltaBesideOtherWritersCompactionAndCleanUp(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	deltalake(t, dir, `DeltaTable.create(path, pa.schema([("n", pa.int64()), ("part", pa.string()), ("extra", pa.float64())]), partition_by=["part"],
	configuration={"delta.checkpointInterval": "5", "delta.logRetentionDuration": "interval 0 seconds"})`, nil)
	open := func() sinktest.Target {
		target, err := deltasink.New(bucket.Dir(dir), func(r sinktest.Record) (numbered, bool) { return numbered{r.Value, parts[r.Value%3]}, true },
			deltasink.Config{PartitionBy: []string{"part"}})
		require.NoError(t, err)
		return target
	}
	frozen, target, n := open(), open(), int64(0)
	require.Empty(t, sinktest.Position(t, frozen))
	write := func() {
		from := strings.TrimPrefix(fmt.Sprint(n), "0")
		require.Equal(t, from, sinktest.Position(t, target))
		err := target.Write(t.Context(), sinktest.Batch(from, fmt.Sprint(n+3), n, n+1, n+2))
		if err != nil {
			require.ErrorIs(t, err, serde.ErrTryAgain)
		}
		if sinktest.Position(t, target) != from {
			n += 3
		}
	}
	// The other writer appends, compacts and writes checkpoints while the sink commits.
	other, done := python(t, dir, `
quiet = PostCommitHookProperties(cleanup_expired_logs=False)
patient = CommitProperties(max_commit_retries=10000)
for i in range(1, 7):
	write_deltalake(path, pa.table({"n": [-i], "part": ["other"], "extra": [0.5]}), mode="append", commit_properties=patient, post_commithook_properties=quiet)
	while True:
		try:
			DeltaTable(path).optimize.compact(post_commithook_properties=quiet)
			break
		except exceptions.CommitFailedError:
			pass # The sink has come first too often.
	DeltaTable(path).create_checkpoint()`), make(chan error, 1)
	go func() { done <- other.Run() }()
	pace := time.NewTicker(100 * time.Millisecond)
	defer pace.Stop()
	for writing := true; writing; write() {
		select {
		case err := <-done:
			require.NoError(t, err)
			writing = false
		case <-pace.C:
		}
	}
	deltalake(t, dir, `
DeltaTable(path).delete("n = 1")
DeltaTable(path).vacuum(retention_hours=0, enforce_retention_duration=False, dry_run=False)
DeltaTable(path).create_checkpoint()
DeltaTable(path).cleanup_metadata()`, nil)
	require.NoFileExists(t, filepath.Join(dir, "_delta_log", fmt.Sprintf("%020d.json", 1)))
	require.ErrorIs(t, frozen.Write(t.Context(), sinktest.Batch("", "3", 0, 1, 2)), serde.ErrTryAgain)

	// From here on, the checkpoints are the sink's, and the reader has nothing else.
	for range 6 {
		target = open()
		write()
	}
	var got []struct {
		N    int64
		Part *string
	}
	deltalake(t, dir, `
DeltaTable(path).cleanup_metadata()
checkpoint = json.load(open(path + "/_delta_log/_last_checkpoint"))
assert sorted(checkpoint) == ["size", "version"] and not os.path.exists(path + "/_delta_log/%020d.json" % (checkpoint["version"] - 1))
show(rows("select n, part from t order by n"))`, &got)
	require.Len(t, got, 6+int(n)-1)
	for i, row := range got[6:] {
		want := int64(i + min(i, 1))
		require.Equal(t, numbered{want, parts[want%3]}, numbered(row))
	}
}

func TestDeltalakeReadsEveryType(t *testing.T) {
	t.Parallel()
	type inner struct {
		Name string `parquet:"name"`
	}
	type row struct {
		Tiny   int8             `parquet:"tiny"`
		Int    int32            `parquet:"int"`
		Float  float32          `parquet:"float"`
		Flag   bool             `parquet:"flag"`
		Day    time.Time        `parquet:"day,date"`
		At     time.Time        `parquet:"at"`
		Price  int64            `parquet:"price,decimal(2:12)"`
		Absent *string          `parquet:"absent"`
		List   []int64          `parquet:"list,list"`
		Map    map[string]int64 `parquet:"map"`
		Inner  inner            `parquet:"inner"`
	}
	dir, at := t.TempDir(), time.Date(2025, time.March, 1, 9, 30, 0, 123456000, time.UTC)
	target, err := deltasink.New(bucket.Dir(dir), func(sinktest.Record) (row, bool) {
		return row{-8, 7, 0.5, true, at, at, -1250, nil, []int64{1, 2}, map[string]int64{"a": 1}, inner{"é"}}, true
	}, deltasink.Config{PartitionBy: []string{"day", "flag", "int"}})
	require.NoError(t, err)
	require.NoError(t, target.Write(t.Context(), sinktest.Batch("", "a", 1)))
	var got json.RawMessage
	deltalake(t, dir, `show(rows("select * from t"))`, &got)
	assert.JSONEq(t, `[{"tiny":-8,"int":7,"float":0.5,"flag":true,"day":"2025-03-01","at":"2025-03-01T09:30:00.123456+00:00","price":"-12.50",
		"absent":null,"list":[1,2],"map":[["a",1]],"inner":{"name":"é"}}]`, string(got))
}

// The files are another program's, in the forms of Spark and of pandas.
func TestParquetOfAnotherWriterIsRead(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	deltalake(t, dir, `
import pyarrow.parquet as pq
at = datetime.datetime(2025, 3, 1, 9, 30, 0, 123000)
table = pa.table({
	"u": pa.array([2**64 - 1, None], pa.uint64()), "at": pa.array([at, None], pa.timestamp("ms", "UTC")), "day": [at.date(), None],
	"price": pa.array([decimal.Decimal("-0.05"), None], pa.decimal128(9, 2)), "name": pa.array(["é", None]).dictionary_encode(),
	"lists": [[[1, None], [], None], []], "map": pa.array([[(1, "a")], None], pa.map_(pa.int32(), pa.string())),
	"structs": [[{"a": 1, "b": ["x"]}, {"a": None, "b": None}], None], "nothing": [None, None],
})
pq.write_table(table, path + "/0.parquet", row_group_size=1, compression="zstd", store_decimal_as_integer=True, data_page_version="2.0")
pq.write_table(table, path + "/1.parquet", use_deprecated_int96_timestamps=True, use_compliant_nested_type=False, version="1.0", compression="gzip")`, nil)
	for _, name := range []string{"0.parquet", "1.parquet"} {
		content := buckettest.Read(t, bucket.Dir(dir), name)
		var got []string
		for row, err := range parquetrows.Read(bytes.NewReader(content), int64(len(content))) {
			require.NoError(t, err)
			text, err := columns.AppendJSON(nil, row)
			require.NoError(t, err)
			got = append(got, string(text))
		}
		assert.Equal(t, []string{
			`{"u":18446744073709551615,"at":"2025-03-01T09:30:00.123Z","day":"2025-03-01","price":-0.05,"name":"é","lists":[[1,null],[],null],"map":{"1":"a"},` +
				`"structs":[{"a":1,"b":["x"]},{"a":null,"b":null}],"nothing":null}`,
			`{"u":null,"at":null,"day":null,"price":null,"name":null,"lists":[],"map":null,"structs":null,"nothing":null}`,
		}, got, name)
	}
}
