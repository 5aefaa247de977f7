package changelog

import (
	"time"

	"github.com/kappa/kappa/internal/wire"
)

// Progress is how far the restore of one changelog partition has come.
type Progress struct {
	// Snapshot says that a snapshot is being loaded, and that the figures count its
	// bytes. Otherwise they count the changelog's offsets.
	Snapshot    bool
	Done, Total int64
	// Rate is per second. It and Left are zero until they can be estimated.
	Rate float64
	Left time.Duration
	// Moved is when Done last rose, or when the restore began.
	Moved time.Time
}

// Progress returns the restores under way.
func (s *Restorer) Progress() map[wire.Partition]Progress { return nil }
