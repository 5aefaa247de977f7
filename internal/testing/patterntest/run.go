package patterntest

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/kappa/kappa/internal/testing/topotest"
	"github.com/kappa/kappa/kappatest"
	"github.com/kappa/kappa/kstream"
	"github.com/kappa/kappa/pattern"
	"github.com/kappa/kappa/processor"
	"github.com/kappa/kappa/serde"
	"github.com/kappa/kappa/topology"
)

// Run returns the [Outcome.Results] that the library gives for one key. It restarts after each record for which restart is true.
func (s Spec) Run(t testing.TB, records []Record, restart func() bool) (results []string) {
	t.Helper()
	same := func(r Record) Record { return r }
	top, in, out := topology.New(), topology.NewTopic("in", serde.String(), serde.JSON[Record]()).WithDelay(0), topotest.Text("out")
	matches, timeouts := pattern.Find(kstream.From(top, in), "p", Build(s, same))
	kstream.MapValues(matches, func(_ string, m pattern.Match[Record]) string { return Show(m, same) }).To(out)
	kstream.MapValues(timeouts, func(_ string, m pattern.Match[Record]) string { return TimeOut(Show(m, same)) }).To(out)
	d := topotest.Start(t, top, nil)
	for _, r := range records {
		require.NoError(t, kappatest.Pipe(d, in, processor.Record[string, Record]{Key: "k", Value: r, Time: time.UnixMilli(r.Time)}))
		if restart() {
			require.NoError(t, d.Restart())
		}
	}
	require.NoError(t, d.Finish())
	for _, o := range topotest.Outputs(t, d, out) {
		results = append(results, o.Value)
	}
	slices.Sort(results)
	return results
}
