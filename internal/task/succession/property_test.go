package succession_test

import (
	"cmp"
	"encoding/binary"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kappa/kappa/internal/base/hidden"
	"github.com/kappa/kappa/internal/graph/plan"
	"github.com/kappa/kappa/internal/kafka/wire"
	"github.com/kappa/kappa/internal/task/rows"
	"github.com/kappa/kappa/internal/task/sim"
	"github.com/kappa/kappa/internal/task/succession"
	"github.com/kappa/kappa/internal/testing/topotest"
	"github.com/kappa/kappa/kstream"
	"github.com/kappa/kappa/ktable"
	"github.com/kappa/kappa/partitioner"
	"github.com/kappa/kappa/serde"
	"github.com/kappa/kappa/topology"
	"github.com/kappa/kappa/window"
)

// branch is one way from a source through a store to an output. Each step's function depends on its kind alone, so that
// every edit is one that can be seen.
type branch struct {
	source     string
	before     []step
	store, was string
	fold       string
	after      []step
	output     string
}

type step struct{ kind, name string }

// design is a topology that can be edited.
type design struct {
	branches []branch
	names    int
}

var (
	streamSteps = []string{"filter", "map", "peek", "lookup", "deduplicate", "merge", "rekey"}
	folds       = []string{"count", "sum", "max", "mean", "table", "tumbling", "longer", "graced", "hopping", "sessions", "sliding"}
	tableSteps  = []string{"filter", "map", "regroup", "join"}
)

func pick[T any](r *rand.Rand, from []T) T { return from[r.IntN(len(from))] }

func (d *design) name() string {
	d.names++
	return fmt.Sprint("n", d.names)
}

func (d *design) steps(r *rand.Rand, kinds []string) (steps []step) {
	for range r.IntN(3) {
		steps = append(steps, step{pick(r, kinds), d.name()})
	}
	return steps
}

func (d *design) addBranch(r *rand.Rand) {
	d.branches = append(d.branches, branch{source: pick(r, []string{"a", "b"}), before: d.steps(r, streamSteps), store: d.name(), fold: pick(r, folds), after: d.steps(r, tableSteps), output: d.name()})
}

func (d *design) editSteps(r *rand.Rand, steps []step, kinds []string) []step {
	steps = slices.Clone(steps)
	switch i := r.IntN(len(steps) + 1); {
	case i == len(steps) || r.IntN(3) == 0:
		return slices.Insert(steps, i, step{pick(r, kinds), d.name()})
	case r.IntN(2) == 0:
		return slices.Delete(steps, i, i+1)
	default:
		steps[i] = step{pick(r, []string{steps[i].kind, pick(r, kinds)}), d.name()}
		return steps
	}
}

// edited returns the design after one edit. Half of the time the user follows the advice, and gives new names.
func (d design) edited(r *rand.Rand) design {
	d.branches = slices.Clone(d.branches)
	i := r.IntN(len(d.branches))
	b := &d.branches[i]
	switch r.IntN(8) {
	case 0:
		d.addBranch(r)
		return d
	case 1:
		if len(d.branches) > 1 {
			d.branches = slices.Delete(d.branches, i, i+1)
		}
		return d
	case 2:
		b.before = d.editSteps(r, b.before, streamSteps)
	case 3, 4:
		b.after = d.editSteps(r, b.after, tableSteps)
	case 5:
		b.fold = pick(r, folds)
	case 6:
		b.store, b.was = d.name(), cmp.Or(b.was, b.store)
	case 7:
		b.source = pick(r, []string{"a", "b"})
	}
	if r.IntN(2) == 0 {
		b.output = d.name()
	}
	if r.IntN(2) == 0 {
		b.store, b.was = d.name(), ""
	}
	return d
}

type (
	numbers = kstream.Stream[string, int64]
	totals  = ktable.Table[string, int64]
)

