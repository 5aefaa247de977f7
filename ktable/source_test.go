package ktable_test

import (
	"strings"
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
	"github.com/kappa/kappa/topology"
)

func TestATombstoneDeletesItsKeyAndIsPassedOn(t *testing.T) {
	top := topology.New()
	table := ktable.From(top, in, "rows")
	table.To(out)
	kstream.Changes(table)
	r := start(t, top)
	r.step(in, "a=1 a=null", "a=1", "a=null")
	rows, err := kappatest.Rows(r.Driver, table)
	require.NoError(t, err)
	assert.Empty(t, rows)
}

func TestATableHasAStoreOnlyWhenItNeedsOne(t *testing.T) {
	for name, c := range map[string]struct {
		use    func(*topology.Topology, table)
		stored bool
	}{
		"written":   {func(_ *topology.Topology, t table) { ktable.MapValues(t.Filter(short), upper).To(out) }, false},
		"streamed":  {func(_ *topology.Topology, t table) { kstream.FromTable(t).To(out) }, false},
		"joined":    {func(top *topology.Topology, t table) { ktable.Join(t, ktable.From(top, right, "r"), "j", both) }, false},
		"changes":   {func(_ *topology.Topology, t table) { kstream.Changes(t.Filter(short)) }, true},
		"regrouped": {func(_ *topology.Topology, t table) { swapped(t) }, true},
		"looked up": {func(top *topology.Topology, t table) {
			kstream.JoinTable(kstream.From(top, left), ktable.MapValues(t, upper), "j", both)
		}, true},
	} {
		t.Run(name, func(t *testing.T) {
			top := topology.New()
			rows := ktable.From(top, in, "rows")
			c.use(top, rows)
			assert.Equal(t, c.stored, strings.Contains(describe(t, top), "store rows ("))
			d := start(t, top)
			require.NoError(t, write(d.Driver, in, "a=1"))
			got, err := kappatest.Rows(d.Driver, rows)
			if c.stored {
				assert.Equal(t, []string{"a=1"}, topotest.Strings(got))
			} else {
				assert.ErrorContains(t, err, "has no store")
			}
		})
	}
}

func TestATombstoneTakesItsKafkaTimestamp(t *testing.T) {
	top := topology.New()
	ktable.From(top, in.WithEventTime(func(v string) time.Time { return time.Unix(int64(v[0]-'0'), 0) }), "rows").To(out)
	d := start(t, top)
	require.NoError(t, write(d.Driver, in, "a=3@9", "a=null@7"))
	got := topotest.Outputs(t, d.Driver, out)
	require.Len(t, got, 2)
	assert.Equal(t, []int64{3, 7}, []int64{got[0].Time.Unix(), got[1].Time.Unix()})
}

func TestAPreloadedTableIsReadBeforeOlderEvents(t *testing.T) {
	top := topology.New()
	kstream.LeftJoinTable(kstream.From(top, left), ktable.Preloaded(top, right, "rows"), "j", leftOf).To(out)
	inEveryFetchOrder(t, top, []string{"u=e@1", "v=f@2"}, []string{"u=x@50", "v=y@60", "u=z@70"}, "u=e+z", "v=f+y")

	top = topology.New()
	kstream.LeftJoinTable(kstream.From(top, left), ktable.From(top, right, "rows").StrictOrder(), "j", leftOf).To(out)
	inEveryFetchOrder(t, top, []string{"u=e@1", "v=f@60"}, []string{"u=x@50", "v=y@60"}, "u=e+", "v=f+y")
}

func TestLatestIgnoresOlderVersionsEvenAfterADelete(t *testing.T) {
	top := topology.New()
	ktable.VersionedFrom(top, in, 10*time.Second).Latest("rows").To(out)
	r := start(t, top)
	r.step(in, "a=new@5 a=old@3 a=null@8 a=stale@7 a=back@9", "a=new", "a=null", "a=back")
	r.step(in, "b=1@30 c=late@19", "b=1")
	assert.EqualValues(t, 1, r.Counts().Late)
}

func TestATableKeepsItsOwnCopyOfWhatAProcessorForwards(t *testing.T) {
	top := topology.New()
	reusing := kstream.Process(kstream.From(top, left), "reusing", func(_ processor.Context, send processor.Forward[string, []byte]) handler {
		var buffer []byte
		return func(r record) error {
			buffer = append(buffer[:0], r.Value...)
			return send(processor.Record[string, []byte]{Key: r.Key, Value: buffer})
		}
	}).AssumePartitioned().WithKeySerde(serde.String()).WithValueSerde(serde.Bytes())
	table := kstream.ToTable(reusing, "rows")
	kstream.Changes(table)
	d := start(t, top)
	topotest.Batch(t, d.Driver, left, "a=1", "b=2")
	rows, err := kappatest.Rows(d.Driver, table)
	require.NoError(t, err)
	assert.Equal(t, []kappatest.Row[string, []byte]{{Key: "a", Value: []byte("1")}, {Key: "b", Value: []byte("2")}}, rows)
}
