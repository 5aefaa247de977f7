package sink_test

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kappa/kappa"
	"github.com/kappa/kappa/bucket"
	"github.com/kappa/kappa/internal/testing/apptest"
	"github.com/kappa/kappa/internal/testing/faulty"
	"github.com/kappa/kappa/internal/testing/kafkatest"
	"github.com/kappa/kappa/internal/testing/sinktest"
	"github.com/kappa/kappa/serde"
	"github.com/kappa/kappa/sink"
	"github.com/kappa/kappa/sink/filesink"
)

// rewind takes the target back to a position, and to its first n records.
func (m *memory) rewind(position string, n int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.positions[0], m.records = position, m.records[:n]
}

func (r *rig) removeBefore(offset int64) {
	var before kadm.Offsets
	before.AddOffset(r.topic.Name(), 0, offset, -1)
	deleted, err := r.admin.DeleteRecords(r.t.Context(), before)
	require.NoError(r.t, errors.Join(err, deleted.Error()))
}

// expireOffsets does what Kafka does to a group that has been stopped for a week.
func (r *rig) expireOffsets() {
	apptest.Await(r.t, "the group is deleted", func() bool {
		deleted, err := r.admin.DeleteGroup(r.t.Context(), r.group())
		return err == nil && deleted.Err == nil
	})
}

// outcome runs a sink, and returns a function that waits for it to stop by itself.
func (r *rig) outcome(target sink.Target[string, int64]) func() error {
	s, err := sink.New(r.topic, target, r.config, r.options)
	require.NoError(r.t, err)
	ctx, cancel := context.WithTimeout(r.t.Context(), time.Minute)
	done := make(chan error, 1)
	go func() { done <- s.Run(ctx) }()
	return func() error {
		defer cancel()
		return <-done
	}
}

func TestATargetThatGoesBackInTimeCatchesUpOnAQuietTopic(t *testing.T) {
	r := newRig(t, 1)
	r.produce(0, 1)
	r.start()
	r.await(1)
	earlier, err := r.target.Position(t.Context(), "", 0)
	require.NoError(t, err)
	r.produce(0, 2, 3)
	r.awaitOffset(3)

	r.target.rewind(earlier, 1)
	r.await(1, 2, 3)
	r.target.rewind("", 0)
	r.await(1, 2, 3)
}

func TestAnEmptiedTargetThatTheTopicCannotRefillStopsTheSink(t *testing.T) {
	r := newRig(t, 1)
	r.produce(0, 1, 2, 3)
	running := r.outcome(r.target)
	r.awaitOffset(3)
	r.removeBefore(2)
	r.target.rewind("", 0)
	require.ErrorIs(t, running(), kappa.ErrInputLost)
	require.ErrorIs(t, r.failure(), kappa.ErrInputLost, "at the next start too")

	r.topic = r.topic.WithSkipLostInput()
	r.start()
	r.await(3)
}

func TestFilesWhoseCommitsAreGoneAreNotWrittenAgain(t *testing.T) {
	r := newRig(t, 1)
	lake := bucket.Dir(t.TempDir())
	open := func() sink.Target[string, int64] {
		target, err := filesink.New(lake, filesink.JSONLines(func(r record) (int64, bool) { return r.Value, true }), filesink.Config{})
		require.NoError(t, err)
		return target
	}
	start := func() (stop func()) {
		s, err := sink.New(r.topic, open(), r.config, r.options)
		require.NoError(t, err)
		return r.background(s)
	}
	r.produce(0, 1, 2)
	stop := start()
	r.awaitOffset(2)
	stop()
	commits, err := lake.List(t.Context(), r.config.ID+"/copy/_commits/0")
	require.NoError(t, err)
	for _, c := range commits {
		require.NoError(t, lake.Delete(t.Context(), c.Name))
	}
	require.ErrorContains(t, r.outcome(open())(), "delete the consumer group "+r.group())

	r.expireOffsets()
	start()
	r.awaitOffset(2)
}

func TestADeliveryOutlastsItsGroupsOffsets(t *testing.T) {
	r := newRig(t, 1)
	r.produce(0, 10, 11, 12, 13, 14, 15)
	_, _, err := r.deliver(12)
	sinktest.Refused(t, err, 2)
	r.expireOffsets()
	values, _, err := r.deliver(13)
	sinktest.Refused(t, err, 3)
	assert.Equal(t, []int64{12, 13}, values)

	r.expireOffsets()
	r.removeBefore(5)
	values, _, err = r.deliver(15)
	require.ErrorIs(t, err, kappa.ErrInputLost)
	assert.Empty(t, values)
}