func (d design) build() *plan.Graph {
	t := topology.New()
	sources := map[string]numbers{"a": kstream.From(t, topotest.Numbers("a")), "b": kstream.From(t, topotest.Numbers("b").WithDelay(2*time.Second))}
	rates := ktable.From(t, topotest.Numbers("rates"), "rates").StrictOrder()
	for _, b := range d.branches {
		if b.was != "" {
			t.Rename(b.was, b.store)
		}
		// What depends on the order of a key's records needs them to come from one partition, in order of time.
		s, ordered := sources[b.source], b.source == "a"
		for _, st := range b.before {
			switch {
			case st.kind == "filter":
				s = s.Filter(func(_ string, v int64) bool { return v%3 != 0 })
			case st.kind == "map":
				s = kstream.MapValues(s, func(_ string, v int64) int64 { return v + 1 })
			case st.kind == "lookup" && ordered:
				s = kstream.JoinTable(s, rates, st.name, func(_ string, v, rate int64) int64 { return v * rate }).WithValueSerde(serde.Int64())
			case st.kind == "deduplicate" && ordered:
				s = kstream.Deduplicate(s, st.name, 3*time.Second)
			case st.kind == "merge" && b.source == "a" && ordered:
				s, ordered = s.Merge(sources["b"]), false
			case st.kind == "rekey":
				s, ordered = kstream.KeyBy(s, serde.String(), func(_ string, v int64) string { return fmt.Sprint("k", v%5) }).Repartition(st.name, 0), false
			default:
				s = s.Peek(func(string, int64) {})
			}
		}
		b.finish(s, ordered, rates)
	}
	return hidden.Get(t)
}

func (b branch) finish(s numbers, ordered bool, rates totals) {
	g, same := kstream.GroupByKey(s), func(v int64) int64 { return v }
	spec, windowed := map[string]window.Spec{
		"tumbling": window.Tumbling(5 * time.Second), "longer": window.Tumbling(10 * time.Second), "graced": window.Tumbling(5 * time.Second).WithGrace(4 * time.Second),
		"hopping": window.Hopping(6*time.Second, 3*time.Second), "sessions": window.Session(2*time.Second, 3*time.Second), "sliding": window.Sliding(3 * time.Second),
	}[b.fold]
	if windowed {
		results := kstream.Sum(g.Window(spec), b.store, same)
		for _, st := range b.after {
			if st.kind == "filter" {
				results = results.Filter(func(_ window.Key[string], v int64) bool { return v%2 == 0 })
			}
		}
		results.To(topology.NewTopic(b.output, window.KeySerde(spec, serde.String()), serde.Int64()))
		return
	}
	var table totals
	switch {
	case b.fold == "sum":
		table = kstream.Sum(g, b.store, same)
	case b.fold == "max":
		table = kstream.Max(g, b.store, same)
	case b.fold == "mean":
		table = ktable.MapValues(kstream.Mean(g, b.store, same), func(_ string, v float64) int64 { return int64(100 * v) }).WithValueSerde(serde.Int64())
	case b.fold == "table" && ordered:
		table = kstream.ToTable(s, b.store)
	default:
		table = g.Count(b.store)
	}
	for _, st := range b.after {
		switch st.kind {
		case "filter":
			table = table.Filter(func(_ string, v int64) bool { return v%2 == 0 })
		case "map":
			table = ktable.MapValues(table, func(_ string, v int64) int64 { return v + 7 })
		case "regroup":
			table = ktable.GroupBy(table, st.name, serde.String(), serde.Int64(), func(_ string, v int64) (string, int64) { return fmt.Sprint("k", v%3), v }).Count(st.name + "c").
				Filter(func(_ string, n int64) bool { return n > 0 })
		case "join":
			table = ktable.Join(table, rates, st.name, func(_ string, v, rate int64) int64 { return v + rate }).WithValueSerde(serde.Int64())
		}
	}
	table.To(topotest.Numbers(b.output))
}

// input is one record of a source.
type input struct {
	part   wire.Partition
	record wire.Record
}

const sourcePartitions = 2

