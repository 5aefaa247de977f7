//go:build !linux && !darwin && !freebsd && !windows

package badgerstore

import "math"

// Headroom is not measured on other systems.

var platformFaults []error

func freeSpace(string) (int64, error) { return math.MaxInt64, nil }

func openFiles() (open, limit int) { return 0, math.MaxInt }

func maxMappings() int { return math.MaxInt }
