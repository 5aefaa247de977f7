package demo

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kappa/kappa/serde"
)

func TestReadTableKeepsLastCommittedValues(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	c, err := Open(ctx, "test", nil, t.Output())
	require.NoError(t, err)
	defer c.Close(ctx)
	topic, err := c.CreateTopic(ctx, "table", 5)
	require.NoError(t, err)

	client, err := kgo.NewClient(kgo.SeedBrokers(c.config.Brokers...), kgo.DefaultProduceTopic(topic), kgo.TransactionalID("writer"))
	require.NoError(t, err)
	defer client.Close()
	write := func(end kgo.TransactionEndTry, records ...*kgo.Record) {
		require.NoError(t, client.BeginTransaction())
		require.NoError(t, client.ProduceSync(ctx, records...).FirstErr())
		require.NoError(t, client.EndTransaction(ctx, end))
	}
	write(kgo.TryCommit, kgo.KeyStringRecord("a", "first"), kgo.KeyStringRecord("b", "first"))
	write(kgo.TryCommit, kgo.KeyStringRecord("a", "last"), &kgo.Record{Key: []byte("b")})
	write(kgo.TryAbort, kgo.KeyStringRecord("a", "aborted"))

	table, err := ReadTable(ctx, c, topic, serde.String(), serde.String())
	require.NoError(t, err)
	assert.Equal(t, map[string]string{"a": "last"}, table)
}
