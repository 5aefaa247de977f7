package avroserde_test

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/kappa/kappa/internal/testing/registrytest"
	"github.com/kappa/kappa/internal/testing/topotest"
	"github.com/kappa/kappa/kappatest"
	"github.com/kappa/kappa/kstream"
	"github.com/kappa/kappa/ktable"
	"github.com/kappa/kappa/processor"
	"github.com/kappa/kappa/serde"
	"github.com/kappa/kappa/serde/avroserde"
	"github.com/kappa/kappa/serde/registry"
	"github.com/kappa/kappa/topology"
)

func TestASchemasIDInAHeader(t *testing.T) {
	const guid, schema = "01020304-0506-0708-090a-0b0c0d0e0f10", `"long"`
	server := registrytest.Start(t)
	byID := server.Add("in-value", sr.Schema{Schema: schema})
	byGUID := []byte{1, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16}
	server.Fail(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/schemas/guids/"+guid {
			fmt.Fprintf(w, `{"schema":%q}`, schema)
		} else {
			server.Handler().ServeHTTP(w, r)
		}
	})
	numbers, err := avroserde.Registered[int64](server.Client(registry.Config{}), schema)
	require.NoError(t, err)
	in, out, topo := topology.NewTopic("in", numbers, numbers), topology.NewTopic("out", serde.Int64(), serde.Int64()), topology.New()
	kstream.JoinGlobal(kstream.From(topo, in).Repartition("moved", 0), ktable.GlobalFrom(topo, in.WithName("table")),
		func(k, _ int64) (int64, bool) { return k, true }, func(_, v, row int64) int64 { return 100*v + row }).To(out)
	d, err := kappatest.New(topo, kappatest.Config{Partitions: map[string]int32{"in": 3}})
	require.NoError(t, err)

	other := serde.Header{Key: "other", Value: []byte("x")}
	for _, id := range [][]byte{byID, byGUID} {
		for topic, value := range []byte{4, 6} {
			// The key begins as an id in front of it would.
			require.NoError(t, kappatest.Pipe(d, kappatest.Raw([]string{"table", "in"}[topic]), processor.Record[[]byte, []byte]{
				Key: []byte{0}, Value: []byte{value}, Headers: []serde.Header{{Key: "__key_schema_id", Value: id}, other, {Key: "__value_schema_id", Value: id}},
			}))
		}
		got := topotest.Outputs(t, d, out)
		require.Equal(t, []string{"0=302"}, topotest.Strings(got))
		assert.Equal(t, []serde.Header{other}, got[0].Headers, "the output has no such schema")
	}
}
