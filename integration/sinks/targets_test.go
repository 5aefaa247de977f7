//go:build unix

package sinks

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/minio/minio-go/v7"
	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/kappa/kappa/bucket"
	"github.com/kappa/kappa/bucket/s3bucket"
	"github.com/kappa/kappa/internal/testing/buckettest"
	"github.com/kappa/kappa/internal/testing/sinktest"
	"github.com/kappa/kappa/serde"
	"github.com/kappa/kappa/sink"
	"github.com/kappa/kappa/sink/filesink"
	"github.com/kappa/kappa/sink/filesink/parquetfile"
	"github.com/kappa/kappa/sink/pgsink"
	"github.com/kappa/kappa/sink/redissink"
)

type target = sink.Target[string, flight]

// view looks at a target without kappa's code.
type view struct {
	// size is quick, and grows when the target does.
	size func() int
	rows func() []flight
}

// kinds has, for each target, what a child writes to and how the test prepares and reads it.
var kinds = map[string]struct {
	open    func(spec) (target, error)
	prepare func(*testing.T, spec) view
}{
	"PostgreSQL": {openPostgres, viewPostgres},
	"Directory":  {openDirectory, viewDirectory},
	"S3":         {openS3, viewS3},
	"Delta":      {openDelta, viewDelta},
	"HDFS":       {openHDFS, viewHDFS},
	"Valkey":     {openValkey, viewValkey},
}

func valueOf(r sink.Record[string, flight]) (flight, bool) { return r.Value, true }

func openPostgres(s spec) (target, error) {
	pool, err := pgxpool.New(context.Background(), os.Getenv("KAPPA_POSTGRES"))
	if err != nil {
		return nil, err
	}
	return pgsink.New(pool, pgsink.Table[string, flight]{
		Name: s.ID, Columns: []string{"number", "dest", "scheduled"},
		Values: func(r sink.Record[string, flight]) []any { return []any{r.Value.Number, r.Value.Dest, r.Time} },
	})
}

func viewPostgres(t *testing.T, s spec) view {
	pool, err := pgxpool.New(t.Context(), sinktest.Server(t, "KAPPA_POSTGRES", "scripts/postgres start"))
	require.NoError(t, err)
	t.Cleanup(pool.Close)
	table := pgx.Identifier{s.ID}.Sanitize()
	// It has no key, so that a repeat would show.
	_, err = pool.Exec(t.Context(), "CREATE TABLE "+table+" (number bigint, dest text, scheduled timestamptz)")
	require.NoError(t, err)
	return view{
		size: func() (n int) {
			require.NoError(t, pool.QueryRow(t.Context(), "SELECT count(*) FROM "+table).Scan(&n))
			return n
		},
		rows: func() []flight {
			rows, _ := pool.Query(t.Context(), "SELECT * FROM "+table)
			flights, err := pgx.CollectRows(rows, pgx.RowToStructByPos[flight])
			require.NoError(t, err)
			return flights
		},
	}
}

func duckDB(t *testing.T) string {
	return sinktest.Server(t, "KAPPA_DUCKDB", "scripts/conda-program duckdb duckdb-cli")
}

// readFiles has DuckDB read a glob. It leaves out a row that is in another day's directory.
func readFiles(t *testing.T, function, glob string) (flights []flight) {
	query := fmt.Sprintf(`SET autoinstall_known_extensions = false;
		SELECT number, dest, strftime(utc, '%%Y-%%m-%%dT%%H:%%M:%%SZ') AS scheduled
		FROM (SELECT *, make_timestamp(epoch_us(scheduled)) AS utc FROM %s('%s', hive_partitioning = true)) WHERE utc::DATE = date`, function, glob)
	cmd := exec.CommandContext(t.Context(), duckDB(t), "-json", "-c", query)
	cmd.Stderr = t.Output()
	out, err := cmd.Output()
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(out, &flights))
	return flights
}

func openDirectory(s spec) (target, error) {
	return filesink.New(bucket.Dir(s.Dir), filesink.JSONLines(valueOf), filesink.Config{})
}

func viewDirectory(t *testing.T, s spec) view {
	duckDB(t)
	glob := filepath.Join(s.Dir, s.ID, sinkName, s.ID, "*", "*.jsonl")
	return view{
		size: func() int {
			names, err := filepath.Glob(glob)
			require.NoError(t, err)
			return len(names)
		},
		rows: func() []flight { return readFiles(t, "read_json", glob) },
	}
}

func openS3(spec) (target, error) {
	o, err := buckettest.S3Config()
	if err != nil {
		return nil, err
	}
	b, err := s3bucket.New(o)
	if err != nil {
		return nil, err
	}
	return filesink.New(b, parquetfile.Format(valueOf), filesink.Config{})
}

// viewS3 copies the files to a directory, since DuckDB would download an extension to read S3.
func viewS3(t *testing.T, s spec) view {
	sinktest.Server(t, "KAPPA_S3", "scripts/s3 start")
	duckDB(t)
	o, err := buckettest.S3Config()
	require.NoError(t, err)
	client, err := minio.New(strings.TrimPrefix(o.Endpoint, "http://"), &minio.Options{Creds: o.Credentials})
	require.NoError(t, err)
	prefix, copied := s.ID+"/"+sinkName+"/"+s.ID+"/", map[string]string{}
	list := func() (objects []minio.ObjectInfo) {
		for object := range client.ListObjectsIter(t.Context(), o.Bucket, minio.ListObjectsOptions{Prefix: prefix, Recursive: true}) {
			require.NoError(t, object.Err)
			if strings.HasSuffix(object.Key, ".parquet") {
				objects = append(objects, object)
			}
		}
		return objects
	}
	return view{
		size: func() int { return len(list()) },
		rows: func() []flight {
			for _, object := range list() {
				if tag, seen := copied[object.Key]; seen {
					require.Equal(t, tag, object.ETag, "%s has changed", object.Key)
					continue
				}
				require.NoError(t, client.FGetObject(t.Context(), o.Bucket, object.Key, filepath.Join(s.Dir, object.Key), minio.GetObjectOptions{}))
				copied[object.Key] = object.ETag
			}
			return readFiles(t, "read_parquet", filepath.Join(s.Dir, prefix, "*", "*.parquet"))
		},
	}
}

func openValkey(s spec) (target, error) {
	o, err := redis.ParseURL(os.Getenv("KAPPA_VALKEY"))
	if err != nil {
		return nil, err
	}
	return redissink.New(redis.NewClient(o), redissink.Config[string, flight]{
		Prefix: s.ID + ":", Key: func(k string) string { return k }, Values: serde.JSON[flight](),
	})
}

func viewValkey(t *testing.T, s spec) view {
	o, err := redis.ParseURL(sinktest.Server(t, "KAPPA_VALKEY", "scripts/valkey start"))
	require.NoError(t, err)
	client := redis.NewClient(o)
	t.Cleanup(func() { require.NoError(t, client.Close()) })
	keys := func() []string {
		keys, err := client.Keys(t.Context(), s.ID+":[0-9]*").Result()
		require.NoError(t, err)
		return keys
	}
	return view{
		size: func() int { return len(keys()) },
		rows: func() []flight {
			values, err := client.MGet(t.Context(), keys()...).Result()
			require.NoError(t, err)
			flights := make([]flight, len(values))
			for i, v := range values {
				require.NoError(t, json.Unmarshal(fmt.Append(nil, v), &flights[i]))
			}
			return flights
		},
	}
}
