package sim_test

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/stretchr/testify/require"

	"github.com/kappa/kappa/internal/task"
	"github.com/kappa/kappa/kstream"
	"github.com/kappa/kappa/ktable"
	"github.com/kappa/kappa/serde"
)

func streamJoinJob(tr *joinTrial) func() {
	l, left := tr.stream("left")
	r, right := tr.stream("right")
	before, after, grace, kind := tr.rng.Int64N(15), tr.rng.Int64N(15), pick[int64](tr.rng, 0, 4, 20), tr.rng.IntN(3)
	within := kstream.Within(ms(before), ms(after)).WithGrace(ms(grace))
	var joined kstream.Stream[string, string]
	switch kind {
	case 0:
		joined = kstream.Join(left, right, "join", within, both)
	case 1:
		joined = kstream.LeftJoin(left, right, "join", within, leftOf)
	default:
		joined = kstream.OuterJoin(left, right, "join", within, either)
	}
	// The ordering operator shows that the join's watermark never passes one of its results.
	ordered, _ := kstream.OrderByTime(joined.WithValueSerde(serde.String()), "order", ms(grace))
	ordered.To(textTopic("out"))

	var want []string
	matched := map[entry]bool{}
	lefts, rights := l.inTime(grace), r.inTime(grace)
	for _, a := range lefts {
		n := len(want)
		for _, b := range rights {
			if a.key == b.key && a.time-before <= b.time && b.time <= a.time+after {
				want, matched[b] = append(want, fmt.Sprintf("%s+%s@%d", a.value, b.value, max(a.time, b.time))), true
			}
		}
		if len(want) == n && kind > 0 {
			want = append(want, fmt.Sprintf("%s+@%d", a.value, a.time))
		}
	}
	for _, b := range rights {
		if !matched[b] && kind == 2 {
			want = append(want, fmt.Sprintf("+%s@%d", b.value, b.time))
		}
	}
	return func() {
		tr.requireRecords(want)
		require.EqualValues(tr, len(l.records)+len(r.records)-len(lefts)-len(rights), task.Counts(tr.cluster.Total()).Late)
		tr.requireNoState()
	}
}

// newest returns the version of a key with the highest time, and the last such, among those whose origin is at most t.
func newest(versions []entry, key string, t int64) (found entry) {
	for _, v := range versions {
		if v.key == key && v.origin <= t && v.time >= found.time {
			found = v
		}
	}
	return found
}

func asOfJob(tr *joinTrial) func() {
	s, stream := tr.stream("stream")
	f, history, inner := tr.newFeed("table", true, false, tr.partitions), pick[int64](tr.rng, 0, 4, 20, 1000), tr.rng.IntN(2) == 0
	table := ktable.VersionedFrom(tr.top, f.topic(), ms(history))
	var joined kstream.Stream[string, string]
	if inner {
		joined = kstream.JoinAsOf(stream, table, "join", both)
	} else {
		joined = kstream.LeftJoinAsOf(stream, table, "join", leftOf)
	}
	ordered, _ := kstream.OrderByTime(joined.WithValueSerde(serde.String()), "order", ms(history))
	ordered.To(textTopic("out"))
	var want []string
	for _, e := range s.inTime(history) {
		if row := newest(f.inTime(history), e.key, e.time); row.value != "" || !inner {
			want = append(want, fmt.Sprintf("%s+%s@%d", e.value, row.value, e.time))
		}
	}
	return func() {
		tr.requireRecords(want)
		require.Len(tr, tr.cluster.Rows("join", ""), len(latestRows(f, history)), "only each key's last version is left")
	}
}

func latestRows(f *feed, history int64) map[string]string {
	rows := map[string]string{}
	for _, e := range f.records {
		if v := newest(f.inTime(history), e.key, 1<<60); v.value != "" {
			rows[e.key] = v.value
		}
	}
	return rows
}

func latestJob(tr *joinTrial) func() {
	f, history := tr.newFeed("table", true, false, tr.partitions), pick[int64](tr.rng, 0, 4, 20, 1000)
	got := watch(tr, "out", ktable.VersionedFrom(tr.top, f.topic(), ms(history)).Latest("latest"))
	return func() {
		require.Equal(tr, latestRows(f, history), got())
		require.Len(tr, tr.cluster.Rows("latest-times", ""), len(got()), "deletes are forgotten")
	}
}

// requireTable checks a table, and its rows counted by their last character, which takes retractions.
func (tr *joinTrial) requireTable(want map[string]string, t ktable.Table[string, string]) func() {
	group := func(_, v string) (string, string) { return v[len(v)-1:], v }
	got, gotCounts := watch(tr, "out", t), watch(tr, "counts", ktable.GroupBy(t, "regroup", serde.String(), serde.String(), group).Count("counts"))
	counts := map[string]int64{}
	for k, v := range want {
		key, _ := group(k, v)
		counts[key]++
	}
	return func() {
		require.Equal(tr, want, got())
		actual := gotCounts()
		maps.DeleteFunc(actual, func(_ string, n int64) bool { return n == 0 })
		require.Equal(tr, counts, actual)
	}
}

