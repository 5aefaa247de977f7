package task_test

import (
	"iter"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kappa/kappa/internal/task"
	"github.com/kappa/kappa/kstream"
	"github.com/kappa/kappa/processor"
	"github.com/kappa/kappa/serde"
	"github.com/kappa/kappa/topology"
)

func TestRunningNamesTheNodeOfEachFunction(t *testing.T) {
	var w *task.Workspace
	seen := map[string]string{}
	// block waits while another goroutine looks.
	block := func(what string) {
		done := make(chan struct{})
		go func() {
			defer close(done)
			id, node, ok := w.Running()
			assert.True(t, ok && id.Sub == "in", what)
			seen[what] = node
		}()
		<-done
	}
	blocking := func(what string) func(string) error {
		return func(string) error { block(what); return nil }
	}
	top := topology.New()
	s := kstream.From(top, topology.NewTopic("in", serde.String(), guarded{pass, blocking("decoding")}).
		WithEventTime(func(string) time.Time { block("extractor"); return time.UnixMilli(0) }))
	s = s.Filter(func(_, _ string) bool { block("predicate"); return true }).Named("filter")
	s = kstream.FlatMapValuesSeq(s, func(_, v string) iter.Seq[string] {
		return func(yield func(string) bool) { yield(v); block("after yielding") }
	}).Named("expand")
	s = kstream.Process(s, "custom", func(ctx processor.Context, forward forward) handler {
		ctx.Every(time.Second, processor.ProcessingTime, func(time.Time) error { block("timer"); return nil })
		return func(r record) error {
			defer block("after forwarding")
			return forward(r)
		}
	})
	s.To(topology.NewTopic("out", serde.String(), guarded{blocking("encoding"), pass}))

	w, tk := open(t, top, host{t.Context()})
	feed(tk, "a")
	for _, now := range []int64{0, 5000} {
		_, err := tk.Step(now, 10)
		require.NoError(t, err)
	}
	require.Equal(t, map[string]string{
		"decoding": "in", "extractor": "in", "predicate": "filter", "after yielding": "expand",
		"after forwarding": "custom", "timer": "custom", "encoding": "sink-5",
	}, seen)
	_, _, ok := w.Running()
	require.False(t, ok)
}
