package group_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kappa/kappa/internal/kafka/group"
	"github.com/kappa/kappa/internal/testing/faulty"
	"github.com/kappa/kappa/internal/testing/kafkatest"
)

func (r *rig) members() []group.Described {
	r.t.Helper()
	d, err := group.Describe(r.ctx, r.client, r.cfg.Group)
	require.NoError(r.t, err)
	return d.Members
}

func TestAJoinThatIsOvertakenByTheLeaveLeavesNoMember(t *testing.T) {
	t.Parallel()
	cluster := faulty.Start(t)
	r := newRig(t, cluster.ListenAddrs())
	arrived, leaving, released := make(chan struct{}), make(chan struct{}), make(chan struct{})
	cluster.ControlKey(kmsg.LeaveGroup.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
		cluster.DropControl()
		close(leaving)
		return nil, nil, false
	})
	cluster.ControlKey(kmsg.JoinGroup.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
		cluster.DropControl()
		close(arrived)
		cluster.SleepControl(func() { <-leaving })
		close(released)
		return nil, nil, false
	})
	a := r.start("a", "a")
	<-arrived
	a.stop()
	<-released
	require.NoError(t, a.err)
	require.Empty(t, r.members())
	require.Empty(t, a.grants)
}

func TestAJoinThatIsNeverAnsweredDoesNotHoldUpAStop(t *testing.T) {
	t.Parallel()
	cluster := faulty.Start(t)
	r := newRig(t, cluster.ListenAddrs())
	arrived := cluster.Swallow(kmsg.JoinGroup)
	a := r.start("a", "a")
	<-arrived
	a.stop()
	require.NoError(t, a.err)
	require.NoError(t, r.ctx.Err())
}

func TestAMemberThatStopsDuringItsFirstRoundIsGone(t *testing.T) {
	t.Parallel()
	r := newRig(t, kafkatest.Brokers(t))
	thaw := make(chan struct{})
	defer close(thaw)
	// This member holds up the next round.
	r.start("a", "a", func(in *instance) {
		in.onAssigned = func() error {
			<-thaw
			return nil
		}
	}).await("a?")

	r.cfg.Strays = new(int)
	b := r.start("b", "b")
	require.Eventually(t, func() bool {
		d, err := group.Describe(r.ctx, r.client, r.cfg.Group)
		return err == nil && len(d.Members) == 2
	}, time.Minute, 10*time.Millisecond)
	b.stop()
	require.NoError(t, b.err)
	require.Len(t, r.members(), 1)
	// kfake never answers the join of a member that it has removed.
	if kafkatest.Real() {
		require.Zero(t, *r.cfg.Strays, "the join went unanswered")
	}
}
