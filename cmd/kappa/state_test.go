package main

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kappa/kappa"
	"github.com/kappa/kappa/admin"
	"github.com/kappa/kappa/internal/testing/apptest"
	"github.com/kappa/kappa/internal/testing/kafkatest"
	"github.com/kappa/kappa/kstream"
	"github.com/kappa/kappa/processor"
	"github.com/kappa/kappa/serde"
	"github.com/kappa/kappa/topology"
)

// shop is an application that counts its input's values by key, and again by value behind a repartition. It rejects
// the value "bad" until it is fixed, and stops at "poison".
type shop struct {
	shell
	id, in, out string
	fixed       atomic.Bool
	dir         string
}

func newShop(t *testing.T) *shop {
	t.Helper()
	id := kafkatest.Name(t, "shop")
	s := &shop{shell: newShell(t), id: id, in: id + "-in", out: id + "-out", dir: t.TempDir()}
	for _, topic := range []string{s.in, s.out, id + "-dead"} {
		kafkatest.CreateTopic(t, s.brokers, topic, 1, map[string]string{"retention.ms": "-1"})
	}
	return s
}

func (s *shop) app() *kappa.App {
	t := topology.New()
	t.DeadLetterTo(s.id + "-dead")
	t.OnBadRecord(func(e *processor.RecordError) processor.Action {
		if strings.Contains(e.Err.Error(), "poison") {
			return processor.Stop
		}
		return processor.DeadLetter
	})
	checked := kstream.TryMapValues(kstream.From(t, topology.NewTopic(s.in, serde.String(), serde.String())), func(_ context.Context, _, v string) (string, error) {
		if (v == "bad" || v == "poison") && !s.fixed.Load() {
			return v, errors.New(v)
		}
		return v, nil
	}).Named("check")
	kstream.GroupByKey(checked).Count("counts").To(topology.NewTopic(s.out, serde.String(), serde.Int64()))
	kstream.GroupBy(checked, "by-value", serde.String(), func(_, v string) string { return v }).Count("values")
	cfg := apptest.Config(s.t, s.id, s.brokers)
	cfg.StateDir = s.dir
	app, err := kappa.New(t, cfg)
	require.NoError(s.t, err)
	return app
}

func (s *shop) run() (stop func() error) {
	app := s.app()
	stop = apptest.Start(s.t, app)
	apptest.Await(s.t, "it runs", func() bool { return len(app.Status().Tasks) > 0 })
	return stop
}

func (s *shop) feed(texts ...string) {
	for _, text := range texts {
		key, value, _ := strings.Cut(text, "=")
		kafkatest.Produce(s.t, s.brokers, &kgo.Record{Topic: s.in, Key: []byte(key), Value: []byte(value)})
	}
}

// outputs returns all that has been written, once the application has caught up.
func (s *shop) outputs() string {
	s.ok("wait", s.id)
	return strings.NewReplacer("\t", "=", "\n", " ").Replace(s.ok("consume", s.out, "--value-format", "int64"))
}

func (s *shop) count(key string) string {
	s.ok("wait", s.id)
	if line := s.ok("state", "get", s.id, "counts", key, "--json"); line != "" {
		return string(decode[exported](s.t, line).Value)
	}
	return "none"
}

