package integration

import (
	"context"
	"io"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kappa/kappa"
	"github.com/kappa/kappa/bucket"
)

func TestNewInstanceLoadsASnapshotAndReadsOnlyTheTail(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1)
	// With so long an interval, only the first snapshot is taken.
	snapshots := kappa.Snapshots{Bucket: bucket.Dir(t.TempDir()), Interval: time.Hour, Timeout: patience}
	cfg := r.config()
	cfg.Snapshots = snapshots
	r.feed(2000, 2000)
	r.runTo(countJob(r.id), r.config())
	first := r.start(countJob(r.id), cfg)
	r.await("a snapshot is taken", func() bool { return len(first.log.find("took a snapshot")) > 0 })
	r.feed(10, 10)
	r.awaitCounts()
	first.stop()

	cfg = r.config()
	cfg.Snapshots = snapshots
	r.feed(2000, 2000)
	second := r.start(countJob(r.id), cfg)
	r.awaitCounts()
	assert.Len(t, second.log.find("loaded a snapshot"), 1)
	restored := second.log.find("restored state")
	require.Len(t, restored, 1)
	assert.EqualValues(t, 10, restored[0].Records)
	assert.Empty(t, second.log.find("took a snapshot"))
}

// hangingBucket answers no upload, and no listing unless it has a Bucket.
type hangingBucket struct {
	bucket.Bucket
	uploading chan struct{}
}

func (b hangingBucket) List(ctx context.Context, dir string) ([]bucket.Object, error) {
	if b.Bucket != nil {
		return b.Bucket.List(ctx, dir)
	}
	<-ctx.Done()
	return nil, ctx.Err()
}

func (b hangingBucket) Put(ctx context.Context, _ string, _ io.Reader) error {
	b.uploading <- struct{}{}
	<-ctx.Done()
	return ctx.Err()
}

func TestHangingBucketHoldsUpNeitherProcessingNorAStop(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1)
	cfg, uploading := r.config(), make(chan struct{}, 1)
	cfg.Snapshots = kappa.Snapshots{Bucket: hangingBucket{bucket.Dir(t.TempDir()), uploading}, Timeout: time.Hour}
	r.feed(10, 5)
	first := r.start(countJob(r.id), cfg)
	r.await("an upload hangs", func() bool { return len(uploading) > 0 })
	r.feed(10, 5)
	r.awaitCounts()
	first.stop()

	cfg = r.config()
	cfg.Snapshots = kappa.Snapshots{Bucket: hangingBucket{}, Timeout: 50 * time.Millisecond}
	r.feed(10, 5)
	second := r.start(countJob(r.id), cfg)
	r.awaitCounts()
	assert.NotEmpty(t, second.log.find("cannot list snapshots"))
	r.await("the failure is logged", func() bool { return len(second.log.find("cannot take a snapshot")) > 0 })
}
