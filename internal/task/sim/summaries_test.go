package sim_test

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/stretchr/testify/require"

	"github.com/kappa/kappa/kstream"
	"github.com/kappa/kappa/ktable"
	"github.com/kappa/kappa/serde"
	"github.com/kappa/kappa/stat"
	"github.com/kappa/kappa/topology"
	"github.com/kappa/kappa/window"
)

type figures struct {
	Count, Sum, Distinct, About, First, Last int64
	Median                                   float64
}

func idOf(v []byte) int64 { return int64(v[1]) }

func remainder(v []byte) int64 { return idOf(v) % 7 }

// orderFree has the stats whose records can be combined before a repartition.
var orderFree = []stat.Field[[]byte, figures]{
	stat.Into(stat.Sum(idOf), func(f *figures, n int64) { f.Sum = n }),
	stat.Into(stat.Distinct(serde.Int64(), remainder), func(f *figures, n int64) { f.Distinct = n }),
	stat.Into(stat.ApproxDistinct(serde.Int64(), remainder), func(f *figures, n int64) { f.About = n }),
	// The ids are below 50, so 1% of one is less than a half.
	stat.Into(stat.Quantile(0.5, idOf), func(f *figures, x float64) { f.Median = math.Round(x) }),
}

func (tr *trial) figuresOf(ids []byte, timed bool) (f figures) {
	remainders := map[byte]bool{}
	for _, id := range ids {
		f.Count, f.Sum, remainders[id%7] = f.Count+1, f.Sum+int64(id), true
	}
	f.Distinct, f.About, f.Median = int64(len(remainders)), int64(len(remainders)), float64(ids[(len(ids)-1)/2])
	if place := func(a, b byte) int {
		return cmp.Or(cmp.Compare(tr.log[a].time, tr.log[b].time), cmp.Compare(tr.log[a].partition, tr.log[b].partition), cmp.Compare(a, b))
	}; timed {
		f.First, f.Last = int64(slices.MinFunc(ids, place)), int64(slices.MaxFunc(ids, place))
	}
	return f
}

// summaryJob keeps stats and exact distinct counts, in windows and over all time.
func summaryJob(tr *trial) (midway, atLast func()) {
	s := shape{kind: pick(tr.rng, "hopping", "session", "session", "sliding"), advance: 1 + tr.rng.Int64N(10), grace: pick[int64](tr.rng, 0, 4, 40)}
	s.size = s.advance * (1 + tr.rng.Int64N(2))
	spec := map[string]window.Spec{
		"hopping": window.Hopping(ms(s.size), ms(s.advance)).WithGrace(ms(s.grace)), "session": window.Session(ms(s.size), ms(s.grace)),
		"sliding": window.Sliding(ms(s.size)).WithGrace(ms(s.grace)),
	}[s.kind]
	fields, timed := orderFree, tr.rng.IntN(2) == 0
	if timed {
		fields = append(slices.Clip(fields), stat.Into(stat.First(serde.Int64(), idOf), func(f *figures, n int64) { f.First = n }),
			stat.Into(stat.Last(serde.Int64(), idOf), func(f *figures, n int64) { f.Last = n }))
	}
	several := stat.Several(stat.Into(stat.Count[[]byte](), func(f *figures, n int64) { f.Count = n }), fields...)
	groups := kstream.GroupByKey(tr.keyed)
	windows := groups.Window(spec)
	checks := []func(){}
	expect := func(topic string, want map[string]string) {
		checks = append(checks, func() { require.Equal(tr, want, tr.lastValues(topic), topic) })
	}
	toText(kstream.Summarize(windows, "figures", several), "figures", cellOf)
	cells, _ := tr.reference(s)
	wantFigures, wantDistinct := map[string]string{}, map[string]string{}
	for c, ids := range cells {
		f := tr.figuresOf(ids, timed)
		wantFigures[fmt.Sprint(c)], wantDistinct[fmt.Sprint(c)] = fmt.Sprint(f), fmt.Sprint(f.Distinct)
	}
	expect("figures", wantFigures)
	if s.kind != "sliding" && tr.rng.IntN(3) > 0 {
		toText(kstream.CountDistinct(windows, "distinct", serde.Int64(), remainder), "distinct", cellOf)
		expect("distinct", wantDistinct)
		checks = append(checks, func() { require.Empty(tr, tr.cluster.Rows("distinct-members", "")) })
	}
	if tr.rng.IntN(2) == 0 {
		toText(kstream.CountDistinct(groups, "ever", serde.Int64(), remainder), "ever", func(k string) string { return k })
		ever, want := table{}, map[string]string{}
		for _, e := range tr.log {
			ever.add(cell{Key: e.key}, e.id)
			want[e.key] = fmt.Sprint(tr.figuresOf(ever[cell{Key: e.key}], false).Distinct)
		}
		expect("ever", want)
	}
	return nil, func() {
		for _, check := range checks {
			check()
		}
	}
}

