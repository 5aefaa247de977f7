package integration

import (
	"flag"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kappa/kappa/internal/testing/kafkatest"
	"github.com/kappa/kappa/kstream"
	"github.com/kappa/kappa/topology"
)

var outdatedFor = flag.Duration("outdated", 0, "the least time for which a producer keeps the old number of partitions after a topic has grown")

func (r *rig) grow(topic string, to int32) {
	r.t.Helper()
	grown, err := r.admin.UpdatePartitions(r.t.Context(), int(to), topic)
	require.NoError(r.t, err)
	require.NoError(r.t, grown.Error())
	r.await(topic+" has grown", func() bool { return len(r.ends(topic)) == int(to) })
}

// pauses returns a function to call often, which gives the longest time so far in which no instance has committed.
func pauses(instances ...*instance) func() time.Duration {
	var longest time.Duration
	moved, last := time.Now(), int64(0)
	return func() time.Duration {
		longest = max(longest, time.Since(moved))
		var read int64
		for _, in := range instances {
			in.requireHealthy()
			read += in.committed()
		}
		if read != last {
			moved, last = time.Now(), read
		}
		return longest
	}
}

func TestInputGrowsUnderLoad(t *testing.T) {
	t.Parallel()
	for _, size := range [][2]int32{{4, 8}, {4, 6}, {1, 7}} {
		t.Run(fmt.Sprint(size[0], " to ", size[1]), func(t *testing.T) {
			t.Parallel()
			k := newRig(t, 1).keyed(size[0])
			clients := append(k.clients(), k.outdated(size[0]))
			k.step(clients)
			a, b := k.serve(), k.serve()
			k.requireAnswers(a)

			pause := pauses(a, b)
			feedUntil := func(done func() bool) {
				k.await("the input has been fed", func() bool {
					k.step(clients)
					pause()
					return done()
				})
			}
			// Topics that are joined grow at different times.
			for _, names := range [][]string{{"left", "parents"}, {"right", "rows", "versions"}} {
				for _, name := range names {
					k.grow(k.topic(name), size[1])
				}
				feedUntil(func() bool { return k.committed(k.topic(names[0]))[size[1]-1] > 0 })
			}
			grown := time.Now()
			feedUntil(func() bool { return time.Since(grown) > *outdatedFor })
			t.Logf("%d steps of input; the longest pause was %v", k.steps, pause().Round(time.Millisecond))

			k.requireAnswers(b)
			a.stop()
			b.stop()
			k.requireExact(k.config())

			replay := *k
			replay.rig = newRigOn(t, k.brokers, 1)
			replay.requireExact(replay.config())
		})
	}
}

func TestInputGrowsWhileTheApplicationIsStopped(t *testing.T) {
	t.Parallel()
	k := newRig(t, 1).keyed(2)
	cfg, clients := k.config(), []client{k.outdated(2)}
	for _, partitions := range []int32{3, 5} {
		for range 15 {
			k.step(clients)
		}
		k.runTo(k.job(), cfg)
		for _, name := range keyedTopics {
			k.grow(k.topic(name), partitions)
		}
		clients = append(clients, k.outdated(partitions))
	}
	for range 15 {
		k.step(clients)
	}
	k.requireExact(cfg)
}

func TestAPatternPicksUpNewTopics(t *testing.T) {
	t.Parallel()
	r := newRig(t, 2)
	job := topology.New()
	kstream.GroupByKey(kstream.FromPattern(job, textTopic("regions"), r.in+"(-.*)?")).Count(storeName).To(countsTopic(r.id))
	add := func(topic string, partitions int32) {
		kafkatest.CreateTopic(t, r.brokers, topic, partitions, forever)
		for i := range int32(30) {
			key := fmt.Sprint("key-", i%10)
			r.produce(&kgo.Record{Topic: topic, Partition: i % partitions, Key: []byte(key), Value: []byte(key)})
			r.want[key]++
		}
	}
	kafkatest.CreateTopic(t, r.brokers, r.in+"side", 1, forever)
	r.produce(&kgo.Record{Topic: r.in + "side", Key: []byte("key-0"), Value: []byte("matches only in part")})
	r.feed(40, 10)
	cfg := r.config()
	in := r.start(job, cfg)
	r.awaitCounts()

	add(r.in+"-east", 3)
	r.awaitCounts()

	deleted, err := r.admin.DeleteTopic(t.Context(), r.in+"-east")
	require.NoError(t, err)
	require.NoError(t, deleted.Err)
	r.feed(40, 10)
	r.awaitCounts()
	in.stop()

	add(r.in+"-west", 1)
	r.runTo(job, cfg)
	assert.Equal(t, r.want, r.counts())
}
