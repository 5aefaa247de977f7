package deltasink_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kappa/kappa/bucket"
	"github.com/kappa/kappa/internal/testing/buckettest"
	"github.com/kappa/kappa/internal/testing/sinktest"
	"github.com/kappa/kappa/serde"
	"github.com/kappa/kappa/sink/deltasink"
)

type row struct {
	N int64 `parquet:"n"`
}

func open(t *testing.T, b bucket.Bucket) sinktest.Target {
	target, err := deltasink.New(b, func(r sinktest.Record) (row, bool) { return row{r.Value}, true }, deltasink.Config{Table: "t"})
	require.NoError(t, err)
	return target
}

func commitName(version int) string { return fmt.Sprintf("t/_delta_log/%020d.json", version) }

// values reads the files that the commits add.
func values(t *testing.T, dir string) (all []int64) {
	commits, err := filepath.Glob(filepath.Join(dir, "t/_delta_log/*.json"))
	require.NoError(t, err)
	for _, name := range commits {
		content, err := os.ReadFile(name)
		require.NoError(t, err)
		for line := range bytes.Lines(content) {
			var action struct{ Add struct{ Path string } }
			if require.NoError(t, json.Unmarshal(line, &action)); action.Add.Path == "" {
				continue
			}
			rows, err := parquet.ReadFile[row](filepath.Join(dir, "t", action.Add.Path))
			require.NoError(t, err)
			for _, r := range rows {
				all = append(all, r.N)
			}
		}
	}
	return all
}

func TestContract(t *testing.T) {
	dir := t.TempDir()
	sinktest.Run(t, func() sinktest.Target { return open(t, bucket.Dir(dir)) }, func() []int64 { return values(t, dir) })
}

// create makes a table as another writer would.
func create(t *testing.T, protocol, fields, rest string) bucket.Bucket {
	b, schema := bucket.Dir(t.TempDir()), strconv.Quote(`{"type":"struct","fields":[`+fields+`]}`)
	require.NoError(t, b.Create(t.Context(), commitName(0), fmt.Appendf(nil,
		`{"commitInfo":{"operationParameters":{"odd":[1]}}}`+"\n"+`{"protocol":{%s}}`+"\n"+`{"metaData":{"id":"x","format":{"provider":"parquet"},"schemaString":%s%s}}`, protocol, schema, rest)))
	return b
}

const (
	plain  = `"minReaderVersion":1,"minWriterVersion":2`
	column = `{"name":"n","type":"long","nullable":true,"metadata":{}}`
)

func TestPositionsOutliveTheirCommitsInCheckpoints(t *testing.T) {
	b := create(t, plain, column, `,"configuration":{"delta.checkpointInterval":"2"}`)
	from, stale := "", open(t, b)
	require.Empty(t, sinktest.Position(t, stale))
	for i, to := range []string{`{"next":9}`, `{"next":10}`, "007 and é", `{"next":11}`, `{"next":2}`, "no number", "0", `{"next":99999999999999999999}`} {
		require.NoError(t, open(t, b).Write(t.Context(), sinktest.Batch(from, to, int64(i))))
		if version := i + 1; version%2 == 0 {
			require.NoError(t, errors.Join(b.Delete(t.Context(), commitName(version-2)), b.Delete(t.Context(), commitName(version-1))))
		}
		from = to
		require.Equal(t, to, sinktest.Position(t, open(t, b)))
	}
	// The number after the last that it knows is free again.
	require.ErrorIs(t, stale.Write(t.Context(), sinktest.Batch("", "x", 0)), serde.ErrTryAgain)
	assert.Equal(t, from, sinktest.Position(t, stale))
}

func TestPositionsOfFormatOne(t *testing.T) {
	b := create(t, plain, column, "")
	require.NoError(t, b.Create(t.Context(), commitName(1), []byte(`{"txn":{"appId":"kappa 1 app/copy 0 2 8 {\"next\":}","version":43}}`+"\n"+
		`{"txn":{"appId":"kappa 1 app/copy 0 1 3 old","version":100}}`+"\n"+`{"txn":{"appId":"another","version":7}}`)))
	assert.Equal(t, `{"next":42}`, sinktest.Position(t, open(t, b)))
}

func TestATableThatDoesNotSuitIsRefused(t *testing.T) {
	for want, b := range map[string]bucket.Bucket{
		"no column n":             create(t, plain, strings.Replace(column, `"n"`, `"N"`, 1), ""),
		"integer in the table":    create(t, plain, strings.Replace(column, "long", "integer", 1), ""),
		"NOT NULL":                create(t, plain, column+`,{"name":"m","type":"long","nullable":false,"metadata":{}}`, ""),
		"delta.invariants":        create(t, plain, strings.Replace(column, "{}", `{"delta.invariants":"n > 0"}`, 1), ""),
		"delta.constraints.small": create(t, plain, column, `,"configuration":{"delta.constraints.small":"n < 5"}`),
		"delta.columnMapping":     create(t, plain, column, `,"configuration":{"delta.columnMapping.mode":"name"}`),
		"Config.PartitionBy":      create(t, plain, column, `,"partitionColumns":["n"]`),
		"rowTracking":             create(t, `"minReaderVersion":1,"minWriterVersion":7,"writerFeatures":["rowTracking"]`, column, ""),
	} {
		err := open(t, b).Write(t.Context(), sinktest.Batch("", "a", 1))
		require.ErrorContains(t, err, want)
		require.NotErrorIs(t, err, serde.ErrTryAgain)
		assert.Len(t, buckettest.List(t, b, "t/_delta_log"), 1)
	}
}

func TestRowsThatDeltaCannotHoldAreRefused(t *testing.T) {
	b := bucket.Dir(t.TempDir())
	_, err := deltasink.New(b, func(sinktest.Record) (r struct{ N uint64 }, _ bool) { return r, true }, deltasink.Config{})
	require.ErrorContains(t, err, "signed integer")
	_, err = deltasink.New(b, func(sinktest.Record) (r struct{ N []int64 }, _ bool) { return r, true }, deltasink.Config{})
	require.ErrorContains(t, err, `"list"`)
	named := func(sinktest.Record) (r struct{ Name, Other string }, _ bool) { return r, true }
	_, err = deltasink.New(b, named, deltasink.Config{PartitionBy: []string{"name"}})
	require.ErrorContains(t, err, "PartitionBy")
	target, err := deltasink.New(b, named, deltasink.Config{PartitionBy: []string{"Name"}})
	require.NoError(t, err)
	sinktest.Refused(t, target.Write(t.Context(), sinktest.Batch("", "a", 7)), 7)
}
