//go:build unix

package sourcetest

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kappa/kappa"
	"github.com/kappa/kappa/internal/testing/apptest"
	"github.com/kappa/kappa/internal/testing/kafkatest"
	"github.com/kappa/kappa/internal/testing/proctest"
	"github.com/kappa/kappa/serde"
	"github.com/kappa/kappa/source"
	"github.com/kappa/kappa/topology"
)

// Partitions is how many the topic has that is written.
const Partitions = 4

// Spec describes a trial. ID names the topic that is written, and Dir is empty at first.
type Spec struct {
	Kind, ID, Dir string
	Brokers       []string
}

// Item is a record. Its value is its JSON.
type Item struct {
	Key string `json:"key" parquet:"key"`
	N   int    `json:"n" parquet:"n"`
}

// Value returns its JSON.
func (i Item) Value() []byte { return fmt.Appendf(nil, `{"key":%q,"n":%d}`, i.Key, i.N) }

// Kind is an origin.
type Kind struct {
	// Prepare makes it, and returns the function that adds the next share of records. The first is a backlog, which is there before any source starts.
	Prepare func(*testing.T, Spec) (feed func(share int, items []Item))
	// Open is called in a child.
	Open func(Spec) (source.Origin[string, []byte], error)
}

// Main is the TestMain of a package that calls [Run].
func Main(m *testing.M, kinds map[string]Kind) {
	proctest.Main(m, func(ctx context.Context, s Spec) error {
		origin, err := kinds[s.Kind].Open(s)
		if err != nil {
			return err
		}
		cfg := kappa.Config{ID: s.ID, Brokers: s.Brokers, SessionTimeout: time.Second, TransactionTimeout: 2 * time.Second, Logger: proctest.Logger()}
		copier, err := source.New(origin, topology.NewTopic(s.ID, serde.String(), serde.Bytes()), cfg,
			source.Options{Name: "copy", BatchBytes: 2 << 10, BatchWait: 10 * time.Millisecond, Discover: 200 * time.Millisecond})
		if err != nil {
			return err
		}
		return copier.Run(ctx)
	})
}

const perShare = 600

type children = proctest.Trial[Spec]

type trial struct {
	t *testing.T
	Spec
	feed        func(int, []Item)
	admin       *kadm.Client
	shares, fed int
	random      *rand.Rand
}

// Run kills sources of each kind, and freezes them.
func Run(t *testing.T, kinds map[string]Kind) {
	for name, kind := range kinds {
		for fault, inflict := range map[string]func(children, *testing.T){"Kills": children.Kills, "Freezes": children.Freezes} {
			t.Run(name+fault, func(t *testing.T) {
				t.Parallel()
				r := &trial{t: t, Spec: Spec{name, kafkatest.Name(t, "copy"), t.TempDir(), kafkatest.Brokers(t)}, random: rand.New(rand.NewPCG(1, 2))}
				r.feed, r.admin = kind.Prepare(t, r.Spec), kafkatest.Admin(t, r.Brokers)
				kafkatest.CreateTopic(t, r.Brokers, r.ID, Partitions, nil)
				r.add(perShare * *proctest.Faults / 4)
				inflict(children{
					Spec: r.Spec, AwaitMembers: r.awaitMembers, FeedMore: r.feedMore, AwaitAll: r.awaitAll, Progress: func() int { return len(r.copied()) },
					Backlog: true,
				}, t)
				r.requireEachOnce()
			})
		}
	}
}

// written counts what has been sent to the topic, committed or not.
func (r *trial) written() (n int64) {
	ends, err := r.admin.ListEndOffsets(r.t.Context(), r.ID)
	require.NoError(r.t, err)
	ends.Each(func(end kadm.ListedOffset) { n += end.Offset })
	return n
}

func (r *trial) add(n int) {
	items := make([]Item, n)
	for i := range items {
		items[i] = Item{fmt.Sprint("key-", i%17), r.fed + i}
	}
	r.feed(r.shares, items)
	r.shares, r.fed = r.shares+1, r.fed+n
}

// feedMore adds a share, and returns at some moment after the topic has grown.
func (r *trial) feedMore() {
	before := r.written()
	r.add(perShare)
	apptest.Await(r.t, "the topic has grown", func() bool { return r.written() > before })
	time.Sleep(time.Duration(r.random.Int64N(int64(120 * time.Millisecond)))) // it places the fault, and waits for nothing
}

func (r *trial) awaitMembers(n int) { kafkatest.AwaitMembers(r.t, r.admin, r.ID+"-copy-source", n) }

func (r *trial) copied() []*kgo.Record { return kafkatest.ReadCommitted(r.t, r.Brokers, r.ID) }

// awaitAll fails if the copy stands still. Its backlog takes hundreds of transactions, whose time depends on the machine.
func (r *trial) awaitAll() {
	for n := 0; n < r.fed; {
		before := n
		apptest.Await(r.t, fmt.Sprintf("more than %d of %d records are copied", before, r.fed), func() bool {
			n = len(r.copied())
			return n > before
		})
	}
}

func (r *trial) requireEachOnce() {
	last, seen := map[string]int{}, map[int]bool{}
	for _, record := range r.copied() {
		var item Item
		require.NoError(r.t, json.Unmarshal(record.Value, &item))
		require.Equal(r.t, item.Key, string(record.Key))
		require.False(r.t, seen[item.N], "%v is there twice", item)
		require.GreaterOrEqual(r.t, item.N, last[item.Key], "%v is out of order", item)
		seen[item.N], last[item.Key] = true, item.N
	}
	require.Equal(r.t, r.fed, len(seen)) //nolint:testifylint // Len would print them all
	r.t.Logf("%d records are there once each after %d faults", len(seen), *proctest.Faults)
}
