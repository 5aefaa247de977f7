package txn

import (
	"context"
	"errors"
	"fmt"

	"github.com/IBM/sarama"

	"github.com/kappa/kappa/internal/kafka"
	"github.com/kappa/kappa/internal/wire"
)

// session makes the requests of one producer id and epoch.
type session struct {
	cfg        Config
	id         int64
	epoch      int16
	txn, group kafka.Coordinator
	sender     *kafka.Sender
	// unanswered says that a request to a coordinator got no answer.
	unanswered bool
}

// newSession raises the epoch of cfg.ID, which ends any open transaction. Given
// a previous session, it fails if that one has been fenced.
func newSession(ctx context.Context, c *kafka.Client, cfg Config, previous *session) (*session, error) {
	s := &session{cfg: cfg, txn: c.TxnCoordinator(cfg.ID), group: c.GroupCoordinator(cfg.Group)}
	req := &sarama.InitProducerIDRequest{Version: 3, TransactionalID: &cfg.ID, TransactionTimeout: cfg.Timeout, ProducerID: -1, ProducerEpoch: -1}
	if previous != nil {
		req.ProducerID, req.ProducerEpoch = previous.id, previous.epoch
	}
	err := s.txn.Do(ctx, "start a transactional producer", func(b *sarama.Broker) error {
		resp, err := b.InitProducerID(req)
		if err != nil {
			return err
		}
		s.id, s.epoch = resp.ProducerID, resp.ProducerEpoch
		if previous == nil && kafka.Superseded(s.txn.Refusal(resp.Err)) {
			// With no epoch to be refused, this lost a race against another
			// abort of the same transaction.
			return s.txn.Refusal(sarama.ErrConcurrentTransactions)
		}
		return s.txn.Refusal(resp.Err)
	})
	if err != nil {
		return nil, suggestAtLeastOnce(err)
	}
	s.sender = c.NewSender(cfg.ID, s.id, s.epoch)
	return s, nil
}

// hasStrays reports whether a request of this epoch may still be on its way.
func (s *session) hasStrays() bool { return s.unanswered || s.sender.Unanswered() }

// lost notes that a request failed with err instead of being answered.
func (s *session) lost(err error) error {
	s.unanswered = true
	return err
}

func (s *session) addPartitions(ctx context.Context, parts []wire.Partition) error {
	req := &sarama.AddPartitionsToTxnRequest{
		Version: 1, TransactionalID: s.cfg.ID, ProducerID: s.id, ProducerEpoch: s.epoch,
		TopicPartitions: map[string][]int32{},
	}
	for _, p := range parts {
		req.TopicPartitions[p.Topic] = append(req.TopicPartitions[p.Topic], p.Index)
	}
	err := s.txn.Do(ctx, "add partitions to a transaction", func(b *sarama.Broker) error {
		resp, err := b.AddPartitionsToTxn(req)
		if err != nil {
			return s.lost(err)
		}
		return kafka.Needing("Write", s.checkAll(parts, resp.Errors))
	})
	return suggestAtLeastOnce(err)
}

// commitOffsets adds offsets to the transaction. identify is as [Lease.Identity].
func (s *session) commitOffsets(ctx context.Context, offsets map[wire.Partition]wire.Offset, identify func(refused int32) (Identity, error)) error {
	err := s.txn.Do(ctx, "add offsets to a transaction", func(b *sarama.Broker) error {
		resp, err := b.AddOffsetsToTxn(&sarama.AddOffsetsToTxnRequest{
			Version: 1, TransactionalID: s.cfg.ID, ProducerID: s.id, ProducerEpoch: s.epoch, GroupID: s.cfg.Group,
		})
		if err != nil {
			return s.lost(err)
		}
		if resp.Err == sarama.ErrGroupAuthorizationFailed {
			return s.group.Refusal(resp.Err)
		}
		return s.txn.Refusal(resp.Err)
	})
	if err != nil {
		return suggestAtLeastOnce(err)
	}

	req := &sarama.TxnOffsetCommitRequest{
		Version: 3, TransactionalID: s.cfg.ID, ProducerID: s.id, ProducerEpoch: s.epoch, GroupID: s.cfg.Group,
		Topics: map[string][]*sarama.PartitionOffsetMetadata{},
	}
	parts := make([]wire.Partition, 0, len(offsets))
	for p, offset := range offsets {
		parts = append(parts, p)
		req.Topics[p.Topic] = append(req.Topics[p.Topic], &sarama.PartitionOffsetMetadata{
			Partition: p.Index, Offset: offset.Next, LeaderEpoch: -1, Metadata: &offset.Metadata,
		})
	}
	for refused := int32(-1); ; refused = req.GenerationID {
		who, err := identify(refused)
		if err != nil {
			return fmt.Errorf("%w: commit offsets of group %q: %w", ErrInterrupted, s.cfg.Group, err)
		}
		req.MemberID, req.GenerationID, req.GroupInstanceID = who.MemberID, who.Generation, nil
		if who.InstanceID != "" {
			req.GroupInstanceID = &who.InstanceID
		}
		err = s.group.Do(ctx, "commit offsets", func(b *sarama.Broker) error {
			resp, err := b.TxnOffsetCommit(req)
			if err != nil {
				return s.lost(err)
			}
			return kafka.Needing("Read", s.checkAll(parts, resp.Topics))
		})
		if !errors.Is(err, sarama.ErrIllegalGeneration) && !errors.Is(err, sarama.ErrRebalanceInProgress) {
			return err
		}
	}
}

func (s *session) end(ctx context.Context, commit bool) error {
	return s.txn.Do(ctx, "end a transaction", func(b *sarama.Broker) error {
		resp, err := b.EndTxn(&sarama.EndTxnRequest{
			Version: 1, TransactionalID: s.cfg.ID, ProducerID: s.id, ProducerEpoch: s.epoch, TransactionResult: commit,
		})
		if err != nil {
			return s.lost(err)
		}
		return s.txn.Refusal(resp.Err)
	})
}

// checkAll returns nil only if the answer reports success for each of parts.
func (s *session) checkAll(parts []wire.Partition, answer map[string][]*sarama.PartitionError) error {
	codes := make(map[wire.Partition]sarama.KError, len(parts))
	for topic, results := range answer {
		for _, r := range results {
			codes[wire.Partition{Topic: topic, Index: r.Partition}] = r.Err
		}
	}
	var worst error
	for _, p := range parts {
		var err error
		switch code, ok := codes[p]; {
		case !ok:
			err = kafka.Omitted(p)
		case code == sarama.ErrNoError:
		case code == sarama.ErrTopicAuthorizationFailed, code == sarama.ErrUnknownTopicOrPartition, code == sarama.ErrOffsetMetadataTooLarge:
			err = kafka.Refusal(code, fmt.Sprintf("topic %q partition %d", p.Topic, p.Index))
		case code == sarama.ErrGroupAuthorizationFailed:
			err = s.group.Refusal(code)
		default:
			err = s.txn.Refusal(code)
		}
		worst = kafka.Worst(worst, err)
	}
	return worst
}
