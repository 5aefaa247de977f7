package docs_test

import (
	"context"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/kappa/kappa"
	"github.com/kappa/kappa/bucket"
	"github.com/kappa/kappa/serde"
	"github.com/kappa/kappa/sink"
	"github.com/kappa/kappa/sink/filesink"
	"github.com/kappa/kappa/sink/filesink/parquetfile"
	"github.com/kappa/kappa/sink/pgsink"
	"github.com/kappa/kappa/sink/redissink"
	"github.com/kappa/kappa/topology"
)

var adTotals = topology.NewTopic("ad-totals", serde.String(), serde.Int64())

func toPostgres(ctx context.Context, pool *pgxpool.Pool, config kappa.Config) error {
	target, err := pgsink.New(pool, pgsink.Table[string, int64]{
		Name:       "ad_totals",
		KeyColumns: []string{"ad"},
		Key:        func(ad string) []any { return []any{ad} },
		Columns:    []string{"clicks", "updated"},
		Values:     func(r sink.Record[string, int64]) []any { return []any{r.Value, r.Time} },
	})
	if err != nil {
		return err
	}
	return sink.Run(ctx, adTotals, target, config, sink.Options{Name: "warehouse"})
}

func toLake(ctx context.Context, lake bucket.Bucket, config kappa.Config) error {
	type row struct {
		Ad     string `parquet:"ad"`
		Clicks int64  `parquet:"clicks"`
	}
	format := parquetfile.Format(func(r sink.Record[string, int64]) row { return row{r.Key, r.Value} })
	target, err := filesink.New(lake, format, filesink.Config{Layout: "date=2006-01-02/hour=15"})
	if err != nil {
		return err
	}
	return sink.Run(ctx, adTotals, target, config, sink.Options{Name: "lake", BatchBytes: 32 << 20, BatchWait: time.Minute})
}

func toCache(ctx context.Context, client redis.UniversalClient, config kappa.Config) error {
	target, err := redissink.New(client, redissink.Config[string, int64]{
		Prefix: "{totals}:",
		Key:    func(ad string) string { return ad },
		Values: serde.JSON[int64](),
	})
	if err != nil {
		return err
	}
	return sink.Run(ctx, adTotals, target, config, sink.Options{Name: "cache"})
}

// None of these connects to anything: the sinks are off, and the clients wait for a request.
func TestSinkSettings(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	config := kappa.Config{ID: "ad-stats", Version: "v2", Brokers: []string{"localhost:9092"}}
	pool, err := pgxpool.New(ctx, "postgres://localhost/ads")
	require.NoError(t, err)
	defer pool.Close()
	require.NoError(t, toPostgres(ctx, pool, config))
	require.NoError(t, toLake(ctx, bucket.Dir(t.TempDir()), config))
	client := redis.NewClusterClient(&redis.ClusterOptions{})
	defer client.Close()
	require.NoError(t, toCache(ctx, client, config))
}
