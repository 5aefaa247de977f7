//go:build unix

package pulsarsource

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/apache/pulsar-client-go/pulsar"
	"github.com/apache/pulsar-client-go/pulsar/log"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kappa/kappa"
	"github.com/kappa/kappa/internal/testing/apptest"
	"github.com/kappa/kappa/internal/testing/kafkatest"
	"github.com/kappa/kappa/internal/testing/sinktest"
	"github.com/kappa/kappa/internal/testing/sourcetest"
	"github.com/kappa/kappa/serde"
	"github.com/kappa/kappa/source"
)

func newClient() (pulsar.Client, error) {
	service, _, _ := strings.Cut(os.Getenv("KAPPA_PULSAR"), ",")
	return pulsar.NewClient(pulsar.ClientOptions{URL: service, Logger: log.DefaultNopLogger()})
}

// administer calls the admin API on a topic.
func administer(t *testing.T, method, path, body string) {
	_, admin, _ := strings.Cut(sinktest.Server(t, "KAPPA_PULSAR", "scripts/pulsar start"), ",")
	sinktest.Call(t, method, admin+"/admin/v2/persistent/public/default/"+path, body)
}

func newProducer(t *testing.T, topic string) (pulsar.Client, pulsar.Producer) {
	client, err := newClient()
	require.NoError(t, err)
	t.Cleanup(client.Close)
	producer, err := client.CreateProducer(pulsar.ProducerOptions{Topic: topic, BatchingMaxMessages: 23})
	require.NoError(t, err)
	return client, producer
}

var kinds = map[string]sourcetest.Kind{"Pulsar": {
	Prepare: func(t *testing.T, spec sourcetest.Spec) func(int, []sourcetest.Item) {
		administer(t, http.MethodPut, spec.ID+"/partitions", "3")
		// Pulsar would delete what is written before the source has first subscribed.
		administer(t, http.MethodPut, spec.ID+"/subscription/kappa", "")
		_, producer := newProducer(t, spec.ID)
		return func(_ int, items []sourcetest.Item) {
			for _, i := range items {
				producer.SendAsync(t.Context(), &pulsar.ProducerMessage{Key: i.Key, Payload: i.Value()}, func(_ pulsar.MessageID, _ *pulsar.ProducerMessage, err error) {
					assert.NoError(t, err)
				})
			}
			require.NoError(t, producer.FlushWithCtx(t.Context()))
		}
	},
	Open: func(spec sourcetest.Spec) (source.Origin[string, []byte], error) {
		client, err := newClient()
		if err != nil {
			return nil, err
		}
		return New(client, Config{Topic: spec.ID, Subscription: "kappa"})
	},
}}

func TestMain(m *testing.M) { sourcetest.Main(m, kinds) }

func TestFaults(t *testing.T) { sourcetest.Run(t, kinds) }

func TestTheSubscriptionKeepsWhatIsNotCommittedAndLossIsNoticed(t *testing.T) {
	topic := kafkatest.Name(t, "plain")
	administer(t, http.MethodPut, topic, "")
	client, producer := newProducer(t, topic)
	origin, err := New(client, Config{Topic: topic, Subscription: "kappa"})
	require.NoError(t, err)
	splits, err := origin.Splits(t.Context())
	require.NoError(t, err)
	require.Len(t, splits, 1)
	errEnough := errors.New("enough")
	read := func(position string) (records []record, _ error) {
		err := origin.Read(t.Context(), splits[0].Name, position, func(r record) error {
			if !r.Absent {
				records = append(records, r)
			}
			if r.CaughtUp {
				return errEnough
			}
			return r.Fault
		})
		return records, err
	}
	none, err := read("")
	require.ErrorIs(t, err, errEnough)
	require.Empty(t, none)

	at := time.UnixMilli(1234)
	for i := range 45 {
		message := &pulsar.ProducerMessage{Payload: fmt.Append(nil, i)}
		if i == 0 {
			message = &pulsar.ProducerMessage{Key: "k", EventTime: at, Properties: map[string]string{"h": "v"}}
		}
		_, err := producer.Send(t.Context(), message)
		require.NoError(t, err)
	}
	all, err := read("")
	require.ErrorIs(t, err, errEnough)
	require.Len(t, all, 45)
	assert.True(t, all[0].Tombstone && all[0].Key == "k" && all[0].Time.Equal(at), "%+v", all[0])
	assert.Equal(t, []serde.Header{{Key: "h", Value: []byte("v")}}, all[0].Headers)
	assert.True(t, all[1].NullKey)
	assert.WithinDuration(t, time.Now(), all[1].Time, time.Hour)

	require.NoError(t, origin.(source.Acknowledger).Acknowledge(t.Context(), splits[0].Name, all[30].Position))
	apptest.Await(t, "Pulsar has deleted the first messages", func() bool {
		_, err := read(all[0].Position)
		return errors.Is(err, kappa.ErrInputLost)
	})
	rest, err := read(all[30].Position)
	require.ErrorIs(t, err, errEnough)
	assert.Equal(t, all[31:], rest)
}