func cellOf(k window.Key[string]) string {
	return fmt.Sprint(cell{k.Key, k.Start.UnixMilli(), k.End.UnixMilli()})
}

// keyText only writes.
type keyText[K any] func(K) string

func (keyText[K]) Name() string { return "text" }

func (s keyText[K]) Append(_ *serde.Context, dst []byte, k K) ([]byte, error) {
	return append(dst, s(k)...), nil
}

func (keyText[K]) Decode(*serde.Context, []byte) (k K, _ error) { return k, errors.ErrUnsupported }

func toText[K, V any](t ktable.Table[K, V], topic string, key func(K) string) {
	ktable.MapValues(t, func(_ K, v V) string { return fmt.Sprint(v) }).To(topology.NewTopic(topic, keyText[K](key), serde.String()))
}

// rankingJob ranks the keys by a sum that rises and falls and moves them between groups, and joins the even events with the odd.
func rankingJob(tr *trial) (midway, atLast func()) {
	n, swing := 1+tr.rng.IntN(3), func(v []byte) int64 { return remainder(v) - 3 }
	group := func(sum int64) string { return fmt.Sprint(sum & 1) }
	sums := kstream.Sum(kstream.GroupByKey(tr.keyed), "sums", swing).Filter(func(_ string, sum int64) bool { return sum != 0 })
	toText(ktable.TopN(sums, "top", n, serde.String(), func(_ string, sum int64) (string, int64) { return group(sum), sum }), "top", func(k string) string { return k })
	even, odd := tr.keyed.Branch(func(_ string, v []byte) bool { return v[1]%2 == 0 })
	kstream.Join(even, odd, "pairs", kstream.Forever(), func(_ string, l, r []byte) []byte { return []byte{l[1], r[1]} }).To(bytesTopic[string]("pairs"))

	totals, rows, want := map[string]int64{}, map[string][]ktable.Ranked[string, int64]{}, map[string]string{}
	var pairs [][]byte
	for _, e := range tr.log {
		totals[e.key] += swing([]byte{0, e.id})
		for _, other := range tr.log {
			if e.key == other.key && e.id%2 == 0 && other.id%2 == 1 {
				pairs = append(pairs, []byte{e.id, other.id})
			}
		}
	}
	for _, key := range slices.Sorted(maps.Keys(totals)) {
		if sum := totals[key]; sum != 0 {
			g := group(sum)
			rows[g] = append(rows[g], ktable.Ranked[string, int64]{Key: key, Value: sum})
			slices.SortStableFunc(rows[g], func(a, b ktable.Ranked[string, int64]) int { return cmp.Compare(b.Value, a.Value) })
			want[g] = fmt.Sprint(rows[g][:min(n, len(rows[g]))])
		}
	}
	return nil, func() {
		require.Equal(tr, want, tr.lastValues("top"))
		require.Equal(tr, pairs, slices.SortedFunc(slices.Values(tr.output("pairs")), bytes.Compare))
	}
}
