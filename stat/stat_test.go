package stat_test

import (
	"cmp"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kappa/kappa/internal/testing/topotest"
	"github.com/kappa/kappa/kappatest"
	"github.com/kappa/kappa/kstream"
	"github.com/kappa/kappa/processor"
	"github.com/kappa/kappa/serde"
	"github.com/kappa/kappa/stat"
	"github.com/kappa/kappa/topology"
	"github.com/kappa/kappa/window"
)

var numbers = topology.NewTopic("numbers", serde.String(), serde.Float64()).WithDelay(0)

func itself(x float64) float64 { return x }

// summarize gives the stat one key's numbers, in a few commits with restarts between them.
func summarize[R any](t *testing.T, s kstream.Stat[float64, R], xs []float64) (result R, _ error) {
	t.Helper()
	top := topology.New()
	table := kstream.Summarize(kstream.GroupByKey(kstream.From(top, numbers)), "s", s)
	d, err := kappatest.New(top, kappatest.Config{})
	if err != nil {
		return result, err
	}
	for part := range slices.Chunk(xs, len(xs)/3+1) {
		if err := errors.Join(pipe(d, part, time.Unix(1, 0)), d.Restart()); err != nil {
			return result, err
		}
	}
	rows, err := kappatest.Rows(d, table)
	require.NoError(t, err)
	return rows[0].Value, nil
}

func pipe(d *kappatest.Driver, xs []float64, at time.Time) error {
	return d.Batch(func() (err error) {
		for _, x := range xs {
			err = cmp.Or(err, kappatest.Pipe(d, numbers, processor.Record[string, float64]{Key: "k", Value: x, Time: at}))
		}
		return err
	})
}

func must[R any](t *testing.T, s kstream.Stat[float64, R], xs ...float64) R {
	t.Helper()
	result, err := summarize(t, s, xs)
	require.NoError(t, err)
	return result
}

func shuffled(rng *rand.Rand, xs []float64) []float64 {
	xs = slices.Clone(xs)
	rng.Shuffle(len(xs), func(i, j int) { xs[i], xs[j] = xs[j], xs[i] })
	return xs
}

func TestQuantilesAreWithinTheirErrorInAnyOrder(t *testing.T) {
	rng, percents := rand.New(rand.NewPCG(1, 1)), []int{0, 1, 7, 25, 50, 95, 99, 100}
	var qs []float64
	for _, p := range percents {
		qs = append(qs, float64(p)/100)
	}
	for range 100 {
		xs := make([]float64, []int{1, 2, 3, 10, 100, 1000}[rng.IntN(6)])
		for i := range xs {
			xs[i] = float64(rng.IntN(4)-1) * math.Exp(rng.NormFloat64()*8)
		}
		got := must(t, stat.Quantiles(qs, itself), xs...)
		require.Equal(t, got, must(t, stat.Quantiles(qs, itself), shuffled(rng, xs)...))
		slices.Sort(xs)
		for i, p := range percents {
			want := xs[max((p*len(xs)+99)/100, 1)-1]
			require.InDelta(t, want, got[i], math.Abs(want)*0.01, "percentile %d of %d numbers", p, len(xs))
		}
	}
}

func TestQuantilesOfNumbersThatAreNotFinite(t *testing.T) {
	inf := math.Inf(1)
	assert.Equal(t, []float64{-inf, -inf, 0, inf, inf}, must(t, stat.Quantiles([]float64{0, 0.4, 0.6, 0.8, 1}, itself), inf, 0, -inf, -inf, inf))
	assert.True(t, math.IsNaN(must(t, stat.Quantile(0.5, itself), 1, math.NaN(), 2, 3)))
}

func upTo(n int, from float64) []float64 {
	xs := make([]float64, n)
	for i := range xs {
		xs[i] = from + float64(i)
	}
	return xs
}

func TestApproxDistinctIsWithinItsErrorInAnyOrder(t *testing.T) {
	rng, s := rand.New(rand.NewPCG(1, 2)), stat.ApproxDistinct(serde.Float64(), itself)
	assert.EqualValues(t, 512, must(t, s, slices.Repeat(upTo(512, 0), 2)...))
	var squares float64
	sizes := []int{513, 600, 1000, 2000, 5000, 10_000, 20_000, 30_000, 40_000, 60_000}
	for _, n := range sizes {
		xs := upTo(n, rng.Float64())
		got := must(t, s, xs...)
		if n <= 5000 {
			require.Equal(t, got, must(t, s, shuffled(rng, append(xs, xs[:n/2]...))...))
		}
		require.InEpsilon(t, n, got, 0.021)
		squares += math.Pow(float64(got)/float64(n)-1, 2)
	}
	assert.Less(t, math.Sqrt(squares/float64(len(sizes))), 0.0081)
}

