package txn_test

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"
	"go.uber.org/goleak"

	"github.com/kappa/kappa/internal/kafka"
	"github.com/kappa/kappa/internal/kafka/txn"
	"github.com/kappa/kappa/internal/kafka/wire"
	"github.com/kappa/kappa/internal/testing/faulty"
	"github.com/kappa/kappa/internal/testing/kafkatest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type leaseFunc func(ctx context.Context, refused int32) (txn.Identity, error)

func (f leaseFunc) Identity(ctx context.Context, refused int32) (txn.Identity, error) {
	return f(ctx, refused)
}

// outsider commits for a group without members, which checks no generation.
var outsider = leaseFunc(func(context.Context, int32) (txn.Identity, error) {
	return txn.Identity{Generation: -1}, nil
})

// rig is a Producer with a group and a topic of its own.
type rig struct {
	*txn.Producer
	t      *testing.T
	ctx    context.Context
	client *kafka.Client
	cfg    txn.Config
	a, b   wire.Partition
}

func newRig(t *testing.T, brokers []string, timeout time.Duration) *rig {
	t.Helper()
	return newRigWith(t, brokers, txn.Config{Timeout: timeout})
}

func newRigWith(t *testing.T, brokers []string, cfg txn.Config) *rig {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	t.Cleanup(cancel)
	client, err := kafka.Connect(ctx, kafka.Config{Brokers: brokers, AtLeastOnce: cfg.AtLeastOnce})
	require.NoError(t, err)
	t.Cleanup(func() { _ = client.Close() })
	name := kafkatest.Name(t, "txn")
	require.NoError(t, client.CreateTopics(ctx, []kafka.TopicSpec{{Name: name, Partitions: 2, Configs: map[string]string{"max.message.bytes": "2000"}}}))
	cfg.ID, cfg.Group = name, name
	r := &rig{
		t: t, ctx: ctx, client: client, cfg: cfg,
		a: wire.Partition{Topic: name}, b: wire.Partition{Topic: name, Index: 1},
	}
	r.Producer, err = txn.Open(ctx, client, r.cfg)
	require.NoError(t, err)
	t.Cleanup(r.Close)
	return r
}

func batch(p wire.Partition, values ...string) []wire.Batch {
	b := wire.Batch{Partition: p}
	for _, v := range values {
		b.Records = append(b.Records, wire.Record{Value: []byte(v), Time: time.Now().UnixMilli()})
	}
	return []wire.Batch{b}
}

func (r *rig) offsets(next int64) map[wire.Partition]wire.Offset {
	return map[wire.Partition]wire.Offset{r.a: {Next: next, Metadata: "a"}, r.b: {Next: next, Metadata: "b"}}
}

func (r *rig) commit(value string, next int64) error {
	_, err := r.Commit(r.ctx, batch(r.a, value), r.offsets(next), outsider)
	return err
}

// expect checks what a reader of partition a and the group see. next is -1 for
// no offsets. It waits for any open transaction, and so fails if one is left.
func (r *rig) expect(next int64, values ...string) {
	r.t.Helper()
	offsets, err := r.client.CommittedOffsets(r.ctx, r.cfg.Group, []wire.Partition{r.a, r.b}, true)
	require.NoError(r.t, err)
	if next < 0 {
		assert.Empty(r.t, offsets)
	} else {
		assert.Equal(r.t, r.offsets(next), offsets)
	}
	ends, err := r.client.HighWatermarks(r.ctx, []wire.Partition{r.a})
	require.NoError(r.t, err)
	var got []string
	require.NoError(r.t, r.client.Read(r.ctx, r.a, 0, ends[r.a], func(c kafka.Chunk) error {
		for _, record := range c.Records {
			got = append(got, string(record.Value))
		}
		return nil
	}))
	assert.Equal(r.t, values, got)
}

// long outlasts a test, so that nothing passes because a transaction timed out.
const long = 5 * time.Minute

