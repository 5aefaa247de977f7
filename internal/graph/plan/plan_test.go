package plan_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kappa/kappa/internal/base/hidden"
	"github.com/kappa/kappa/internal/graph/plan"
	"github.com/kappa/kappa/internal/testing/topotest"
	"github.com/kappa/kappa/kstream"
	"github.com/kappa/kappa/processor"
	"github.com/kappa/kappa/serde"
	"github.com/kappa/kappa/store"
	"github.com/kappa/kappa/topology"
	"github.com/kappa/kappa/window"
)

type stream = kstream.Stream[string, string]

func from(top *topology.Topology, topic string) stream {
	return kstream.From(top, topotest.Text(topic))
}

func value(_, v string) string { return v }

func ignore(processor.Context, processor.Forward[string, string]) processor.Func[string, string] {
	return func(processor.Record[string, string]) error { return nil }
}

func compile(top *topology.Topology) (*plan.Plan, error) {
	return plan.Compile(hidden.Get(top), "app")
}

func TestFaultsAreReportedTogether(t *testing.T) {
	top := topology.New()
	top.DeadLetterTo("in")
	in := from(top, "in")
	from(top, "in")
	from(top, "no spaces")
	kstream.From(top, topotest.Text("slow").WithDelay(-time.Second).WithEventTime(nil))
	in.To(topology.NewTopic[string, string]("bare", nil, nil))
	in.Filter(nil).Named("broken")
	in.Merge(from(topology.New(), "foreign"))
	in.Repartition("twice", -1)
	in.Repartition("twice", 0)
	kstream.GroupByKey(in).Count("same")
	kstream.GroupByKey(in).Count("same")
	kstream.GroupByKey(in).Count(strings.Repeat("x", 240))
	kstream.GroupByKey(in).Window(window.Tumbling(time.Microsecond)).Count("tiny")
	kstream.GroupByKey(in).Window(window.Tumbling(time.Second).WithGrace(1500 * time.Microsecond)).Count("odd")
	kstream.GroupByKey(in).Window(window.Spec{}).Count("unset")
	kstream.Aggregate(kstream.GroupByKey(in), "half", kstream.Aggregator[string, int64]{})
	kstream.Reduce(kstream.GroupByKey(in.WithValueSerde(nil)), "untyped", value)
	swapped := kstream.Map(in, func(k, v string) (string, string) { return v, k }).Named("swap").WithKeySerde(nil).WithValueSerde(nil)
	keyless := kstream.FromTable(kstream.GroupByKey(swapped).Window(window.Tumbling(time.Second)).Count("keyless"))
	keyless.Merge(keyless)
	kstream.Reduce(kstream.GroupByKey(swapped), "valueless", value)
	kstream.Process(in, "custom", ignore, store.KeyValue[string, string]{}, nil, store.NewWindow[string, string]("w", nil, nil, 0))

	_, err := compile(top)
	for _, want := range []string{
		`node "in": topic in is both an input and the dead-letter topic`,
		`topic in is read twice; read it once`,
		`topic "no spaces" is not a legal name; use`,
		`topic slow: the delay is -1s; it must be at least 0s`,
		`the function given to WithEventTime is nil`,
		`topic "bare" lacks a serde; pass one`,
		`node "broken": its function is nil`,
		`input "foreign" belongs to another topology`,
		`the partition count is -1; give a positive one`,
		`another repartition is also named "twice"`,
		`another store is also named "same"`,
		`its changelog "app-xxx`,
		`node "tiny": the window's size is 1µs; it must be at least 1ms`,
		`node "odd": the grace period is 1.5ms; it must be a whole number`,
		`node "unset": its window.Spec is the zero value`,
		`node "half": its Aggregator needs both Serde and Add`,
		`node "untyped": its values have no serde; call WithValueSerde`,
		`the keys from "swap" have no serde; call WithKeySerde`,
		`the values from "swap" have no serde; call WithValueSerde`,
		`node "custom": resource 1 is nil or a zero value`,
		`node "custom": resource 2 is nil or a zero value`,
		`the retention of store w is 0s`,
		`store "w" lacks a serde`,
	} {
		assert.ErrorContains(t, err, want)
	}
}

func TestEmptyTopology(t *testing.T) {
	_, err := topology.New().Describe()
	require.ErrorContains(t, err, "start it with kstream.From")
}

