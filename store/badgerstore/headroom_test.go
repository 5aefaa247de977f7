package badgerstore

import (
	"log/slog"
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/kappa/kappa/store"
)

func (s *site) failToOpen(b store.Backend) error {
	_, err := b.Open(store.Environment{Dir: s.dir, Logger: slog.New(slog.NewTextHandler(s, nil))})
	require.Error(s, err)
	require.NotErrorIs(s, err, store.ErrDamaged)
	return err
}

func (s *site) requireFull(err error) {
	require.ErrorContains(s, err, s.dir+" is nearly full")
	require.Regexp(s, `\d+ MiB are free.*enlarge the disk`, err)
	require.NotErrorIs(s, err, store.ErrDamaged)
}

func TestAStartOnAFullDiskFailsAndKeepsState(t *testing.T) {
	full := New(Config{MinFreeSpace: math.MaxInt64})
	s := closedSite(t)
	for range maxFailures + 1 {
		s.requireFull(s.failToOpen(full))
	}
	require.Equal(t, []string{"a"}, s.names(s.open(New(Config{}))))

	s = newSite(t)
	s.requireFull(s.shard(s.open(full), "a").Write(nil, nil))
	require.ErrorContains(t, s.failToOpen(New(Config{MinFreeSpace: -1})), "MinFreeSpace is -1")
}

func TestADiskThatFillsClosesTheDatabase(t *testing.T) {
	for _, when := range []string{"Writing", "Idle", "Resting"} {
		t.Run(when, func(t *testing.T) {
			s := closedSite(t)
			db := s.open(New(Config{}))
			e := firstEngine(db)
			if when == "Resting" {
				require.Eventually(t, func() bool { return e.rest(0) == 0 }, time.Minute, time.Millisecond)
			}
			e.headroom.mu.Lock()
			e.headroom.minFree = math.MaxInt64
			e.headroom.mu.Unlock()
			if when != "Idle" {
				s.requireFull(s.shard(db, "a").Write(numbered(1, []byte("refused")), []byte("refused")))
			}
			require.Eventually(t, func() bool { return resting(e) }, time.Minute, time.Millisecond)
			_, err := s.shard(db, "a").Get(nil)
			s.requireFull(err)
			require.NoError(t, db.Close())

			checkpoint, err := s.shard(s.open(New(Config{})), "a").Checkpoint()
			require.NoError(t, err)
			require.Equal(t, "checkpoint", string(checkpoint))
		})
	}
}
