package sim_test

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/kappa/kappa/kstream"
	"github.com/kappa/kappa/ktable"
	"github.com/kappa/kappa/processor"
	"github.com/kappa/kappa/serde"
	"github.com/kappa/kappa/topology"
	"github.com/kappa/kappa/window"
)

// In the trials' time zone, a day ends in the middle of most logs.
const midnight, day = 1000, 24 * 60 * 60 * 1000

func (tr *trial) shape(kinds ...string) shape {
	s := shape{kind: pick(tr.rng, kinds...), size: 1 + tr.rng.Int64N(20), grace: pick[int64](tr.rng, 0, 0, 1, 7, 25)}
	s.advance = pick(tr.rng, s.size, 1+tr.rng.Int64N(s.size))
	return s
}

func (tr *trial) anyShape() shape {
	return tr.shape("hopping", "hopping", "hopping", "sliding", "sliding", "session", "session", "days")
}

func (s shape) spec() window.Spec {
	switch s.kind {
	case "sliding":
		return window.Sliding(ms(s.size)).WithGrace(ms(s.grace))
	case "session":
		return window.Session(ms(s.size), ms(s.grace))
	case "days":
		return window.Days(time.FixedZone("", -midnight/1000)).WithGrace(ms(s.grace))
	default:
		return window.Hopping(ms(s.size), ms(s.advance)).WithGrace(ms(s.grace))
	}
}

type emission int

const (
	onWatermark emission = iota
	final
	early
)

func emitting[V any](tr *trial, w kstream.Windowed[string, V]) (kstream.Windowed[string, V], emission) {
	w = w.Retain(ms(pick[int64](tr.rng, 0, 0, 40)))
	mode := pick(tr.rng, onWatermark, onWatermark, final, early)
	return []kstream.Windowed[string, V]{w, w.EmitFinal(), w.EmitEarly()}[mode], mode
}

// collecting gathers ids in a slice that it changes in place, so that any aliasing shows.
func collecting(ids func([]byte) []byte) kstream.Aggregator[[]byte, []byte] {
	merge := func(a, b []byte) []byte {
		a = append(a, b...)
		slices.Sort(a)
		return a
	}
	return kstream.Aggregator[[]byte, []byte]{Serde: serde.Bytes(), Merge: merge, Add: func(a, v []byte) []byte { return merge(a, ids(v)) }}
}

func (tr *trial) firstWindows(s shape) (ktable.Table[window.Key[string], []byte], emission) {
	windows, mode := emitting(tr, kstream.GroupByKey(tr.keyed).Window(s.spec()))
	results := kstream.Aggregate(windows, "first", collecting(func(v []byte) []byte { return v[1:] }))
	windows.Late().To(bytesTopic[string]("late"))
	return results, mode
}

// perhapsSuppressed delays a table's changes in one trial out of three.
func perhapsSuppressed[V any](tr *trial, t ktable.Table[window.Key[string], V]) ktable.Table[window.Key[string], V] {
	if tr.rng.IntN(3) > 0 {
		return t
	}
	return ktable.Suppress(t, "held", ms(tr.rng.Int64N(30)), pick(tr.rng, processor.EventTime, processor.ProcessingTime))
}

type step[V any] struct {
	Cell cell
	ktable.Change[V]
}

// observe writes a table's changes out. The function that it returns replays them,
// requiring that each starts from the one before, and that with once no key has two.
func observe[K, V any](tr *trial, topic string, t ktable.Table[window.Key[K], V], once bool) func() map[cell]V {
	kstream.MapValues(kstream.Changes(t), func(k window.Key[K], c ktable.Change[V]) step[V] {
		key, _ := any(k.Key).(string)
		return step[V]{cell{key, k.Start.UnixMilli(), k.End.UnixMilli()}, c}
	}).To(topology.NewTopic(topic, serde.JSON[window.Key[K]](), serde.JSON[step[V]]()))
	return func() map[cell]V {
		rows := map[cell]V{}
		for _, value := range tr.output(topic) {
			var s step[V]
			require.NoError(tr, json.Unmarshal(value, &s))
			old, had := rows[s.Cell]
			require.Equal(tr, serde.Optional[V]{Value: old, Valid: had}, s.Old, "%s: the old value of %v", topic, s.Cell)
			require.False(tr, once && had, "%s: %v came twice", topic, s.Cell)
			if rows[s.Cell] = s.New.Value; !s.New.Valid {
				delete(rows, s.Cell)
			}
		}
		return rows
	}
}

