package instance

import (
	"slices"

	"github.com/kappa/kappa/internal/graph/plan"
	"github.com/kappa/kappa/internal/state/local"
	"github.com/kappa/kappa/internal/task"
)

// leastChanged is the state that one record may change, however small Config.Memory is.
const leastChanged = 64 << 20

// budget is Config.Memory, divided.
type budget struct {
	backend int64
	// limits, state and fetch are for each worker.
	state  int64
	limits task.Limits
	fetch  int
	// restore is for each one under way. following is held twice by the keeper of standbys.
	restore, following int
	globals            int
}

// budget gives out sixteenths: four to the backend; one each to fetched records and to
// commits, which are held twice, one being worked on and one on its way; two to restores
// and standbys; one to global tables if there are any; and the rest to rows, of which
// up to four may be in the caches.
func (in *Instance) budget() budget {
	sixteenth, workers := in.cfg.Memory/16, int64(in.cfg.Workers)
	// Small batches are slow, so they get more where that is little, or there is no state.
	batch := max(sixteenth/2/workers, min(sixteenth/workers, 1<<20))
	if !slices.ContainsFunc(in.plan.Subs, func(sub *plan.Sub) bool { return len(sub.Stores) > 0 }) {
		batch = sixteenth / workers
	}
	// A fetcher also keeps spare buffers.
	b := budget{backend: 4 * sixteenth, fetch: int(batch * 2 / 3)}
	cache := 4 * sixteenth
	if len(in.plan.GlobalTopics()) > 0 {
		b.globals, cache = int(sixteenth), cache-sixteenth
	}
	b.state = (cache + 4*sixteenth) / workers
	b.limits = task.Limits{Cache: cache / workers, Commit: batch, Changed: max(in.cfg.Memory, leastChanged), Lead: in.cfg.MaxLead}
	b.restore = int(2 * sixteenth / (local.Restores + local.StandbyRestores + 1))
	b.following = b.restore / 2
	return b
}