func TestCommitPublishesRecordsAndOffsetsTogether(t *testing.T) {
	t.Parallel()
	r := newRig(t, kafkatest.Brokers(t), long)
	require.NoError(t, r.Send(r.ctx, append(batch(r.a, "1"), batch(r.b, "x")...)))
	stable, err := r.client.StableOffsets(r.ctx, []wire.Partition{r.a})
	require.NoError(t, err)
	assert.Zero(t, stable[r.a])

	ends, err := r.Commit(r.ctx, batch(r.a, "2"), r.offsets(7), outsider)
	require.NoError(t, err)
	assert.Equal(t, map[wire.Partition]int64{r.a: 2, r.b: 1}, ends)
	r.expect(7, "1", "2")

	ends, err = r.Commit(r.ctx, nil, r.offsets(8), outsider)
	require.NoError(t, err)
	assert.Empty(t, ends)
	ends, err = r.Commit(r.ctx, batch(r.a, "3"), nil, nil)
	require.NoError(t, err)
	assert.Equal(t, map[wire.Partition]int64{r.a: 4}, ends)
	_, err = r.Commit(r.ctx, batch(r.a), nil, nil)
	require.NoError(t, err)
	r.expect(8, "1", "2", "3")
}

func TestEveryWayToAbort(t *testing.T) {
	t.Parallel()
	for name, abort := range map[string]func(*testing.T, *rig){
		"reset": func(t *testing.T, r *rig) { require.NoError(t, r.Reset(r.ctx)) },
		"close": func(t *testing.T, r *rig) {
			r.Close()
			require.ErrorContains(t, r.commit("late", 1), "closed")
		},
		"fence": func(t *testing.T, r *rig) {
			require.NoError(t, txn.Fence(r.ctx, r.client, r.cfg.ID))
			require.ErrorIs(t, r.commit("zombie", 1), txn.ErrInterrupted)
		},
		"lost lease": func(t *testing.T, r *rig) {
			_, err := r.Commit(r.ctx, nil, r.offsets(1), leaseFunc(func(context.Context, int32) (txn.Identity, error) {
				return txn.Identity{}, errors.New("lost")
			}))
			require.ErrorIs(t, err, txn.ErrInterrupted)
		},
		"cancel": func(t *testing.T, r *rig) {
			ctx, cancel := context.WithCancel(r.ctx)
			cancel()
			_, err := r.Commit(ctx, nil, r.offsets(1), outsider)
			require.ErrorIs(t, err, context.Canceled)
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, kafkatest.Brokers(t), long)
			require.NoError(t, r.Send(r.ctx, batch(r.a, "aborted")))
			abort(t, r)
			r.expect(-1)
		})
	}
}

func TestAFencedProducerWorksAgainAfterReset(t *testing.T) {
	t.Parallel()
	r := newRig(t, kafkatest.Brokers(t), long)
	require.NoError(t, r.commit("1", 1))
	require.NoError(t, r.Send(r.ctx, batch(r.a, "aborted")))
	successor, err := txn.Open(r.ctx, r.client, r.cfg)
	require.NoError(t, err)
	defer successor.Close()
	require.NoError(t, successor.Send(r.ctx, batch(r.a, "2")))

	require.ErrorIs(t, r.commit("zombie", 9), txn.ErrInterrupted)
	require.ErrorIs(t, r.Send(r.ctx, batch(r.a, "zombie")), txn.ErrInterrupted)
	_, err = successor.Commit(r.ctx, nil, r.offsets(2), outsider)
	require.NoError(t, err, "the zombie's abort must not touch its successor's transaction")

	require.NoError(t, r.Reset(r.ctx))
	require.NoError(t, r.commit("3", 3))
	r.expect(3, "1", "2", "3")
}

func TestFatalErrorsAreNotInterruptions(t *testing.T) {
	t.Parallel()
	r := newRig(t, kafkatest.Brokers(t), long)
	huge := make([]byte, 3000)
	_, _ = rand.Read(huge)
	require.NoError(t, r.Send(r.ctx, batch(r.a, "aborted")))
	err := r.commit(string(huge), 1)
	require.ErrorContains(t, err, "max.message.bytes")
	require.NotErrorIs(t, err, txn.ErrInterrupted)
	r.expect(-1)

	_, err = txn.Open(r.ctx, r.client, txn.Config{ID: r.cfg.ID, Timeout: 100 * time.Hour})
	require.ErrorContains(t, err, "transaction.max.timeout.ms")
}

