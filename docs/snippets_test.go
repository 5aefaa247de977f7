package docs_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kappa/kappa"
	"github.com/kappa/kappa/kappatest"
	"github.com/kappa/kappa/kappatest/broker"
	"github.com/kappa/kappa/kstream"
	"github.com/kappa/kappa/processor"
	"github.com/kappa/kappa/serde"
	"github.com/kappa/kappa/topology"
)

func copyClicks() *topology.Topology {
	t := topology.New()
	clicks := topology.NewTopic("clicks", serde.String(), serde.Int64())
	kstream.From(t, clicks).To(clicks.WithName("copies"))
	return t
}

func serve(ctx context.Context, t *topology.Topology, brokers []string) error {
	app, err := kappa.New(t, kappa.Config{ID: "ad-stats", Brokers: brokers})
	if err != nil {
		return err
	}
	return app.Run(ctx)
}

func TestServiceNeedsItsTopics(t *testing.T) {
	// These place the default state directory.
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	t.Setenv("HOME", t.TempDir())
	b, err := broker.Start(broker.Config{})
	require.NoError(t, err)
	defer b.Close()
	require.ErrorIs(t, serve(t.Context(), copyClicks(), b.Addrs()), kappa.ErrMissingTopic)
}

func TestInternalTopicSettings(t *testing.T) {
	config := kappa.Config{ID: "ad-stats", Brokers: []string{"localhost:9092"}, StateDir: t.TempDir()}
	config.InternalTopics = kappa.InternalTopics{
		Replication: 3,
		Configs:     map[string]string{"min.insync.replicas": "2"},
	}
	_, err := kappa.New(copyClicks(), config)
	require.NoError(t, err)
}

func withDeadLetters(t *topology.Topology) *topology.Topology {
	t.DeadLetterTo("clicks-dead")
	t.OnBadRecord(func(e *processor.RecordError) processor.Action {
		if e.Topic == "clicks" {
			return processor.DeadLetter
		}
		return processor.Stop
	})
	return t
}

func TestDeadLetters(t *testing.T) {
	d, err := kappatest.New(withDeadLetters(copyClicks()), kappatest.Config{})
	require.NoError(t, err)
	require.NoError(t, kappatest.Pipe(d, kappatest.Raw("clicks"), processor.Record[[]byte, []byte]{Value: []byte("oops")}))
	letters, err := kappatest.Read(d, kappatest.Raw("clicks-dead"))
	require.NoError(t, err)
	require.Len(t, letters, 1)
	assert.Equal(t, "oops", string(letters[0].Value))
}
