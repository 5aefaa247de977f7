package badgerstore

import (
	"bufio"
	"fmt"
	"log"
	"log/slog"
	"math/rand/v2"
	"os"
	"os/exec"
	"strconv"
	"testing"
	"time"

	"github.com/dgraph-io/badger/v4"
	"github.com/stretchr/testify/require"

	"github.com/kappa/kappa/store"
)

const (
	childDirVariable = "KAPPA_TEST_BADGER_CHILD"
	// These make each write several transactions, and followed by a merge and a collection.
	childKeys, childDigits = 4000, 600
)

// child runs the test binary as runChild, and kills it when the test ends.
func child(t *testing.T, dir string) *exec.Cmd {
	t.Helper()
	self, err := os.Executable()
	require.NoError(t, err)
	cmd := exec.CommandContext(t.Context(), self)
	cmd.Env = append(os.Environ(), childDirVariable+"="+dir)
	return cmd
}

// runChild sets every key and then the checkpoint to one round's number after
// another, and prints each number once it is written. It never returns.
func runChild(dir string) {
	must := func(err error) {
		if err != nil {
			log.Fatal(err)
		}
	}
	// Its memtables are larger than those that the test replays them with.
	larger := func(o *badger.Options) { shrink(o); o.MemTableSize *= 2 }
	db, err := backend{config: Config{SkipVerification: true}, adjust: larger}.Open(store.Environment{Dir: dir, Logger: slog.Default()})
	must(err)
	s, err := db.Shard("a")
	must(err)
	checkpoint, err := s.Checkpoint()
	must(err)
	last, _ := strconv.Atoi(string(checkpoint))
	for round := last + 1; round < last+1000; round++ {
		number := []byte(strconv.Itoa(round))
		must(s.Write(numbered(childKeys, fmt.Appendf(nil, "%0*d", childDigits, round)), number))
		fmt.Println(round)
	}
	log.Fatal("nobody killed the child")
}

func TestCheckpointIsNeverAheadOfDataAfterAKill(t *testing.T) {
	s := newSite(t)
	random := rand.New(rand.NewPCG(1, 0))
	const kills = 8
	for range kills {
		acknowledged := killDuringAWrite(t, s.dir, random)

		db := s.open(backend{adjust: shrink})
		a := s.shard(db, "a")
		checkpoint, err := a.Checkpoint()
		require.NoError(t, err)
		round, err := strconv.Atoi(string(checkpoint))
		require.NoError(t, err, s.logged())
		require.GreaterOrEqual(t, round, acknowledged)

		rounds := make(map[int]int)
		require.NoError(t, a.Scan(nil, nil, false, func(_, value []byte) bool {
			n, _ := strconv.Atoi(string(value))
			rounds[n]++
			return true
		}))
		require.Equal(t, map[int]int{round: childKeys}, rounds)
		require.NoError(t, db.Close())
	}
	// Two rounds may be kept, and half as much again. A kill can strand one transaction.
	s.requireShrinksTo(s.open(backend{adjust: shrink}), 3*childKeys*childDigits+kills*bytesPerTxn)
}

// killDuringAWrite returns the last round that the child reported.
func killDuringAWrite(t *testing.T, dir string, random *rand.Rand) (acknowledged int) {
	t.Helper()
	cmd := child(t, dir)
	cmd.Stderr = t.Output()
	stdout, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	lines := bufio.NewScanner(stdout)
	for range 1 + random.IntN(4) {
		require.True(t, lines.Scan())
	}
	began := time.Now()
	require.True(t, lines.Scan())
	// This picks the moment of the crash: a random part of one write's time.
	time.Sleep(time.Duration(random.Float64() * float64(time.Since(began))))
	require.NoError(t, cmd.Process.Kill())
	for more := true; more; more = lines.Scan() {
		acknowledged, err = strconv.Atoi(lines.Text())
		require.NoError(t, err)
	}
	require.Error(t, cmd.Wait())
	return acknowledged
}
