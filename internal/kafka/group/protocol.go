package group

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/IBM/sarama"

	"github.com/kappa/kappa/internal/kafka"
)

const (
	protocolType = "consumer"
	// protocolName makes the coordinator refuse to mix us with other consumers.
	protocolName = "kappa"

	// answerMargin is added to the time for which the coordinator may hold back
	// the answer to a join or sync.
	answerMargin = 5 * time.Second
)

func (m *Member) patient() kafka.Coordinator {
	return m.coordinator.WithTimeout(m.cfg.RebalanceTimeout + answerMargin)
}

// join returns when the group's next generation has formed. A resend has the
// same bytes, so if only the answer was lost it starts no further round.
func (m *Member) join(ctx context.Context, subscription envelope) (*sarama.JoinGroupResponse, error) {
	req := &sarama.JoinGroupRequest{
		Version:          5,
		GroupId:          m.cfg.Group,
		MemberId:         m.identity.MemberID,
		GroupInstanceId:  &m.cfg.InstanceID,
		SessionTimeout:   int32(m.cfg.SessionTimeout.Milliseconds()),
		RebalanceTimeout: int32(m.cfg.RebalanceTimeout.Milliseconds()),
		ProtocolType:     protocolType,
	}
	metadata := &sarama.ConsumerGroupMemberMetadata{Topics: m.cfg.Topics, UserData: subscription.encode()}
	if err := req.AddGroupProtocolMetadata(protocolName, metadata); err != nil {
		return nil, fmt.Errorf("encode the subscription to group %q: %w", m.cfg.Group, err)
	}
	var resp *sarama.JoinGroupResponse
	var entering atomic.Bool
	waiting, done := m.awaitJoin(ctx, &entering)
	defer done()
	err := m.patient().Do(waiting, "join", func(b *sarama.Broker) (err error) {
		// In this order, a join is either seen by awaitJoin or not sent.
		entering.Store(req.MemberId == "")
		defer entering.Store(false)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if resp, err = b.JoinGroup(req); err != nil || resp.Err == sarama.ErrNoError {
			if m.announced = true; err != nil && req.MemberId == "" {
				*m.cfg.Strays++
			}
			return err
		}
		if resp.Err == sarama.ErrMemberIdRequired {
			m.identity.MemberID = resp.MemberId
		}
		return m.coordinator.Refusal(resp.Err)
	})
	return resp, cmp.Or(ctx.Err(), err)
}

// subscriptions decodes the leader's view of the members, in order of instance
// id, and their tickets by member id.
func subscriptions(joined *sarama.JoinGroupResponse) ([]Subscription, map[string]uint64, error) {
	metadata, err := joined.GetMembers()
	if err != nil {
		return nil, nil, fmt.Errorf("cannot read the members' subscriptions: %w", err)
	}
	members := make([]Subscription, 0, len(joined.Members))
	tickets := make(map[string]uint64, len(joined.Members))
	for _, member := range joined.Members {
		e, err := decodeEnvelope(metadata[member.MemberId].UserData)
		if err != nil {
			return nil, nil, fmt.Errorf("cannot read the subscription of member %q: %w", member.MemberId, err)
		}
		s := Subscription{MemberID: member.MemberId, Data: e.data, Stale: !unbroken(e.generation, joined.GenerationId)}
		if member.GroupInstanceId != nil {
			s.InstanceID = *member.GroupInstanceId
		}
		members, tickets[s.MemberID] = append(members, s), e.ticket
	}
	slices.SortFunc(members, func(a, b Subscription) int { return cmp.Compare(a.InstanceID, b.InstanceID) })
	return members, tickets, nil
}

// sync hands in the plan, if this member leads, and returns its own assignment.
// That is nil if the coordinator has none for it.
func (m *Member) sync(ctx context.Context, plan map[string]*sarama.ConsumerGroupMemberAssignment) (*envelope, error) {
	req := &sarama.SyncGroupRequest{
		Version:         3,
		GroupId:         m.cfg.Group,
		GenerationId:    m.identity.Generation,
		MemberId:        m.identity.MemberID,
		GroupInstanceId: &m.cfg.InstanceID,
	}
	for id, assignment := range plan {
		if err := req.AddGroupAssignmentMember(id, assignment); err != nil {
			return nil, fmt.Errorf("encode an assignment of group %q: %w", m.cfg.Group, err)
		}
	}
	var resp *sarama.SyncGroupResponse
	err := m.patient().Do(ctx, "receive the assignment", func(b *sarama.Broker) (err error) {
		if resp, err = b.SyncGroup(req); err != nil {
			return err
		}
		return m.coordinator.Refusal(resp.Err)
	})
	if err != nil || len(resp.MemberAssignment) == 0 {
		return nil, err
	}
	assignment, err := resp.GetMemberAssignment()
	var e envelope
	if err == nil {
		e, err = decodeEnvelope(assignment.UserData)
	}
	if err != nil {
		return nil, fmt.Errorf("group %q: cannot read the assignment: %w", m.cfg.Group, err)
	}
	return &e, nil
}

func (m *Member) heartbeat(ctx context.Context) error {
	req := &sarama.HeartbeatRequest{
		Version:         3,
		GroupId:         m.cfg.Group,
		GenerationId:    m.identity.Generation,
		MemberId:        m.identity.MemberID,
		GroupInstanceId: &m.cfg.InstanceID,
	}
	// A silent coordinator is given up in time to find another within the session.
	return m.coordinator.WithTimeout(max(m.cfg.SessionTimeout/3, time.Second)).Do(ctx, "heartbeat", func(b *sarama.Broker) error {
		resp, err := b.Heartbeat(req)
		if err != nil {
			return err
		}
		return m.coordinator.Refusal(resp.Err)
	})
}
