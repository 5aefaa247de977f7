package changelog

import (
	"fmt"
	"slices"
	"strings"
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

	mu      sync.Mutex
	pending map[string]pendingRow
	// at and seq are where the shard will be once pending is written.
	at  checkpoint
	seq uint64
}

type pendingRow struct {
	row []byte
	// created says that the shard has no row for the key, so that a delete
	// cancels this one and costs nothing.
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
	r.mu.Lock()
	pending, at, seq := r.pending, r.at, r.seq
	if at == r.written {
		r.mu.Unlock()
		return nil
	}
	r.pending = make(map[string]pendingRow, len(pending)/2)
	r.mu.Unlock()

	changes := make([]store.Change, 0, len(pending))
	for key, p := range pending {
		changes = append(changes, store.Change{Key: key, Value: p.row})
	}
	slices.SortFunc(changes, func(a, b store.Change) int { return strings.Compare(a.Key, b.Key) })
	if err := r.shard.Write(changes, at.bytes()); err != nil {
		// A later checkpoint would claim the changes that were just lost.
		r.broken = fmt.Errorf("writing the local copy of %s: %w", r.Partition, err)
		return r.broken
	}
	r.written = at
	r.applied.Store(seq)
	return nil
}