func tableJoinJob(tr *joinTrial) func() {
	l, left := tr.table("left", tr.partitions)
	r, right := l, left
	switch tr.rng.IntN(4) {
	case 0: // a table joined with itself
	case 1:
		f, stream := tr.stream("right")
		r, right = map[string]string{}, kstream.Reduce(kstream.GroupByKey(stream), "highest", func(a, b string) string { return max(a, b) })
		for _, e := range f.records {
			r[e.key] = max(r[e.key], e.value)
		}
	default:
		r, right = tr.table("right", tr.partitions)
	}
	kind := tr.rng.IntN(3)
	want := map[string]string{}
	for _, k := range []string{"a", "b", "c", "d"} {
		if l[k] != "" && (r[k] != "" || kind > 0) || r[k] != "" && kind == 2 {
			want[k] = both(k, l[k], r[k])
		}
	}
	switch kind {
	case 0:
		return tr.requireTable(want, ktable.Join(left, right, "join", both))
	case 1:
		return tr.requireTable(want, ktable.LeftJoin(left, right, "join", leftOf))
	default:
		return tr.requireTable(want, ktable.OuterJoin(left, right, "join", either))
	}
}

func foreignKeyJob(tr *joinTrial) func() {
	l, left := tr.table("left", tr.partitions)
	r, right := l, left
	if tr.rng.IntN(4) > 0 {
		r, right = tr.table("right", 1+tr.rng.Int32N(4))
	}
	// No right row is ever "e", and "f" stands for a null.
	foreignKey := func(_, v string) (string, bool) { return v[1:2], v[1] != 'f' }
	inner := tr.rng.IntN(2) == 0
	want := map[string]string{}
	for k, v := range l {
		if row := r[v[1:2]]; row != "" || !inner {
			want[k] = both(k, v, row)
		}
	}
	if inner {
		return tr.requireTable(want, ktable.JoinForeign(left, right, "join", foreignKey, both))
	}
	return tr.requireTable(want, ktable.LeftJoinForeign(left, right, "join", foreignKey, leftOf))
}

// lookupJob joins a stream with a table that is written beforehand. A table that is read in order of time
// gives the rows before each record, or else the first. A preloaded or global one gives its last.
func lookupJob(tr *joinTrial) func() {
	kind := tr.rng.IntN(3)
	if kind == 2 {
		// Records that are forwarded come in no order of time.
		tr.anywhere, tr.steady = false, true
	}
	f := tr.newFeed("table", true, false, tr.partitions)
	tr.first = []*feed{f}
	var s *feed
	var stream, joined kstream.Stream[string, string]
	row := func(e entry) string { return f.rows()[e.key] }
	switch kind {
	case 0:
		s, stream = tr.stream("stream")
		joined = kstream.LeftJoinTable(stream, ktable.Preloaded(tr.top, f.topic(), "table"), "join", leftOf)
	case 1:
		s, stream = tr.stream("stream")
		joined = kstream.LeftJoinGlobal(stream, ktable.GlobalFrom(tr.top, f.topic()), func(_, v string) (string, bool) { return v[1:2], true }, leftOf)
		row = func(e entry) string { return f.rows()[e.value[1:2]] }
	default:
		s = tr.newFeed("stream", false, false, tr.partitions)
		tr.first = append(tr.first, s)
		for _, sorted := range tr.first {
			slices.SortStableFunc(sorted.records, func(a, b entry) int { return cmp.Compare(a.time, b.time) })
			for i := range sorted.records {
				sorted.records[i].origin = sorted.records[i].time
			}
		}
		joined = kstream.LeftJoinTable(kstream.From(tr.top, s.topic()), ktable.From(tr.top, f.topic(), "table"), "join", leftOf)
		row = func(e entry) string {
			if i := slices.IndexFunc(f.records, func(r entry) bool { return r.key == e.key }); i >= 0 && f.records[i].time > e.time {
				return f.records[i].value
			}
			return newest(f.records, e.key, e.time).value
		}
	}
	joined.To(textTopic("out"))
	var want []string
	for _, e := range s.records {
		want = append(want, fmt.Sprintf("%s+%s@%d", e.value, row(e), e.time))
	}
	return func() { tr.requireRecords(want) }
}

func cogroupJob(tr *joinTrial) func() {
	a, first := tr.stream("first")
	b, second := tr.stream("second")
	adding := func(n int64) func(int64, string) int64 { return func(sum int64, _ string) int64 { return sum + n } }
	grouped := kstream.Cogroup(kstream.Adding(kstream.GroupByKey(first), "first", adding(1)), kstream.Adding(kstream.GroupByKey(second), "second", adding(1000)))
	got := watch(tr, "out", kstream.Aggregate(grouped, "both", kstream.Updating(serde.Int64())))
	want := map[string]int64{}
	for f, n := range map[*feed]int64{a: 1, b: 1000} {
		for _, e := range f.records {
			want[e.key] += n
		}
	}
	return func() { require.Equal(tr, want, got()) }
}
