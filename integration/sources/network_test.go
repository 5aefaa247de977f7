//go:build unix

package sources

import (
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kappa/kappa/integration/chaos/proxy"
	"github.com/kappa/kappa/internal/testing/apptest"
	"github.com/kappa/kappa/internal/testing/kafkatest"
	"github.com/kappa/kappa/serde"
	"github.com/kappa/kappa/source"
	"github.com/kappa/kappa/topology"
)

func TestASourceRidesOutCutsAndUnansweredCommits(t *testing.T) {
	t.Parallel()
	s := spec{ID: kafkatest.Name(t, "copy"), Dir: t.TempDir(), Brokers: kafkatest.Brokers(t)}
	kafkatest.CreateTopic(t, s.Brokers, s.ID, 1, nil)
	items := make([]item, 2000)
	for i := range items {
		items[i] = item{Key: "k", N: i}
	}
	feedLines(t, s)(0, items)
	network, err := proxy.New(s.Brokers, func(err error) { t.Error(err) })
	require.NoError(t, err)
	t.Cleanup(network.Close)

	files, err := kinds["JSONLines"].Open(s)
	require.NoError(t, err)
	cfg := apptest.Config(t, s.ID, network.Addrs())
	cfg.TransactionTimeout = 500 * time.Millisecond
	copier, err := source.New(files, topology.NewTopic(s.ID, serde.String(), serde.Bytes()), cfg, source.Options{Name: "copy", BatchBytes: 2 << 10})
	require.NoError(t, err)
	random, faults := rand.New(rand.NewPCG(1, 2)), map[kmsg.Key]int{}
	var mu sync.Mutex
	network.Set(func(f proxy.Frame) proxy.Verdict {
		mu.Lock()
		defer mu.Unlock()
		if f.Key != kmsg.Produce && f.Key != kmsg.TxnOffsetCommit && f.Key != kmsg.EndTxn || random.IntN(12) > 0 {
			return proxy.Verdict{}
		}
		// Some requests arrive only after their transaction's time is up.
		if faults[f.Key]++; faults[f.Key] == 2 {
			return proxy.Verdict{Delay: 2 * time.Second}
		}
		return proxy.Verdict{Cut: true}
	})
	stop := apptest.Start(t, copier)
	select {
	case <-copier.CaughtUp():
	case <-time.After(time.Minute):
	}
	require.NoError(t, stop())
	records := kafkatest.ReadCommitted(t, s.Brokers, s.ID)
	require.Equal(t, len(items), len(records)) //nolint:testifylint // Len would print them all
	for i, r := range records {
		require.Equal(t, items[i].Value(), r.Value)
	}
	mu.Lock()
	defer mu.Unlock()
	require.Len(t, faults, 3)
}