func TestStateIsListedReadAndRepaired(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	s.feed("a=x", "a=y", "b=x")
	stop := s.run()
	s.ok("wait", s.id)
	assert.Regexp(t, `counts +key-value +string +int64 +1 `, s.ok("state", "list", s.id))
	assert.Regexp(t, `value +a +- +- +\S+ +2\n`, s.ok("state", "get", s.id, "counts", "a"))
	stdout, stderr := s.start("state", "export", s.id, "--store", "values").ends(exitOK)
	assert.Regexp(t, `^{"store":"values","partition":0,"kind":"value","key":"x","time":"\S+","value":2}\n.*"key":"y".*\n$`, stdout)
	assert.JSONEq(t, `{"offsets":{"`+s.in+`":{"0":3}},"inTransit":0,"rows":2}`, stderr)

	assert.Contains(t, s.fails(exitNotFound, "state", "get", s.id, "count", "a"), "kappa state list "+s.id)
	assert.Contains(t, s.fails(exitFailed, "state", "put", s.id, "counts", "a", "many"), `"many" is no int64`)
	assert.Contains(t, s.fails(exitRefused, "state", "put", s.id, "counts", "a", "00", "--value-format", "hex", "--execute"), `at node "counts"`)
	assert.Contains(t, s.fails(exitUsage, "state"), "list, get")
	assert.Contains(t, s.ok("state", "put", s.id, "counts", "a", "10"), "Nothing has been changed")
	assert.Equal(t, "2", s.count("a"))

	before := s.outputs()
	s.ok("state", "put", s.id, "counts", "a", "10", "--execute")
	s.ok("state", "delete", s.id, "counts", "b", "--execute")
	s.ok("state", "put", s.id, "counts", "--execute", "--", "\x1b", "-4")
	s.feed("a=x")
	assert.Equal(t, before+`a=10 b=<null> "\x1b"=-4 a=11 `, s.outputs())

	require.NoError(t, stop())
	assert.Contains(t, s.ok("state", "put", s.id, "counts", "b", "5", "--execute"), "when it next starts")
	assert.Contains(t, s.ok("describe", s.id), "1 change of state")
	s.ok("state", "cancel", s.id, "--execute")
	assert.True(t, decode[outcome](t, s.ok("state", "put", s.id, "counts", "a", "20", "--execute", "--json")).Pending)
	assert.Contains(t, s.fails(exitRefused, "erase", s.id, "a", "--execute"), "start one")
	assert.Contains(t, s.fails(exitRefused, "rescale", s.id, "--tasks", "2"), "kappa wait")
	s.feed("a=x")
	s.run()
	assert.Equal(t, "21", s.count("a"), "the put comes before the record")
	assert.Equal(t, "none", s.count("b"))
}

func TestAPoisonRecordIsSkippedAfterAnotherToolHasMovedTheOffset(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	s.feed("a=x", "a=poison", "a=x")
	at := s.in + ":0@1"
	move := func(to int64) {
		var offsets kadm.Offsets
		offsets.AddOffset(s.in, 0, to, -1)
		apptest.Await(t, "the offset is set", func() bool { return kafkatest.Admin(t, s.brokers).CommitAllOffsets(t.Context(), s.id, offsets) == nil })
	}
	require.ErrorContains(t, s.app().Run(t.Context()), "kappa skip "+s.id+" "+at)
	move(2)
	err := s.app().Run(t.Context())
	require.ErrorIs(t, err, kappa.ErrStateMismatch)
	require.ErrorContains(t, err, "kappa skip")
	move(1)
	require.ErrorContains(t, s.app().Run(t.Context()), at, "moved back, it has its state again")
	move(2)

	assert.Contains(t, s.fails(exitUsage, "skip", s.id, "1"), "TOPIC:PARTITION@OFFSET")
	assert.Contains(t, s.fails(exitFailed, "skip", s.id, s.in+":0@9"), "no committed record")
	assert.Contains(t, s.ok("skip", s.id, at, "--execute"), "Value: poison")
	s.run()
	assert.Equal(t, "2", s.count("a"))
	assert.Contains(t, s.fails(exitRefused, "skip", s.id, s.in+":0@0"), "in the state already")
	assert.Contains(t, s.ok("dead-letters", s.id), "kappa skip")

	assert.Contains(t, s.ok("dead-letters", s.id, "--redrive", "--execute"), "There are none")
	s.fixed.Store(true)
	s.ok("dead-letters", s.id, "--redrive", "--skipped", "--execute")
	assert.Equal(t, "3", s.count("a"))
	assert.Contains(t, s.ok("dead-letters", s.id, "--redrive", "--skipped"), "There are none")
}

// trial is a command, what it is to be run on, and the check that it has had its effect once.
type trial func(s *shop) (args []string, check func())

