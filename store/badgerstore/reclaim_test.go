package badgerstore

import (
	"bytes"
	"encoding/binary"
	"os"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kappa/kappa/store"
)

// requireShrinksTo waits until the value logs, but for the one being written, take at most so many bytes.
func (s *site) requireShrinksTo(db store.Database, limit int64) {
	e := firstEngine(db)
	require.EventuallyWithT(s, func(c *assert.CollectT) {
		_, size := e.valueLogs()
		assert.LessOrEqual(c, size-2*e.options.ValueLogFileSize, limit)
	}, time.Minute, 10*time.Millisecond)
}

func TestDiskSpaceComesBack(t *testing.T) {
	const keys, size = 4000, 3000
	for name, free := range map[string]func(s *site, db store.Database) store.Database{
		"Dropped": func(s *site, db store.Database) store.Database {
			require.NoError(s, db.Drop("large"))
			return db
		},
		"DroppedBeforeARestart": func(s *site, db store.Database) store.Database {
			firstEngine(db).stopChores()
			firstEngine(db).background.Wait()
			require.NoError(s, db.Drop("large"))
			require.NoError(s, db.Close())
			return s.open(backend{adjust: shrink})
		},
		"DroppedAfterCountsWereCutShort": func(s *site, db store.Database) store.Database {
			require.NoError(s, db.Close())
			require.NoError(s, os.Truncate(s.files("*/" + countsFile)[0], 5))
			db = s.open(backend{adjust: shrink})
			require.NoError(s, db.Drop("large"))
			return db
		},
		"Deleted": func(s *site, db store.Database) store.Database {
			require.NoError(s, s.shard(db, "large").Write(numbered(keys, nil), nil))
			return db
		},
		"Overwritten": func(s *site, db store.Database) store.Database {
			s.fill(db, "large", keys)
			return db
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t)
			db := s.open(backend{adjust: shrink})
			s.fill(db, "before", 100)
			require.NoError(t, s.shard(db, "large").Write(numbered(keys, make([]byte, size)), nil))
			s.fill(db, "after", 100)
			_, full := firstEngine(db).valueLogs()
			require.Greater(t, full, int64(keys*size))

			db = free(s, db)
			s.requireShrinksTo(db, keys*size/8)
			require.NoError(t, db.Close())
			db = s.open(backend{adjust: shrink})
			for _, name := range []string{"before", "after"} {
				value, err := s.shard(db, name).Get([]byte(numberedKey(99)))
				require.NoError(t, err)
				require.NotNil(t, value)
			}
			require.Empty(t, s.logged())
		})
	}
}

func TestAScanKeepsItsRunsWhileTheyAreMergedAndCollected(t *testing.T) {
	const keys = 2000
	s := newSite(t)
	db := s.open(backend{adjust: shrink})
	a := s.shard(db, "a")
	write := func(round byte) { require.NoError(t, a.Write(numbered(keys, bytes.Repeat([]byte{round}, 200)), nil)) }
	write(0)
	paused, resume := make(chan struct{}), make(chan struct{})
	var readers sync.WaitGroup
	var done atomic.Bool
	defer readers.Wait()
	defer close(resume)
	defer done.Store(true)
	readers.Go(func() {
		seen := 0
		assert.NoError(t, a.Scan(nil, nil, false, func(_, value []byte) bool { //nolint:testifylint // not on the test's goroutine
			if seen++; seen == 1 {
				close(paused)
				<-resume
			}
			return assert.Zero(t, value[0])
		}))
		assert.Equal(t, keys, seen)
	})
	readers.Go(func() {
		for i := 0; !done.Load(); i++ {
			if value, err := a.Get([]byte(numberedKey(i % keys))); !assert.NoError(t, err) || !assert.NotNil(t, value) {
				return
			}
		}
	})
	<-paused
	for round, deadline := 0, time.Now().Add(time.Minute); len(s.files("*/00000[1-5].vlog")) > 0; round++ {
		require.True(t, time.Now().Before(deadline), "the value log with the scan's pages was never collected")
		write(byte(1 + round%200))
	}
}

func TestSmallValueLogsDoNotPileUp(t *testing.T) {
	s := newSite(t)
	db := s.open(New(Config{}))
	s.fill(db, "kept", 20_000)
	s.fill(db, "dropped", 1000)
	e := firstEngine(db)
	e.stopChores()
	e.background.Wait()
	for range spareLogs + 10 {
		require.Zero(t, e.rest(0))
		require.NoError(t, db.Drop("dropped"))
		s.fill(db, "dropped", 100)
	}
	require.NoError(t, e.deletePages(t.Context(), e.holds.takeGarbage()))
	require.NoError(t, e.reclaim(t.Context()))
	assert.Less(t, len(s.files("*/*.vlog")), 5)
}

func TestAWriteWaitsWhenMergesFallBehind(t *testing.T) {
	s := newSite(t)
	db := s.open(New(Config{}))
	s.fill(db, "a", 1)
	a, e := s.shard(db, "a"), firstEngine(db)
	runs := func() int { return len(a.(*shard).state.Load().runs) }
	e.smallMerges <- struct{}{}
	for runs() < manyRuns {
		s.fill(db, "a", 1)
	}
	written := make(chan int)
	go func() {
		assert.NoError(t, a.Write(numbered(1, []byte("last")), nil))
		written <- runs()
	}()
	select {
	case <-written:
		require.Fail(t, "the write did not wait")
	case <-time.After(50 * time.Millisecond):
	}
	<-e.smallMerges
	assert.LessOrEqual(t, <-written, manyRuns)
	value, err := a.Get([]byte(numberedKey(0)))
	require.NoError(t, err)
	assert.Equal(t, "last", string(value))
}

func TestCountsOfCollectedLogsAreDroppedAtAStart(t *testing.T) {
	s := closedSite(t)
	slot := func(log, count uint64) []byte {
		return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(nil, log), count)
	}
	grown := slot(1, 77)
	for log := range uint64(2*countsSize/slotSize - 1) {
		grown = append(grown, slot(log+2, 0)...)
	}
	require.NoError(t, os.WriteFile(s.files("*/" + countsFile)[0], grown, 0o600))
	require.NoError(t, s.open(New(Config{})).Close())
	s.edit("*/"+countsFile, func(data []byte) {
		assert.Equal(t, countsSize, len(data)) //nolint:testifylint // Len would print a megabyte
		assert.Equal(t, append(slot(1, 77), slot(0, 0)...), data[:2*slotSize])
	})
}