func inputs(r *rand.Rand, n int) (all []input) {
	for i := range n {
		topic, key, at := pick(r, []string{"a", "a", "b", "b", "rates"}), fmt.Append(nil, "k", r.IntN(6)), int64(100_000+400*i)
		value := binary.BigEndian.AppendUint64(nil, r.Uint64N(20))
		if topic == "b" {
			at -= r.Int64N(12_000) * r.Int64N(2)
		} else if topic == "rates" && r.IntN(6) == 0 {
			value = nil
		}
		all = append(all, input{wire.Partition{Topic: topic, Index: partitioner.Murmur2().Partition(key, sourcePartitions)}, wire.Record{Key: key, Value: value, Time: at}})
	}
	return all
}

type run struct {
	*testing.T
	*sim.Cluster
}

func start(t *testing.T, d design) run {
	t.Helper()
	c, err := sim.New(d.build(), sim.Config{Partitions: map[string]int32{"a": sourcePartitions, "b": sourcePartitions, "rates": sourcePartitions}, Workers: 2, Now: 1_000_000})
	require.NoError(t, err)
	return run{t, c}
}

func (r run) feed(records []input) {
	r.Helper()
	for chunk := range slices.Chunk(records, 10) {
		for _, in := range chunk {
			r.Append(in.part, in.record)
		}
		require.NoError(r, r.Settle())
	}
}

// results has the rows of the stores and the last value of each key of the outputs.
func (r run) results(d design) map[string]string {
	all := map[string]string{}
	for _, s := range rows.Of(r.Manifest()) {
		for _, row := range r.Rows(s.Name, "") {
			for _, e := range s.Entries([]byte(row.Key), row.Value, 0) {
				// Whether a group has had a row for a moment, and so has a count of 0, depends on the commits.
				if e.Kind != rows.Index && (!strings.HasSuffix(s.Name, "c") || binary.BigEndian.Uint64(e.Value) != 0) {
					all[fmt.Sprintf("store %s %q", s.Name, row.Key)] = fmt.Sprintf("%x", e.Value)
				}
			}
		}
	}
	for _, b := range d.branches {
		for _, record := range r.Log(wire.Partition{Topic: b.output}) {
			key := fmt.Sprintf("output %s %q", b.output, record.Key)
			if delete(all, key); record.Value != nil {
				all[key] = fmt.Sprintf("%x", record.Value)
			}
		}
	}
	return all
}

var seeds = flag.Int("edits", 400, "the number of topologies to edit")

func TestAnEditedTopologyEndsAsAFreshRunOrIsRefused(t *testing.T) {
	var refused, filled, plain int
	for seed := range *seeds {
		t.Run(strconv.Itoa(seed), func(t *testing.T) {
			r := rand.New(rand.NewPCG(uint64(seed), 18))
			var d design
			for range 1 + r.IntN(3) {
				d.addBranch(r)
			}
			all := inputs(r, 180)
			live := start(t, d)
			for part := range slices.Chunk(all[:120], 60) {
				live.feed(part[:40])
				next := d.edited(r)
				t.Logf("from %v\nto   %v", d.branches, next.branches)
				switch err := live.Deploy(next.build()); {
				case err != nil:
					require.ErrorIs(t, err, succession.ErrIncompatible)
					require.ErrorContains(t, err, "kappa ", "a refusal gives a way on")
					refused++
				case live.Manifest().Backfill != nil:
					d, filled = next, filled+1
				default:
					d, plain = next, plain+1
				}
				live.feed(part[40:])
				require.NoError(t, live.Backfill())
			}
			live.feed(all[120:])
			fresh := start(t, d)
			fresh.feed(all)
			require.Equal(t, fresh.results(d), live.results(d))
			for _, r := range []run{live, fresh} {
				r.Bound(true)
				require.NoError(t, r.Settle())
			}
			require.Equal(t, fresh.results(d), live.results(d), "once time has ended")
		})
	}
	t.Logf("%d edits were refused, %d led to a backfill, and %d needed none", refused, filled, plain)
	total := refused + filled + plain
	assert.Greater(t, min(refused, filled, plain), total/10, "each outcome is common")
}