func TestSize(t *testing.T) {
	type sizes = map[string]int32
	shared := store.NewKeyValue("shared", serde.String(), serde.String())
	for name, tc := range map[string]struct {
		build    func(a, b stream)
		internal sizes
		fault    string
	}{
		"a repartition follows its writer": {
			build:    func(a, _ stream) { kstream.GroupBy(a, "r", serde.String(), value).Count("n") },
			internal: sizes{"app-r-repartition": 4, "app-n-changelog": 4},
		},
		"a given count carries on downstream": {
			build: func(a, _ stream) {
				kstream.GroupBy(a.Repartition("first", 3), "r", serde.String(), value).Count("n")
			},
			internal: sizes{"app-first-repartition": 3, "app-r-repartition": 3, "app-n-changelog": 3},
		},
		"a repartition takes the count of the topic that it meets": {
			build:    func(a, b stream) { kstream.GroupByKey(b.Repartition("r", 0).Merge(a)).Count("n") },
			internal: sizes{"app-r-repartition": 4, "app-n-changelog": 4, "app-a-forward": 4},
		},
		"stateless inputs may differ": {
			build:    func(a, b stream) { a.Merge(b).Repartition("r", 0) },
			internal: sizes{"app-r-repartition": 8},
		},
		"aggregations of one re-keyed stream share a repartition": {
			build: func(a, _ stream) {
				byValue := kstream.GroupByKey(kstream.KeyBy(a, serde.String(), value))
				byValue.Count("n")
				kstream.Reduce(byValue, "last", value)
			},
			internal: sizes{"app-n-repartition": 4, "app-n-changelog": 4, "app-last-changelog": 4},
		},
		"state begins with as many tasks as its largest input has partitions": {
			build:    func(a, b stream) { kstream.GroupByKey(a.Merge(b)).Count("n") },
			internal: sizes{"app-n-changelog": 8, "app-a-forward": 8, "app-b-forward": 8},
		},
		"so does a store that processors share": {
			build: func(a, b stream) {
				kstream.Process(a, "p", ignore, shared)
				kstream.Process(b, "q", ignore, shared)
			},
			internal: sizes{"app-shared-changelog": 8, "app-a-forward": 8, "app-b-forward": 8},
		},
		"state keeps the tasks that it has": {
			build: func(a, b stream) {
				kstream.GroupByKey(a).Count("old")
				kstream.GroupBy(b, "r", serde.String(), value).Count("older")
			},
			internal: sizes{"app-old-changelog": 2, "app-a-forward": 2, "app-older-changelog": 3, "app-r-repartition": 3},
		},
		"a given count decides for a source too": {
			build:    func(a, b stream) { kstream.GroupByKey(a.Merge(b.Repartition("r", 3))).Count("n") },
			internal: sizes{"app-n-changelog": 3, "app-a-forward": 3, "app-r-repartition": 3},
		},
		"given counts must agree": {
			build: func(a, b stream) { kstream.GroupByKey(a.Repartition("q", 2).Merge(b.Repartition("r", 3))).Count("n") },
			fault: `store "n" is fed by repartitions of 2 and of 3 partitions`,
		},
		"an assumption spares the forward topic": {
			build:    func(a, _ stream) { kstream.GroupByKey(a.AssumePartitioned()).Count("n") },
			internal: sizes{"app-n-changelog": 4},
		},
		"and ends with growth": {
			build: func(a, _ stream) { kstream.GroupByKey(a.AssumePartitioned()).Count("old") },
			fault: `topic a has 4 partitions and store "old" has 2 tasks, so its records cannot all be where AssumePartitioned promises; take that call out`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			top := topology.New()
			tc.build(from(top, "a"), from(top, "b"))
			p, err := compile(top)
			require.NoError(t, err)
			err = p.Size(sizes{"a": 4, "b": 8, "app-old-changelog": 2, "app-older-changelog": 3})
			if tc.fault != "" {
				require.ErrorContains(t, err, tc.fault)
				return
			}
			require.NoError(t, err)
			tc.internal["a"], tc.internal["b"] = 4, 8
			require.Equal(t, tc.internal, p.Partitions)
		})
	}
}

func TestDescribe(t *testing.T) {
	top := topology.New()
	counts := kstream.GroupBy(from(top, "clicks"), "by-ad", serde.String(), value).Count("per-ad")
	counts.To(topotest.Numbers("totals"))
	kstream.FromTable(counts).Named("updates").To(topotest.Numbers("steps"))
	text, err := top.Describe()
	require.NoError(t, err)
	require.Equal(t, `sub-topology 1
  clicks: source; reads topic clicks
  by-ad: key-by of clicks
  by-ad-writer: repartition of by-ad; writes repartition by-ad
sub-topology 2
  by-ad-reader: source; reads repartition by-ad
  per-ad: count of by-ad-reader; store per-ad (key-value)
  sink-6: sink of per-ad; writes topic totals
  updates: to-stream of per-ad
    replay may differ: a table's intermediate updates depend on when it commits
  sink-8: sink of updates; writes topic steps
    replay may differ: it follows updates
`, text)
}