func TestADeliveryRefusesCopiesThatWouldExpire(t *testing.T) {
	r := newRig(t, 1)
	kafkatest.CreateTopic(t, r.config.Brokers, r.group()+"-positions", 1, map[string]string{"cleanup.policy": "delete"})
	_, _, err := r.deliver(1)
	require.ErrorContains(t, err, "cleanup.policy=compact")
}

func TestATopicThatVanishesStopsARunningSink(t *testing.T) {
	for _, remade := range []bool{false, true} {
		t.Run(strconv.FormatBool(remade), func(t *testing.T) {
			r := newRig(t, 1)
			r.produce(0, 1)
			running := r.outcome(r.target)
			r.await(1)
			_, err := r.admin.DeleteTopic(t.Context(), r.topic.Name())
			require.NoError(t, err)
			want := kappa.ErrMissingTopic
			if remade {
				kafkatest.CreateTopic(t, r.config.Brokers, r.topic.Name(), 1, nil)
				r.produce(0, 2, 3, 4)
				want = kappa.ErrTopicRemade
			}
			require.ErrorIs(t, running(), want)
		})
	}
}

func TestAnOldResultHasItsEventTime(t *testing.T) {
	r := newRig(t, 1)
	headers := []kgo.RecordHeader{{Key: "h", Value: []byte("v")}, {Key: "kappa-event-time", Value: []byte("86400000")}}
	kafkatest.Produce(t, r.config.Brokers,
		&kgo.Record{Topic: r.topic.Name(), Key: []byte("k"), Value: []byte("7"), Headers: headers},
		&kgo.Record{Topic: r.topic.Name(), Key: []byte("k"), Headers: headers})
	stop := r.start()
	r.await(7, 0)
	stop()

	delivered := make(chan record, 2)
	r.options.Name = "delivery"
	s, err := sink.NewDelivery(r.topic, func(_ context.Context, _ string, got record) error { delivered <- got; return nil }, r.config, r.options)
	require.NoError(t, err)
	r.background(s)
	for _, got := range append(r.target.records, <-delivered, <-delivered) {
		assert.Equal(t, time.UnixMilli(86400000).UTC(), got.Time)
		assert.Equal(t, []serde.Header{{Key: "h", Value: []byte("v")}}, got.Headers)
	}
}

func TestASinkThatMayHaveMissedATombstoneStops(t *testing.T) {
	r, cluster := newRig(t, 1), faulty.Start(t) // whose logs are cleaned on request
	r.config.Brokers, r.config.SessionTimeout = cluster.ListenAddrs(), 0
	r.admin = kafkatest.Admin(t, r.config.Brokers)
	kafkatest.CreateTopic(t, r.config.Brokers, r.topic.Name(), 1, map[string]string{"cleanup.policy": "compact", "delete.retention.ms": "1"})
	stoppedForADay := func(next int) {
		position := fmt.Sprintf(`{"version":1,"topic":%q,"next":%d,"checked":%d}`, r.topic.Name(), next, time.Now().Add(-24*time.Hour).UnixMilli())
		r.target.rewind(position, 0)
	}
	client := kafkatest.NewClient(t, r.config.Brokers, kgo.TransactionalID(r.config.ID), kgo.DefaultProduceTopic(r.topic.Name()))
	defer client.Close()
	for i := range 3 {
		require.NoError(t, client.BeginTransaction())
		require.NoError(t, client.ProduceSync(t.Context(), kgo.KeyStringRecord(strconv.Itoa(i), strconv.Itoa(i))).FirstErr())
		require.NoError(t, client.EndTransaction(t.Context(), i != 1))
	}
	// Markers and aborted records are no sign of compaction.
	stoppedForADay(1)
	stop := r.start()
	r.await(2)
	r.awaitOffset(6)
	stop()
	assert.Contains(t, r.target.positions[0], `"checked":`)

	kafkatest.Produce(t, r.config.Brokers, &kgo.Record{Topic: r.topic.Name(), Key: []byte("2")})
	r.produce(0, 7)
	apptest.Await(t, "the tombstone is gone", func() bool {
		cluster.Compact()
		return len(kafkatest.ReadCommitted(t, r.config.Brokers, r.topic.Name())) == 2
	})
	stoppedForADay(6)
	require.ErrorIs(t, r.failure(), kappa.ErrInputLost)
	r.topic = r.topic.WithSkipLostInput()
	r.start()
	r.await(7)
}
