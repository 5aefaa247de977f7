package debezium_test

import (
	"encoding/json"
	"fmt"
	"math/big"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kappa/kappa/internal/testing/topotest"
	"github.com/kappa/kappa/kappatest"
	"github.com/kappa/kappa/kstream"
	"github.com/kappa/kappa/ktable"
	"github.com/kappa/kappa/processor"
	"github.com/kappa/kappa/serde"
	"github.com/kappa/kappa/serde/debezium"
	"github.com/kappa/kappa/topology"
)

type product struct {
	ID    int64
	Price json.Number `debezium:"scale=2"`
	Added *time.Time  `debezium:"date"`
}

func event(op, before, after string) string {
	return fmt.Sprintf(`{"before":%s,"after":%s,"source":{"ts_ms":1500},"op":%q}`, before, after, op)
}

func withSchema(event string) string {
	const row = `"type":"struct","fields":[{"field":"id","type":"int64"},{"field":"added","type":"int32","name":"io.debezium.time.Date"},` +
		`{"field":"price","type":"bytes","name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"2"}}]`
	return `{"schema":{"type":"struct","fields":[{"field":"before",` + row + `},{"field":"after",` + row + `},` +
		`{"field":"source","type":"struct","fields":[{"field":"ts_ms","type":"int64"}]},{"field":"op","type":"string"}]},"payload":` + event + `}`
}

const (
	cheap = `{"id":1,"price":"+w==","added":-1}`
	dear  = `{"id":1,"price":"BOI=","added":null}`
)

func decode[T any](s serde.Serde[T], text string) (T, error) {
	return s.Decode(&serde.Context{Topic: "t"}, []byte(text))
}

func TestRowsAndChangesWithAndWithoutSchemas(t *testing.T) {
	before, after := product{1, "-0.05", new(time.Date(1969, 12, 31, 0, 0, 0, 0, time.UTC))}, product{1, "12.50", nil}
	for _, text := range []string{event("u", cheap, dear), withSchema(event("u", cheap, dear))} {
		change, err := decode(debezium.Changes[product](debezium.JSON()), text)
		require.NoError(t, err)
		assert.Equal(t, debezium.Change[product]{Op: debezium.Update, Before: &before, After: &after, Time: time.UnixMilli(1500).UTC()}, change)
	}
	for _, text := range []string{event("r", "null", dear), withSchema(event("c", "null", dear)), dear} {
		row, err := decode(debezium.Row[product](debezium.JSON()), text)
		require.NoError(t, err)
		assert.Equal(t, after, row)
	}
	numbers, err := decode(debezium.Row[struct {
		Price *big.Rat
		Cents int64 `json:"price" debezium:"scale=2"`
	}](debezium.JSON()), withSchema(event("c", "null", dear)))
	require.NoError(t, err)
	assert.Equal(t, "25/2 1250", fmt.Sprint(numbers.Price, numbers.Cents))
}

func failure[V any](text string) error {
	_, err := decode(debezium.Row[V](debezium.JSON()), text)
	return err
}

func TestWhatWouldBeMisreadIsRefusedWithItsRemedy(t *testing.T) {
	toasted := event("u", "null", `{"id":1,"note":"__debezium_unavailable_value"}`)
	require.NoError(t, failure[struct{ ID int }](toasted))
	_, partOfAKey := decode(debezium.Key[struct{ Shop int }](debezium.JSON()), `{"shop":1,"id":2}`)
	_, scalarKey := decode(debezium.Key[int](debezium.JSON()), `{"shop":1,"id":2}`)
	for want, err := range map[string]error{
		"REPLICA IDENTITY FULL":    failure[struct{ Note string }](toasted),
		"truncated":                failure[product](event("t", "null", "null")),
		"what it counts":           failure[struct{ Added time.Time }](event("c", "null", cheap)),
		"decimal in base64":        failure[struct{ Price float64 }](event("c", "null", cheap)),
		"make the field a pointer": failure[struct{ Added int }](event("c", "null", dear)),
		"make the field a time":    failure[struct{ Added int }](withSchema(event("c", "null", cheap))),
		"float64, json.Number":     failure[struct{ Price int }](withSchema(event("c", "null", dear))),
		`no column "Cost"`:         failure[struct{ Cost int }](event("c", "null", dear)),
		"avroserde.Debezium":       failure[product]("\x00\x00\x00\x00\x01x"),
		"a field for each":         partOfAKey,
		"struct or map":            scalarKey,
	} {
		require.ErrorContains(t, err, want)
	}
}

