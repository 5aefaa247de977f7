package badgerstore

import (
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/kappa/kappa/store"
)

// BenchmarkLongestWrite writes 5 GB as a restore does: twelve shards, three at a time, in batches of scattered keys.
func BenchmarkLongestWrite(b *testing.B) {
	const shards, batches, rows = 12, 160, 2600
	for b.Loop() {
		db, err := New(Config{}).Open(store.Environment{Dir: b.TempDir(), Memory: 64 << 20, Logger: slog.New(slog.DiscardHandler)})
		require.NoError(b, err)
		var restores errgroup.Group
		var longest [shards]time.Duration
		restores.SetLimit(3)
		for n := range shards {
			restores.Go(func() error {
				shard, err := db.Shard(strconv.Itoa(n))
				changes, value := make([]store.Change, rows), make([]byte, 1000)
				for batch := 0; batch < batches && err == nil; batch++ {
					for i := range changes {
						changes[i] = store.Change{Key: fmt.Sprintf("%05d%05d", i, batch), Value: value}
					}
					began := time.Now()
					err = shard.Write(changes, []byte("checkpoint"))
					longest[n] = max(longest[n], time.Since(began))
				}
				return err
			})
		}
		require.NoError(b, errors.Join(restores.Wait(), db.Close()))
		b.ReportMetric(slices.Max(longest[:]).Seconds(), "longest-s")
	}
}
