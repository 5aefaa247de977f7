package docs_test

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/kappa/kappa"
	"github.com/kappa/kappa/bucket"
	"github.com/kappa/kappa/internal/testing/apptest"
	"github.com/kappa/kappa/internal/testing/kafkatest"
	"github.com/kappa/kappa/internal/testing/topotest"
	"github.com/kappa/kappa/kappatest"
	"github.com/kappa/kappa/kstream"
	"github.com/kappa/kappa/ktable"
	"github.com/kappa/kappa/processor"
	"github.com/kappa/kappa/serde"
	"github.com/kappa/kappa/serde/debezium"
	"github.com/kappa/kappa/sink"
	"github.com/kappa/kappa/sink/deltasink"
	"github.com/kappa/kappa/sink/filesink"
	"github.com/kappa/kappa/sink/filesink/parquetfile"
	"github.com/kappa/kappa/source"
	"github.com/kappa/kappa/source/filesource"
	"github.com/kappa/kappa/source/kafkasource"
	"github.com/kappa/kappa/source/parquetsource"
	"github.com/kappa/kappa/topology"
)

type sale struct {
	Shop string    `parquet:"shop"`
	At   time.Time `parquet:"at"`
}

var sales = topology.NewTopic("sales", serde.String(), serde.JSON[sale]())

func fromFiles(dir string, config kappa.Config) (*source.Source, error) {
	format := filesource.JSONLines(func(s sale) filesource.Record[string, sale] {
		return filesource.Record[string, sale]{Key: s.Shop, Value: s, Time: s.At}
	})
	files, err := filesource.New(bucket.Dir(dir), format, filesource.Config{})
	if err != nil {
		return nil, err
	}
	return source.New(files, sales, config, source.Options{Name: "exports"})
}

type archivedSale struct {
	Sale   sale  `parquet:"sale"`
	Offset int64 `parquet:"offset"`
}

func replayHistory(ctx context.Context, lake bucket.Bucket, history topology.Topic[string, sale], app *kappa.App, config kappa.Config) error {
	format := parquetsource.Format(func(a archivedSale) filesource.Record[string, sale] {
		return filesource.Record[string, sale]{Key: a.Sale.Shop, Value: a.Sale, Time: a.Sale.At, Offset: a.Offset}
	})
	past, err := filesource.History(lake, "shop/lake", format, sales, kafkasource.Config{Brokers: config.Brokers})
	if err != nil {
		return err
	}
	copier, err := source.New(past, history, config, source.Options{Name: "history"})
	if err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return copier.Run(ctx) })
	group.Go(func() error {
		select {
		case <-copier.CaughtUp():
			return app.Run(ctx) // Its topology reads history.
		case <-ctx.Done():
			return nil
		}
	})
	return group.Wait()
}

type runner func(context.Context) error

func (r runner) Run(ctx context.Context) error { return r(ctx) }

func TestFromFilesToAnArchiveAndBack(t *testing.T) {
	config := apptest.Config(t, "shop", apptest.Broker(t, 1, "sales", "history", "copies").Addrs())
	exports, lake := t.TempDir(), bucket.Dir(t.TempDir())
	const line = `{"Shop":"bakery","At":"2025-03-01T09:00:00Z"}`
	require.NoError(t, os.WriteFile(filepath.Join(exports, "1.jsonl"), []byte(line), 0o600))
	copier, err := fromFiles(exports, config)
	require.NoError(t, err)
	apptest.Start(t, copier)

	target, err := filesink.New(lake, parquetfile.Format(func(r sink.Record[string, sale]) (archivedSale, bool) { return archivedSale{r.Value, r.Offset}, true }), filesink.Config{})
	require.NoError(t, err)
	archiver, err := sink.New(sales, target, config, sink.Options{Name: "lake"})
	require.NoError(t, err)
	apptest.Start(t, archiver)
	apptest.Await(t, "it is archived", func() bool { return archiver.Status().Written == 1 })

	topo, history := topology.New(), sales.WithName("history")
	kstream.From(topo, history).To(sales.WithName("copies"))
	app, err := kappa.New(topo, config)
	require.NoError(t, err)
	stop := apptest.Start(t, runner(func(ctx context.Context) error { return replayHistory(ctx, lake, history, app, config) }))
	apptest.Await(t, "it is replayed", func() bool { return len(kafkatest.ReadCommitted(t, config.Brokers, "copies")) == 1 })
	require.NoError(t, stop())
	assert.JSONEq(t, line, string(kafkatest.ReadCommitted(t, config.Brokers, "copies")[0].Value))
}

func toDelta(lake bucket.Bucket, config kappa.Config) (*sink.Sink, error) {
	type row struct {
		Day  time.Time `parquet:"day,date"`
		Shop string    `parquet:"shop"`
		At   time.Time `parquet:"at"`
	}
	target, err := deltasink.New(lake, func(r sink.Record[string, sale]) (row, bool) {
		return row{r.Time, r.Value.Shop, r.Time}, !r.Tombstone
	}, deltasink.Config{Table: "tables/sales", PartitionBy: []string{"day"}})
	if err != nil {
		return nil, err
	}
	return sink.New(sales, target, config, sink.Options{Name: "delta", BatchBytes: 32 << 20, BatchWait: time.Minute})
}

func TestADeltaSinkCanBeMade(t *testing.T) {
	_, err := toDelta(bucket.Dir(t.TempDir()), kappa.Config{ID: "shop", Brokers: []string{"localhost:9092"}})
	require.NoError(t, err)
}

type Customer struct {
	Name    string
	Born    time.Time
	Credit  json.Number
	Country *string
}

func followCustomers(t *topology.Topology) {
	format := debezium.JSON()
	changes := topology.NewTopic("shop.public.customers", debezium.Key[int64](format), debezium.Row[Customer](format))
	customers := ktable.From(t, changes, "customers")
	customers.To(topology.NewTopic("customers", serde.JSON[int64](), serde.JSON[Customer]()))
}

func TestATableOfDebeziumsRecords(t *testing.T) {
	topo := topology.New()
	followCustomers(topo)
	d, err := kappatest.New(topo, kappatest.Config{})
	require.NoError(t, err)
	const event = `{"schema":{"type":"struct","fields":[{"field":"name","type":"string"},{"field":"born","type":"int32","name":"io.debezium.time.Date"},
		{"field":"credit","type":"bytes","name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"2"}}]},"payload":{"name":"Shop 7","born":1,"credit":"BOI="}}`
	require.NoError(t, kappatest.Pipe(d, kappatest.Raw("shop.public.customers"), processor.Record[[]byte, []byte]{Key: []byte(`{"id":7}`), Value: []byte(event)}))
	topotest.Expect(t, d, topotest.Text("customers"), `7={"Name":"Shop 7","Born":"1970-01-02T00:00:00Z","Credit":12.50,"Country":null}`)
}
