package badgerstore

import (
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/kappa/kappa/store"
)

// inChild runs the test again in a process of its own, and reports whether this is that process.
func inChild(t *testing.T) bool {
	t.Helper()
	if os.Getenv(ownProcessVariable) != "" {
		return true
	}
	self, err := os.Executable()
	require.NoError(t, err)
	cmd := exec.CommandContext(t.Context(), self, "-test.v", "-test.run=^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), ownProcessVariable+"=1")
	output, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", output)
	require.Contains(t, string(output), "--- PASS: "+t.Name())
	return false
}

func limitFiles(t *testing.T, limit uint64) (restore func()) {
	t.Helper()
	var old syscall.Rlimit
	require.NoError(t, syscall.Getrlimit(syscall.RLIMIT_NOFILE, &old))
	require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: limit, Max: old.Max}))
	return func() { require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &old)) }
}

func TestFewDescriptorsStopTheDatabaseAndKeepItsState(t *testing.T) {
	if !inChild(t) {
		return
	}
	s := closedSite(t)
	db := s.open(New(Config{}))
	restore := limitFiles(t, spareFiles)
	var err error
	require.Eventually(t, func() bool {
		err = s.shard(db, "a").Write(nil, nil)
		return err != nil
	}, time.Minute, 10*time.Millisecond)
	require.ErrorContains(t, err, "short of file descriptors: it may have 128")
	require.NotErrorIs(t, err, store.ErrDamaged)
	require.NoError(t, db.Close())
	for range maxFailures + 1 {
		require.ErrorContains(t, s.failToOpen(New(Config{})), "ulimit -n")
	}
	restore()
	require.Equal(t, []string{"a"}, s.names(s.open(New(Config{}))))
}

// Descriptors run out after the check for headroom: in verification, and at Badger's first steps.
func TestAShortageWhileOpeningIsNotDamage(t *testing.T) {
	if !inChild(t) {
		return
	}
	s := closedSite(t)
	db := s.open(New(Config{}))
	options, logger := db.(*database).options, firstEngine(db).logger
	require.NoError(t, db.Close())
	options.headroom = &headroom{dir: t.TempDir(), spare: -1000}
	for room := range 4 {
		for range maxFailures + 1 {
			open, _ := openFiles()
			restore := limitFiles(t, uint64(open+room-1))
			_, _, err := openEngine(filepath.Join(s.dir, "badger-0"), options, logger)
			restore()
			require.ErrorContains(t, err, "too many open files")
		}
	}
	require.Equal(t, []string{"a"}, s.names(s.open(New(Config{}))))
}
