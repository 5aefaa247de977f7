package kafkasource_test

import (
	"errors"
	"io"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kappa/kappa"
	"github.com/kappa/kappa/internal/testing/kafkatest"
	"github.com/kappa/kappa/processor"
	"github.com/kappa/kappa/serde"
	"github.com/kappa/kappa/source"
	"github.com/kappa/kappa/source/kafkasource"
	"github.com/kappa/kappa/topology"
)

var errEnough = errors.New("enough")

func TestRecordsAreCopiedExactlyAndLossIsNoticed(t *testing.T) {
	brokers, name := kafkatest.Brokers(t), kafkatest.Name(t, "origin")
	kafkatest.CreateTopic(t, brokers, name, 1, map[string]string{"retention.ms": "-1"})
	at := time.UnixMilli(1234)
	kafkatest.Produce(t, brokers,
		&kgo.Record{Topic: name, Key: []byte("k"), Value: []byte{}, Timestamp: at, Headers: []kgo.RecordHeader{{Key: "h", Value: []byte("v")}}},
		&kgo.Record{Topic: name, Timestamp: at}, &kgo.Record{Topic: name, Value: []byte("last"), Timestamp: at})
	origin, err := kafkasource.New(topology.NewTopic(name, serde.Bytes(), serde.Bytes()), kafkasource.Config{Brokers: brokers})
	require.NoError(t, err)
	defer origin.(io.Closer).Close()
	read := func(position string) (records []source.Record[[]byte, []byte], _ error) {
		err := origin.Read(t.Context(), "0", position, func(r source.Record[[]byte, []byte]) error {
			if !r.Absent {
				records = append(records, r)
			}
			if r.CaughtUp {
				return errEnough
			}
			return nil
		})
		return records, err
	}
	all, err := read("")
	require.ErrorIs(t, err, errEnough)
	require.Len(t, all, 3)
	assert.Equal(t, processor.Record[[]byte, []byte]{Key: []byte("k"), Value: []byte{}, Time: at, Headers: []serde.Header{{Key: "h", Value: []byte("v")}}}, all[0].Record)
	assert.Equal(t, []bool{false, true, true}, []bool{all[0].Tombstone, all[1].Tombstone, all[1].NullKey})

	var before kadm.Offsets
	before.AddOffset(name, 0, 2, -1)
	_, err = kafkatest.Admin(t, brokers).DeleteRecords(t.Context(), before)
	require.NoError(t, err)
	rest, _ := read(all[0].Position)
	require.Len(t, rest, 2)
	require.ErrorIs(t, rest[0].Fault, kappa.ErrInputLost)
	assert.Equal(t, "last", string(rest[1].Value))

	for position, want := range map[string]string{`"topic":"other","next":0`: "is in topic other", `"topic":"` + name + `","next":9`: "past the end"} {
		_, err = read(`{"version":1,` + position + `}`)
		require.ErrorContains(t, err, want)
	}
}
