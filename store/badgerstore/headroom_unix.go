//go:build linux || darwin || freebsd

package badgerstore

import (
	"math"
	"os"
	"runtime"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

var platformFaults []error

func freeSpace(dir string) (int64, error) {
	var fs unix.Statfs_t
	if err := unix.Statfs(dir, &fs); err != nil {
		return 0, err
	}
	if fs.Blocks == 0 {
		return math.MaxInt64, nil // The file system keeps no count.
	}
	return int64(fs.Bavail) * int64(fs.Bsize), nil //nolint:unconvert // the types vary by platform
}

// openFiles returns how many descriptors the process has, or 0 if that is unknown, and may have.
func openFiles() (open, limit int) {
	var rlimit unix.Rlimit
	if err := unix.Getrlimit(unix.RLIMIT_NOFILE, &rlimit); err != nil {
		return 0, math.MaxInt
	}
	limit = int(min(rlimit.Cur, math.MaxInt32))
	path := "/dev/fd"
	if runtime.GOOS == "linux" {
		path = "/proc/self/fd"
	}
	dir, err := os.Open(path)
	if err != nil {
		return 0, limit
	}
	defer dir.Close()
	names, _ := dir.Readdirnames(0)
	return len(names), limit
}

func maxMappings() int {
	text, _ := os.ReadFile("/proc/sys/vm/max_map_count")
	if limit, err := strconv.Atoi(strings.TrimSpace(string(text))); err == nil {
		return limit
	}
	return math.MaxInt
}