func TestRefusedAuthorisationNamesTheResource(t *testing.T) {
	t.Parallel()
	cluster := faulty.Start(t)
	r := newRig(t, cluster.ListenAddrs(), long)
	for _, c := range []struct {
		key      kmsg.Key
		err      *kerr.Error
		resource string
	}{
		{kmsg.AddPartitionsToTxn, kerr.TopicAuthorizationFailed, "topic"},
		{kmsg.AddOffsetsToTxn, kerr.GroupAuthorizationFailed, "group"},
		{kmsg.TxnOffsetCommit, kerr.GroupAuthorizationFailed, "group"},
		{kmsg.EndTxn, kerr.TransactionalIDAuthorizationFailed, "transactional id"},
	} {
		cluster.Refuse(c.key, c.err, 1)
		err := r.commit("refused", 1)
		require.ErrorContains(t, err, c.resource+` "`+r.cfg.ID)
		require.NotErrorIs(t, err, txn.ErrInterrupted)
		require.NoError(t, r.Reset(r.ctx))
	}
	r.expect(-1)
}

func TestOneRefusedOffsetAbortsEverything(t *testing.T) {
	t.Parallel()
	cluster := faulty.Start(t)
	r := newRig(t, cluster.ListenAddrs(), long)
	cluster.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.TxnOffsetCommit}, Topic: r.b.Topic, Partitions: []int32{1}, Err: kerr.UnknownMemberID})
	require.ErrorIs(t, r.commit("aborted", 1), txn.ErrInterrupted)
	r.expect(-1)
}

func TestRetriableRefusalsKeepTheTransaction(t *testing.T) {
	t.Parallel()
	cluster := faulty.Start(t, kfake.NumBrokers(3), kfake.MaxVersions(kversion.V2_5_0()))
	r := newRig(t, cluster.ListenAddrs(), long)
	require.NoError(t, r.Send(r.ctx, batch(r.b, "x")))
	inits := cluster.Watch(kmsg.InitProducerID)
	for _, key := range []kmsg.Key{kmsg.AddPartitionsToTxn, kmsg.AddOffsetsToTxn, kmsg.TxnOffsetCommit, kmsg.EndTxn} {
		cluster.Refuse(key, kerr.ConcurrentTransactions, 2)
		cluster.Refuse(key, kerr.CoordinatorLoadInProgress, 1)
	}
	cluster.RehashCoordinators()
	cluster.ShufflePartitionLeaders()
	require.NoError(t, r.commit("1", 1))
	require.NoError(t, r.commit("2", 2))
	r.expect(2, "1", "2")
	assert.Zero(t, inits.Hits())
}

func TestACommitThatMeetsTheFencingOfItsProducerCanBeCuredByStartingAfresh(t *testing.T) {
	t.Parallel()
	cluster := faulty.Start(t)
	r := newRig(t, cluster.ListenAddrs(), long)
	answers := []*kerr.Error{kerr.UnknownServerError, kerr.ProducerFenced}
	for _, answer := range answers {
		cluster.ControlKey(kmsg.EndTxn.Int16(), func(req kmsg.Request) (kmsg.Response, error, bool) {
			return &kmsg.EndTxnResponse{Version: req.GetVersion(), ErrorCode: answer.Code}, nil, true
		})
	}
	err := r.commit("1", 1)
	require.True(t, kafka.Superseded(err), "%v", err)
	require.NoError(t, r.Reset(r.ctx))
	require.NoError(t, r.commit("2", 2))
	r.expect(2, "2")
}

func TestALostAnswerRaisesTheEpochBeforeTheNextTransaction(t *testing.T) {
	t.Parallel()
	for _, key := range []kmsg.Key{kmsg.AddPartitionsToTxn, kmsg.Produce, kmsg.AddOffsetsToTxn, kmsg.TxnOffsetCommit, kmsg.EndTxn} {
		t.Run(key.Name(), func(t *testing.T) {
			cluster := faulty.Start(t)
			r := newRig(t, cluster.ListenAddrs(), long)
			inits := cluster.Watch(kmsg.InitProducerID)
			cluster.LoseAnswer(key)
			require.NoError(t, r.commit("1", 1))
			require.NoError(t, r.commit("2", 2))
			assert.Equal(t, 1, inits.Hits())
			require.NoError(t, r.commit("3", 3))
			assert.Equal(t, 1, inits.Hits())
			r.expect(3, "1", "2", "3")
		})
	}
}

