package txn

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/IBM/sarama"

	"github.com/kappa/kappa/internal/kafka"
	"github.com/kappa/kappa/internal/kafka/wire"
)

// session makes the requests of one producer id and epoch.
type session struct {
	cfg        Config
	id         int64
	epoch      int16
	txn, group kafka.Coordinator
	sender     *kafka.Sender
	// unanswered says that a request to a coordinator got no answer, or that a commit
	// was noted, so that anyone may send it again.
	unanswered bool
	// commits is how often the open transaction's commit has been sent.
	commits int
}

// newSession raises the epoch of cfg.ID, which ends any open transaction. Given
// a previous session, it fails if that one has been fenced.
func newSession(ctx context.Context, c *kafka.Client, cfg Config, previous *session) (*session, error) {
	s := &session{cfg: cfg, txn: c.TxnCoordinator(cfg.ID), group: c.GroupCoordinator(cfg.Group)}
	err := s.txn.Do(ctx, "start a transactional producer", func(b *sarama.Broker) error {
		resp, err := initProducer(b, s.txn, cfg, previous)
		if err == nil {
			s.id, s.epoch = resp.ProducerID, resp.ProducerEpoch
		}
		return err
	})
	if err != nil {
		return nil, suggestAtLeastOnce(err)
	}
	s.sender = c.NewSender(cfg.ID, s.id, s.epoch)
	return s, nil
}

// initProducer asks once for a new epoch. previous may be nil.
func initProducer(b *sarama.Broker, co kafka.Coordinator, cfg Config, previous *session) (*sarama.InitProducerIDResponse, error) {
	req := &sarama.InitProducerIDRequest{Version: 3, TransactionalID: &cfg.ID, TransactionTimeout: cfg.Timeout, ProducerID: -1, ProducerEpoch: -1}
	if previous != nil {
		req.ProducerID, req.ProducerEpoch = previous.id, previous.epoch
	}
	resp, err := b.InitProducerID(req)
	if err != nil {
		return nil, err
	}
	if previous == nil && kafka.Superseded(co.Refusal(resp.Err)) {
		// With no epoch to be refused, this lost a race against another
		// abort of the same transaction.
		return nil, co.Refusal(sarama.ErrConcurrentTransactions)
	}
	return resp, co.Refusal(resp.Err)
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

func (s *session) abort(ctx context.Context) error {
	return s.txn.Do(ctx, "abort a transaction", func(b *sarama.Broker) error { return s.end(b, false) })
}

// commit sends the commit until the answer is definite, ctx ends, or a request fails for good.
// inDoubt says that the coordinator may have accepted it, or may yet.
func (s *session) commit(ctx context.Context) (inDoubt bool, err error) {
	n := note{Version: noteVersion, ID: s.cfg.ID, Producer: s.id, Epoch: s.epoch}
	write := sync.OnceValue(func() error { return n.write(s.cfg.Dir) })
	slow := time.AfterFunc(noteAfter, func() { _ = write() }) // the error is read below
	err = s.txn.Do(ctx, "commit a transaction", func(b *sarama.Broker) error {
		s.commits++
		return s.end(b, true)
	})
	neverAccepted := s.commits == 0 || s.commits == 1 && errors.Is(err, kafka.ErrNotAuthorized)
	inDoubt = err != nil && !kafka.Superseded(err) && !neverAccepted
	// A refusal says nothing of the attempts before it.
	if inDoubt || err != nil && s.commits > 1 {
		err = fmt.Errorf("%w: %w", ErrUnknown, err)
	}
	if !inDoubt {
		s.commits = 0
	}
	if slow.Stop() && !inDoubt {
		return false, err
	}
	s.unanswered = true
	if failure := write(); !inDoubt {
		n.remove(s.cfg.Dir)
	} else if failure != nil {
		err = fmt.Errorf("%w; and it cannot be noted for the next start: %s", err, failure.Error())
	}
	return inDoubt, err
}

func (s *session) end(b *sarama.Broker, commit bool) error {
	resp, err := b.EndTxn(&sarama.EndTxnRequest{
		Version: 1, TransactionalID: s.cfg.ID, ProducerID: s.id, ProducerEpoch: s.epoch, TransactionResult: commit,
	})
	if err != nil {
		return s.lost(err)
	}
	// A commit that arrives while the coordinator is fencing its producer makes that throw an exception, which
	// has no code of its own. The next answer is definite.
	return kafka.Passing(sarama.ErrUnknown, s.txn.Refusal(resp.Err))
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
