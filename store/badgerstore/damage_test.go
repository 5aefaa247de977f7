package badgerstore

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kappa/kappa/store"
)

const wipeWarning = "deleting local state that cannot be read"

// closedSite holds shard "a" in one value log of many pages, and one table.
func closedSite(t *testing.T) *site {
	t.Helper()
	s := newSite(t)
	db := s.open(New(Config{}))
	s.fill(db, "a", 2000)
	require.NoError(t, db.Close())
	return s
}

func (s *site) edit(pattern string, change func(data []byte)) {
	paths := s.files(pattern)
	require.Len(s, paths, 1)
	data, err := os.ReadFile(paths[0])
	require.NoError(s, err)
	change(data)
	require.NoError(s, os.WriteFile(paths[0], data, 0o600))
}

func (s *site) requireReplaced() {
	db := s.open(New(Config{}))
	require.Empty(s, s.names(db))
	require.Contains(s, s.logged(), wipeWarning)
	s.fill(db, "a", 1)
}

func TestEmptyLogsAreHarmless(t *testing.T) {
	s := closedSite(t)
	for _, name := range []string{"00007.mem", "000007.vlog"} {
		require.NoError(t, os.WriteFile(filepath.Join(s.dir, "badger-0", name), nil, 0o600))
	}
	assert.Equal(t, []string{"a"}, s.names(s.open(New(Config{}))))
	assert.Empty(t, s.logged())
}

func TestADatabaseThatWillNotOpenIsReplaced(t *testing.T) {
	for name, damage := range map[string]func(*site){
		"MissingTable":    func(s *site) { require.NoError(s, os.Remove(s.files("*/*.sst")[0])) },
		"DamagedManifest": func(s *site) { s.edit("*/MANIFEST", func(data []byte) { clear(data) }) },
		"DamagedIndex":    func(s *site) { s.edit("*/*.sst", func(data []byte) { clear(data[len(data)-200:]) }) },
		"MissingValueLog": func(s *site) { require.NoError(s, os.Remove(s.files("*/*.vlog")[0])) },
		"ShortValueLog":   func(s *site) { require.NoError(s, os.Truncate(s.files("*/*.vlog")[0], 20_000)) },
		"BitInAPage":      func(s *site) { s.edit("*/*.vlog", func(data []byte) { data[len(data)/2] ^= 1 }) },
		"DamagedPages": func(s *site) {
			s.edit("*/*.vlog", func(data []byte) { copy(data[len(data)/2:], bytes.Repeat([]byte{0xFF}, 8192)) })
		},
		"BitInATable": func(s *site) { s.edit("*/*.sst", func(data []byte) { data[100] ^= 1 }) },
		"NewerFormat": func(s *site) {
			db := s.open(New(Config{}))
			b := batch{engine: firstEngine(db)}
			require.NoError(s, b.put(headerKey, []byte{formatVersion + 1}))
			require.NoError(s, b.finish())
			require.NoError(s, db.Close())
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := closedSite(t)
			damage(s)
			s.requireReplaced()
		})
	}
}

// Badger panics on a goroutine of its own when a table's index is damaged, and
// the child skips the verification that would find that first.
func TestADatabaseThatEndsTheProcessIsReplaced(t *testing.T) {
	s := closedSite(t)
	s.edit("*/*.sst", func(data []byte) { clear(data[len(data)-200:]) })
	for range maxFailures {
		output, err := child(t, s.dir).CombinedOutput()
		require.Error(t, err)
		require.Contains(t, string(output), "panic")
	}
	s.requireReplaced()
}

func TestDamageFoundByAReadIsAnErrorAndThenRepaired(t *testing.T) {
	for name, damage := range map[string]func(middle []byte){
		"Value": func(middle []byte) { middle[bytes.Index(middle, []byte("look"))] = 'b' },
		// The lengths of the next row follow a value.
		"KeyLength": func(middle []byte) { copy(middle[bytes.Index(middle, []byte("look for"))+8:], "\xff\xff\xff\xff") },
	} {
		t.Run(name, func(t *testing.T) {
			s := closedSite(t)
			// Badger itself checks the last value log, so begin another.
			require.NoError(t, s.open(New(Config{})).Close())
			s.edit("*/000001.vlog", func(data []byte) { damage(data[len(data)/2:]) })
			db := s.open(New(Config{SkipVerification: true}))
			a := s.shard(db, "a")

			var err error
			for i := 0; i < 2000 && err == nil; i++ {
				_, err = a.Get([]byte(numberedKey(i)))
			}
			require.ErrorIs(t, err, store.ErrDamaged)
			for _, reverse := range []bool{false, true} {
				require.ErrorIs(t, a.Scan(nil, nil, reverse, func(_, _ []byte) bool { return true }), store.ErrDamaged)
			}
			require.NoError(t, db.Close())
			s.requireReplaced()
		})
	}
}
