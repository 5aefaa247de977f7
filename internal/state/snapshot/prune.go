package snapshot

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/kappa/kappa/internal/kafka/wire"
)

// abandonedAfter is the age at which an unfinished upload is taken for a crash's.
const abandonedAfter = time.Hour

// Prune deletes what latest, a snapshot that is in the bucket, has made needless. listed
// is the partition's listing, in List's order, and includes latest.
//
// Only what is behind latest goes. A zombie's is behind the owner's, so it cannot take
// the owner's away: not even after a reset, as its checkpoint's time is from before that.
func (a *Archive) Prune(ctx context.Context, latest Entry, listed []Entry) error {
	dog := watch(ctx, a.Timeout)
	var errs []error
	kept := 0
	for _, e := range listed {
		var needless bool
		if e.Lineage != latest.Lineage {
			needless = e.Time < latest.Time
		} else {
			needless = e.Rejected && e.Next <= latest.Next || kept >= a.Keep && FurthestFirst(latest, e) < 0
			if !e.Rejected {
				kept++
			}
		}
		if !needless {
			continue
		}
		dog.step()
		if err := a.Bucket.Delete(dog.ctx, a.Name(e)); err != nil {
			errs = append(errs, err)
			break
		}
		a.reject(a.Name(e), false)
	}
	dog.step()
	errs = append(errs, a.Bucket.Sweep(dog.ctx, a.dir(latest.Partition), time.Now().Add(-abandonedAfter)))
	return dog.end(errors.Join(errs...))
}

// DeleteBefore deletes a partition's snapshots that lack any of its changelog's records before an offset, and all uploads that were left unfinished.
func (a *Archive) DeleteBefore(ctx context.Context, p wire.Partition, end int64) error {
	listed, err := a.List(ctx, p)
	if err != nil {
		return err
	}
	dog := watch(ctx, a.Timeout)
	for _, e := range listed {
		// The last offset may be a transaction's marker. Offsets of another lineage say nothing.
		if dog.step(); err == nil && (e.Next < end-1 || slices.ContainsFunc(listed, func(later Entry) bool { return later.Lineage != e.Lineage && later.Time > e.Time })) {
			err = a.Bucket.Delete(dog.ctx, a.Name(e))
		}
	}
	return dog.end(errors.Join(err, a.Bucket.Sweep(dog.ctx, a.dir(p), time.Now())))
}
