package badgerstore

import (
	"math"

	"golang.org/x/sys/windows"
)

var platformFaults = []error{
	windows.ERROR_ACCESS_DENIED, windows.ERROR_DISK_FULL, windows.ERROR_HANDLE_DISK_FULL, windows.ERROR_NOT_ENOUGH_MEMORY,
	windows.ERROR_SHARING_VIOLATION, windows.ERROR_TOO_MANY_OPEN_FILES, windows.ERROR_WRITE_PROTECT,
}

func freeSpace(dir string) (int64, error) {
	path, err := windows.UTF16PtrFromString(dir)
	if err != nil {
		return 0, err
	}
	var free uint64
	err = windows.GetDiskFreeSpaceEx(path, &free, nil, nil)
	return int64(min(free, math.MaxInt64)), err
}

// Windows allows a process millions of handles and mappings.

func openFiles() (open, limit int) { return 0, math.MaxInt }

func maxMappings() int { return math.MaxInt }
