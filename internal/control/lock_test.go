package control

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/kappa/kappa/internal/kafka"
	"github.com/kappa/kappa/internal/kafkatest"
)

func newTopic(t *testing.T) (*kafka.Client, string) {
	t.Helper()
	t.Parallel()
	brokers, app := kafkatest.Brokers(t), kafkatest.Name(t, "lock")
	kafkatest.CreateTopic(t, brokers, Topic(app), 1, map[string]string{"cleanup.policy": "compact"})
	client, err := kafka.Connect(t.Context(), kafka.Config{Brokers: brokers})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, client.Close()) })
	return client, app
}

func TestHoldersTakeTurnsAfterADeadOne(t *testing.T) {
	client, app := newTopic(t)
	require.NoError(t, Write(t.Context(), client, app, encode(claimPrefix+"dead", &claim{LeaseMillis: 50})))
	var g errgroup.Group
	for range 5 {
		g.Go(func() error {
			return Locked(t.Context(), client, app, func(ctx context.Context, log Log) error {
				return Write(ctx, client, app, Record{"turns", append(log.Get("turns"), 'x')})
			})
		})
	}
	require.NoError(t, g.Wait())
	log, err := Read(t.Context(), client, app)
	require.NoError(t, err)
	assert.Equal(t, Log{{"turns", []byte("xxxxx")}}, log)
}

func TestAHolderThatWasTakenForDeadStops(t *testing.T) {
	client, app := newTopic(t)
	require.ErrorIs(t, Locked(t.Context(), client, app, func(ctx context.Context, log Log) error {
		require.NoError(t, Write(ctx, client, app, Record{Key: log[0].Key}))
		<-ctx.Done()
		return ctx.Err()
	}), errLockLost)
}

func TestALaterFormatIsRefused(t *testing.T) {
	_, err := Log{{IntentKey, []byte(`{"version":2,"value":{}}`)}}.Intent()
	require.ErrorContains(t, err, "upgrade kappa")
}
