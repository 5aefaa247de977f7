package group

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/IBM/sarama"

	"github.com/kappa/kappa/internal/base/retry"
	"github.com/kappa/kappa/internal/kafka"
)

const leaveTimeout = 2 * time.Second

// leave spares the others the wait for this member's session to time out. It
// works although ctx has ended.
func (m *Member) leave(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), leaveTimeout)
	defer cancel()
	if err := m.remove(ctx, m.identity.MemberID); err != nil && !kafka.Superseded(err) {
		m.cfg.Logger.Warn("could not leave the group; its tasks move once the session times out", "error", err)
	}
}

// awaitJoin returns the context to wait for a join's answer with, and a function to call after the wait. entering
// says that a join without a member id is unanswered.
//
// Such a join makes a member whenever it arrives, even after a leave that was sent later, and that member would stay
// for a session. So when ctx ends, the wait goes on for up to leaveTimeout, while the instance is removed again and
// again. Kafka answers the join of a member that it removes, and after the answer a leave is final.
func (m *Member) awaitJoin(ctx context.Context, entering *atomic.Bool) (waiting context.Context, done func()) {
	waiting, giveUp := context.WithCancel(context.WithoutCancel(ctx))
	over := make(chan struct{})
	stop := context.AfterFunc(ctx, func() {
		defer close(over)
		defer giveUp()
		limited, cancel := context.WithTimeout(context.WithoutCancel(ctx), leaveTimeout)
		defer cancel()
		for entering.Load() && limited.Err() == nil {
			_ = m.remove(limited, "") // the last leave reports what is wrong
			_ = retry.Sleep(waiting, quickBeat)
		}
	})
	return waiting, func() {
		if giveUp(); !stop() {
			<-over
		}
	}
}

// remove takes this instance out of the group. Without a member id, it does so whichever id the instance has.
func (m *Member) remove(ctx context.Context, memberID string) error {
	req := &sarama.LeaveGroupRequest{
		Version: 3,
		GroupId: m.cfg.Group,
		Members: []sarama.MemberIdentity{{MemberId: memberID, GroupInstanceId: &m.cfg.InstanceID}},
	}
	return m.coordinator.Do(ctx, "leave", func(b *sarama.Broker) error {
		resp, err := b.LeaveGroup(req)
		if err != nil {
			return err
		}
		err = m.coordinator.Refusal(resp.Err)
		for _, member := range resp.Members {
			err = kafka.Worst(err, m.coordinator.Refusal(member.Err))
		}
		return err
	})
}
