//go:build unix

package systems

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kappa/kappa"
	"github.com/kappa/kappa/internal/testing/apptest"
	"github.com/kappa/kappa/internal/testing/kafkatest"
	"github.com/kappa/kappa/internal/testing/registrytest"
	"github.com/kappa/kappa/internal/testing/sinktest"
	"github.com/kappa/kappa/ktable"
	"github.com/kappa/kappa/serde"
	"github.com/kappa/kappa/serde/avroserde"
	"github.com/kappa/kappa/serde/debezium"
	"github.com/kappa/kappa/serde/registry"
	"github.com/kappa/kappa/topology"
)

type (
	key struct {
		Shop string
		ID   int64
	}
	// item has tags for JSON without schemas. The other formats have no need of them.
	item struct {
		Shop     string
		ID       int64
		Note     *string
		Price    json.Number `debezium:"scale=2"`
		Ratio    *json.Number
		Weight   float64
		Sold     bool
		Day      time.Time `debezium:"date"`
		Local    time.Time `debezium:"micros"`
		Coarse   time.Time `debezium:"millis"`
		At       time.Time
		Opens    time.Duration `debezium:"micros"`
		UID      string
		Document map[string]int `debezium:"json"`
		Picture  []byte
		Tags     []string
		// AddedLater is a column that the first rows lack.
		AddedLater *int32
	}
)

const createItems = `CREATE TABLE %s (shop text, id bigint, note text DEFAULT 'none', price numeric(12,2), ratio numeric, weight float8, sold boolean, day date,
	local timestamp, coarse timestamp(3), at timestamptz, opens time, uid uuid, document jsonb, picture bytea, tags text[], PRIMARY KEY (shop, id))`

// values makes the columns after the key of a number.
const values = `CASE WHEN %[1]d %% 3 > 0 THEN 'é ' || %[1]d END, (%[1]d - 500) / 100.0, CASE WHEN %[1]d %% 4 > 0 THEN round(%[1]d / -7.0, %[1]d %% 5) END, %[1]d / 3.0, %[1]d %% 2 = 0,
	date '1969-01-01' + %[1]d, timestamp '1969-12-31 23:59:59.000001' + %[1]d * interval '1.5 ms', timestamp '2025-03-01 09:00:00.123' + %[1]d * interval '1 day',
	timestamptz '2025-03-01 09:00:00.123456+05:30' + %[1]d * interval '1 hour', time '00:00:00.000001' + %[1]d * interval '1 min', md5('%[1]d')::uuid,
	jsonb_build_object('n', %[1]d), decode(md5('%[1]d'), 'hex'), ARRAY['a', '%[1]d']`

func selectItems(t *testing.T, pool *pgxpool.Pool, table string) map[string]string {
	rows, _ := pool.Query(t.Context(), `SELECT shop, id, note, price::text, trim_scale(ratio)::text, weight, sold, day, local, coarse, at, opens - time '00:00', uid::text,
		document, picture, tags, added_later FROM `+table)
	items, err := pgx.CollectRows(rows, pgx.RowToStructByPos[item])
	require.NoError(t, err)
	all := map[string]string{}
	for _, i := range items {
		i.At = i.At.UTC()
		k, keyErr := json.Marshal(key{i.Shop, i.ID})
		row, rowErr := json.Marshal(i)
		require.NoError(t, errors.Join(keyErr, rowErr))
		all[string(k)] = string(row)
	}
	return all
}

