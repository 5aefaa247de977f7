package badgerstore

import (
	"os"
	"testing"
	"time"

	"github.com/dgraph-io/badger/v4"
	"github.com/stretchr/testify/require"
)

func (s *site) tableBytes() (sum int64) {
	for _, path := range s.files("*/*.sst") {
		if info, err := os.Stat(path); err == nil {
			sum += info.Size()
		}
	}
	return sum
}

func TestDroppedShardsGiveTheirDiskSpaceBack(t *testing.T) {
	for _, when := range []string{"AtRest", "AfterARestart", "WhenOverdue"} {
		t.Run(when, func(t *testing.T) {
			const keys, size = 1500, 2000
			s := newSite(t)
			b := backend{adjust: func(o *badger.Options) { shrink(o); o.BaseTableSize, o.BaseLevelSize = 256<<10, 4<<20 }}
			db := s.open(b)
			s.fill(db, "before", 10)
			require.NoError(t, s.shard(db, "dropped").Write(numbered(keys, make([]byte, size)), nil))
			s.fill(db, "after", 10)
			e := firstEngine(db)
			locked := func(see func(*usage) bool) func() bool {
				return func() bool {
					e.usage.mu.Lock()
					defer e.usage.mu.Unlock()
					return see(&e.usage)
				}
			}
			require.Eventually(t, func() bool { return e.db.Levels()[0].NumTables == 0 }, time.Minute, time.Millisecond)
			require.NoError(t, db.Drop("dropped"))
			require.Eventually(t, locked(func(u *usage) bool { return len(u.swept) == 1 }), time.Minute, time.Millisecond)
			require.Greater(t, s.tableBytes(), int64(keys*size/2), "tombstones alone free nothing")

			unused := time.Duration(0)
			switch when {
			case "AfterARestart":
				require.NoError(t, db.Close())
				db = s.open(b)
				e = firstEngine(db)
			case "WhenOverdue":
				unused = time.Hour
				locked(func(u *usage) bool { u.sweptSince = u.sweptSince.Add(-purgeAfter); return true })()
			}
			require.Eventually(t, func() bool { e.rest(unused); return s.tableBytes() < 10<<10 }, time.Minute, time.Millisecond)
			for _, name := range []string{"before", "after"} {
				value, err := s.shard(db, name).Get([]byte(numberedKey(9)))
				require.NoError(t, err)
				require.NotNil(t, value)
			}
			require.NoError(t, db.Close())
			require.Empty(t, firstEngine(s.open(b)).usage.swept)
			require.Empty(t, s.logged())
		})
	}
}
