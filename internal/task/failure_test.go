package task_test

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/kappa/kappa/internal/testing/topotest"
	"github.com/kappa/kappa/kappatest"
	"github.com/kappa/kappa/kstream"
	"github.com/kappa/kappa/ktable"
	"github.com/kappa/kappa/partitioner"
	"github.com/kappa/kappa/processor"
	"github.com/kappa/kappa/serde"
	"github.com/kappa/kappa/store"
	"github.com/kappa/kappa/topology"
	"github.com/kappa/kappa/window"
)

type (
	stream  = kstream.Stream[string, string]
	record  = processor.Record[string, string]
	forward = processor.Forward[string, string]
	handler = processor.Func[string, string]
)

var (
	in, out, dead = topotest.Text("in"), topotest.Text("out"), topotest.Text("dead")
	notes         = store.NewKeyValue("notes", serde.String(), serde.String())
	errBad        = errors.New("a bad value")
	huge          = noise(2 << 20)
)

// noise returns text that no codec shrinks by much.
func noise(size int) string {
	b := make([]byte, size/4*3)
	rand.Read(b)
	return base64.StdEncoding.EncodeToString(b)
}

func refuse(v string) error {
	if v == "bad" {
		return errBad
	}
	return nil
}

// explode returns v unless it is bad.
func explode(_, v string) string {
	if err := refuse(v); err != nil {
		panic(err)
	}
	return v
}

func inflate(_, v string) string { return strings.Replace(v, "bad", huge, 1) }

func pass(string) error { return nil }

// guarded is a serde for strings that asks a function first.
type guarded struct{ encode, decode func(string) error }

func (guarded) Name() string { return "guarded" }

func (g guarded) Append(_ *serde.Context, dst []byte, v string) ([]byte, error) {
	return append(dst, v...), g.encode(v)
}

func (g guarded) Decode(_ *serde.Context, src []byte) (string, error) {
	return string(src), g.decode(string(src))
}

func process(s stream, handle func(*store.KeyValues[string, string], forward, record) error) stream {
	return kstream.Process(s, "custom", func(ctx processor.Context, send forward) handler {
		kv := notes.Open(ctx)
		return func(r record) error { return handle(kv, send, r) }
	}, notes)
}

func tryMap(s stream, check func(string) error) stream {
	return kstream.TryMapValues(s, func(_ context.Context, _, v string) (string, error) { return v, check(v) })
}

// mishap is a topology in which the record "b=bad@2" fails. Its steps write
// "a=1" and "c=3" to out.
type mishap struct {
	// keyed says that its steps keep state by key.
	keyed bool
	cause string
	steps func(stream)
	// source and spoil, if set, alter the input topic and the bad record.
	source func(topology.Topic[string, string]) topology.Topic[string, string]
	spoil  func(*record)
}

func copyOut(s stream) { s.To(out) }

func withValues(g guarded) func(topology.Topic[string, string]) topology.Topic[string, string] {
	return func(t topology.Topic[string, string]) topology.Topic[string, string] {
		return topology.NewTopic[string, string](t.Name(), serde.String(), g)
	}
}

func withTime(bad func() time.Time) func(topology.Topic[string, string]) topology.Topic[string, string] {
	return func(t topology.Topic[string, string]) topology.Topic[string, string] {
		return t.WithEventTime(func(v string) time.Time {
			if v == "bad" {
				return bad()
			}
			return time.Unix(1, 0)
		})
	}
}

