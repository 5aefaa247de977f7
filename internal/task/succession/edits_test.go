package succession_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kappa/kappa/internal/task/succession"
	"github.com/kappa/kappa/internal/testing/topotest"
	"github.com/kappa/kappa/kappatest"
	"github.com/kappa/kappa/kstream"
	"github.com/kappa/kappa/processor"
	"github.com/kappa/kappa/serde"
	"github.com/kappa/kappa/serde/avroserde"
	"github.com/kappa/kappa/store"
	"github.com/kappa/kappa/topology"
	"github.com/kappa/kappa/window"
)

var (
	in     = topotest.Numbers("in")
	out    = topotest.Numbers("out")
	minute = window.Tumbling(time.Minute)
)

type edit func(t *topology.Topology, s numbers)

func of(e edit) *topology.Topology {
	t := topology.New()
	e(t, kstream.From(t, in))
	return t
}

func pipe(t *testing.T, d *kappatest.Driver, values ...int64) {
	t.Helper()
	for _, v := range values {
		require.NoError(t, kappatest.Pipe(d, in, processor.Record[string, int64]{Key: "k", Value: v, Time: d.Now()}))
	}
}

func same(v int64) int64 { return v }

type (
	tallyV1 struct{ Count int64 }
	tallyV2 struct{ Total int64 }
	tallyV3 struct{ Cents int64 }
	wider   struct{ Count, Extra int64 }
	textual struct{ Count string }
	keyAB   struct{ A, B string }
	keyBA   struct{ B, A string }
)

func keeping[A any](values serde.Serde[A]) edit {
	return func(_ *topology.Topology, s numbers) {
		kstream.Aggregate(kstream.GroupByKey(s), "n", kstream.Aggregator[int64, A]{Serde: values, Add: func(a A, _ int64) A { return a }})
	}
}

func keyedBy[K any](_ *topology.Topology, s numbers) {
	kstream.GroupBy(s, "by", serde.JSON[K](), func(string, int64) (k K) { return k }).Count("n")
}

func windowed(change func(kstream.Grouped[string, int64]) kstream.Windowed[string, int64]) edit {
	return func(_ *topology.Topology, s numbers) { change(kstream.GroupByKey(s)).Count("n") }
}

func over(spec window.Spec) edit {
	return windowed(func(g kstream.Grouped[string, int64]) kstream.Windowed[string, int64] { return g.Window(spec) })
}

func using(resource processor.Resource) edit {
	return func(_ *topology.Topology, s numbers) {
		kstream.Process(s, "p", func(processor.Context, processor.Forward[string, int64]) processor.Func[string, int64] {
			return func(processor.Record[string, int64]) error { return nil }
		}, resource)
	}
}

func through(repartition string) edit {
	return func(t *topology.Topology, s numbers) { over(minute)(t, s.Repartition(repartition, 0)) }
}

func counting(_ *topology.Topology, s numbers) { kstream.GroupByKey(s).Count("n").To(out) }

