//go:build unix

package sinks

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"github.com/kappa/kappa/internal/testing/apptest"
	"github.com/kappa/kappa/internal/testing/kafkatest"
	"github.com/kappa/kappa/internal/testing/proctest"
	"github.com/kappa/kappa/internal/testing/sinktest"
)

// trial feeds flights to one target, a share for each fault and a last one.
type trial struct {
	t *testing.T
	spec
	view
	flights []flight
	shares  int
	client  *kgo.Client
	feeder  errgroup.Group
	random  *rand.Rand
}

type children = proctest.Trial[spec]

func eachTarget(t *testing.T, inflict func(children, *testing.T)) {
	t.Parallel()
	for name, kind := range kinds {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := &trial{t: t, spec: spec{Kind: name, ID: kafkatest.Name(t, "flights"), Dir: t.TempDir()}, random: rand.New(rand.NewPCG(1, 2))}
			r.view, r.Brokers = kind.prepare(t, r.spec), kafkatest.Brokers(t)
			r.flights = sinktest.Flights(t, 1000*(*proctest.Faults+1))
			kafkatest.CreateTopic(t, r.Brokers, r.ID, 4, nil)
			r.client = kafkatest.NewClient(t, r.Brokers, kgo.TransactionalID(r.ID), kgo.DefaultProduceTopic(r.ID), kgo.ProducerLinger(0))
			defer r.client.Close()
			inflict(children{Spec: r.spec, AwaitMembers: r.awaitMembers, FeedMore: r.feedMore, AwaitAll: r.awaitNoLag, Progress: r.size}, t)
			r.requireEachOnce()
		})
	}
}

func (r *trial) fed() int { return len(r.flights) * r.shares / (*proctest.Faults + 1) }

// feedMore starts on the next share, and returns at some moment after the target has grown.
func (r *trial) feedMore() {
	require.NoError(r.t, r.feeder.Wait())
	from, before := r.fed(), r.size()
	r.shares++
	share := r.flights[from:r.fed()]
	r.feeder.Go(func() error { return feed(r.t, r.client, share) })
	apptest.Await(r.t, "the target has grown", func() bool { return r.size() > before })
	time.Sleep(time.Duration(r.random.Int64N(int64(60 * time.Millisecond)))) // it places the fault, and waits for nothing
}

func (r *trial) group() string { return r.ID + "-" + sinkName + "-sink" }

func (r *trial) awaitMembers(n int) {
	kafkatest.AwaitMembers(r.t, kadm.NewClient(r.client), r.group(), n)
}

// awaitNoLag returns once the sink says that it has written all that was fed.
func (r *trial) awaitNoLag() {
	require.NoError(r.t, r.feeder.Wait())
	admin := kadm.NewClient(r.client)
	apptest.Await(r.t, "the group has no lag", func() bool {
		ends, err := admin.ListEndOffsets(r.t.Context(), r.ID)
		require.NoError(r.t, cmp.Or(err, ends.Error()))
		offsets, err := admin.FetchOffsets(r.t.Context(), r.group())
		done := err == nil
		ends.Each(func(end kadm.ListedOffset) { done = done && offsets[r.ID][end.Partition].At == end.Offset })
		return done
	})
}

func (r *trial) requireEachOnce() {
	rows := r.rows()
	require.Equal(r.t, len(r.flights), len(rows)) //nolint:testifylint // Len would print them all
	slices.SortFunc(rows, func(a, b flight) int { return cmp.Compare(a.Number, b.Number) })
	for i, row := range rows {
		row.Scheduled = row.Scheduled.UTC()
		require.Equal(r.t, r.flights[i], row)
	}
	r.t.Logf("%d flights are there once each after %d faults", len(rows), *proctest.Faults)
}

func TestKills(t *testing.T) { eachTarget(t, children.Kills) }

func TestFreezes(t *testing.T) { eachTarget(t, children.Freezes) }
