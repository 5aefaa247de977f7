package source

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/kappa/kappa/internal/base/retry"
	"github.com/kappa/kappa/internal/base/wake"
	"github.com/kappa/kappa/processor"
	"github.com/kappa/kappa/serde"
	"github.com/kappa/kappa/topology"
	"github.com/kappa/kappa/txn"
)

// batch is the content of a transaction.
type batch struct {
	records  []placed
	progress map[string]progress
	size     int
	// taken is closed when the batch takes no more, and committed once it is that.
	taken, committed chan struct{}
}

// queue gathers what the readers have read for the next transaction.
type queue struct {
	limit int
	// begun and full are raised as the batch becomes that.
	begun, full wake.Signal
	// keyless spreads records without keys over the partitions.
	keyless atomic.Uint32

	mu   sync.Mutex
	next *batch
}

func newQueue(limit int) *queue {
	q := &queue{limit: limit, begun: wake.New(), full: wake.New()}
	q.take()
	return q
}

// progressSize stands for the size of a split's progress.
const progressSize = 256

// add waits for room, and then takes a split's progress together with the record, if any, that led there.
func (q *queue) add(ctx context.Context, split string, at progress, record *placed) error {
	q.mu.Lock()
	for q.next.size >= q.limit {
		taken := q.next.taken
		q.mu.Unlock()
		select {
		case <-taken:
		case <-ctx.Done():
			return ctx.Err()
		}
		q.mu.Lock()
	}
	defer q.mu.Unlock()
	b, splits := q.next, len(q.next.progress)
	if b.progress[split] = at; record != nil {
		b.records, b.size = append(b.records, *record), b.size+record.size
	}
	if b.size += (len(b.progress) - splits) * progressSize; b.size >= q.limit {
		q.full.Raise()
	}
	if splits == 0 {
		q.begun.Raise()
	}
	return ctx.Err()
}

// drain returns once all that has been added is committed.
func (q *queue) drain(ctx context.Context) error {
	q.mu.Lock()
	committed := q.next.committed
	q.begun.Raise()
	q.mu.Unlock()
	select {
	case <-committed:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (q *queue) take() *batch {
	q.mu.Lock()
	defer q.mu.Unlock()
	b := q.next
	if q.next = (&batch{progress: map[string]progress{}, taken: make(chan struct{}), committed: make(chan struct{})}); b != nil {
		close(b.taken)
	}
	q.begun.Clear()
	q.full.Clear()
	return b
}

// commitAll returns only with an error, which may be that of ctx.
func (r *round) commitAll(ctx context.Context) error {
	// A transaction that is left open would hold up the topic's readers.
	patient, giveUp := context.WithCancel(context.WithoutCancel(ctx))
	defer giveUp()
	defer context.AfterFunc(ctx, func() {
		_ = retry.Sleep(patient, r.txn.Timeout)
		giveUp()
	})()
	for ctx.Err() == nil {
		select {
		case <-r.queue.begun:
		case <-ctx.Done():
			return ctx.Err()
		}
		select {
		case <-r.queue.full:
		case <-time.After(r.BatchWait):
		case <-ctx.Done():
			return ctx.Err()
		}
		b := r.queue.take()
		if len(b.progress) > 0 {
			if err := r.producer.Do(patient, func(t *txn.Transaction) error { return r.fill(t, b) }); err != nil {
				return err
			}
		}
		r.board.written.Add(int64(len(b.records)))
		close(b.committed)
	}
	return ctx.Err()
}

var bytesOrNull = serde.Nullable(serde.Bytes())

func (r *round) fill(t *txn.Transaction, b *batch) error {
	target := topology.NewTopic(r.topic, bytesOrNull, bytesOrNull)
	byPartition := map[int32][]encoded{}
	for _, record := range b.records {
		byPartition[record.partition] = append(byPartition[record.partition], record.encoded)
	}
	for partition, records := range byPartition {
		if err := txn.SendTo(t, target, partition, records...); err != nil {
			return err
		}
	}
	for split, at := range b.progress {
		if err := txn.SendTo(t, r.positions.topic, 0, processor.Record[string, progress]{Key: split, Value: at}); err != nil {
			return err
		}
	}
	// The offset means nothing. It is there for the group to refuse.
	t.AsMember(r.share.memberID, r.share.generation)
	return t.SetOffset(r.positionsTopic.Name, 0, 0)
}
