package changelog

import (
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/kappa/kappa/internal/state"
	"github.com/kappa/kappa/internal/wire"
	"github.com/kappa/kappa/store"
)

// Replica is the local copy of one changelog partition. It is safe for concurrent
// use. At most one may be open for a partition.
type Replica struct {
	Partition wire.Partition
	shard     store.Shard

	// writing is held for a whole Flush, so that writes reach the shard in order.
	writing sync.Mutex
	written checkpoint
	broken  error
	applied atomic.Uint64

	// viewing is held for reading during each View, and for writing while Flush takes its batch.
	viewing sync.RWMutex
	// ordering is held by the View that is moving rows from pending to ordered.
	ordering sync.Mutex

	mu sync.Mutex
	// A key's row is in the first of these that has the key, or else in the shard. Only
	// pending changes in place. The last three may be nil: see view.go.
	pending, moving map[string]pendingRow
	ordered         *orderedRows
	flushing        *batch
	// at and seq are where the shard will be once pending is written.
	at  checkpoint
	seq uint64
}

type pendingRow struct {
	row []byte
	// created says that nothing beneath this row has one for the key, so that a
	// delete cancels it and costs nothing.
	created bool
}

// ShardName returns the name of a changelog partition's shard in the backend.
func ShardName(p wire.Partition) string { return p.String() }

// Source returns the replica's flushed contents.
func (r *Replica) Source() state.Source { return r.shard }

// Next returns the changelog offset that the replica has everything before.
func (r *Replica) Next() int64 {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.at.Next
}

// Apply takes the changes of commit number seq, which has committed and ends
// before changelog offset next.
func (r *Replica) Apply(changes []state.Change, next int64, seq uint64, now int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, c := range changes {
		created := c.Created
		if old, ok := r.pending[c.Key]; ok {
			created = old.created
		}
		if created && c.Row == nil {
			delete(r.pending, c.Key)
		} else {
			r.pending[c.Key] = pendingRow{c.Row, created}
		}
	}
	r.at.Next, r.at.Time, r.seq = next, now, seq
}

// Applied returns the number of the last commit that has reached the backend.
func (r *Replica) Applied() uint64 { return r.applied.Load() }

// Flush writes what has been applied to the backend. After an error it writes
// nothing more.
func (r *Replica) Flush() error {
	r.writing.Lock()
	defer r.writing.Unlock()
	if r.broken != nil {
		return r.broken
	}
	b, at, seq := r.takeBatch()
	if b == nil {
		return nil
	}
	if err := r.shard.Write(b.changes(), at.bytes()); err != nil {
		// A later checkpoint would claim the changes that were just lost.
		r.broken = fmt.Errorf("writing the local copy of %s: %w", r.Partition, err)
		return r.broken
	}
	r.written = at
	r.applied.Store(seq)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.flushing = nil
	return nil
}

// takeBatch returns all that awaits writing and where that leaves the shard, or nil.
func (r *Replica) takeBatch() (*batch, checkpoint, uint64) {
	r.viewing.Lock()
	defer r.viewing.Unlock()
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.at == r.written {
		return nil, r.at, r.seq
	}
	r.flushing = newBatch(r.pending, r.ordered)
	r.pending, r.ordered = make(map[string]pendingRow, len(r.pending)/2), nil
	return r.flushing, r.at, r.seq
}