func TestAnUnansweredWriteIsAbortedByRaisingTheEpoch(t *testing.T) {
	t.Parallel()
	cluster := faulty.Start(t)
	r := newRig(t, cluster.ListenAddrs(), long)
	require.NoError(t, r.Send(r.ctx, batch(r.a, "aborted")))
	ends, arrived := cluster.Watch(kmsg.EndTxn), cluster.Swallow(kmsg.Produce)
	require.ErrorIs(t, r.Send(r.cancelOn(arrived), batch(r.a, "stray")), context.Canceled)
	r.expect(-1)
	assert.Zero(t, ends.Hits())
}

func TestOffsetsAreResentUnderANewerGeneration(t *testing.T) {
	t.Parallel()
	cluster := faulty.Start(t)
	r := newRig(t, cluster.ListenAddrs(), long)
	var sent []int32
	cluster.ControlKey(kmsg.TxnOffsetCommit.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		req := request.(*kmsg.TxnOffsetCommitRequest)
		sent = append(sent, req.Generation)
		req.Generation = -1
		return nil, nil, false
	})
	cluster.Refuse(kmsg.TxnOffsetCommit, kerr.IllegalGeneration, 1)
	cluster.Refuse(kmsg.TxnOffsetCommit, kerr.RebalanceInProgress, 1)
	_, err := r.Commit(r.ctx, batch(r.a, "1"), r.offsets(1), leaseFunc(func(_ context.Context, refused int32) (txn.Identity, error) {
		return txn.Identity{Generation: refused + 5}, nil
	}))
	require.NoError(t, err)
	r.expect(1, "1")
	assert.Equal(t, []int32{4, 9, 14}, sent)
}

func TestRetriesEndWithTheTimeout(t *testing.T) {
	t.Parallel()
	cluster := faulty.Start(t)
	r := newRig(t, cluster.ListenAddrs(), 300*time.Millisecond)
	cluster.Refuse(kmsg.Produce, kerr.NotEnoughReplicas, -1)
	err := r.commit("aborted", 1)
	require.ErrorIs(t, err, txn.ErrInterrupted)
	require.ErrorContains(t, err, "transaction timeout of 300ms")
	require.NoError(t, r.Reset(r.ctx))
	r.expect(-1)
}

// cancelOn returns a context that ends once the channel is closed.
func (r *rig) cancelOn(event <-chan struct{}) context.Context {
	ctx, cancel := context.WithCancel(r.ctx)
	go func() {
		<-event
		cancel()
	}()
	return ctx
}

func TestACommitInDoubtIsNeverAborted(t *testing.T) {
	t.Parallel()
	for name, settle := range map[string]func(*testing.T, *rig){
		"reset": func(t *testing.T, r *rig) { require.NoError(t, r.Reset(r.ctx)) },
		"close and restart": func(t *testing.T, r *rig) {
			r.Close()
			require.NoError(t, txn.FinishCommits(r.ctx, r.client, r.cfg.Dir))
			assert.Empty(t, r.notes())
		},
	} {
		t.Run(name, func(t *testing.T) {
			cluster := faulty.Start(t)
			r := newRigWith(t, cluster.ListenAddrs(), txn.Config{Timeout: long, Dir: t.TempDir()})
			_, err := r.Commit(r.cancelOn(cluster.Swallow(kmsg.EndTxn)), batch(r.a, "1"), r.offsets(1), outsider)
			require.ErrorIs(t, err, txn.ErrInterrupted)
			settle(t, r)
			r.expect(1, "1")
		})
	}
}

func (r *rig) notes() []string {
	notes, _ := filepath.Glob(filepath.Join(r.cfg.Dir, "*")) // the pattern is sound
	return notes
}

