package ktable_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kappa/kappa/kstream"
	"github.com/kappa/kappa/ktable"
	"github.com/kappa/kappa/partitioner"
	"github.com/kappa/kappa/serde"
	"github.com/kappa/kappa/topology"
)

var fiveSeconds = kstream.Within(5*time.Second, 5*time.Second)

func TestUnmatchedRecordsComeOnlyOnTheWatermark(t *testing.T) {
	top := topology.New()
	kstream.OuterJoin(kstream.From(top, left), kstream.From(top, right), "j", fiveSeconds.WithGrace(2*time.Second), either).To(out)
	r := start(t, top)
	r.step(left, "a=1@10 b=2@10 z=3@100")
	r.step(right, "c=4@11 y=5@17")
	r.step(right, "a=6@15", "a=1+6")
	require.NoError(t, r.Restart())
	r.step(right, "y=7@17.001", "b=2+")
	r.step(right, "y=8@18.001", "c=+4")
	require.NoError(t, r.Finish())
	r.expect("y=+5", "y=+7", "y=+8", "z=3+")
}

func TestSplitLateTakesOutWhatAJoinWouldDrop(t *testing.T) {
	top := topology.New()
	inTime, late := kstream.From(top, left).SplitLate(2 * time.Second)
	late.To(out)
	kstream.Join(inTime, kstream.From(top, right), "j", fiveSeconds.WithGrace(2*time.Second), both).To(out)
	r := start(t, top)
	r.step(right, "k=r@8")
	r.step(left, "k=a@10 k=b@8 k=c@7.999", "k=a+r", "k=b+r", "k=c")
	assert.EqualValues(t, 1, r.Counts().Late)
}

func TestAStreamJoinTakesItsKeySerdeFromEitherSide(t *testing.T) {
	top := topology.New()
	bare := kstream.Map(kstream.From(top, right), func(k, v string) (string, string) { return k, v }).AssumePartitioned().WithValueSerde(serde.String())
	kstream.Join(byValue(kstream.From(top, left)), bare, "j", fiveSeconds, both).To(out)
	r := start(t, top)
	r.step(right, "k=r")
	r.step(left, "a=k", "k=k+r")
}

func TestNullKeysAreDroppedByInnerJoinsAndKeptByLeftOnes(t *testing.T) {
	type build = func(top *topology.Topology, s stream) stream
	ownKey := func(k, _ string) (string, bool) { return k, k != "" }
	for name, kinds := range map[string][2]build{
		"stream": {
			func(top *topology.Topology, s stream) stream {
				return kstream.Join(s, kstream.From(top, right), "j", fiveSeconds, both)
			},
			func(top *topology.Topology, s stream) stream {
				return kstream.LeftJoin(s, kstream.From(top, right), "j", fiveSeconds, leftOf)
			},
		},
		"table": {
			func(top *topology.Topology, s stream) stream {
				return kstream.JoinTable(s, ktable.From(top, right, "r"), "j", both)
			},
			func(top *topology.Topology, s stream) stream {
				return kstream.LeftJoinTable(s, ktable.From(top, right, "r"), "j", leftOf)
			},
		},
		"as-of": {
			func(top *topology.Topology, s stream) stream {
				return kstream.JoinAsOf(s, ktable.VersionedFrom(top, right, 0), "j", both)
			},
			func(top *topology.Topology, s stream) stream {
				return kstream.LeftJoinAsOf(s, ktable.VersionedFrom(top, right, 0), "j", leftOf)
			},
		},
		"global": {
			func(top *topology.Topology, s stream) stream {
				return kstream.JoinGlobal(s, ktable.GlobalFrom(top, right), ownKey, both)
			},
			func(top *topology.Topology, s stream) stream {
				return kstream.LeftJoinGlobal(s, ktable.GlobalFrom(top, right), ownKey, leftOf)
			},
		},
	} {
		// Another partitioner makes the stream go through a repartition.
		for _, topic := range []text{left, left.WithPartitioner(partitioner.FNV())} {
			t.Run(name, func(t *testing.T) {
				for kind, want := range [][]string{nil, {"null=e+"}} {
					top := topology.New()
					kinds[kind](top, kstream.From(top, topic)).To(out)
					r := start(t, top)
					r.step(right, "null=n =empty")
					r.step(topic, "null=e", want...)
					assert.EqualValues(t, 2-kind, r.Counts().NullKeys)
				}
			})
		}
	}
}

func TestTableJoinsDropRowsWithoutAKey(t *testing.T) {
	top := topology.New()
	l, r := ktable.From(top, left, "l"), ktable.From(top, right, "r")
	ktable.OuterJoin(l, r, "by-key", either).To(out)
	ktable.LeftJoinForeign(l, r, "by-reference", refersTo, leftOf).To(out)
	d := start(t, top)
	d.step(left, "null=x")
	d.step(right, "null=1")
	assert.EqualValues(t, 2, d.Counts().NullKeys)
}