func steered(s *shop) {
	s.feed("a=x", "a=bad", "b=x")
	s.run()
	s.ok("wait", s.id)
}

var trials = map[string]trial{
	"put": func(s *shop) ([]string, func()) {
		steered(s)
		before := s.outputs()
		return []string{"state", "put", s.id, "counts", "a", "10"}, func() { assert.Equal(s.t, before+"a=10 ", s.outputs()) }
	},
	"delete": func(s *shop) ([]string, func()) {
		steered(s)
		before := s.outputs()
		return []string{"state", "delete", s.id, "counts", "a"}, func() { assert.Equal(s.t, before+"a=<null> ", s.outputs()) }
	},
	"erase": func(s *shop) ([]string, func()) {
		s.feed("a=a")
		steered(s)
		before := s.outputs()
		return []string{"erase", s.id, "a"}, func() {
			assert.Equal(s.t, before+"a=<null> ", s.outputs())
			assert.NotContains(s.t, s.ok("state", "export", s.id), `"key":"a"`)
		}
	},
	"redrive": func(s *shop) ([]string, func()) {
		steered(s)
		before := s.outputs()
		s.fixed.Store(true)
		return []string{"dead-letters", s.id, "--redrive"}, func() { assert.Equal(s.t, before+"a=2 ", s.outputs()) }
	},
	"pause": func(s *shop) ([]string, func()) {
		steered(s)
		return []string{"pause", s.id}, func() {
			s.feed("a=x")
			assert.Equal(s.t, "1", s.count("a"))
			assert.Contains(s.t, s.ok("describe", s.id), "Paused: "+s.in)
		}
	},
	"resume": func(s *shop) ([]string, func()) {
		steered(s)
		s.ok("pause", s.id, "--execute")
		s.feed("a=x")
		return []string{"resume", s.id, "--source", s.in}, func() { assert.Equal(s.t, "2", s.count("a")) }
	},
	"skip": func(s *shop) ([]string, func()) {
		s.feed("a=x", "a=poison", "a=x")
		require.Error(s.t, s.app().Run(s.t.Context()))
		return []string{"skip", s.id, s.in + ":0@1"}, func() {
			s.run()
			assert.Equal(s.t, "2", s.count("a"))
			assert.Equal(s.t, 1, strings.Count(s.ok("dead-letters", s.id), "\n"))
		}
	},
	"cancel": func(s *shop) ([]string, func()) {
		s.feed("a=x")
		require.NoError(s.t, s.app().RunTo(s.t.Context(), kappa.Bound{}))
		s.ok("state", "put", s.id, "counts", "a", "10", "--execute")
		return []string{"state", "cancel", s.id}, func() {
			s.run()
			assert.Equal(s.t, "1", s.count("a"))
		}
	},
}

// Each step is a line on stderr, at which the process kills itself.
func TestACommandThatIsKilledAndRepeatedEndsAsIfItHadRunOnce(t *testing.T) {
	t.Parallel()
	for name, trial := range trials {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newShop(t)
			args, check := trial(s)
			_, stderr := s.start(append(args, "--execute")...).ends(exitOK)
			check()
			steps := slices.Collect(strings.Lines(stderr))
			require.GreaterOrEqual(t, len(steps), 2)
			// They all run at once, since most only wait for the dead process's lock to lapse.
			var all sync.WaitGroup
			for i, step := range steps {
				all.Go(func() {
					t.Run(strings.ReplaceAll(strings.TrimSpace(step), s.id, "ID"), func(t *testing.T) { killAndRepeat(t, trial, i+1) })
				})
			}
			all.Wait()
		})
	}
}

func killAndRepeat(t *testing.T, trial trial, step int) {
	t.Helper()
	s := newShop(t)
	args, check := trial(s)
	args = append(args, "--execute")
	require.ErrorContains(t, s.child(step, args...).Run(), "signal: killed")
	s.ok(args...)
	check()
	assert.Zero(t, decode[admin.Description](t, s.ok("describe", s.id, "--json")).Requests)
}
