package changelog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/kappa/kappa/internal/kafka"
	"github.com/kappa/kappa/internal/kafka/wire"
	"github.com/kappa/kappa/internal/state/backend"
	"github.com/kappa/kappa/internal/state/snapshot"
)

// pendingOverhead estimates what a row costs in a batch being sorted, besides its bytes.
const pendingOverhead = 100

// Restorer brings replicas up to date.
type Restorer struct {
	Client   *kafka.Client
	Database backend.Database
	Logger   *slog.Logger
	// Batch is how many bytes of rows one restore holds.
	Batch int
	// Snapshots is nil if there are none.
	Snapshots *snapshot.Archive

	mu     sync.Mutex
	meters map[wire.Partition]*meter
	// resets counts how often each shard has been begun afresh.
	resets map[wire.Partition]int
	tails  atomic.Int64
}

// Unwritten returns the memory that the replicas hold of what they have followed, and have yet to flush.
func (s *Restorer) Unwritten() int { return int(s.tails.Load()) }

// Target is the changelog partition to restore.
type Target struct {
	Partition wire.Partition
	// Start and End are its first offset and its high watermark. End must have
	// been asked for after the task's offsets were found stable. The last stable
	// offset would not do: committed records can lie behind an open transaction.
	Start, End int64
	Lineage    uint64
	// Tombstones is the topic's delete.retention.ms.
	Tombstones time.Duration

	// wary ends the restore with errOutlasted once it may have missed a tombstone.
	wary bool
}

var errOutlasted = errors.New("it has outlasted the changelog's delete.retention.ms")

// catchUp writes to a replica that has just been opened all that it lacks.
func (s *Restorer) catchUp(ctx context.Context, r *Replica, t Target, began time.Time) (*Replica, error) {
	if r.at.Next >= t.End {
		return r, nil
	}
	meter, stop := s.measure(t.Partition)
	defer stop()
	if err := s.shortcut(ctx, r, t, meter); err != nil {
		return nil, fmt.Errorf("restoring %s from a snapshot: %w", t.Partition, err)
	}
	in := intake{replica: r, limit: s.Batch / 2, meter: meter, from: r.at.Next}
	if err := s.read(ctx, r, t, began, meter, &in); err != nil {
		return nil, err
	}
	return r, nil
}

// sink is where the records that a replica lacks go.
type sink interface {
	// take keeps nothing of the chunk.
	take(context.Context, kafka.Chunk) error
	// finish is called once, and told whether all have been taken.
	finish(complete bool) error
}

// read gives a sink the records that r lacks.
func (s *Restorer) read(ctx context.Context, r *Replica, t Target, began time.Time, m *meter, to sink) error {
	from, records := r.Next(), 0
	m.begin(false, t.End-from)
	err := s.Client.Read(ctx, t.Partition, from, t.End, func(c kafka.Chunk) error {
		if t.wary && t.End-r.Next() > 1 && r.Age(time.Now()) >= t.Tombstones {
			return errOutlasted
		}
		records += len(c.Records)
		err := to.take(ctx, c)
		m.reach(c.Next - from)
		c.Recycle()
		return err
	})
	if err == nil {
		r.mu.Lock()
		r.at.Time = began.UnixMilli()
		r.mu.Unlock()
	}
	if err := cmp.Or(to.finish(err == nil), err); err != nil {
		return fmt.Errorf("restoring %s: %w", t.Partition, err)
	}
	s.Logger.Info("restored state", "changelog", t.Partition.String(), "from", from, "to", t.End,
		"records", records, "took", time.Since(began).Round(time.Millisecond))
	return nil
}

// maxPrefix is the most that a store adds to a user's key.
const maxPrefix = 1000

// stored returns a partition's shard and, if ok, its checkpoint.
func (s *Restorer) stored(p wire.Partition) (shard backend.Shard, at checkpoint, ok bool, err error) {
	if shard, err = s.Database.Shard(ShardName(p)); err != nil {
		return nil, at, false, err
	}
	b, err := shard.Checkpoint()
	at, ok = parseCheckpoint(b)
	return shard, at, ok, err
}

// open returns the replica as the backend has it, or an empty one if that cannot
// be trusted.
func (s *Restorer) open(t Target, now time.Time) (r *Replica, kept bool, err error) {
	shard, at, readable, err := s.stored(t.Partition)
	r = newReplica(t.Partition, shard, at)
	r.tails = &s.tails
	doubt := "its checkpoint is unreadable"
	if readable {
		doubt = t.doubt(at, now)
	}
	if err == nil && doubt != "" {
		if stored, _ := shard.Checkpoint(); stored != nil {
			s.Logger.Warn("rebuilding local state from its changelog", "changelog", t.Partition.String(), "reason", doubt)
		}
		// Even without a checkpoint, an unfinished first write may have left rows.
		err = s.reset(r, t, now)
	}
	if err != nil {
		return nil, false, fmt.Errorf("opening the local copy of %s: %w", t.Partition, err)
	}
	return r, doubt == "", nil
}

// reset empties a replica.
func (s *Restorer) reset(r *Replica, t Target, now time.Time) (err error) {
	name := ShardName(t.Partition)
	if err := s.Database.Drop(name); err != nil {
		return err
	}
	s.mu.Lock()
	if s.resets == nil {
		s.resets = map[wire.Partition]int{}
	}
	s.resets[t.Partition]++
	s.mu.Unlock()
	r.at = checkpoint{Lineage: t.Lineage, Next: t.Start, Time: now.UnixMilli()}
	r.written = r.at
	r.shard, err = s.Database.Shard(name)
	return err
}

// doubt returns why a checkpoint cannot be built on, or "".
func (t *Target) doubt(at checkpoint, now time.Time) string {
	switch {
	case at.Lineage != t.Lineage:
		return "it is from before a reset"
	case at.Next > t.End:
		return fmt.Sprintf("it is at offset %d, and the changelog ends at %d", at.Next, t.End)
	case at.Next < t.Start:
		return fmt.Sprintf("it is at offset %d, and the changelog starts at %d", at.Next, t.Start)
	// The one offset after a checkpoint is its own transaction's marker.
	case t.End-at.Next > 1 && now.Sub(time.UnixMilli(at.Time)) >= t.Tombstones:
		return "it is older than the changelog's delete.retention.ms"
	}
	return ""
}
