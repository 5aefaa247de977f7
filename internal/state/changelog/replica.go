package changelog

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"github.com/kappa/kappa/internal/base/usercode"
	"github.com/kappa/kappa/internal/kafka/wire"
	"github.com/kappa/kappa/internal/state"
	"github.com/kappa/kappa/internal/state/backend"
	"github.com/kappa/kappa/internal/state/rowmap"
)

// ErrWriting marks the backend's failure to take a replica's rows.
var ErrWriting = errors.New("writing the local copy")

// Replica is the local copy of one changelog partition. It is safe for concurrent
// use. At most one may be open for a partition.
type Replica struct {
	Partition wire.Partition
	shard     backend.Shard

	// writing is full for a whole Flush, so that writes reach the shard in order. It is no
	// mutex, since a wait for one behind a stalled disk would stop a simulation's clock.
	writing chan struct{}
	written checkpoint
	broken  error
	applied atomic.Uint64

	// viewing has one taken by each View, and all by Flush while it takes its batch. It is no RWMutex, for the same reason.
	viewing *semaphore.Weighted
	// ordering is held by the View that is bringing ordered up to date.
	ordering sync.Mutex

	mu sync.Mutex
	// A key's row is in the first of these that has the key, or else in the shard. flushing may be nil.
	rows     rowmap.Map
	flushing *batch
	// keeping says that the task has looked for rows here, so that those which have been written are worth keeping.
	keeping bool
	// hasFlushing says that rows has kept those of flushing. None may be evicted then.
	hasFlushing bool
	// hits and misses count the task's lookups that were answered from memory and that were not, since a [Demand] last looked.
	hits, misses int
	// flushes counts the batches that have been taken.
	flushes int
	// ordered is nil unless a view has put the unwritten rows in order, and since has their changes after that.
	ordered *orderedRows
	since   []backend.Change
	// size, count, spareSize, unwrittenSize and unwrittenRows are those of rows, for whoever lacks the lock.
	size, count, spareSize, unwrittenSize, unwrittenRows atomic.Int64
	// at and seq are where the shard will be once the rows are written.
	at  checkpoint
	seq uint64
	// term counts its owners. tail is the bytes that Follow has added to the rows, and to tails.
	term  int
	tail  int64
	tails *atomic.Int64
	// unwritten says that the shard may lack rows from before the present term.
	unwritten atomic.Bool
}

const allViews = math.MaxInt64

func newReplica(p wire.Partition, shard backend.Shard, at checkpoint) *Replica {
	return &Replica{Partition: p, shard: shard, writing: make(chan struct{}, 1), viewing: semaphore.NewWeighted(allViews), at: at, written: at}
}

// ShardName returns the name of a changelog partition's shard in the backend.
func ShardName(p wire.Partition) string { return p.String() }

// Source returns what a task reads.
func (r *Replica) Source() state.Replica { return source{r} }

// Next returns the changelog offset that the replica has everything before.
func (r *Replica) Next() int64 { return r.position().Next }

// Apply takes the changes of commit number seq, which has committed and ends
// before changelog offset next.
func (r *Replica) Apply(changes []state.Change, next int64, seq uint64, now int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	var hashes [64]uint32
	for some := range slices.Chunk(changes, len(hashes)) {
		for i := range some {
			hashes[i] = rowmap.Hash(some[i].Key)
		}
		r.rows.Foresee(hashes[:len(some)])
		for i, c := range some {
			r.put(c.Key, hashes[i], c.Row, c.Created)
		}
	}
	r.at.Next, r.at.Time, r.seq = next, now, seq
	r.measure()
}

// put may keep its arguments. It is called with the lock held.
func (r *Replica) put(key string, hash uint32, row []byte, created bool) {
	if r.rows.Put(key, hash, row, created); r.ordered == nil {
		return
	}
	// Past some point, the next view had better start afresh.
	if rows, _ := r.rows.Unwritten(); len(r.since) > rows+100 {
		r.ordered, r.since = nil, nil
	} else {
		r.since = append(r.since, backend.Change{Key: strings.Clone(key), Value: row})
	}
}

func (r *Replica) measure() {
	rows, size := r.rows.Unwritten()
	r.size.Store(int64(r.rows.Size()))
	r.count.Store(int64(r.rows.Len()))
	spare := 0
	if !r.hasFlushing && r.rows.Evictable() {
		spare = r.rows.Size() - size
	}
	r.spareSize.Store(int64(spare))
	r.unwrittenSize.Store(int64(size))
	r.unwrittenRows.Store(int64(rows))
}

// Applied returns the number of the last commit that has reached the backend.
func (r *Replica) Applied() uint64 { return r.applied.Load() }

// Flush writes what has been applied to the backend. After an error it writes
// nothing more.
func (r *Replica) Flush() error {
	r.writing <- struct{}{}
	defer func() { <-r.writing }()
	if r.broken != nil {
		return r.broken
	}
	t := r.takeBatch()
	if t.batch != nil {
		if err := r.write(t.batch.changes(), t.at); err != nil {
			return err
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.flushing, r.hasFlushing = nil, false
	if r.measure(); t.term == r.term {
		r.applied.Store(t.seq)
		r.unwritten.Store(false)
	}
	if t.tail > 0 {
		r.tails.Add(-t.tail)
	}
	return nil
}

func (r *Replica) write(changes []backend.Change, at checkpoint) error {
	// After a write that fails or never returns, a later checkpoint would claim the changes that were lost.
	r.broken = usercode.ErrExited
	if err := r.shard.Write(changes, at.bytes()); err != nil {
		r.broken = fmt.Errorf("%w of %s: %w", ErrWriting, r.Partition, err)
		return r.broken
	}
	r.written, r.broken = at, nil
	return nil
}

// taken is all that awaited writing, if anything did, and where that leaves the replica.
type taken struct {
	batch *batch
	at    checkpoint
	seq   uint64
	term  int
	tail  int64
}

func (r *Replica) takeBatch() taken {
	_ = r.viewing.Acquire(context.Background(), allViews) // only a context can fail it
	defer r.viewing.Release(allViews)
	r.mu.Lock()
	defer r.mu.Unlock()
	t := taken{at: r.at, seq: r.seq, term: r.term, tail: r.tail}
	if r.tail = 0; r.at != r.written {
		t.batch = newBatch(r.rows.Changes(true))
		r.flushing, r.ordered, r.since = t.batch, nil, nil
		if r.hasFlushing = r.keeping; !r.keeping {
			r.rows = rowmap.Map{}
		}
		r.flushes++
		r.measure()
	}
	return t
}
