package kappatest_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/kappa/kappa/internal/testing/topotest"
	"github.com/kappa/kappa/kappatest"
	"github.com/kappa/kappa/kstream"
	"github.com/kappa/kappa/ktable"
	"github.com/kappa/kappa/partitioner"
	"github.com/kappa/kappa/processor"
	"github.com/kappa/kappa/serde"
	"github.com/kappa/kappa/store"
	"github.com/kappa/kappa/topology"
)

type record = processor.Record[string, string]

var in, out = topotest.Text("in"), topotest.Text("out")

func copying() *topology.Topology {
	top := topology.New()
	kstream.From(top, in).To(out)
	return top
}

func TestPipePlacesRecordsAsAProducerWould(t *testing.T) {
	d := topotest.Start(t, copying(), map[string]int32{"in": 7})
	topotest.Pipe(t, d, in, "a", "b", "c", "null")
	outputs := topotest.Outputs(t, d, in)
	require.Len(t, outputs, 4)
	for _, o := range outputs {
		var want int32
		if !o.NullKey {
			want = partitioner.Murmur2().Partition([]byte(o.Key), 7)
		}
		require.Equal(t, want, o.Partition, o.Key)
	}
}

func TestTheClockStampsRecordsThatHaveNoTime(t *testing.T) {
	d := topotest.Start(t, copying(), nil)
	require.NoError(t, d.AdvanceClock(time.Hour))
	thisYear := time.Date(2026, time.June, 1, 0, 0, 0, 0, time.UTC)
	require.NoError(t, kappatest.Pipe(d, in, record{}, record{Time: thisYear}))
	outputs := topotest.Outputs(t, d, out)
	require.Equal(t, time.Date(2100, time.January, 1, 1, 0, 0, 0, time.UTC), outputs[0].Time)
	require.Equal(t, thisYear, outputs[1].Time)
}

func TestBatchesNest(t *testing.T) {
	d := topotest.Start(t, copying(), nil)
	require.NoError(t, d.Batch(func() error {
		topotest.Batch(t, d, in, "a=1")
		topotest.Expect(t, d, out)
		return nil
	}))
	topotest.Expect(t, d, out, "a=1")
}

func TestAFailedReadConsumesNothing(t *testing.T) {
	d := topotest.Start(t, copying(), nil)
	topotest.Pipe(t, d, in, "a=12345678", "b=1")
	_, err := kappatest.Read(d, topotest.Numbers("out"))
	require.ErrorContains(t, err, "reading topic out, partition 0, offset 1: decoding the value")
	topotest.Expect(t, d, out, "a=12345678", "b=1")
	topotest.Expect(t, d, out)
}

func TestMisuseNamesTheFix(t *testing.T) {
	_, err := kappatest.New(copying(), kappatest.Config{Partitions: map[string]int32{"in": 0}})
	require.ErrorContains(t, err, "topic in is given 0 partitions")
	_, err = kappatest.New(copying(), kappatest.Config{Partitions: map[string]int32{"inn": 2}})
	require.ErrorContains(t, err, "topic inn, which the topology does not use")
	_, err = kappatest.New(copying(), kappatest.Config{Start: time.Unix(-1, 0)})
	require.ErrorContains(t, err, "Config.Start is 1969")

	top := topology.New()
	counts := kstream.GroupByKey(kstream.From(top, in)).Count("n")
	derived := ktable.Suppress(counts, "calm", time.Second, processor.EventTime)
	d := topotest.Start(t, top, nil)
	require.ErrorContains(t, kappatest.Pipe(d, out, record{}), "does not read topic out")
	require.ErrorContains(t, kappatest.PipeTo(d, in, 1, record{}), "set the count in Config.Partitions")
	require.ErrorContains(t, d.AdvanceClock(-time.Second), "set Config.Start")
	_, err = kappatest.Read(d, out)
	require.ErrorContains(t, err, "does not use topic out")
	_, err = kappatest.Rows(d, derived)
	require.ErrorContains(t, err, "read the table that it is derived from")
	_, err = kappatest.Rows(topotest.Start(t, copying(), nil), counts)
	require.ErrorContains(t, err, "not part of this driver's topology")
	_, err = kappatest.Entries(d, store.NewKeyValue("n", serde.String(), serde.Int64()))
	require.ErrorContains(t, err, "use the declaration that was passed")
	require.NoError(t, d.Finish())
	require.ErrorContains(t, kappatest.Pipe(d, in, record{}), "pipe before Finish")
}