var skippable = map[string]mishap{
	"undecodable value": {cause: "decoding the value: a bad value", steps: copyOut, source: withValues(guarded{pass, refuse})},
	"panicking serde": {cause: "panic: a bad value", steps: copyOut, source: withValues(guarded{pass, func(v string) error {
		return pass(explode("", v))
	}})},
	"no timestamp":         {cause: "has no timestamp", steps: copyOut, spoil: func(r *record) { r.Time = time.UnixMilli(-1) }},
	"far-future timestamp": {cause: "its windows would not close for as long", steps: copyOut, spoil: func(r *record) { r.Time = r.Time.AddDate(230, 0, 0) }},
	"zero event time":      {cause: "check that it is set", steps: copyOut, source: withTime(func() time.Time { return time.Time{} })},
	"event time too far past the timestamp": {
		cause: "more than 1h0m0s past", steps: copyOut, source: withTime(func() time.Time { return time.Unix(3603, 0) }),
	},
	"panicking event time": {cause: "panic: a bad value", steps: copyOut, source: withTime(func() time.Time { panic(errBad) })},
	"failing map":          {cause: "a bad value", steps: func(s stream) { tryMap(s, refuse).To(out) }},
	"panicking map":        {cause: "panic: a bad value", steps: func(s stream) { kstream.MapValues(s, explode).To(out) }},
	"panicking key function": {cause: "panic: a bad value", steps: func(s stream) {
		kstream.KeyBy(s, serde.String(), func(k, v string) string {
			explode(k, v)
			return k
		}).To(out)
	}},
	"panicking filter": {cause: "panic: a bad value", steps: func(s stream) {
		s.Filter(func(k, v string) bool { return explode(k, v) != "" }).To(out)
	}},
	"panicking branch": {cause: "panic: a bad value", steps: func(s stream) {
		_, rest := s.Branch(func(k, v string) bool { return explode(k, v) == "" })
		rest.To(out)
	}},
	"failing processor": {keyed: true, cause: "a bad value", steps: func(s stream) {
		process(s, func(_ *store.KeyValues[string, string], send forward, r record) error {
			if err := refuse(r.Value); err != nil {
				return err
			}
			return send(r)
		}).To(out)
	}},
	"unencodable value": {cause: "encoding the value: a bad value", steps: func(s stream) { s.To(withValues(guarded{refuse, pass})(out)) }},
	"oversized record":  {cause: "raise the topic's max.message.bytes", steps: func(s stream) { kstream.MapValues(s, inflate).To(out) }},
	"oversized key": {
		keyed: true, cause: "key by a hash", spoil: func(r *record) { r.Key = huge[:store.MaxKeySize+1] },
		steps: func(s stream) { kstream.Reduce(kstream.GroupByKey(s), "latest", explode).To(out) },
	},
	"panicking aggregator": {keyed: true, cause: "panic: a bad value", steps: func(s stream) { fold(s, explode).To(out) }},
	"oversized state row":  {keyed: true, cause: "key \"b\" and its value take", steps: func(s stream) { fold(s, inflate).To(out) }},
	"oversized store entry": {keyed: true, cause: "spread the value", steps: func(s stream) {
		process(s, func(kv *store.KeyValues[string, string], send forward, r record) error {
			if err := kv.Put(r.Key, inflate(r.Key, r.Value)); err != nil {
				return err
			}
			return send(r)
		}).To(out)
	}},
}

// forwarded is how many of the three records go to another task.
func (m mishap) forwarded(repartition bool) (n int64) {
	records := topotest.Records("a", "b", "c")
	if m.spoil != nil {
		m.spoil(&records[1])
	}
	for _, r := range records {
		if m.keyed && !repartition && partitioner.Murmur2().Partition([]byte(r.Key), 2) != 1 {
			n++
		}
	}
	return n
}

// run pipes the three records within one commit.
func (m mishap) run(t *testing.T, action processor.Action, repartition bool) (d *kappatest.Driver, bad record, err error) {
	t.Helper()
	top := topology.New()
	top.DeadLetterTo(dead.Name())
	if action != processor.DeadLetter {
		top.OnBadRecord(func(*processor.RecordError) processor.Action { return action })
	}
	source := in
	if m.source != nil {
		source = m.source(in)
	}
	s := kstream.From(top, source)
	if repartition {
		s = s.Repartition("moved", 1)
	}
	m.steps(s)
	records := topotest.Records("a=1@1", "b=bad@2", "c=3@3")
	records[1].Headers = []serde.Header{{Key: "own", Value: []byte("header")}}
	if m.spoil != nil {
		m.spoil(&records[1])
	}
	d = topotest.Start(t, top, map[string]int32{"in": 2})
	return d, records[1], d.Batch(func() error { return kappatest.PipeTo(d, in, 1, records...) })
}

func eachMishap(t *testing.T, mishaps map[string]mishap, test func(t *testing.T, m mishap, repartition bool)) {
	t.Helper()
	for name, m := range mishaps {
		t.Run(name, func(t *testing.T) { test(t, m, false) })
		t.Run(name+" with a repartition", func(t *testing.T) { test(t, m, true) })
	}
}

