package control

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/kappa/kappa/internal/kafka"
	"github.com/kappa/kappa/internal/kafka/wire"
)

func TestRecordsOfFormatOne(t *testing.T) {
	log := Log{
		{"intent", []byte(`{"version":1,"value":{"operation":"reset","command":"kappa reset a","to":"earliest","offsets":{"in":{"0":5}},
			"remake":[{"Name":"a-s-changelog","Partitions":2,"Replication":3,"Configs":{"cleanup.policy":"compact"}}]}}`)},
		{"read/in/1", []byte(`{"version":1}`)},
		{"read/in/start/a", []byte(`{"version":1,"value":{"topic":7,"first":[0,2],"at":[5,6]}}`)},
		{"read/in/start/b", []byte(`{"version":1,"value":{"topic":7,"first":[0,2],"at":[8,9]}}`)},
		{"imported", []byte(`{"version":1,"value":{"ends":{"a-s-changelog":{"1":8}}}}`)},
	}
	intent, err := log.Intent()
	require.NoError(t, err)
	require.Equal(t, &Intent{
		Operation: Reset, Command: "kappa reset a", To: "earliest", Offsets: Offsets{"in": {0: 5}},
		Remake: []kafka.TopicSpec{{Name: "a-s-changelog", Partitions: 2, Replication: 3, Configs: map[string]string{"cleanup.policy": "compact"}}},
	}, intent)
	imported, err := log.Imported()
	require.NoError(t, err)
	require.Equal(t, &Imported{Ends: Offsets{"a-s-changelog": {1: 8}}}, imported)
	read, _ := log.SplitRead([]wire.Partition{{Topic: "in"}, {Topic: "in", Index: 1}})
	require.Equal(t, []wire.Partition{{Topic: "in", Index: 1}}, read)
	start, _, err := log.Start("in", 7)
	require.NoError(t, err)
	require.Equal(t, &Start{Topic: 7, First: []int64{0, 2}, At: []int64{5, 6}}, start)
	claimed, err := decode[claim]("lock/a", []byte(`{"version":1,"value":{"leaseMillis":10}}`))
	require.NoError(t, err)
	require.Equal(t, int64(10), claimed.LeaseMillis)
	claimed, err = decode[claim]("lock/b", []byte(`{"version":1,"value":{"leaseMillis":10,"deployment":true}}`))
	require.NoError(t, err)
	require.True(t, claimed.Deployment)
}
