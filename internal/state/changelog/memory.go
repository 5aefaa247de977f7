package changelog

import (
	"iter"

	"github.com/kappa/kappa/internal/state/rowmap"
)

// Pressure is how badly some replicas need to be written.
type Pressure int

// The pressures. At Full, no more should be applied until they have been.
const (
	Roomy Pressure = iota
	Crowded
	Full
)

// Trim has the replicas of one worker drop written rows until they take no more than limit bytes together.
func Trim(replicas iter.Seq[*Replica], limit int64) Pressure {
	limit = min(limit, rowmap.MaxSize/2)
	for {
		var size, unwritten, batch, most int64
		var largest *Replica
		for r := range replicas {
			own, pinned := r.size.Load(), r.unwrittenSize.Load()
			// One is written at a time, and needs that much more for its sorting.
			size, unwritten, batch = size+own, unwritten+pinned, max(batch, r.unwrittenRows.Load()*pendingOverhead)
			if own-pinned > most {
				largest, most = r, own-pinned
			}
		}
		switch needed := max(unwritten, batch); {
		case size > limit && largest != nil && largest.evict():
		case needed > limit:
			return Full
		case needed > limit*5/8:
			return Crowded
		default:
			return Roomy
		}
	}
}

func (r *Replica) evict() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.rows.Evictable() {
		return false
	}
	r.rows.Evict()
	r.measure()
	return true
}