func TestStopCommitsTheWorkBeforeTheBadRecord(t *testing.T) {
	eachMishap(t, skippable, func(t *testing.T, m mishap, repartition bool) {
		d, _, err := m.run(t, processor.Stop, repartition)
		var failure *processor.RecordError
		for range 2 {
			require.ErrorAs(t, err, &failure)
			require.Equal(t, processor.Position{Topic: "in", Partition: 1, Offset: 1}, failure.Position)
			require.ErrorContains(t, failure.Err, m.cause)
			err = d.Restart()
		}
		if repartition && failure.Node == in.Name() {
			// The good record has got as far as the repartition topic.
			require.Equal(t, processor.Counts{Read: 1}, d.Counts())
		} else {
			topotest.Expect(t, d, out, "a=1")
		}
		topotest.Expect(t, d, dead)
	})
}

func TestSkip(t *testing.T) {
	eachMishap(t, skippable, func(t *testing.T, m mishap, repartition bool) {
		d, _, err := m.run(t, processor.Skip, repartition)
		require.NoError(t, err)
		require.NoError(t, d.Restart())
		topotest.Expect(t, d, out, "a=1", "c=3")
		topotest.Expect(t, d, dead)
		require.Equal(t, processor.Counts{Read: 3, Written: 2, Skipped: 1, Misplaced: m.forwarded(repartition)}, d.Counts())
	})
}

func TestDeadLetter(t *testing.T) {
	eachMishap(t, skippable, func(t *testing.T, m mishap, repartition bool) {
		d, bad, err := m.run(t, processor.DeadLetter, repartition)
		require.NoError(t, err)
		topotest.Expect(t, d, out, "a=1", "c=3")
		require.Equal(t, processor.Counts{Read: 3, Written: 2, DeadLettered: 1, Misplaced: m.forwarded(repartition)}, d.Counts())

		letters := topotest.Outputs(t, d, dead)
		require.Equal(t, []string{bad.Key + "=bad"}, topotest.Strings(letters))
		require.Equal(t, d.Now(), letters[0].Time)
		headers := map[string]string{}
		for _, h := range letters[0].Headers {
			headers[h.Key] = string(h.Value)
		}
		require.Contains(t, headers[processor.HeaderError], m.cause)
		require.NotEmpty(t, headers[processor.HeaderNode])
		require.Subset(t, headers, map[string]string{
			"own": "header", processor.HeaderTopic: "in", processor.HeaderPartition: "1", processor.HeaderOffset: "1",
			processor.HeaderTimestamp: fmt.Sprint(bad.Time.UnixMilli()),
		})
	})
}

func fold(s stream, add func(_, v string) string) ktable.Table[string, string] {
	return kstream.Aggregate(kstream.GroupByKey(s), "latest", kstream.Aggregator[string, string]{Serde: serde.String(), Add: add})
}

func keep(_, v string) string { return v }

var fatal = map[string]mishap{
	"panicking table map": {cause: "offset 1: panic: a bad value", steps: func(s stream) { ktable.MapValues(fold(s, keep), explode).To(out) }},
	"failure on a table's update": {cause: "offset 1: a bad value", steps: func(s stream) {
		tryMap(kstream.FromTable(fold(s, keep)), refuse).To(out)
	}},
	"failure on a window's result": {cause: "panic: a bad value", steps: func(s stream) {
		results := kstream.FromTable(kstream.Reduce(kstream.GroupByKey(s).Window(window.Tumbling(time.Second)), "latest", keep))
		// The other partition holds time back until the input ends.
		kstream.Map(results, func(k window.Key[string], v string) (string, string) { return k.Key, explode(k.Key, v) }).To(out)
	}},
	"processor that had changed a store": {cause: "it had changed a store", steps: func(s stream) {
		process(s, func(kv *store.KeyValues[string, string], send forward, r record) error {
			return errors.Join(kv.Put(r.Key, r.Value), refuse(r.Value), send(r))
		}).To(out)
	}},
	"processor that asks again after forwarding": {cause: "it had forwarded a record", steps: func(s stream) {
		process(s, func(_ *store.KeyValues[string, string], send forward, r record) error {
			return errors.Join(send(r), outage(1)(r.Value))
		}).To(out)
	}},
}

