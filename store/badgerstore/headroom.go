package badgerstore

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/dgraph-io/badger/v4"
)

const (
	defaultMinFreeSpace = 128 << 20

	// spareFiles covers the tables that compactions create before they delete their input, and the
	// rest of the process between two surveys.
	spareFiles = 128

	surveyEvery = time.Second
)

// headroom says whether the databases in a directory can safely go on.
type headroom struct {
	dir     string
	minFree int64
	spare   int // descriptors for each database
	options badger.Options

	mu       sync.Mutex
	surveyed time.Time
	working  int64 // the bytes that logs, flushes and compactions may add at any time
}

// check looks at the disk, and at the descriptors if it has not lately.
func (h *headroom) check() error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if time.Since(h.surveyed) >= surveyEvery {
		if err := h.survey(""); err != nil {
			return err
		}
	}
	return h.checkDisk()
}

// admit is check before the database in dir is opened.
func (h *headroom) admit(dir string) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if err := h.survey(dir); err != nil {
		return err
	}
	return h.checkDisk()
}

func (h *headroom) checkDisk() error {
	free, err := freeSpace(h.dir)
	if err != nil {
		return fmt.Errorf("find the free space of %s: %w", h.dir, err)
	}
	if free-h.working < h.minFree {
		return fmt.Errorf("the disk of %s is nearly full: %d MiB are free, and local state needs %d MiB for compaction and %d MiB to spare "+
			"(badgerstore.Config.MinFreeSpace); free some space, enlarge the disk or move Config.StateDir, and start again",
			h.dir, free>>20, h.working>>20, h.minFree>>20)
	}
	return nil
}

// survey counts tables and value logs, and checks the limits that they count against.
func (h *headroom) survey(opening string) error {
	engines, err := engineDirs(h.dir)
	if err != nil {
		return unfit(h.dir, err)
	}
	var working int64
	all, unopened := 0, 0
	for _, dir := range engines {
		files, err := countFiles(dir)
		if err != nil {
			return unfit(dir, err)
		}
		working += workingSpace(h.options, files)
		all += files
		if dir == opening {
			unopened = files
		}
	}
	spare := h.spare * max(len(engines), 1)
	if open, limit := openFiles(); limit-open-unopened < spare {
		return fmt.Errorf("the process is short of file descriptors: it may have %d and needs %d, with %d to spare; %s has %d files, which take one each; "+
			"raise the hard limit (ulimit -n, or LimitNOFILE under systemd), and start again", limit, open+unopened, spare, h.dir, all)
	}
	// The Go runtime needs mappings too.
	if limit := maxMappings(); all > limit/10*9 {
		return fmt.Errorf("%s has %d files, which take a memory mapping each, and the process may have %d; raise vm.max_map_count, and start again", h.dir, all, limit)
	}
	h.surveyed, h.working = time.Now(), working
	return nil
}

// workingSpace is what a database of so many files may write before it deletes anything: three logs
// and their tables, a value log, and on each compactor a copy of level 0 and an overfull base level.
func workingSpace(o badger.Options, files int) int64 {
	largest := int64(o.NumLevelZeroTablesStall)*o.MemTableSize + 2*o.BaseLevelSize
	return 6*o.MemTableSize + o.ValueLogFileSize + min(int64(files)*o.MemTableSize, int64(o.NumCompactors)*largest)
}

func countFiles(dir string) (files int, err error) {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, os.ErrNotExist) {
		return 0, nil // It has just been wiped.
	}
	for _, file := range entries {
		if extension := filepath.Ext(file.Name()); extension == ".sst" || extension == ".vlog" {
			files++
		}
	}
	return files, err
}

// environmental reports whether err is the fault of the machine, and says nothing about the data.
// It goes by the text too, since that is all that Badger keeps of a cause.
func environmental(err error) bool {
	for _, cause := range append([]error{
		syscall.EMFILE, syscall.ENFILE, syscall.ENOMEM, syscall.ENOSPC, syscall.EDQUOT, syscall.EFBIG,
		syscall.EACCES, syscall.EPERM, syscall.EROFS,
	}, platformFaults...) {
		if errors.Is(err, cause) || strings.Contains(err.Error(), cause.Error()) {
			return true
		}
	}
	return strings.Contains(err.Error(), "Another process is using this Badger database")
}

func unfit(dir string, err error) error {
	return fmt.Errorf("cannot use %s: %w; check its permissions, its free space and the limit on open files, and start again", dir, err)
}
