package kafka

import (
	"context"
	"math"
	"sync/atomic"
	"time"

	"github.com/IBM/sarama"

	"github.com/kappa/kappa/internal/wire"
)

const (
	// maxBatchBytes caps a batch even where the topic allows more, so that
	// readers with small buffers are not forced to hold large ones.
	maxBatchBytes = 1 << 20
	// maxRoundBytes keeps a request well below socket.request.max.bytes.
	maxRoundBytes = 16 << 20
	// noProducer is the id and epoch of writes that are not idempotent.
	noProducer = -1
)

// Sender writes batches under one producer id and epoch. It has at most one
// batch in flight per partition, and resends it with the same sequence number,
// so the broker stores it once and in order. One goroutine uses a Sender.
type Sender struct {
	client *Client
	txnID  *string
	id     int64
	epoch  int16

	sequences  map[wire.Partition]int32
	unanswered atomic.Bool
	arena      arena
}

// NewSender returns a Sender for a producer id and epoch that have not written
// yet. Its batches are transactional unless transactionalID is empty.
func (c *Client) NewSender(transactionalID string, id int64, epoch int16) *Sender {
	s := &Sender{client: c, id: id, epoch: epoch, sequences: map[wire.Partition]int32{}}
	if transactionalID != "" {
		s.txnID = &transactionalID
	}
	return s
}

// Unanswered reports whether any request has gone without an answer, even if
// its resend succeeded. Such a request may yet reach the broker.
func (s *Sender) Unanswered() bool { return s.unanswered.Load() }

// queue is what remains to be sent to one partition.
type queue struct {
	partition wire.Partition
	limit     int
	runs      [][]wire.Record
}

// Send returns once all in-sync replicas have the batches, and notes in ends the
// offset after the last record of each partition. It keeps nothing of batches.
// After an error any part may have been written, and the Sender is spent.
func (s *Sender) Send(ctx context.Context, batches []wire.Batch, ends map[wire.Partition]int64) error {
	queues, err := s.enqueue(ctx, batches)
	if err != nil {
		return err
	}
	for {
		var parts []wire.Partition
		var round []*sarama.RecordBatch
		total := 0
		for i := range queues {
			if q := &queues[i]; len(q.runs) > 0 && total < maxRoundBytes {
				batch, size := s.cut(q)
				parts, round, total = append(parts, q.partition), append(round, batch), total+size
			}
		}
		if len(round) == 0 {
			return nil
		}
		err := s.produce(ctx, parts, round, ends)
		s.arena.reset()
		if err != nil {
			return err
		}
	}
}

func (s *Sender) enqueue(ctx context.Context, batches []wire.Batch) ([]queue, error) {
	queues := make([]queue, 0, len(batches))
	index := make(map[wire.Partition]int, len(batches))
	for _, b := range batches {
		if len(b.Records) == 0 {
			continue
		}
		i, ok := index[b.Partition]
		if !ok {
			limit, err := s.client.batchLimit(ctx, b.Partition.Topic)
			if err != nil {
				return nil, err
			}
			limit = min(limit, maxBatchBytes)
			if s.client.cfg.Compression != CompressionNone {
				// Data that does not compress grows by the codec's framing.
				limit -= limit/64 + 64
			}
			i, index[b.Partition] = len(queues), len(queues)
			queues = append(queues, queue{partition: b.Partition, limit: limit})
		}
		queues[i].runs = append(queues[i].runs, b.Records)
	}
	return queues, nil
}

// cut takes the next batch off q. A record that seems too large goes alone, for
// the broker to judge: its size is only an upper bound.
func (s *Sender) cut(q *queue) (*sarama.RecordBatch, int) {
	start, size := len(s.arena.pointers), wire.BatchOverhead
	first := max(q.runs[0][0].Time, -1)
	latest, n := first, 0
	for len(q.runs) > 0 {
		run, i := q.runs[0], 0
		for ; i < len(run); i++ {
			r := &run[i]
			grown := size + r.Size()
			if grown > q.limit && n > 0 {
				break
			}
			t := max(r.Time, -1)
			s.arena.add(r, n, t-first)
			size, latest, n = grown, max(latest, t), n+1
		}
		if i < len(run) {
			q.runs[0] = run[i:]
			break
		}
		q.runs = q.runs[1:]
	}

	sequence := int32(-1)
	if s.id != noProducer {
		sequence = s.sequences[q.partition]
		s.sequences[q.partition] = advanceSequence(sequence, n)
	}
	return &sarama.RecordBatch{
		Version:              2,
		PartitionLeaderEpoch: -1,
		Codec:                sarama.CompressionCodec(s.client.cfg.Compression),
		CompressionLevel:     sarama.CompressionLevelDefault,
		IsTransactional:      s.txnID != nil,
		ProducerID:           s.id,
		ProducerEpoch:        s.epoch,
		FirstSequence:        sequence,
		FirstTimestamp:       fromMillis(first),
		MaxTimestamp:         fromMillis(latest),
		LastOffsetDelta:      int32(n - 1),
		Records:              s.arena.pointers[start:],
	}, size
}

// advanceSequence adds n, wrapping to 0 after the largest int32 as Kafka does.
func advanceSequence(sequence int32, n int) int32 {
	return int32((int64(sequence) + int64(n)) & math.MaxInt32)
}

// fromMillis returns sarama's form of a timestamp, in which none is the zero time.
func fromMillis(millis int64) time.Time {
	if millis < 0 {
		return time.Time{}
	}
	return time.UnixMilli(millis)
}

func (s *Sender) produce(ctx context.Context, parts []wire.Partition, batches []*sarama.RecordBatch, ends map[wire.Partition]int64) error {
	bases := make([]int64, len(parts))
	err := s.client.eachLeader(ctx, "write records", s.client.writes, parts, func(b *sarama.Broker, indexes []int, errs []error) error {
		req := &sarama.ProduceRequest{
			Version:         8,
			TransactionalID: s.txnID,
			RequiredAcks:    sarama.WaitForAll,
			Timeout:         int32(brokerTimeout.Milliseconds()),
		}
		for _, i := range indexes {
			req.AddBatch(parts[i].Topic, parts[i].Index, batches[i])
		}
		resp, err := b.Produce(req)
		if err != nil {
			s.unanswered.Store(true)
			return err
		}
		for _, i := range indexes {
			switch block := resp.GetBlock(parts[i].Topic, parts[i].Index); {
			case block == nil:
				errs[i] = Omitted(parts[i])
			case block.Err == sarama.ErrNoError:
				bases[i] = block.Offset
			case len(block.RecordErrors) > 0:
				errs[i] = explained(block.Err, partitionSubject(parts[i]), block.RecordErrors[0].BatchIndexErrorMessage)
			default:
				errs[i] = Needing("Write", explained(block.Err, partitionSubject(parts[i]), block.ErrorMessage))
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	for i, p := range parts {
		ends[p] = bases[i] + int64(len(batches[i].Records))
	}
	return nil
}
