package ktable_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/kappa/kappa/ktable"
	"github.com/kappa/kappa/serde"
	"github.com/kappa/kappa/topology"
)

// swapped groups a table's keys by their values.
func swapped(t ktable.Table[string, string]) ktable.Grouped[string, string] {
	return ktable.GroupBy(t, "swapped", serde.String(), serde.String(), func(k, v string) (string, string) { return v, k })
}

func with(all, one string) string { return all + one }

func without(all, one string) string { return strings.Replace(all, one, "", 1) }

func TestRegroupedRowsLeaveTheirOldGroups(t *testing.T) {
	for name, fold := range map[string]func(ktable.Grouped[string, string]) ktable.Table[string, string]{
		"reduce": func(g ktable.Grouped[string, string]) ktable.Table[string, string] {
			return g.Reduce("members", with, without)
		},
		"aggregate": func(g ktable.Grouped[string, string]) ktable.Table[string, string] {
			return ktable.Aggregate(g, "members", ktable.Aggregator[string, string]{Serde: serde.String(), Add: with, Remove: without})
		},
	} {
		t.Run(name, func(t *testing.T) {
			top := topology.New()
			fold(swapped(ktable.From(top, in, "rows"))).To(out)
			r := start(t, top)
			r.step(in, "a=x b=x", "x=a", "x=ab")
			r.step(in, "a=x", "x=ba")
			require.NoError(t, r.Restart())
			r.step(in, "a=y", "x=b", "y=a")
			r.step(in, "b=null c=null", "x=")
		})
	}
}