func TestEachEditGoesOnOrIsRefusedWithItsCause(t *testing.T) {
	notes := store.NewKeyValue("notes", serde.String(), serde.Int64())
	nullable := func(values serde.Serde[serde.Optional[string]]) edit {
		return func(_ *topology.Topology, s numbers) {
			kstream.Aggregate(kstream.GroupByKey(s).Window(minute), "n", kstream.Aggregator[int64, serde.Optional[string]]{
				Serde: values, Add: func(serde.Optional[string], int64) serde.Optional[string] { return serde.Some("x") },
			})
		}
	}
	for name, tc := range map[string]struct {
		from, to edit
		refusal  string
	}{
		"a field is renamed":        {keeping(serde.JSON[tallyV1]()), keeping(serde.JSON[tallyV2]()), "had Count (int64), and would now have Total (int64) instead. Keep the earlier type, and convert it with serde.Migrated"},
		"a field changes its type":  {keeping(serde.JSON[tallyV1]()), keeping(serde.JSON[textual]()), "would now have Count (string)"},
		"a field is added":          {keeping(serde.JSON[tallyV1]()), keeping(serde.JSON[wider]()), ""},
		"a field is removed":        {keeping(serde.JSON[wider]()), keeping(serde.JSON[tallyV1]()), ""},
		"a key's fields are turned": {keyedBy[keyAB], keyedBy[keyBA], "had the fields A (string), B (string), and would now have B (string), A (string)"},
		"a migration is taken out": {
			keeping(serde.Migrated(serde.JSON[tallyV1](), serde.JSON[tallyV2](), func(v tallyV1) tallyV2 { return tallyV2{v.Count} })),
			keeping(serde.JSON[tallyV2]()), "have been written in 2 versions",
		},
		"a window's value stops being nullable": {nullable(serde.Nullable(serde.String())), func(_ *topology.Topology, s numbers) {
			kstream.Aggregate(kstream.GroupByKey(s).Window(minute), "n", kstream.Aggregator[int64, string]{Serde: serde.String(), Add: func(string, int64) string { return "x" }})
		}, "serde.Nullable"},
		"a sum becomes a maximum": {
			func(_ *topology.Topology, s numbers) { kstream.Sum(kstream.GroupByKey(s), "n", same) },
			func(_ *topology.Topology, s numbers) { kstream.Max(kstream.GroupByKey(s), "n", same) }, `sum has become max. To keep those rows, call Topology.Accept("n", reason)`,
		},
		"a filter is added before a store": {counting, func(t *topology.Topology, s numbers) {
			counting(t, s.Filter(func(string, int64) bool { return true }))
		}, "filter has been added"},
		"a peek is added before a store": {counting, func(t *topology.Topology, s numbers) { counting(t, s.Peek(func(string, int64) {})) }, ""},
		"a filter is added before an output table": {counting, func(_ *topology.Topology, s numbers) {
			kstream.GroupByKey(s).Count("n").Filter(func(string, int64) bool { return true }).To(out)
		}, "write the table to a new topic"},
		"a store is removed":           {counting, func(_ *topology.Topology, s numbers) { s.To(topotest.Numbers("copy")) }, ""},
		"a repartition has a new name": {through("old"), through("new"), "If a repartition has only a new name, call Topology.Rename"},
		"a repartition is renamed": {through("old"), func(t *topology.Topology, s numbers) {
			through("new")(t, s)
			t.Rename("old", "new")
		}, ""},
		"a repartition is added, and accepted": {over(minute), func(t *topology.Topology, s numbers) {
			through("new")(t, s)
			t.Accept("n", "the keys are the same")
		}, "belong with its offsets in"},
		"a window's size":  {over(minute), over(window.Tumbling(time.Hour)), `was "tumbling 1m0s", and would now be "tumbling 1h0m0s"`},
		"a window's grace": {over(minute), over(minute.WithGrace(time.Hour)), "grace 1h0m0s"},
		"a window emits early": {over(minute), windowed(func(g kstream.Grouped[string, int64]) kstream.Windowed[string, int64] {
			return g.Window(minute).EmitEarly()
		}), "emits early"},
		"a window is retained": {over(minute), windowed(func(g kstream.Grouped[string, int64]) kstream.Windowed[string, int64] {
			return g.Window(minute).Retain(time.Hour)
		}), "retention 1h0m0s"},
		"a store gains a time to live": {using(notes), using(notes.WithTTL(time.Hour)), "with a time to live"},
		"a time to live changes":       {using(notes.WithTTL(time.Minute)), using(notes.WithTTL(time.Hour)), "1h0m0s"},
		"a period of deduplication": {
			func(_ *topology.Topology, s numbers) { kstream.Deduplicate(s, "seen", time.Minute) },
			func(_ *topology.Topology, s numbers) { kstream.Deduplicate(s, "seen", time.Hour) }, "1h0m0s",
		},
	} {
		t.Run(name, func(t *testing.T) {
			d := topotest.Start(t, of(tc.from), nil)
			pipe(t, d, 1)
			if err := d.Deploy(of(tc.to)); tc.refusal == "" {
				require.NoError(t, err)
			} else {
				require.ErrorIs(t, err, succession.ErrIncompatible)
				require.ErrorContains(t, err, tc.refusal)
				require.ErrorContains(t, err, "kappa reset")
			}
			pipe(t, d, 2)
		})
	}
}

