package changelog

import (
	"fmt"
	"time"
	"unsafe"

	"github.com/kappa/kappa/internal/kafka"
	"github.com/kappa/kappa/internal/kafka/wire"
	"github.com/kappa/kappa/internal/state/backend"
	"github.com/kappa/kappa/internal/state/rowmap"
)

// Follow takes the next chunk of a changelog that another instance writes, and holds it in memory
// until the next Flush.
func (r *Replica) Follow(c kafka.Chunk) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	before := r.tail
	defer r.measure()
	defer func() { r.tails.Add(r.tail - before) }()
	for i := range c.Records {
		rec := &c.Records[i]
		if err := checkRecord(rec); err != nil {
			return fmt.Errorf("following %s: %w", r.Partition, err)
		}
		key := unsafe.String(unsafe.SliceData(rec.Key), len(rec.Key))
		r.put(key, rowmap.Hash(key), row(rec), false)
		r.tail += int64(len(rec.Key) + len(rec.Value) + pendingOverhead)
	}
	r.at.Next = c.Next
	return nil
}

// Confirm says that the changelog ended at high, at or after the given time. It reports
// whether the replica has come that far, and so has seen all that was written before then.
func (r *Replica) Confirm(high int64, at time.Time) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.at.Next < high {
		return false
	}
	r.at.Time = max(r.at.Time, at.UnixMilli())
	return true
}

// Age returns how long ago the oldest record that the replica has not seen may have been written.
func (r *Replica) Age(now time.Time) time.Duration {
	r.mu.Lock()
	defer r.mu.Unlock()
	return now.Sub(time.UnixMilli(r.at.Time))
}

// checkRecord refuses what no store could have written.
func checkRecord(rec *wire.Record) error {
	if rec.Key == nil || len(rec.Key) > backend.MaxKeySize+maxPrefix || len(rec.Value) > backend.MaxValueSize {
		return fmt.Errorf("offset %d has no key, or is too large, so kappa did not write it; only this application may write to its changelogs", rec.Offset)
	}
	return nil
}
