package integration

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
)

func TestScalingOutAndBackKeepsCountsExact(t *testing.T) {
	t.Parallel()
	const tasks = 12
	r := newRig(t, tasks/2)
	// Input keeps coming during each rebalance, so that handovers have work to commit.
	settle := func(instances ...*instance) {
		r.await("the tasks are shared evenly", func() bool {
			r.feed(300, 100)
			for _, in := range instances {
				if running(in.Status()) != tasks/len(instances) {
					return false
				}
			}
			return true
		})
		r.feed(300, 100)
		r.awaitCounts()
	}
	a := r.start(regroupJob(r.id), r.config())
	settle(a)
	b, c := r.start(regroupJob(r.id), r.config()), r.start(regroupJob(r.id), r.config())
	settle(a, b, c)
	a.stop()
	settle(b, c)
	b.stop()
	settle(c)
	c.stop()

	require.Equal(t, r.want, r.counts())
	var read int64
	for _, in := range []*instance{a, b, c} {
		assert.Positive(t, in.Status().Counts.Read)
		assert.Empty(t, in.Status().Tasks)
		read += in.Status().Counts.Read
	}
	assert.LessOrEqual(t, read, sum(r.want))
}

func TestStateLargerThanTheMemoryBudget(t *testing.T) {
	t.Parallel()
	const memory, keySize = 1 << 20, 2 << 10
	r := newRig(t, 2)
	// Each call touches two budgets' worth of keys.
	feed := func() {
		records := make([]*kgo.Record, 2*memory/keySize)
		for i := range records {
			key := fmt.Sprintf("%0*d", keySize, i)
			records[i] = &kgo.Record{Topic: r.in, Partition: int32(i) % r.partitions, Key: []byte(key), Value: []byte{}}
			r.want[key]++
		}
		r.produce(records...)
	}
	cfg := r.config()
	cfg.Workers, cfg.Memory = 1, memory
	feed()
	feed()
	r.runTo(countJob(r.id), cfg)
	r.awaitCounts()

	feed()
	cfg.StateDir = t.TempDir()
	r.runTo(countJob(r.id), cfg)
	r.awaitCounts()
}

func TestMoreWorkersThanTasks(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1)
	r.feed(100, 10)
	cfg := r.config()
	cfg.Workers = 4
	in := r.runTo(regroupJob(r.id), cfg)
	r.awaitCounts()
	assert.EqualValues(t, 100, in.Status().Counts.Read)
	assert.Empty(t, in.Status().Tasks)
}