func TestDistinctNamesTheRemedyForALargeSet(t *testing.T) {
	s := stat.Distinct(serde.Float64(), itself)
	assert.EqualValues(t, 3, must(t, s, 1, 2, 1, 3))
	top := topology.New()
	kstream.Summarize(kstream.GroupByKey(kstream.From(top, numbers)), "s", s)
	d := topotest.Start(t, top, nil)
	require.NoError(t, pipe(d, upTo(10_000, 0), time.Unix(1, 0)))
	require.ErrorContains(t, pipe(d, []float64{0, -1}, time.Unix(1, 0)), "offset 10001")
	require.ErrorContains(t, d.Restart(), "use kstream.CountDistinct")
}

type spread struct {
	Median, Mean, Last float64
	Different          int64
}

var spreads = stat.Several(
	stat.Into(stat.Quantile(0.5, itself), func(s *spread, x float64) { s.Median = x }),
	stat.Into(stat.Mean(itself), func(s *spread, x float64) { s.Mean = x }),
	stat.Into(stat.Last(serde.Float64(), itself), func(s *spread, x float64) { s.Last = x }),
	stat.Into(stat.ApproxDistinct(serde.Float64(), itself), func(s *spread, n int64) { s.Different = n }),
)

func TestMergedPartsEqualOneSummaryOfAllTheirRecords(t *testing.T) {
	top, hour := topology.New(), window.Tumbling(time.Hour).WithGrace(time.Hour)
	groups := kstream.GroupByKey(kstream.From(top, numbers))
	direct := kstream.Summarize(groups.Window(hour), "direct", spreads)
	minutes := kstream.Summarize(groups.Window(window.Tumbling(time.Minute).WithGrace(time.Hour)), "minutes", stat.Partial(spreads))
	chained := kstream.Summarize(kstream.RewindowBy(minutes, hour, serde.String(), strings.Clone), "chained", stat.Merged(spreads))
	out := func(name string) topology.Topic[window.Key[string], spread] {
		return topology.NewTopic(name, window.KeySerde(hour, serde.String()), serde.JSON[spread]())
	}
	direct.To(out("a"))
	chained.To(out("b"))
	d, rng := topotest.Start(t, top, nil), rand.New(rand.NewPCG(1, 3))
	for range 40 {
		// Minutes come in any order, so most are corrected.
		require.NoError(t, errors.Join(pipe(d, upTo(rng.IntN(400), float64(rng.IntN(2000))), time.Unix(rng.Int64N(600), 0)), d.Restart()))
	}
	require.NoError(t, d.Finish())
	a, b := topotest.Outputs(t, d, out("a")), topotest.Outputs(t, d, out("b"))
	require.Len(t, a, 1)
	assert.Equal(t, a[0].Value, b[len(b)-1].Value)
	assert.Greater(t, a[0].Value.Different, int64(512))
}

func TestFirstKeepsACopyOfItsValue(t *testing.T) {
	shared := []byte{0}
	first := stat.First(serde.Bytes(), func(x float64) []byte { shared[0] = byte(x); return shared })
	assert.Equal(t, []byte{1}, must(t, stat.Several(stat.Into(first, func(r *[]byte, b []byte) { *r = b }),
		stat.Into(stat.Last(serde.Bytes(), func(x float64) []byte { shared[0] = byte(x); return shared }), func(*[]byte, []byte) {})), 1, 2, 3, 4))
}

func TestMistakesAreNamed(t *testing.T) {
	for want, s := range map[string]kstream.Stat[float64, float64]{
		"its Stat is the zero value": {},
		"a share from 0 to 1":        stat.Quantile(95, itself),
		"its function is nil":        stat.Sum[float64, float64](nil),
		"its serde is nil":           stat.First(nil, itself),
		"make one with stat.Into":    stat.Several(stat.Field[float64, float64]{}),
	} {
		_, err := summarize(t, s, []float64{1})
		require.ErrorContains(t, err, want)
	}
	_, err := summarize(t, stat.Sum(func(x float64) int8 { return int8(x) }), []float64{100, 100})
	require.ErrorContains(t, err, "which int8 cannot hold")

	top := topology.New()
	groups := kstream.GroupByKey(kstream.From(top, numbers))
	again := kstream.Rewindow(kstream.Sum(groups.Window(window.Tumbling(time.Minute)), "sums", itself), window.Tumbling(time.Hour))
	kstream.Summarize(again, "last", stat.Last(serde.Float64(), itself))
	kstream.CountDistinct(groups.Window(window.Sliding(time.Minute)), "n", serde.Float64(), itself)
	_, err = kappatest.New(top, kappatest.Config{})
	require.ErrorContains(t, err, "see stat.Partial")
	require.ErrorContains(t, err, "cannot count in sliding windows")
}
