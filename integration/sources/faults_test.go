//go:build unix

package sources

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/parquet-go/parquet-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kappa/kappa/bucket"
	"github.com/kappa/kappa/bucket/s3bucket"
	"github.com/kappa/kappa/internal/testing/apptest"
	"github.com/kappa/kappa/internal/testing/buckettest"
	"github.com/kappa/kappa/internal/testing/kafkatest"
	"github.com/kappa/kappa/internal/testing/sinktest"
	"github.com/kappa/kappa/internal/testing/sourcetest"
	"github.com/kappa/kappa/serde"
	"github.com/kappa/kappa/sink"
	"github.com/kappa/kappa/sink/filesink"
	"github.com/kappa/kappa/source"
	"github.com/kappa/kappa/source/filesource"
	"github.com/kappa/kappa/source/kafkasource"
	"github.com/kappa/kappa/source/parquetsource"
	"github.com/kappa/kappa/topology"
)

type (
	spec   = sourcetest.Spec
	item   = sourcetest.Item
	origin = source.Origin[string, []byte]
)

var kinds = map[string]sourcetest.Kind{
	"JSONLines": {Prepare: feedLines, Open: func(s spec) (origin, error) {
		return filesource.New(bucket.Dir(s.Dir), filesource.JSONLines(recordOf), filesource.Config{})
	}},
	"ParquetInS3": {Prepare: feedParquet, Open: func(s spec) (origin, error) {
		b, err := openS3()
		if err != nil {
			return nil, err
		}
		return filesource.New(b, parquetsource.Format(recordOf), filesource.Config{Dir: s.ID})
	}},
	"Kafka": {Prepare: feedTopic, Open: func(s spec) (origin, error) {
		cluster, err := otherCluster(s)
		if err != nil {
			return nil, err
		}
		return kafkasource.New(original, cluster)
	}},
	"History": {Prepare: feedArchive, Open: func(s spec) (origin, error) {
		cluster, err := otherCluster(s)
		if err != nil {
			return nil, err
		}
		return filesource.History(bucket.Dir(s.Dir), "app/lake", filesource.JSONLines(func(r archived) filesource.Record[string, []byte] {
			record := recordOf(r.Item)
			record.Offset = r.Offset
			return record
		}), original, cluster)
	}},
}

func TestMain(m *testing.M) { sourcetest.Main(m, kinds) }

func TestFaults(t *testing.T) { sourcetest.Run(t, kinds) }

func recordOf(i item) filesource.Record[string, []byte] {
	return filesource.Record[string, []byte]{Key: i.Key, Value: i.Value()}
}

// feedLines adds every other share to the file before, and begins a new one with the rest.
func feedLines(t *testing.T, s spec) func(int, []item) {
	return func(share int, items []item) {
		f, err := os.OpenFile(filepath.Join(s.Dir, fmt.Sprint(share/2, ".jsonl")), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
		require.NoError(t, err)
		defer f.Close()
		for _, i := range items {
			_, err := fmt.Fprintf(f, "%s\n", i.Value())
			require.NoError(t, err)
		}
	}
}

func openS3() (bucket.Bucket, error) {
	cfg, err := buckettest.S3Config()
	if err != nil {
		return nil, err
	}
	return s3bucket.New(cfg)
}

func feedParquet(t *testing.T, s spec) func(int, []item) {
	sinktest.Server(t, "KAPPA_S3", "scripts/s3 start")
	b, err := openS3()
	require.NoError(t, err)
	return func(share int, items []item) {
		var content bytes.Buffer
		require.NoError(t, parquet.Write(&content, items, parquet.MaxRowsPerRowGroup(100)))
		require.NoError(t, b.Put(t.Context(), fmt.Sprintf("%s/share=%d/part.parquet", s.ID, share), &content))
	}
}

var original = topology.NewTopic("original", serde.String(), serde.Bytes())

func otherCluster(s spec) (kafkasource.Config, error) {
	address, err := os.ReadFile(filepath.Join(s.Dir, "cluster"))
	return kafkasource.Config{Brokers: []string{string(address)}}, err
}

// feedTopic starts another cluster, and writes each share in a transaction that is aborted and then in one that commits.
func feedTopic(t *testing.T, s spec) func(int, []item) {
	brokers := apptest.Broker(t, sourcetest.Partitions, original.Name()).Addrs()
	require.NoError(t, os.WriteFile(filepath.Join(s.Dir, "cluster"), []byte(brokers[0]), 0o600))
	client := kafkatest.NewClient(t, brokers, kgo.TransactionalID("feed"), kgo.DefaultProduceTopic(original.Name()))
	t.Cleanup(client.Close)
	return func(_ int, items []item) {
		for _, end := range []kgo.TransactionEndTry{kgo.TryAbort, kgo.TryCommit} {
			var records []*kgo.Record
			for _, i := range items {
				records = append(records, &kgo.Record{Key: []byte(i.Key), Value: i.Value()})
			}
			require.NoError(t, client.BeginTransaction())
			require.NoError(t, client.ProduceSync(t.Context(), records...).FirstErr())
			require.NoError(t, client.EndTransaction(t.Context(), end))
		}
	}
}

type archived struct {
	Item   item
	Offset int64
}

// feedArchive has a long history archived and then removed from its topic, so that faults strike within the archive too.
func feedArchive(t *testing.T, s spec) func(int, []item) {
	feed := feedTopic(t, s)
	cluster, err := otherCluster(s)
	require.NoError(t, err)
	return func(share int, items []item) {
		if feed(share, items); share == 0 {
			archive(t, cluster.Brokers, original, s.Dir, filesink.JSONLines(func(r sink.Record[string, []byte]) (row archived, _ bool) {
				row.Offset = r.Offset
				return row, assert.NoError(t, json.Unmarshal(r.Value, &row.Item))
			}))
		}
	}
}
