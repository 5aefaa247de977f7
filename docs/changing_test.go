package docs_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kappa/kappa/internal/testing/topotest"
	"github.com/kappa/kappa/kappatest"
	"github.com/kappa/kappa/kstream"
	"github.com/kappa/kappa/processor"
	"github.com/kappa/kappa/serde"
	"github.com/kappa/kappa/topology"
)

type totalV1 struct{ Euros int64 }

type total struct{ Cents int64 }

var totals = serde.Migrated(serde.JSON[totalV1](), serde.JSON[total](), func(old totalV1) total {
	return total{Cents: 100 * old.Euros}
})

var (
	ordersTopic = topology.NewTopic("orders", serde.String(), serde.Int64())
	visits      = ordersTopic.WithName("visits-out")
)

func deployed() *topology.Topology {
	t := topology.New()
	kstream.Aggregate(kstream.GroupByKey(kstream.From(t, ordersTopic)), "totals", kstream.Aggregator[int64, totalV1]{
		Serde: serde.JSON[totalV1](), Add: func(a totalV1, euros int64) totalV1 { return totalV1{a.Euros + euros} },
	})
	return t
}

func edited() *topology.Topology {
	t := topology.New()
	orders := kstream.From(t, ordersTopic)
	t.Rename("totals", "spending")
	kstream.Aggregate(kstream.GroupByKey(orders), "spending", kstream.Aggregator[int64, total]{
		Serde: totals, Add: func(a total, euros int64) total { return total{a.Cents + 100*euros} },
	}).To(topology.NewTopic("spending-out", serde.String(), serde.JSON[total]()))
	t.StartEmpty("spending-out")
	kstream.GroupByKey(orders).Count("visits").To(visits)
	return t
}

func TestAStoreIsMigratedRenamedAndAdded(t *testing.T) {
	d, err := kappatest.New(deployed(), kappatest.Config{})
	require.NoError(t, err)
	require.NoError(t, kappatest.Pipe(d, ordersTopic, processor.Record[string, int64]{Key: "ann", Value: 3}))
	require.NoError(t, d.Deploy(edited()))
	require.NoError(t, kappatest.Pipe(d, ordersTopic, processor.Record[string, int64]{Key: "ann", Value: 4}))
	topotest.Expect(t, d, topology.NewTopic("spending-out", serde.String(), serde.JSON[total]()), "ann={700}")
	topotest.Expect(t, d, visits, "ann=1", "ann=2")
}

func TestChoicesForANewStore(t *testing.T) {
	for want, choose := range map[string]func(*topology.Topology){
		"ann=2": func(t *topology.Topology) {
			t.Accept("visits", "orders from before March do not matter")
		},
		"ann=1": func(t *topology.Topology) {
			t.StartEmpty("visits")
		},
	} {
		d := topotest.Start(t, deployed(), nil)
		require.NoError(t, kappatest.Pipe(d, ordersTopic, processor.Record[string, int64]{Key: "ann"}))
		next := edited()
		choose(next)
		require.NoError(t, d.Deploy(next))
		require.NoError(t, kappatest.Pipe(d, ordersTopic, processor.Record[string, int64]{Key: "ann"}))
		written := topotest.Strings(topotest.Outputs(t, d, visits))
		assert.Equal(t, want, written[len(written)-1])
	}
}
