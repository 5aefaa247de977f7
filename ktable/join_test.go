package ktable_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kappa/kappa/kstream"
	"github.com/kappa/kappa/ktable"
	"github.com/kappa/kappa/processor"
	"github.com/kappa/kappa/serde"
	"github.com/kappa/kappa/topology"
	"github.com/kappa/kappa/window"
)

func foreignJoin(t *testing.T, keepLeft bool) run {
	t.Helper()
	top := topology.New()
	l, r := ktable.From(top, left, "l"), ktable.From(top, right, "r")
	if keepLeft {
		ktable.LeftJoinForeign(l, r, "j", refersTo, leftOf).To(out)
	} else {
		ktable.JoinForeign(l, r, "j", refersTo, both).To(out)
	}
	return start(t, top)
}

func TestAForeignKeyGoesFromNullToARowAndBack(t *testing.T) {
	r := foreignJoin(t, false)
	r.step(right, "x=1")
	r.step(left, "k=none")
	r.step(left, "k=x", "k=x+1")
	r.step(left, "k=none", "k=null")
}

func TestAForeignKeyThatMovesToAMissingRowDeletesTheResult(t *testing.T) {
	r := foreignJoin(t, false)
	r.step(right, "x=1")
	r.step(left, "k=x", "k=x+1")
	r.step(left, "k=y", "k=null")
	r.step(right, "x=2 x=null")
}

func TestALeftForeignKeyJoinMovesWithoutATombstoneAndDeletesWithOne(t *testing.T) {
	r := foreignJoin(t, true)
	r.step(right, "x=1 y=2")
	r.step(left, "k=x", "k=x+1")
	r.step(left, "k=y", "k=y+2")
	r.step(left, "k=null", "k=null")
	r.step(right, "x=3 y=4")
}

func TestATableJoinsItselfByAForeignKey(t *testing.T) {
	top := topology.New()
	bosses := ktable.From(top, in, "bosses")
	ktable.JoinForeign(bosses, bosses, "j", refersTo, both).To(out)
	r := start(t, top)
	r.step(in, "ann=bob bob=cat", "ann=bob+cat")
	r.step(in, "bob=null", "ann=null")
}

func TestAPanicInAForeignKeyIsNeverSkipped(t *testing.T) {
	top := topology.New()
	top.OnBadRecord(func(*processor.RecordError) processor.Action { return processor.Skip })
	ktable.JoinForeign(ktable.From(top, left, "l"), ktable.From(top, right, "r"), "j", func(_, v string) (string, bool) { return v[:2], true }, both).To(out)
	assert.ErrorContains(t, write(start(t, top).Driver, left, "k=xx", "k=y"), "out of range")
}

func TestNullValuesAreKeptAsEitherSideOfATableJoin(t *testing.T) {
	type maybe = serde.Optional[string]
	top := topology.New()
	nulls := ktable.MapValues(ktable.From(top, right, "r"), func(_, _ string) maybe { return maybe{} }).WithValueSerde(serde.Nullable(serde.String()))
	present := func(_, l string, r maybe) string { return fmt.Sprint(l, "+", r.Valid) }
	l := ktable.From(top, left, "l")
	ktable.Join(l, nulls, "by-key", present).To(out)
	ktable.JoinForeign(l, nulls, "by-reference", refersTo, present).To(out)
	r := start(t, top)
	r.step(right, "x=1")
	require.NoError(t, r.Restart())
	r.step(left, "x=x", "x=x+false", "x=x+false")
}

func TestWindowedTablesJoinThroughCorrectionsAndAreForgotten(t *testing.T) {
	type windowed = kstream.Windowed[string, string]
	tumbling := window.Tumbling(10 * time.Second).WithGrace(5 * time.Second)
	for name, emit := range map[string]func(windowed) windowed{
		"default": func(w windowed) windowed { return w }, "early": windowed.EmitEarly, "final": windowed.EmitFinal,
	} {
		t.Run(name, func(t *testing.T) {
			top := topology.New()
			l := kstream.Reduce(emit(kstream.GroupByKey(kstream.From(top, left)).Window(tumbling)), "l", with)
			r := kstream.Reduce(kstream.GroupByKey(kstream.From(top, right)).Window(tumbling), "r", with)
			results := map[int64]string{}
			joined := ktable.Join(l, r, "j", func(_ window.Key[string], l, r string) string { return l + "+" + r })
			kstream.FromTable(joined).Peek(func(k window.Key[string], v string) { results[k.Start.Unix()] = v })
			c := newCluster(t, top)
			for _, step := range [][2]string{{"k=a@1", "k=x@2"}, {"k=b@12", "k=y@12"}, {"k=c@3", "z=z@14"}, {"z=z@14.999", "z=z@14.999"}, {"z=z@14.999", "k=w@4"}} {
				c.add(left, step[0])
				c.add(right, step[1])
				c.settle()
			}
			assert.NotEmpty(t, c.Rows("j", ""))
			c.add(left, "p=p@100")
			c.add(right, "q=q@100")
			c.settle()
			assert.Equal(t, "ac+xw", results[0])
			assert.Contains(t, results, int64(10))
			for _, row := range c.Rows("j", "") {
				assert.Contains(t, row.Key, "p", "only the open window is kept")
			}
		})
	}
}