// A process that is killed runs no code, so the note has to be there while the commit waits.
func TestASlowCommitIsNotedAndItsNoteCommitsNothingElse(t *testing.T) {
	t.Parallel()
	cluster := faulty.Start(t)
	r := newRigWith(t, cluster.ListenAddrs(), txn.Config{Timeout: long, Dir: t.TempDir()})
	away := cluster.Refuse(kmsg.EndTxn, kerr.CoordinatorNotAvailable, -1)
	done := make(chan error, 1)
	go func() { done <- r.commit("1", 1) }()
	kept := t.TempDir()
	require.Eventually(t, func() bool {
		if len(r.notes()) == 0 {
			return false
		}
		written, err := os.Stat(r.notes()[0])
		return err == nil && written.Size() > 0 && os.CopyFS(kept, os.DirFS(r.cfg.Dir)) == nil
	}, time.Minute, 50*time.Millisecond)
	away.Remove()
	require.NoError(t, <-done)
	assert.Empty(t, r.notes())

	require.NoError(t, r.Send(r.ctx, batch(r.a, "incomplete")))
	sent := cluster.Watch(kmsg.EndTxn)
	require.NoError(t, txn.FinishCommits(r.ctx, r.client, kept))
	assert.Equal(t, 1, sent.Hits())
	r.Close()
	r.expect(1, "1")
}

func TestNotesOfFormatOneAreSentUnlessDamaged(t *testing.T) {
	t.Parallel()
	cluster := faulty.Start(t)
	r := newRigWith(t, cluster.ListenAddrs(), txn.Config{Timeout: long, Dir: t.TempDir()})
	sent := cluster.Watch(kmsg.EndTxn)
	finish := func(text string) error {
		require.NoError(t, os.WriteFile(filepath.Join(r.cfg.Dir, "7-3.json"), []byte(text), 0o600))
		return txn.FinishCommits(r.ctx, r.client, r.cfg.Dir)
	}
	require.NoError(t, finish(""))
	require.NoError(t, finish(`{"version":1,"id":"a","producer":7,"epoch":4}`))
	assert.Zero(t, sent.Hits())
	require.NoError(t, finish(`{"version":1,"id":"a","producer":7,"epoch":3}`))
	assert.Equal(t, 1, sent.Hits())
	assert.Empty(t, r.notes())
	require.ErrorContains(t, finish(`{"version":2}`), "newer release")

	cluster.ControlKey(kmsg.EndTxn.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
		return nil, os.RemoveAll(r.cfg.Dir), false
	})
	require.NoError(t, finish(`{"version":1,"id":"a","producer":7,"epoch":3}`), "the directory was deleted meanwhile")
	assert.NoDirExists(t, r.cfg.Dir)
}

func TestFenceSparesWhatMayHaveBegunToCommit(t *testing.T) {
	t.Parallel()
	for want, arrange := range map[string]func(*faulty.Cluster){
		"cannot tell": func(c *faulty.Cluster) { c.Refuse(kmsg.DescribeProducers, kerr.TopicAuthorizationFailed, -1) },
		"committed in some partitions": func(c *faulty.Cluster) {
			// The embedded broker tells nothing of markers.
			var producer int64
			c.ControlKey(kmsg.AddPartitionsToTxn.Int16(), func(req kmsg.Request) (kmsg.Response, error, bool) {
				producer = req.(*kmsg.AddPartitionsToTxnRequest).ProducerID
				return nil, nil, false
			})
			c.ControlKey(kmsg.DescribeProducers.Int16(), func(req kmsg.Request) (kmsg.Response, error, bool) {
				resp := req.ResponseKind().(*kmsg.DescribeProducersResponse)
				resp.Topics = []kmsg.DescribeProducersResponseTopic{{Partitions: []kmsg.DescribeProducersResponseTopicPartition{{
					ActiveProducers: []kmsg.DescribeProducersResponseTopicPartitionActiveProducer{
						{ProducerID: producer, CurrentTxnStartOffset: -1, LastTimestamp: time.Now().Add(time.Second).UnixMilli()},
					},
				}}}}
				return resp, nil, true
			})
		},
	} {
		t.Run(want, func(t *testing.T) {
			cluster := faulty.Start(t)
			r := newRig(t, cluster.ListenAddrs(), long)
			arrange(cluster)
			require.NoError(t, r.Send(r.ctx, batch(r.a, "1")))
			require.ErrorContains(t, txn.Fence(r.ctx, r.client, r.cfg.ID), want)
			require.NoError(t, r.commit("2", 1))
			r.expect(1, "1", "2")
		})
	}
}