// windowJob is one window of any kind.
func windowJob(tr *trial) (midway, atLast func()) {
	s := tr.anyShape()
	results, mode := tr.firstWindows(s)
	got := observe(tr, "out", results, mode == final || mode == onWatermark && s.grace == 0)
	want, late := tr.reference(s)
	midway = func() {
		wait := map[string]int64{"session": s.size}[s.kind]
		if mode == final {
			wait += s.grace
		}
		due := maps.Clone(want)
		maps.DeleteFunc(due, func(c cell, _ []byte) bool { return mode != early && tr.watermark() <= s.last(c)+wait })
		emitted := table(got())
		if mode == onWatermark && tr.hasKeys {
			// A task that has met only its own keys gives first results by its own partition's watermark.
			emitted = maps.Clone(emitted)
			maps.DeleteFunc(emitted, func(c cell, _ []byte) bool { return due[c] == nil && s.last(c)+wait < tr.watermarkAt(c.Key) })
		}
		require.Equal(tr, due, emitted, "%+v, emission %d: exactly the windows that the watermark has passed", s, mode)
	}
	return midway, func() {
		require.Equal(tr, want, table(got()), "%+v, emission %d", s, mode)
		tr.requireLate(late)
		tr.requireNoState('c')
		if s.kind == "days" || s.kind == "hopping" && s.advance == s.size {
			counted := 0
			for _, ids := range got() {
				counted += len(ids)
			}
			require.Len(tr, tr.log, counted+len(tr.output("late")), "counted plus late is read")
		}
	}
}

// chainJob windows the results of any window again, once or twice.
func chainJob(tr *trial) (midway, atLast func()) {
	s := tr.anyShape()
	s.kind = cmp.Or(map[string]string{"days": "hopping"}[s.kind], s.kind)
	results, _ := tr.firstWindows(s)
	results = perhapsSuppressed(tr, results)
	want, late := tr.reference(s)
	var mode emission
	for _, name := range []string{"second", "third"}[:1+tr.rng.IntN(2)] {
		outer := tr.shape("hopping")
		outer.size, outer.advance = outer.size*3, outer.advance*3
		if s.kind == "hopping" && s.size == s.advance {
			// Windows that lie back to back must fit into the larger ones.
			outer.size, outer.advance = (outer.size+s.size-1)/s.size*s.size, (outer.advance+s.size-1)/s.size*s.size
		}
		group := func(key string) string { return key }
		windows := kstream.Rewindow(results, outer.spec())
		if tr.rng.IntN(2) == 0 {
			group = func(key string) string { return string('x' + key[0]%2) }
			windows = kstream.RewindowBy(results, outer.spec(), serde.String(), group)
		}
		windows, mode = emitting(tr, windows)
		results = kstream.Aggregate(windows, name, collecting(func(ids []byte) []byte { return ids }))
		larger := table{}
		for c, ids := range want {
			for _, o := range outer.around(group(c.Key), s.last(c)) {
				larger.add(o, ids...)
			}
		}
		want, s = larger, outer
	}
	got := observe(tr, "out", results, mode == final)
	return nil, func() {
		require.Equal(tr, want, table(got()))
		tr.requireLate(late)
		tr.requireNoState('c')
	}
}

// topKJob ranks the counts of aligned windows.
func topKJob(tr *trial) (midway, atLast func()) {
	s, k := tr.shape("hopping", "hopping", "hopping", "days"), 1+tr.rng.IntN(3)
	windows, mode := emitting(tr, kstream.GroupByKey(tr.keyed).Window(s.spec()))
	counts := windows.Count("counts")
	windows.Late().To(bytesTopic[string]("late"))
	held := perhapsSuppressed(tr, counts)
	got := observe(tr, "out", kstream.TopK(held, "top", k), mode == final)

	results, late := tr.reference(s)
	want := map[cell][]kstream.Pair[string, int64]{}
	for c, ids := range results {
		whole := cell{"", c.Start, c.End}
		top := slices.Concat(want[whole], []kstream.Pair[string, int64]{{Key: c.Key, Value: int64(len(ids))}})
		slices.SortFunc(top, func(a, b kstream.Pair[string, int64]) int {
			return cmp.Or(cmp.Compare(b.Value, a.Value), cmp.Compare(a.Key, b.Key))
		})
		want[whole] = top[:min(k, len(top))]
	}
	if mode == onWatermark && held == counts {
		midway = func() {
			due := maps.Clone(want)
			maps.DeleteFunc(due, func(c cell, _ []kstream.Pair[string, int64]) bool { return tr.watermark() < c.End })
			require.Equal(tr, due, got(), "a ranking fires with its window")
		}
	}
	return midway, func() {
		require.Equal(tr, want, got())
		tr.requireLate(late)
		tr.requireNoState('c')
	}
}