func TestHalfDoneWorkIsNeitherSkippedNorCommitted(t *testing.T) {
	eachMishap(t, fatal, func(t *testing.T, m mishap, repartition bool) {
		for _, action := range []processor.Action{processor.Stop, processor.Skip, processor.DeadLetter} {
			d, _, err := m.run(t, action, repartition)
			if err == nil {
				err = d.Finish()
			}
			require.ErrorContains(t, err, m.cause)
			topotest.Expect(t, d, out)
			topotest.Expect(t, d, dead)
			require.Zero(t, d.Counts().Skipped)
		}
	})
}

// outage returns a check that asks to be tried again on its first n bad values.
func outage(n int) func(string) error {
	return func(v string) error {
		if v != "bad" || n == 0 {
			return nil
		}
		n--
		return fmt.Errorf("the registry is down: %w", serde.ErrTryAgain)
	}
}

// outages has each place that may ask to be tried again, doing so n times.
func outages(n int) map[string]func() mishap {
	return map[string]func() mishap{
		"decoding": func() mishap { return mishap{steps: copyOut, source: withValues(guarded{pass, outage(n)})} },
		"encoding": func() mishap {
			return mishap{steps: func(s stream) { s.To(withValues(guarded{outage(n), pass})(out)) }}
		},
		"map": func() mishap { return mishap{steps: func(s stream) { tryMap(s, outage(n)).To(out) }} },
		"processor": func() mishap {
			check := outage(n)
			return mishap{steps: func(s stream) {
				process(s, func(_ *store.KeyValues[string, string], send forward, r record) error {
					if err := check(r.Value); err != nil {
						return err
					}
					return send(r)
				}).To(out)
			}}
		},
		"store whose error is ignored": func() mishap {
			flaky := store.NewKeyValue[string, string]("flaky", serde.String(), guarded{outage(n), pass})
			return mishap{steps: func(s stream) {
				kstream.Process(s, "careless", func(ctx processor.Context, send forward) handler {
					kv := flaky.Open(ctx)
					return func(r record) error {
						_ = kv.Put(r.Key, r.Value)
						return send(r)
					}
				}, flaky).To(out)
			}}
		},
	}
}

func TestTryAgainRepeatsTheCall(t *testing.T) {
	for name, build := range outages(3) {
		t.Run(name, func(t *testing.T) {
			d, _, err := build().run(t, processor.Skip, false)
			require.NoError(t, err)
			topotest.Expect(t, d, out, "a=1", "b=bad", "c=3")
		})
	}
}

func TestARecordIsNotBadBecauseItsWaitWasCutShort(t *testing.T) {
	for name, build := range outages(150) {
		t.Run(name, func(t *testing.T) {
			d, _, err := build().run(t, processor.Skip, false)
			require.ErrorIs(t, err, serde.ErrTryAgain)
			require.ErrorContains(t, err, "topic in, partition 1, offset 1")
			topotest.Expect(t, d, out, "a=1")
			require.NoError(t, d.Restart())
			topotest.Expect(t, d, out, "b=bad", "c=3")
		})
	}
}

func TestSkipStopsARecordOnlyAtTheFailingNode(t *testing.T) {
	d, _, err := mishap{steps: func(s stream) {
		tryMap(s, refuse)
		s.To(out)
	}}.run(t, processor.Skip, false)
	require.NoError(t, err)
	topotest.Expect(t, d, out, "a=1", "b=bad", "c=3")
}

func TestABadTimeLeavesTheWatermarkAlone(t *testing.T) {
	for _, name := range []string{"no timestamp", "far-future timestamp"} {
		m := skippable[name]
		m.steps = func(s stream) { kstream.GroupByKey(s).Window(window.Tumbling(time.Second)).Count("n") }
		d, _, err := m.run(t, processor.Skip, true)
		require.NoError(t, err)
		require.Equal(t, processor.Counts{Read: 3, Skipped: 1}, d.Counts())
	}
}

func TestAPolicyThatCannotBeFollowedStops(t *testing.T) {
	for want, handle := range map[string]func(*processor.RecordError) processor.Action{
		"call DeadLetterTo":     func(*processor.RecordError) processor.Action { return processor.DeadLetter },
		"panic: in the handler": func(*processor.RecordError) processor.Action { panic("in the handler") },
	} {
		top := topology.New()
		top.OnBadRecord(handle)
		tryMap(kstream.From(top, in), refuse)
		err := kappatest.Pipe(topotest.Start(t, top, nil), in, record{Value: "bad"})
		require.ErrorIs(t, err, errBad)
		require.ErrorContains(t, err, want)
	}
}
