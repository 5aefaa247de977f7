package integration

import (
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kappa/kappa/internal/testing/kafkatest"
)

const (
	patience     = time.Minute
	pollInterval = 25 * time.Millisecond
)

// forever keeps a topic's records, however old their timestamps.
var forever = map[string]string{"retention.ms": "-1"}

// watched is an instance, in this process or in a child.
type watched interface {
	requireHealthy()
	// committed is the number of records that it has read and written for good.
	committed() int64
}

// rig is one application's place on a cluster: an ID, an input and an output.
type rig struct {
	t           *testing.T
	brokers     []string
	id, in, out string
	partitions  int32
	// want is how many records with each key have been fed.
	want map[string]int64
	// instances are checked during every wait, so that one that has failed ends the
	// test at once.
	instances []watched
	admin     *kadm.Client
	// transactions is nil until it is needed.
	transactions *kafkatest.Transactions
}

func newRig(t *testing.T, partitions int32) *rig {
	t.Helper()
	return newRigOn(t, kafkatest.Brokers(t), partitions)
}

func newRigOn(t *testing.T, brokers []string, partitions int32) *rig {
	t.Helper()
	id := kafkatest.Name(t, t.Name())
	r := &rig{
		t: t, brokers: brokers, id: id, in: inputOf(id), out: outputOf(id), partitions: partitions,
		want: map[string]int64{}, admin: kafkatest.Admin(t, brokers),
	}
	kafkatest.CreateTopic(t, brokers, r.in, partitions, forever)
	kafkatest.CreateTopic(t, brokers, r.out, partitions, forever)
	return r
}

func (r *rig) changelog() string   { return r.id + "-" + storeName + "-changelog" }
func (r *rig) forward() string     { return r.id + "-" + r.in + "-forward" }
func (r *rig) repartition() string { return r.id + "-" + regroupName + "-repartition" }

// await polls on the test's goroutine, so done may use require.
func (r *rig) await(what string, done func() bool) {
	r.t.Helper()
	require.True(r.t, r.poll(done), "timed out waiting until %s", what)
}

// poll gives up once nothing has been committed for too long. The whole wait is not held
// to that time: a commit takes milliseconds on one machine, and a second on another.
func (r *rig) poll(done func() bool) bool {
	r.t.Helper()
	began := time.Now()
	moved, last := began, int64(0)
	for ; !done(); time.Sleep(pollInterval) {
		var committed int64
		for _, in := range r.instances {
			in.requireHealthy()
			committed += in.committed()
		}
		if committed != last {
			moved, last = time.Now(), committed
		}
		// Some tests feed input for as long as they wait.
		if time.Since(moved) > patience || time.Since(began) > 5*patience {
			return false
		}
	}
	return true
}

// feed writes n records that take turns among the given number of keys. Each key
// has one partition, and each value is its record's key.
func (r *rig) feed(n, keys int) {
	r.t.Helper()
	r.feedKeys(n, func(i int) int { return i % keys })
}

func (r *rig) feedKeys(n int, keyOf func(i int) int) {
	r.t.Helper()
	records := make([]*kgo.Record, n)
	for i := range records {
		key := fmt.Appendf(nil, "key-%d", keyOf(i))
		records[i] = &kgo.Record{Topic: r.in, Partition: int32(keyOf(i)) % r.partitions, Key: key, Value: key}
		r.want[string(key)]++
	}
	r.produce(records...)
}

func (r *rig) produce(records ...*kgo.Record) {
	r.t.Helper()
	kafkatest.Produce(r.t, r.brokers, records...)
}

func (r *rig) read(topic string) []*kgo.Record {
	r.t.Helper()
	return kafkatest.ReadCommitted(r.t, r.brokers, topic)
}

// values returns the values in a topic, once it has at least n.
func (r *rig) values(topic string, n int) []string {
	r.t.Helper()
	var values []string
	r.await(fmt.Sprintf("%s has %d records", topic, n), func() bool {
		values = nil
		for _, rec := range r.read(topic) {
			values = append(values, string(rec.Value))
		}
		return len(values) >= n
	})
	return values
}

// counts returns the output's last count for each key.
func (r *rig) counts() map[string]int64 {
	r.t.Helper()
	counts := map[string]int64{}
	for _, rec := range r.read(r.out) {
		counts[string(rec.Key)] = int64(binary.BigEndian.Uint64(rec.Value))
	}
	return counts
}

// awaitCounts requires that the output comes to count exactly what has been fed.
func (r *rig) awaitCounts() {
	r.t.Helper()
	r.awaitCountsOf(r.want)
}

func (r *rig) awaitCountsOf(want map[string]int64) {
	r.t.Helper()
	var got map[string]int64
	r.await(fmt.Sprintf("the counts add up to %d", sum(want)), func() bool {
		got = r.counts()
		return sum(got) >= sum(want)
	})
	if !maps.Equal(want, got) {
		require.Equal(r.t, want, got)
	}
}

// committed returns the group's offset in each partition of a topic that has one.
func (r *rig) committed(topic string) map[int32]int64 {
	r.t.Helper()
	offsets := map[int32]int64{}
	r.await("the group's offsets can be read", func() bool {
		fetched, err := r.admin.FetchOffsets(r.t.Context(), r.id)
		for p, o := range fetched[topic] {
			offsets[p] = o.At
		}
		// The embedded broker refuses a group that does not exist, where Kafka lists nothing.
		return err == nil && fetched.Error() == nil || errors.Is(err, kerr.GroupIDNotFound)
	})
	return offsets
}

// ends returns the high watermark of each of a topic's partitions.
func (r *rig) ends(topic string) map[int32]int64 {
	r.t.Helper()
	ends := map[int32]int64{}
	r.await("the ends of "+topic+" can be read", func() bool {
		listed, err := r.admin.ListEndOffsets(r.t.Context(), topic)
		for p, o := range listed[topic] {
			ends[p] = o.Offset
		}
		return err == nil && listed.Error() == nil
	})
	return ends
}

// awaitConsumed waits until the group has committed all that the input has now, also where that is forwarded.
func (r *rig) awaitConsumed() {
	r.t.Helper()
	r.awaitConsumedOf(r.in)
	if len(r.committed(r.forward())) > 0 {
		r.awaitConsumedOf(r.forward())
	}
}

func (r *rig) awaitConsumedOf(topic string) {
	r.t.Helper()
	ends := r.ends(topic)
	r.await(topic+" is consumed", func() bool {
		committed := r.committed(topic)
		for p, end := range ends {
			if committed[p] < end {
				return false
			}
		}
		return true
	})
}

func sum[K comparable](m map[K]int64) (total int64) {
	for _, n := range m {
		total += n
	}
	return total
}
