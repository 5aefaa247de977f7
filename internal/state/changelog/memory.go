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

// Load is what some replicas hold.
type Load struct {
	Bytes, Rows int64
	Pressure
}

// Trim has the replicas of one worker drop written rows until they take no more than limit bytes together.
// They are full when their unwritten rows need more than room.
func Trim(replicas iter.Seq[*Replica], limit, room int64) Load {
	limit, room = min(limit, rowmap.MaxSize/2), min(room, rowmap.MaxSize/2)
	for {
		var load Load
		var unwritten, batch, most int64
		var largest *Replica
		for r := range replicas {
			own, pinned := r.size.Load(), r.unwrittenSize.Load()
			load.Bytes, load.Rows = load.Bytes+own, load.Rows+r.count.Load()
			// One is written at a time, and needs that much more for its copy and its sorting.
			unwritten, batch = unwritten+pinned, max(batch, pinned+r.unwrittenRows.Load()*pendingOverhead)
			if spare := r.spareSize.Load(); spare > most {
				largest, most = r, spare
			}
		}
		switch needed := max(unwritten, batch*3/2); {
		case load.Bytes > limit && largest != nil && largest.evict():
			continue
		case needed > room:
			load.Pressure = Full
		case needed > room*5/8:
			load.Pressure = Crowded
		}
		return load
	}
}

func (r *Replica) evict() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.spareSize.Load() == 0 {
		return false
	}
	r.rows.Evict()
	r.measure()
	return true
}

// Demand follows how often the replicas of one worker have the rows that its tasks look for. The zero value takes that to be often.
type Demand struct {
	hits, misses int
	low          bool
}

// demandSample is how many lookups lie between two verdicts.
const demandSample = 10_000

// Low reports that the backend has had to answer seven lookups in eight. The state is then so much larger than memory that
// rows kept there save little, while the backend's reads and merges make the most garbage.
func (d *Demand) Low(replicas iter.Seq[*Replica]) bool {
	for r := range replicas {
		r.mu.Lock()
		d.hits, d.misses, r.hits, r.misses = d.hits+r.hits, d.misses+r.misses, 0, 0
		r.mu.Unlock()
	}
	if d.hits+d.misses >= demandSample {
		*d = Demand{low: d.misses > 7*d.hits}
	}
	return d.low
}