func TestADeleteRemovesTheRowOfEveryKindOfTable(t *testing.T) {
	products := topology.NewTopic("products", debezium.Key[int64](debezium.JSON()), debezium.Row[product](debezium.JSON()))
	timed := products.WithEventTime(func(p product) time.Time { return time.UnixMilli(p.ID) })
	orders, out := topology.NewTopic("orders", serde.Int64(), serde.String()), topology.NewTopic("out", serde.Int64(), serde.String())
	price := func(_ int64, _ string, p serde.Optional[product]) string { return string(p.Value.Price) }
	for name, join := range map[string]func(*topology.Topology, kstream.Stream[int64, string]) kstream.Stream[int64, string]{
		"table": func(t *topology.Topology, s kstream.Stream[int64, string]) kstream.Stream[int64, string] {
			return kstream.LeftJoinTable(s, ktable.From(t, products, "products"), "priced", price)
		},
		"timed": func(t *topology.Topology, s kstream.Stream[int64, string]) kstream.Stream[int64, string] {
			return kstream.LeftJoinTable(s, ktable.From(t, timed, "products"), "priced", price)
		},
		"stream": func(t *topology.Topology, s kstream.Stream[int64, string]) kstream.Stream[int64, string] {
			return kstream.LeftJoinTable(s, kstream.ToTable(kstream.From(t, products), "products"), "priced", price)
		},
		"global": func(t *topology.Topology, s kstream.Stream[int64, string]) kstream.Stream[int64, string] {
			return kstream.LeftJoinGlobal(s, ktable.GlobalFrom(t, products), func(id int64, _ string) (int64, bool) { return id, true }, price)
		},
	} {
		t.Run(name, func(t *testing.T) {
			topo := topology.New()
			join(topo, kstream.From(topo, orders)).To(out)
			d, err := kappatest.New(topo, kappatest.Config{Partitions: map[string]int32{"orders": 3, "products": 3}})
			require.NoError(t, err)
			for i, step := range [][3]string{
				{`{"id":1}`, event("r", "null", cheap), "-0.05"},
				{`{"id":1}`, withSchema(event("u", "null", dear)), "12.50"},
				{`{"id":1}`, withSchema(event("d", dear, "null")), ""},
				{`{"schema":{"type":"struct","fields":[{"field":"id","type":"int64"}]},"payload":{"id":1}}`, cheap, "-0.05"},
				{`{"id":1}`, `{"id":1,"__deleted":"true"}`, ""},
			} {
				at := time.UnixMilli(int64(1000 * (i + 1)))
				require.NoError(t, kappatest.Pipe(d, kappatest.Raw("products"), processor.Record[[]byte, []byte]{Key: []byte(step[0]), Value: []byte(step[1]), Time: at}))
				require.NoError(t, d.Restart())
				require.NoError(t, kappatest.Pipe(d, orders, processor.Record[int64, string]{Key: 1, Value: "x", Time: at}))
				topotest.Expect(t, d, out, "1="+step[2])
			}
			require.NoError(t, kappatest.Pipe(d, products, processor.Record[int64, product]{Key: 1, Value: product{ID: 1, Price: "1250"}, Time: time.UnixMilli(9000)}))
			require.NoError(t, kappatest.Pipe(d, orders, processor.Record[int64, string]{Key: 1, Value: "x", Time: time.UnixMilli(9000)}))
			topotest.Expect(t, d, out, "1=1250")
		})
	}
}

func FuzzJSON(f *testing.F) {
	f.Add(withSchema(event("u", cheap, dear)))
	f.Add(event("u", cheap, `{"id":1,"price":{"scale":1,"value":"AQ=="}}`))
	changes := debezium.Changes[product](debezium.JSON())
	f.Fuzz(func(t *testing.T, text string) {
		if change, err := decode(changes, text); err != nil {
			assert.Zero(t, change)
		}
	})
}
