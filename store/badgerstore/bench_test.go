//go:build unix

package badgerstore

import (
	"encoding/binary"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/kappa/kappa/store"
)

// benchShards returns four shards of a database with the default budget.
func benchShards(b *testing.B) (shards []store.Shard) {
	b.Helper()
	db, err := New(Config{}).Open(store.Environment{Dir: b.TempDir(), Memory: 128 << 20, Logger: slog.Default()})
	require.NoError(b, err)
	b.Cleanup(func() { require.NoError(b, db.Close()) })
	for i := range 4 {
		s, err := db.Shard(fmt.Sprint(i))
		require.NoError(b, err)
		shards = append(shards, s)
	}
	return shards
}

// perRow runs work, and reports the whole process's CPU time, so that background work counts.
func perRow(b *testing.B, unit string, rows int, work func()) {
	b.Helper()
	cpu := func() time.Duration {
		var usage syscall.Rusage
		require.NoError(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
		return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	began := cpu()
	work()
	b.ReportMetric(float64(cpu()-began)/float64(rows), "cpu-ns/"+unit)
}

func awaitAllMerges(s *shard) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for len(s.merging) > 0 {
		s.mu.Unlock()
		<-s.merged
		s.mu.Lock()
	}
}

// scattered returns distinct 10-byte keys in no order.
func scattered(i int) string { return fmt.Sprintf("%010d", uint64(i)*2_654_435_761%10_000_000_000) }

func sorted(changes []store.Change) []store.Change {
	slices.SortFunc(changes, func(a, b store.Change) int { return strings.Compare(a.Key, b.Key) })
	return changes
}

// BenchmarkScattered is a count over two million keys. Each write follows reads, as a task's do.
func BenchmarkScattered(b *testing.B) {
	const rows, perWrite, reads = 2_000_000, 25_000, 100_000
	value := make([]byte, 16)
	var writes [][]store.Change
	var present, absent [][]byte
	for i := 0; i < rows; i += perWrite {
		changes := make([]store.Change, perWrite)
		for j := range changes {
			changes[j] = store.Change{Key: scattered(i + j), Value: value}
		}
		writes = append(writes, sorted(changes))
	}
	for i := range reads {
		present, absent = append(present, []byte(scattered(i*7919%rows))), append(absent, []byte(scattered(rows+i)))
	}
	for b.Loop() {
		shards := benchShards(b)
		get := func(s store.Shard, key []byte, want bool) {
			if value, err := s.Get(key); err != nil || (value != nil) != want {
				b.Fatal(value, err)
			}
		}
		perRow(b, "write", rows, func() {
			for i, changes := range writes {
				for _, key := range absent[:1024] {
					get(shards[i%4], key, false)
				}
				require.NoError(b, shards[i%4].Write(changes, []byte("checkpoint")))
			}
			for _, s := range shards {
				awaitAllMerges(s.(*shard))
			}
		})
		perRow(b, "miss", reads, func() {
			for i, key := range absent {
				get(shards[i%4], key, false)
			}
		})
		perRow(b, "hit", reads, func() {
			for i, key := range present {
				get(shards[i*7919%rows/perWrite%4], key, true)
			}
		})
		perRow(b, "short-scan", reads, func() {
			for i, key := range present {
				seen := 0
				if err := shards[i%4].Scan(key, nil, false, func(_, _ []byte) bool { seen++; return seen < 5 }); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

// BenchmarkQueue writes rows in order of time, and reads and deletes each five writes later.
func BenchmarkQueue(b *testing.B) {
	const rows, perWrite, live = 1_000_000, 10_000, 5 * 10_000
	value := make([]byte, 60)
	keys := make([]string, rows/4)
	for i := range keys {
		keys[i] = string(binary.BigEndian.AppendUint64([]byte("w"), uint64(i))) + scattered(i)
	}
	for b.Loop() {
		shards := benchShards(b)
		perRow(b, "row", rows, func() {
			var changes []store.Change
			for at := 0; at < len(keys); at += perWrite {
				changes = changes[:0]
				old := keys[max(at-live, 0):max(at-live+perWrite, 0)]
				for _, key := range old {
					changes = append(changes, store.Change{Key: key})
				}
				for _, key := range keys[at:][:perWrite] {
					changes = append(changes, store.Change{Key: key, Value: value})
				}
				for _, s := range shards {
					if seen := 0; len(old) > 0 {
						require.NoError(b, s.Scan([]byte(old[0]), nil, false, func(_, _ []byte) bool { seen++; return seen < perWrite }))
						require.Equal(b, perWrite, seen)
					}
					require.NoError(b, s.Write(changes, []byte("checkpoint")))
				}
			}
		})
	}
}

// BenchmarkFill writes 1 GB as a restore does, in rows of 1,000 bytes.
func BenchmarkFill(b *testing.B) {
	const rows, perWrite = 1_000_000, 2000
	value := make([]byte, 1000)
	b.SetBytes(rows * 1000)
	for b.Loop() {
		shards := benchShards(b)
		perRow(b, "row", rows, func() {
			changes := make([]store.Change, perWrite)
			for i := range rows / perWrite {
				for j := range changes {
					changes[j] = store.Change{Key: scattered(i*perWrite + j), Value: value}
				}
				require.NoError(b, shards[i%4].Write(sorted(changes), []byte("checkpoint")))
			}
		})
	}
}
