package integration

import (
	"bytes"
	"context"
	"encoding/binary"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kappa/kappa"
	"github.com/kappa/kappa/internal/runtime/control"
	"github.com/kappa/kappa/internal/testing/faulty"
	"github.com/kappa/kappa/internal/testing/kafkatest"
	"github.com/kappa/kappa/kstream"
	"github.com/kappa/kappa/serde"
	"github.com/kappa/kappa/topology"
	"github.com/kappa/kappa/window"
)

// renamed is a serde under another name.
type renamed struct{ serde.Serde[string] }

func (renamed) Name() string { return "latin-1" }

func TestTopologyThatWouldMisreadStateIsRefusedAndLeavesNoTrace(t *testing.T) {
	t.Parallel()
	r := newRig(t, 2)
	job := func(keys serde.Serde[string], size time.Duration) *topology.Topology {
		t := topology.New()
		grouped := kstream.GroupByKey(kstream.From(t, topology.NewTopic(r.in, keys, serde.String())))
		if size == 0 {
			grouped.Count(storeName)
		} else {
			grouped.Window(window.Tumbling(size)).Count(storeName)
		}
		return t
	}
	r.feed(10, 2)
	r.runTo(job(serde.String(), time.Minute), r.config())
	for want, changed := range map[string]*topology.Topology{
		`store "counts" was "tumbling 1m0s", and would now be "tumbling 1h0m0s"`:           job(serde.String(), time.Hour),
		`store "counts" was "tumbling 1m0s", and would now be "key-value"`:                 job(serde.String(), 0),
		`the serdes of store "counts" were string, int64, and would now be latin-1, int64`: job(renamed{serde.String()}, time.Minute),
	} {
		err := r.start(changed, r.config()).wait()
		require.ErrorIs(t, err, kappa.ErrIncompatible)
		for _, part := range []string{want, "Config.Version", "kappa reset " + r.id} {
			require.ErrorContains(t, err, part)
		}
	}
	r.runTo(job(serde.String(), time.Minute), r.config())
}

func TestCompatibleEditRollsOutInstanceByInstance(t *testing.T) {
	t.Parallel()
	r := newRig(t, 2)
	// It gains a step before the repartition, and a store beside the one that it has.
	edited := func() *topology.Topology {
		t := topology.New()
		in := kstream.From(t, textTopic(r.in)).Filter(func(_, v string) bool { return v != "" })
		grouped := kstream.GroupBy(in, regroupName, serde.String(), func(_, v string) string { return v })
		grouped.Count("since-the-edit")
		t.Accept(storeName, "no value is empty")
		grouped.Count(storeName).To(countsTopic(r.id))
		return t
	}
	configs := []kappa.Config{r.config(), r.config()}
	instances := []*instance{r.start(regroupJob(r.id), configs[0]), r.start(regroupJob(r.id), configs[1])}
	r.awaitShares(2, instances...)
	for i := range instances {
		r.feed(100, 10)
		instances[i].stop()
		instances[i] = r.start(edited(), configs[i])
		r.feed(100, 10)
		r.awaitCounts()
	}
	r.await("the new store has been filled", func() bool {
		return instances[0].Status().Backfill == nil && instances[1].Status().Backfill == nil
	})
	r.awaitShares(2, instances...)
	r.feed(100, 10)
	r.awaitCounts()
	r.awaitAddedCounts()
}

func TestAStoreThatIsAddedBeforeTheFirstRecordGetsWhatOldInstancesReadLater(t *testing.T) {
	t.Parallel()
	r := newRig(t, 2)
	old := r.start(regroupJob(r.id), r.config())
	r.awaitShares(4, old)
	r.start(r.withAddedCount(), r.config())
	kafkatest.AwaitMembers(t, r.admin, r.id, 2)

	// The old instance leads, and so has every task.
	r.feed(100, 10)
	r.awaitCounts()
	old.stop()
	r.feed(100, 10)
	r.awaitCounts()
	r.awaitAddedCounts()
}

func TestAnOldInstanceThatADeploymentCouldNotSeeReadsNothing(t *testing.T) {
	t.Parallel()
	for name, hasRun := range map[string]bool{"at its first start": false, "at a later one": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cluster := faulty.Start(t)
			r := newRigOn(t, cluster.ListenAddrs(), 2)
			if r.feed(100, 10); hasRun {
				r.runTo(regroupJob(r.id), r.config())
				r.feed(100, 10)
			}
			before := r.committed(r.in)
			joins := cluster.Refuse(kmsg.JoinGroup, kerr.CoordinatorLoadInProgress, -1)
			old := r.start(regroupJob(r.id), r.config())
			require.NoError(t, joins.Wait(t.Context(), 1))
			cfg := r.config()
			edited := r.start(r.withAddedCount(), cfg)
			r.await("the edit has been deployed", func() bool {
				return slices.ContainsFunc(r.read(r.id+"-control"), func(row *kgo.Record) bool {
					return string(row.Key) == control.ManifestKey && bytes.Contains(row.Value, []byte("since-the-edit"))
				})
			})
			edited.stop()

			joins.Remove()
			require.ErrorIs(t, old.wait(), kappa.ErrIncompatible)
			require.Equal(t, before, r.committed(r.in))
			r.start(r.withAddedCount(), cfg)
			r.awaitAddedCounts()
		})
	}
}