func TestDebeziumsTopicMakesTheTableThatASelectShows(t *testing.T) {
	connect, brokers := sinktest.Server(t, "KAPPA_CONNECT", "scripts/debezium start BROKERS"), kafkatest.Brokers(t)
	pool, err := pgxpool.New(t.Context(), sinktest.Server(t, "KAPPA_POSTGRES", "scripts/postgres start"))
	require.NoError(t, err)
	t.Cleanup(pool.Close)
	schemas := registrytest.Start(t)
	const jsonConverter = "org.apache.kafka.connect.json.JsonConverter"
	for name, c := range map[string]struct {
		format    debezium.Format
		converter map[string]string
		settings  map[string]string
	}{
		"schemas":    {debezium.JSON(), map[string]string{"": jsonConverter}, nil},
		"no_schemas": {debezium.JSON(), map[string]string{"": jsonConverter, ".schemas.enable": "false"}, map[string]string{"tombstones.on.delete": "false"}},
		"flattened":  {debezium.JSON(), map[string]string{"": jsonConverter}, map[string]string{"transforms": "flat", "transforms.flat.type": "io.debezium.transforms.ExtractNewRecordState", "transforms.flat.delete.tombstone.handling.mode": "rewrite", "transforms.flat.replace.null.with.default": "false"}},
		"avro":       {avroserde.Debezium(schemas.Client(registry.Config{})), map[string]string{"": "AvroConverter", ".url": schemas.URL}, map[string]string{"tombstones.on.delete": "false"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			id := fmt.Sprint(name, "_", rand.Uint32())
			exec := func(format string, args ...any) {
				_, err := pool.Exec(t.Context(), fmt.Sprintf(format, args...))
				require.NoError(t, err)
			}
			random, columns := rand.New(rand.NewPCG(1, 2)), "note, price, ratio, weight, sold, day, local, coarse, at, opens, uid, document, picture, tags"
			change := func(times int) {
				for range times {
					where, made := fmt.Sprintf("shop = 's%d' AND id = %d", random.IntN(3), random.IntN(40)), fmt.Sprintf(values, random.IntN(1000))
					switch random.IntN(6) {
					case 0:
						exec("DELETE FROM %s WHERE %s", id, where)
					case 1:
						exec("UPDATE %s SET id = (SELECT max(id) + 1 FROM %[1]s) WHERE %s", id, where)
					case 2:
						exec("UPDATE %s SET (%s) = (%s) WHERE %s", id, columns, made, where)
					default:
						exec("INSERT INTO %s (shop, id, %s) VALUES ('s%d', %d, %s) ON CONFLICT DO NOTHING", id, columns, random.IntN(3), random.IntN(40), made)
					}
				}
			}
			exec(createItems, id)
			if name == "avro" {
				// This converter writes a column's default in the place of a NULL, and has no setting against that.
				exec("ALTER TABLE %s ALTER note DROP DEFAULT", id)
			}
			change(100)

			in, out := id+".public."+id, id+"-table"
			kafkatest.CreateTopic(t, brokers, in, 3, nil)
			kafkatest.CreateTopic(t, brokers, out, 1, nil)
			db := pool.Config().ConnConfig
			settings := map[string]string{
				"connector.class": "io.debezium.connector.postgresql.PostgresConnector", "plugin.name": "pgoutput", "topic.prefix": id, "table.include.list": "public." + id,
				"database.hostname": db.Host, "database.port": fmt.Sprint(db.Port), "database.user": db.User, "database.password": db.Password, "database.dbname": db.Database,
				"slot.name": id, "slot.drop.on.stop": "true", "publication.name": id, "publication.autocreate.mode": "filtered",
				"value.converter.replace.null.with.default": "false",
			}
			maps.Copy(settings, c.settings)
			for suffix, value := range c.converter {
				settings["key.converter"+suffix], settings["value.converter"+suffix] = value, value
			}
			text, err := json.Marshal(settings)
			require.NoError(t, err)
			sinktest.Call(t, http.MethodPut, connect+"/connectors/"+id+"/config", string(text))
			defer sinktest.Call(t, http.MethodDelete, connect+"/connectors/"+id, "")

			topo := topology.New()
			items := ktable.From(topo, topology.NewTopic(in, debezium.Key[key](c.format), debezium.Row[item](c.format)), "items")
			items.To(topology.NewTopic(out, serde.JSON[key](), serde.JSON[item]()))
			start := func() func() error {
				app, err := kappa.New(topo, apptest.Config(t, id, brokers))
				require.NoError(t, err)
				return apptest.Start(t, app)
			}
			stop := start()
			apptest.Await(t, "the snapshot has come", func() bool { return len(kafkatest.ReadCommitted(t, brokers, out)) > 0 })
			change(300)
			require.NoError(t, stop())
			exec("ALTER TABLE %s ADD COLUMN added_later integer", id)
			exec("UPDATE %s SET added_later = id WHERE id %% 2 = 0", id)
			start()
			change(300)

			want := selectItems(t, pool, id)
			require.EventuallyWithT(t, func(c *assert.CollectT) {
				got := map[string]string{}
				for _, r := range kafkatest.ReadCommitted(t, brokers, out) {
					if got[string(r.Key)] = string(r.Value); r.Value == nil {
						delete(got, string(r.Key))
					}
				}
				assert.Equal(c, want, got)
			}, 40*time.Second, 200*time.Millisecond)
			t.Logf("%d rows are equal after %d events", len(want), len(kafkatest.ReadCommitted(t, brokers, in)))
		})
	}
}
