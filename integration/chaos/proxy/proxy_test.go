package proxy

import (
	"net"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func start(t *testing.T) (*Proxy, *kadm.Client) {
	cluster, err := kfake.NewCluster(kfake.NumBrokers(3))
	require.NoError(t, err)
	t.Cleanup(cluster.Close)
	p, err := New(cluster.ListenAddrs(), func(err error) { t.Error(err) })
	require.NoError(t, err)
	t.Cleanup(p.Close)
	client, err := kgo.NewClient(kgo.SeedBrokers(p.Addrs()[0]), kgo.RequestRetries(0))
	require.NoError(t, err)
	t.Cleanup(client.Close)
	return p, kadm.NewClient(client)
}

func TestAClientLearnsOnlyOfTheProxy(t *testing.T) {
	p, admin := start(t)
	metadata, err := admin.BrokerMetadata(t.Context())
	require.NoError(t, err)
	var addrs []string
	for _, b := range metadata.Brokers {
		addrs = append(addrs, net.JoinHostPort(b.Host, strconv.Itoa(int(b.Port))))
	}
	assert.ElementsMatch(t, p.Addrs(), addrs)

	found := admin.FindGroupCoordinators(t.Context(), "group")["group"]
	require.NoError(t, found.Err)
	assert.Contains(t, p.Addrs(), net.JoinHostPort(found.Host, strconv.Itoa(int(found.Port))))
}

func TestARequestWhoseAnswerIsLostTakesEffect(t *testing.T) {
	p, admin := start(t)
	p.Set(func(f Frame) Verdict {
		lose := f.Key == kmsg.CreateTopics && f.Answer
		return Verdict{Cut: lose, Drop: lose}
	})
	_, err := admin.CreateTopic(t.Context(), 1, 1, nil, "made")
	require.Error(t, err)
	topics, err := admin.ListTopics(t.Context())
	require.NoError(t, err)
	assert.True(t, topics.Has("made"))
}
