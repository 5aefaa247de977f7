//go:build unix

package systems

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kappa/kappa"
	"github.com/kappa/kappa/internal/testing/apptest"
	"github.com/kappa/kappa/internal/testing/kafkatest"
	"github.com/kappa/kappa/internal/testing/proctest"
	"github.com/kappa/kappa/internal/testing/sinktest"
	"github.com/kappa/kappa/internal/testing/topotest"
	"github.com/kappa/kappa/kstream"
	"github.com/kappa/kappa/serde"
	"github.com/kappa/kappa/topology"
)

// spec describes an application that copies numbers. With Hang, it stops for good in the middle of a transaction.
type spec struct {
	ID, Dir string
	Brokers []string
	Hang    bool
}

type result struct {
	N    int    `json:"n"`
	Time int64  `json:"time"`
	Pad  string `json:"pad"`
}

// The last input gives so many results that most are written ahead of their commit.
const (
	small = 10
	large = 3000
)

func TestMain(m *testing.M) {
	proctest.Main(m, func(ctx context.Context, s spec) error {
		topo := topology.New()
		results := kstream.FlatMapValues(kstream.From(topo, topotest.Text(s.ID+"-in")), func(_, v string) (all []result) {
			var from, to int
			_, _ = fmt.Sscan(v, &from, &to) // the test wrote it
			for n := from; n < to; n++ {
				all = append(all, result{n, 1740819600000, strings.Repeat("x", 1000)})
			}
			return all
		})
		results.Peek(func(_ string, r result) {
			if s.Hang && r.N == large-1 {
				select {}
			}
		}).To(topology.NewTopic(s.ID+"-out", serde.String(), serde.JSON[result]()))
		app, err := kappa.New(topo, kappa.Config{ID: s.ID, Brokers: s.Brokers, StateDir: s.Dir, Workers: 1, Memory: 4 << 20, Logger: proctest.Logger()})
		if err != nil {
			return err
		}
		return app.Run(ctx)
	})
}

// killInATransaction has a dashboard read the output all the while. shown returns its number of rows, and of different ones.
func killInATransaction(t *testing.T, connect func(brokers, topic string) (shown func() string)) {
	s := spec{ID: kafkatest.Name(t, "dashboard"), Dir: t.TempDir(), Brokers: kafkatest.Brokers(t), Hang: true}
	kafkatest.CreateTopic(t, s.Brokers, s.ID+"-in", 1, nil)
	kafkatest.CreateTopic(t, s.Brokers, s.ID+"-out", 1, nil)
	shown := connect(strings.Join(s.Brokers, ","), s.ID+"-out")
	send := func(from, to int) {
		kafkatest.Produce(t, s.Brokers, &kgo.Record{Topic: s.ID + "-in", Key: []byte("k"), Value: fmt.Append(nil, from, to)})
	}
	expect := func(n int) {
		require.EventuallyWithT(t, func(c *assert.CollectT) { assert.Equal(c, fmt.Sprint(n, n), shown()) }, 3*time.Minute, 200*time.Millisecond)
	}
	doomed := proctest.Start(t, s)
	send(0, small)
	expect(small)

	send(small, large)
	admin := kafkatest.Admin(t, s.Brokers)
	written := func() int64 {
		ends, err := admin.ListEndOffsets(t.Context(), s.ID+"-out")
		require.NoError(t, err)
		return ends[s.ID+"-out"][0].Offset
	}
	apptest.Await(t, "the transaction has records", func() bool { return written() > large/2 })
	doomed.Kill()
	require.Len(t, kafkatest.ReadCommitted(t, s.Brokers, s.ID+"-out"), small)
	require.Equal(t, fmt.Sprint(small, small), shown())

	s.Hang = false
	successor := proctest.Start(t, s)
	send(large, large+1)
	expect(large + 1)
	successor.Stop()
	t.Logf("the dashboard shows the %d committed results of the %d offsets in the topic", large+1, written())
}

func TestClickHouseShowsOnlyWhatIsCommitted(t *testing.T) {
	url := sinktest.Server(t, "KAPPA_CLICKHOUSE", "scripts/clickhouse start")
	killInATransaction(t, func(brokers, topic string) func() string {
		db := "`" + topic + "`"
		t.Cleanup(func() { sinktest.Call(t, http.MethodPost, url, "DROP DATABASE "+db) })
		// The table keeps every row that it is given, so that an aborted one would show.
		for _, statement := range []string{
			"CREATE DATABASE " + db,
			"CREATE TABLE " + db + ".results (n Int64) ENGINE = MergeTree ORDER BY n",
			fmt.Sprintf("CREATE TABLE %s.topic (n Int64, time Int64, pad String) ENGINE = Kafka('%s', '%s', '%[3]s', 'JSONEachRow')", db, brokers, topic),
			fmt.Sprintf("CREATE MATERIALIZED VIEW %s.copy TO %[1]s.results AS SELECT n FROM %[1]s.topic", db),
		} {
			sinktest.Call(t, http.MethodPost, url, statement)
		}
		return func() string {
			return strings.Join(strings.Fields(sinktest.Call(t, http.MethodPost, url, "SELECT count(), uniqExact(n) FROM "+db+".results")), " ")
		}
	})
}

func TestDruidShowsOnlyWhatIsCommitted(t *testing.T) {
	overlord, broker, _ := strings.Cut(sinktest.Server(t, "KAPPA_DRUID", "scripts/druid start"), ",")
	killInATransaction(t, func(brokers, topic string) func() string {
		supervisors := overlord + "/druid/indexer/v1/supervisor"
		sinktest.Call(t, http.MethodPost, supervisors, fmt.Sprintf(`{"type": "kafka", "spec": {
			"dataSchema": {"dataSource": %[1]q, "timestampSpec": {"column": "time", "format": "millis"}, "dimensionsSpec": {"dimensions": ["n"]}, "granularitySpec": {"rollup": false}},
			"ioConfig": {"topic": %[1]q, "inputFormat": {"type": "json"}, "useEarliestOffset": true, "startDelay": "PT1S",
				"consumerProperties": {"bootstrap.servers": %q, "isolation.level": "read_committed"}}}}`, topic, brokers))
		t.Cleanup(func() { sinktest.Call(t, http.MethodPost, supervisors+"/"+topic+"/terminate", "") })
		return func() string {
			var batches []struct{ Events []struct{ N string } }
			require.NoError(t, json.Unmarshal([]byte(sinktest.Call(t, http.MethodPost, broker+"/druid/v2",
				fmt.Sprintf(`{"queryType": "scan", "dataSource": %q, "intervals": ["2000/2100"], "columns": ["n"]}`, topic))), &batches))
			rows, different := 0, map[string]bool{}
			for _, b := range batches {
				for _, e := range b.Events {
					rows, different[e.N] = rows+1, true
				}
			}
			return fmt.Sprint(rows, len(different))
		}
	})
}