func TestAReasonIsAcceptedForOneDeployment(t *testing.T) {
	filtered := func(filters int, reason string) *topology.Topology {
		return of(func(t *topology.Topology, s numbers) {
			for range filters {
				s = s.Filter(func(string, int64) bool { return true })
			}
			counting(t, s)
			t.Accept("n", reason)
		})
	}
	d := topotest.Start(t, filtered(0, "early"), nil)
	pipe(t, d, 1)
	require.NoError(t, d.Deploy(filtered(1, "first")))
	pipe(t, d, 1)
	require.NoError(t, d.Deploy(filtered(1, "first")))
	require.ErrorContains(t, d.Deploy(filtered(2, "first")), "a new reason")
	require.NoError(t, d.Deploy(filtered(2, "second")))
	pipe(t, d, 1)
	require.ErrorContains(t, d.Deploy(of(func(t *topology.Topology, s numbers) {
		kstream.GroupByKey(s).Count("n").Filter(func(string, int64) bool { return true }).To(out)
		t.Accept("n", "third")
	})), "output table out", "a change behind the store is another matter")
}

func TestRowsOfEveryEarlierTypeAreConvertedAsTheyAreMet(t *testing.T) {
	v2 := serde.Migrated(serde.JSON[tallyV1](), serde.JSON[tallyV2](), func(v tallyV1) tallyV2 { return tallyV2{v.Count} })
	v3 := serde.Migrated(v2, serde.JSON[tallyV3](), func(v tallyV2) tallyV3 { return tallyV3{100 * v.Total} })
	words := topotest.Text("words")
	first, second, third := topology.New(), topology.New(), topology.New()
	kstream.Aggregate(kstream.GroupByKey(kstream.From(first, words)), "n", kstream.Aggregator[string, tallyV1]{Serde: serde.JSON[tallyV1](), Add: func(a tallyV1, _ string) tallyV1 { return tallyV1{a.Count + 1} }})
	kstream.Aggregate(kstream.GroupByKey(kstream.From(second, words)), "n", kstream.Aggregator[string, tallyV2]{Serde: v2, Add: func(a tallyV2, _ string) tallyV2 { return tallyV2{a.Total + 1} }})
	third.Rename("n", "cents")
	cents := kstream.Aggregate(kstream.GroupByKey(kstream.From(third, words)), "cents", kstream.Aggregator[string, tallyV3]{Serde: v3, Add: func(a tallyV3, _ string) tallyV3 { return tallyV3{a.Cents + 100} }})

	d := topotest.Start(t, first, nil)
	topotest.Pipe(t, d, words, "a=", "b=", "c=")
	require.NoError(t, d.Deploy(second))
	topotest.Pipe(t, d, words, "b=", "c=")
	require.NoError(t, d.Deploy(third))
	topotest.Pipe(t, d, words, "c=")
	require.NoError(t, d.Restart())
	stored, err := kappatest.Rows(d, cents)
	require.NoError(t, err)
	assert.Equal(t, []string{"a={100}", "b={200}", "c={300}"}, topotest.Strings(stored))
	assert.Equal(t, int64(6), d.Counts().Read, "nothing has been read again")
	require.ErrorContains(t, d.Deploy(first), "have been written in 3 versions")
}

func TestATypeThatWouldNotComeBackIsRefused(t *testing.T) {
	type hidden struct{ N, sum int64 }
	type loose struct{ Extra map[string]any }
	type record struct {
		N     int64 `avro:"n"`
		Other int64 `avro:"other"`
	}
	avro, err := avroserde.Plain[record](`{"type":"record","name":"r","fields":[{"name":"n","type":"long"}]}`)
	require.NoError(t, err)
	for want, e := range map[string]edit{
		"hidden.sum": keeping(serde.JSON[hidden]()), "loose.Extra": keeping(serde.JSON[loose]()), "Other": keeping(avro), ".sum": keyedBy[hidden],
	} {
		_, err := kappatest.New(of(e), kappatest.Config{})
		require.ErrorContains(t, err, "would not give back all that it is given")
		require.ErrorContains(t, err, want)
	}
	_, err = serde.JSON[keyAB]().Append(&serde.Context{IsKey: true}, nil, keyAB{A: "\xff"})
	require.ErrorContains(t, err, "not UTF-8")
	_, err = serde.JSON[keyAB]().Append(&serde.Context{IsKey: true}, nil, keyAB{A: "\ufffd", B: `\ufffd`})
	require.NoError(t, err)
	assert.Zero(t, hidden{}.sum)
}
