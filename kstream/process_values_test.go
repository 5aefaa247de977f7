package kstream_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kappa/kappa/internal/testing/topotest"
	"github.com/kappa/kappa/kappatest"
	"github.com/kappa/kappa/kstream"
	"github.com/kappa/kappa/processor"
	"github.com/kappa/kappa/serde"
	"github.com/kappa/kappa/store"
)

type sendValue = func(string) error

func TestProcessValuesKeepsTheKeyItsTaskAndItsSerde(t *testing.T) {
	timers := store.NewTimers("timers", serde.String(), processor.EventTime)
	for _, uses := range [][]processor.Resource{nil, {timers}} {
		top := build(func(s stream) {
			echoed := kstream.ProcessValues(s, "echo", func(ctx processor.Context, forward sendValue) processor.Func[string, string] {
				if uses == nil {
					return func(r processor.Record[string, string]) error { return forward(r.Value) }
				}
				timers := timers.Open(ctx, func(string, time.Time) error { return forward("x") })
				return func(r processor.Record[string, string]) error { return timers.Set(r.Key, r.Time) }
			}, uses...)
			kstream.Reduce(kstream.GroupByKey(echoed), "all", concat).To(out)
		})
		described, err := top.Describe()
		require.NoError(t, err)
		assert.NotContains(t, described, "repartition")
		d := topotest.Start(t, top, map[string]int32{"in": 3})
		for partition := range int32(3) {
			topotest.PipeTo(t, d, in, partition, fmt.Sprint("k=x@", partition))
		}
		require.NoError(t, d.Finish())
		got := topotest.Outputs(t, d, out)
		assert.Equal(t, "k=xxx", got[len(got)-1].String())
	}
}

func TestProcessValuesRefusesWhatHasNoKeyOrAnother(t *testing.T) {
	timers := store.NewTimers("timers", serde.String(), processor.EventTime)
	for want, misuse := range map[string]func(processor.Context, sendValue) processor.Func[string, string]{
		"only for the key being handled": func(ctx processor.Context, _ sendValue) processor.Func[string, string] {
			timers := timers.Open(ctx, func(string, time.Time) error { return nil })
			return func(r processor.Record[string, string]) error { return timers.Set(r.Value, r.Time) }
		},
		"so that has no key": func(ctx processor.Context, forward sendValue) processor.Func[string, string] {
			ctx.Every(time.Second, processor.EventTime, func(time.Time) error { return forward("tick") })
			return func(processor.Record[string, string]) error { return nil }
		},
	} {
		d := topotest.Start(t, build(func(s stream) { kstream.ProcessValues(s, "p", misuse, timers).To(out) }), nil)
		require.ErrorContains(t, kappatest.Pipe(d, in, topotest.Records("k=v@1", "k=v@5")...), want)
	}
}

func TestAProcessorsContextEndsWithItsTask(t *testing.T) {
	var opened []context.Context
	var atClose []error
	d := topotest.Start(t, build(func(s stream) {
		kstream.ProcessValues(s, "p", func(ctx processor.Context, _ sendValue) processor.Func[string, string] {
			opened = append(opened, ctx.Context())
			ctx.OnClose(func() { atClose = append(atClose, ctx.Context().Err()) })
			return func(processor.Record[string, string]) error { return nil }
		})
	}), nil)
	require.NoError(t, d.Restart())
	assert.Equal(t, []error{context.Canceled}, atClose)
	require.Len(t, opened, 2)
	assert.NoError(t, opened[1].Err())
}

func TestACounterHasOnlyCommittedWork(t *testing.T) {
	letters := processor.NewCounter("letters")
	d := topotest.Start(t, build(func(s stream) {
		kstream.ProcessValues(s, "p", func(ctx processor.Context, _ sendValue) processor.Func[string, string] {
			return func(r processor.Record[string, string]) error {
				if letters.Add(ctx, int64(len(r.Value))); r.Value == "undeclared" {
					processor.NewCounter("other").Add(ctx, 1)
				}
				return nil
			}
		}, letters)
	}), nil)
	assert.Equal(t, map[string]int64{"letters": 0}, d.Counters())
	require.ErrorContains(t, kappatest.Pipe(d, in, topotest.Records("k=ab", "k=c", "k=undeclared")...), `counter "other" was not declared`)
	assert.Equal(t, map[string]int64{"letters": 3}, d.Counters())
}

func TestUpdateKeepsTheRulesOfPut(t *testing.T) {
	words := store.NewKeyValue("words", serde.String(), serde.JSON[[]string]()).WithTTL(time.Minute)
	top := build(func(s stream) {
		kstream.ProcessValues(s, "p", func(ctx processor.Context, forward sendValue) processor.Func[string, string] {
			words := words.Open(ctx)
			return func(r processor.Record[string, string]) error {
				if err := words.Update(r.Key, func(all *[]string, _ bool) bool {
					_, _, _ = words.Get(r.Key) // this encodes the row
					if *all = append(*all, r.Value); r.Value == "panic" {
						panic("half done")
					}
					return r.Value != "end"
				}); err != nil {
					return err
				}
				all, _, err := words.Get(r.Key)
				return errors.Join(err, forward(strings.Join(all, "")))
			}
		}, words).To(out)
	})
	top.OnBadRecord(func(*processor.RecordError) processor.Action { return processor.Skip })
	d := topotest.Start(t, top, nil)
	topotest.Batch(t, d, in, "k=a@1", "k=b@50", "k=panic@51", "k=c@100", "k=d@160", "j=e@161", "j=end@162")
	topotest.Expect(t, d, out, "k=a", "k=ab", "k=abc", "k=d", "j=e", "j=")
	require.NoError(t, d.Finish())
	left, err := kappatest.Entries(d, words)
	require.NoError(t, err)
	assert.Empty(t, left)
}
