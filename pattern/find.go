package pattern

import (
	"cmp"
	"errors"
	"time"

	"github.com/kappa/kappa/internal/base/eventtime"
	"github.com/kappa/kappa/internal/base/hidden"
	"github.com/kappa/kappa/internal/graph/flow"
	"github.com/kappa/kappa/internal/graph/plan"
	"github.com/kappa/kappa/internal/graph/storespec"
	"github.com/kappa/kappa/internal/operator"
	"github.com/kappa/kappa/internal/operator/custom"
	"github.com/kappa/kappa/internal/operator/match"
	"github.com/kappa/kappa/internal/operator/topicio"
	"github.com/kappa/kappa/internal/operator/windowing"
	"github.com/kappa/kappa/kstream"
	"github.com/kappa/kappa/processor"
	"github.com/kappa/kappa/serde"
	"github.com/kappa/kappa/store"
)

// Find looks for a pattern among each key's records, which it first puts in order of event time. Its stores
// are named name, name-timers and name-order. A re-keyed stream is repartitioned, and records without a key are set aside.
//
// A match has the time at which it became certain, which is usually that of its last record. A record that begins
// a partial match gives one time-out if its time limit passes without a match: the longest partial match that
// it has led to. One that a record or a [Skip] has ruled out gives none.
func Find[K, V any](s kstream.Stream[K, V], name string, p Pattern[V]) (matches, timeouts kstream.Stream[K, Match[V]]) {
	compiled, err := match.Compile(p.spec)
	if err == nil {
		if ignores := compiled.Ignores(); ignores != nil {
			s = s.Filter(func(_ K, v V) bool { return !ignores(v) }).Named(name + "-candidates")
		}
	}
	in := topicio.ByKey(hidden.Get(s), name)
	// The order's store also gives each value memory of its own, which partial matches keep.
	if !in.Ordered || operator.Borrows(in.Port.Node) {
		in, _ = windowing.Order(in, name+"-order", p.grace.Value, p.grace.Valid, nil)
	}
	f := finder[K, V]{
		pattern: compiled, nulls: operator.NullsOf(in.Keys), timeouts: kstream.SideOutput[K, Match[V]](),
		states: store.NewKeyValue(name, in.Keys, match.Serde[V]{Values: in.Values, Steps: len(p.spec.Steps)}),
		timers: store.NewTimers(name+"-timers", in.Keys, processor.EventTime),
	}
	matches = kstream.Process(hidden.In[kstream.Stream[K, V]](in), name, f.open, f.states, f.timers, f.timeouts)
	timeouts = f.timeouts.Stream()
	hidden.Get(timeouts).Port.Side = "time-outs"
	for _, out := range []*plan.Stream[K, Match[V]]{hidden.Get(matches), hidden.Get(timeouts)} {
		out.Keys, out.Rekeyed = in.Keys, false
	}

	n := hidden.Get(matches).Port.Node
	n.Kind, n.Settings = "pattern", []string{p.spec.String()}
	n.Fault(errors.Join(errors.Join(p.faults...), err))
	operator.RequireValues(n, in)
	for _, spec := range n.Stores {
		spec.OwnKeys, spec.Entries = false, nil
	}
	n.Stores[0].Kind = storespec.PatternKind
	// The values are the input's, and so are checked as those of any other step that holds records.
	n.Stores[0].Holds[1] = in.Values
	return matches, timeouts
}

// finder is a processor that runs a pattern.
type finder[K, V any] struct {
	pattern  *match.Pattern[V]
	nulls    operator.Nulls[K]
	states   store.KeyValue[K, match.State[V]]
	timers   store.Timers[K]
	timeouts kstream.Output[K, Match[V]]
}

func (f finder[K, V]) open(ctx processor.Context, matches processor.Forward[K, Match[V]]) processor.Func[K, V] {
	t := &task[K, V]{matcher: match.Matcher[V]{Pattern: f.pattern}, states: f.states.Open(ctx), matches: matches, timeouts: f.timeouts.Open(ctx)}
	t.timers = f.timers.Open(ctx, func(key K, at time.Time) error {
		return t.update(key, nil, func(s *match.State[V]) ([]match.Result[V], error) {
			s.Timer = 0
			return t.matcher.Expire(s, at.UnixMilli()), nil
		})
	})
	node := custom.Of(ctx).Node
	return func(r processor.Record[K, V]) error {
		if r.NullKey || f.nulls.Is(r.Key) {
			node.SetAside(flow.NullKeys, operator.ErrNullKey)
			return nil
		}
		return t.update(r.Key, r.Headers, func(s *match.State[V]) ([]match.Result[V], error) {
			return t.matcher.Add(s, r.Value, r.Time.UnixMilli())
		})
	}
}

// task is a finder at work.
type task[K, V any] struct {
	matcher           match.Matcher[V]
	states            *store.KeyValues[K, match.State[V]]
	timers            *store.TimerSet[K]
	matches, timeouts processor.Forward[K, Match[V]]
}

func (t *task[K, V]) update(key K, headers []serde.Header, change func(*match.State[V]) ([]match.Result[V], error)) error {
	var results []match.Result[V]
	var failure error
	err := t.states.Update(key, func(s *match.State[V], _ bool) bool {
		if results, failure = change(s); failure == nil {
			failure = t.schedule(key, s)
		}
		return !s.Empty()
	})
	if err = cmp.Or(err, failure); err != nil {
		return err
	}
	for _, r := range results {
		forward := t.matches
		if r.TimedOut {
			forward = t.timeouts
		}
		if err := forward(processor.Record[K, Match[V]]{Key: key, Value: r.Events, Headers: headers}); err != nil {
			return err
		}
	}
	return nil
}

// schedule gives a key with attempts one timer, no later than the first is due to end. One that is early does nothing
// but set the next, which costs less than moving it for each attempt that ends.
func (t *task[K, V]) schedule(key K, s *match.State[V]) error {
	switch {
	case s.Empty() && s.Timer != 0:
		return t.timers.Cancel(key, time.UnixMilli(s.Timer))
	case !s.Empty() && s.Timer == 0 && t.matcher.Within > 0:
		s.Timer = min(s.Began()+t.matcher.Within, eventtime.Max)
		return t.timers.Set(key, time.UnixMilli(s.Timer))
	}
	return nil
}
