package main

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kappa/kappa/internal/testing/sinktest"
	"github.com/kappa/kappa/internal/testing/topotest"
	"github.com/kappa/kappa/kappatest"
	"github.com/kappa/kappa/processor"
)

func TestClickHouseAgreesWithPostgreSQL(t *testing.T) {
	sinktest.Server(t, "KAPPA_CONNECT", "scripts/debezium start BROKERS")
	var out strings.Builder
	require.NoError(t, run(t.Context(), &out, t.Output()))
	assert.Equal(t, 9, strings.Count(out.String(), "2025-03-01 09:0"), out.String())
}

func TestRevenueOfDebeziumsRecords(t *testing.T) {
	d, err := kappatest.New(revenueByCountry("db", "revenue"), kappatest.Config{})
	require.NoError(t, err)
	for _, r := range [][3]string{
		{"db.customers", `{"id":7}`, `{"id":7,"country":"Chile"}`},
		{"db.orders", `{"id":1}`, `{"id":1,"customer_id":7,"total":"BOI=","placed":"1970-01-01T00:01:00Z"}`},
		{"db.orders", `{"id":2}`, `{"id":2,"customer_id":7,"total":"BQ==","placed":"1970-01-01T00:01:59Z"}`},
	} {
		event := `{"op":"c","source":{},"after":` + r[2] + `}`
		require.NoError(t, kappatest.Pipe(d, kappatest.Raw(r[0]), processor.Record[[]byte, []byte]{Key: []byte(r[1]), Value: []byte(event), Time: time.Unix(120, 0)}))
	}
	require.NoError(t, d.Finish())
	topotest.Expect(t, d, topotest.Text("revenue"), `Chile={"country":"Chile","minute":60,"cents":1255}`)
}