// The deployment has looked at the group, and is held up while it makes its topics.
func TestAnOldInstanceThatJoinsDuringADeploymentReadsNothing(t *testing.T) {
	t.Parallel()
	cluster := faulty.Start(t)
	r := newRigOn(t, cluster.ListenAddrs(), 2)
	r.feed(100, 10)
	joins := cluster.Refuse(kmsg.JoinGroup, kerr.CoordinatorLoadInProgress, -1)
	old := r.start(regroupJob(r.id), r.config())
	old.mayEnd = true
	require.NoError(t, joins.Wait(t.Context(), 1))
	creations := cluster.Refuse(kmsg.CreateTopics, kerr.NotController, -1)
	r.start(r.withAddedCount(), r.config())
	require.NoError(t, creations.Wait(t.Context(), 1))

	joins.Remove()
	r.await("the old instance has queued for the lock, or has read", func() bool {
		claims := slices.DeleteFunc(r.read(r.id+"-control"), func(row *kgo.Record) bool { return !bytes.HasPrefix(row.Key, []byte("lock/")) })
		return len(claims) > 1 || sum(r.committed(r.in)) > 0
	})
	require.Zero(t, sum(r.committed(r.in)))
	creations.Remove()
	require.ErrorIs(t, old.wait(), kappa.ErrIncompatible)
	r.awaitAddedCounts()
}

// withAddedCount is regroupJob with a second store.
func (r *rig) withAddedCount() *topology.Topology {
	t := topology.New()
	grouped := kstream.GroupBy(kstream.From(t, textTopic(r.in)), regroupName, serde.String(), func(_, v string) string { return v })
	grouped.Count("since-the-edit")
	grouped.Count(storeName).To(countsTopic(r.id))
	return t
}

// awaitAddedCounts waits until the store that an edit has added has counted every record.
func (r *rig) awaitAddedCounts() {
	r.t.Helper()
	filled := map[string]int64{}
	r.await("the new store has every record", func() bool {
		for _, row := range r.read(r.id + "-since-the-edit-changelog") {
			filled[string(row.Key)] = int64(binary.BigEndian.Uint64(row.Value))
		}
		return maps.Equal(filled, r.want)
	})
}

func TestRepartitionIsGivenUpOnlyOnceItIsDrained(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1)
	arrived := make(chan struct{}, 1)
	through := func(stuck bool) *topology.Topology {
		t := topology.New()
		moved := kstream.From(t, textTopic(r.in)).Repartition(regroupName, 0)
		kstream.TryMapValues(moved, func(ctx context.Context, _, v string) (string, error) {
			if !stuck {
				return v, nil
			}
			arrived <- struct{}{}
			<-ctx.Done()
			return "", ctx.Err()
		}).To(textTopic(r.out))
		return t
	}
	refused := func() {
		err := r.start(copyJob(r.id), r.config()).wait()
		require.ErrorIs(t, err, kappa.ErrIncompatible)
		require.ErrorContains(t, err, `no longer has repartition "regrouped"`)
	}
	r.feed(1, 1)
	old := r.start(through(true), r.config())
	r.await("a record is on its way", func() bool { return len(arrived) > 0 })
	refused()
	old.stop()
	refused()

	r.runTo(through(false), r.config())
	r.feed(1, 1)
	r.runTo(copyJob(r.id), r.config())
	assert.Len(t, r.values(r.out, 2), 2)
}

func TestApplicationsWhoseNamesRunTogetherDoNotShareATopic(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1)
	job := func(store string) *topology.Topology {
		t := topology.New()
		kstream.GroupByKey(kstream.From(t, textTopic(r.in))).Count(store)
		return t
	}
	r.runTo(job("v2-n"), r.config())
	cfg := r.config()
	cfg.ID += "-v2"
	require.ErrorContains(t, r.start(job("n"), cfg).wait(), "belongs to application \""+r.id+"\"")
}

func TestVersionRunsBesideTheOriginalWithOutputsOfItsOwn(t *testing.T) {
	t.Parallel()
	r := newRig(t, 2)
	routed := r.id + "-routed"
	kafkatest.CreateTopic(t, r.brokers, routed, 3, compacted)
	job := func() *topology.Topology {
		t := topology.New()
		in := kstream.From(t, textTopic(r.in))
		kstream.GroupBy(in, regroupName, serde.String(), func(_, v string) string { return v }).Count(storeName).To(countsTopic(r.id))
		in.Route(textTopic(routed), func(_, _ string) string { return routed })
		return t
	}
	r.start(job(), r.config())
	r.feed(200, 10)
	r.awaitCounts()

	cfg := r.config()
	cfg.Version, cfg.RateLimit = "v2", 400
	began := time.Now()
	r.runTo(job(), cfg)
	// The limit can only make it slower.
	assert.Greater(t, time.Since(began), 450*time.Millisecond)
	assert.Equal(t, r.want, r.counts())
	assert.Len(t, r.values(routed, 200), 200)

	assert.Len(t, r.values(routed+"-v2", 200), 200)
	assert.Len(t, r.ends(routed+"-v2"), 3)
	assert.Equal(t, "compact", r.configs(routed + "-v2")["cleanup.policy"])
	r.out += "-v2"
	r.awaitCounts()
}

func TestVersionOfATopologyThatReadsItsOwnOutputIsRefused(t *testing.T) {
	t.Parallel()
	job := copyJob("a")
	kstream.From(job, textTopic(outputOf("a"))).To(textTopic("further"))
	_, err := kappa.New(job, kappa.Config{ID: "a", Version: "v2", Brokers: []string{"localhost:1"}, StateDir: t.TempDir()})
	require.ErrorContains(t, err, "both writes and reads topic a-out")
}
