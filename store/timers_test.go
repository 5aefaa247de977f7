package store_test

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/kappa/kappa/internal/testing/topotest"
	"github.com/kappa/kappa/kappatest"
	"github.com/kappa/kappa/kstream"
	"github.com/kappa/kappa/processor"
	"github.com/kappa/kappa/serde"
	"github.com/kappa/kappa/store"
	"github.com/kappa/kappa/topology"
)

var in, out = topotest.Text("in"), topotest.Text("out")

type (
	record  = processor.Record[string, string]
	forward = processor.Forward[string, string]
	handler = processor.Func[string, string]
)

// alarms sets a timer at the second in each record's value, or cancels one if that is
// negative. A timer calls then, or without it writes its key and second. Bad records
// are skipped.
func alarms(t *testing.T, clock processor.Clock, then func(*store.TimerSet[string], time.Time) error) *kappatest.Driver {
	t.Helper()
	top, timers := topology.New(), store.NewTimers("timers", serde.String(), clock)
	top.OnBadRecord(func(*processor.RecordError) processor.Action { return processor.Skip })
	kstream.Process(kstream.From(top, in), "alarms", func(ctx processor.Context, send forward) handler {
		var set *store.TimerSet[string]
		set = timers.Open(ctx, func(key string, at time.Time) error {
			if then != nil {
				return then(set, at)
			}
			return send(record{Key: key, Value: fmt.Sprint(at.Unix())})
		})
		return func(r record) error {
			n, err := strconv.ParseInt(r.Value, 10, 64)
			switch {
			case err != nil:
				return err
			case n < 0:
				return set.Cancel(r.Key, second(-n))
			}
			return set.Set(r.Key, second(n))
		}
	}, timers).To(out)
	var cfg kappatest.Config
	if clock == processor.ProcessingTime {
		cfg.Start = second(0)
	}
	d, err := kappatest.New(top, cfg)
	require.NoError(t, err)
	return d
}

func TestTimersFireOnceAndInOrder(t *testing.T) {
	for _, clock := range []processor.Clock{processor.EventTime, processor.ProcessingTime} {
		d := alarms(t, clock, nil)
		reach := func(seconds int64) {
			require.NoError(t, d.Restart())
			if clock == processor.EventTime {
				topotest.Pipe(t, d, in, fmt.Sprint("none=-1@", seconds))
			} else {
				require.NoError(t, d.AdvanceClock(second(seconds).Sub(d.Now())))
			}
		}
		topotest.Pipe(t, d, in, "b=20", "a=20", "a=20", "c=10", "c=30", "d=5", "d=-5")
		reach(9)
		topotest.Expect(t, d, out)
		reach(20)
		topotest.Expect(t, d, out, "c=10", "a=20", "b=20")
		topotest.Pipe(t, d, in, "past=3")
		topotest.Expect(t, d, out, "past=3")
		reach(1000)
		reach(1001)
		topotest.Expect(t, d, out, "c=30")
	}
}

func TestATimersErrorIsNeverSkipped(t *testing.T) {
	for _, clock := range []processor.Clock{processor.EventTime, processor.ProcessingTime} {
		d := alarms(t, clock, func(set *store.TimerSet[string], at time.Time) error { return set.Set(strings.Repeat("k", 70_000), at) })
		err := kappatest.Pipe(d, in, topotest.Records("a=0")...)
		require.ErrorContains(t, err, `node "alarms": the timer due at 1970-01-01T00:00:00Z failed, and a timer is never skipped: the key takes 70000 bytes`)
		require.EqualError(t, d.Restart(), err.Error())
		// The record that set the timer may have been committed, and nothing came of the timer.
		require.Equal(t, processor.Counts{Read: d.Counts().Read}, d.Counts())
	}
}

func TestTimersThatOutliveTimeAreStopped(t *testing.T) {
	d := alarms(t, processor.EventTime, func(set *store.TimerSet[string], at time.Time) error { return set.Set("a", at.Add(time.Second)) })
	topotest.Pipe(t, d, in, "a=1")
	require.ErrorContains(t, d.Finish(), "stop setting them once Context.Ended is true")
}

func TestEveryCallsOnceForTheLastMultiplePassed(t *testing.T) {
	top := topology.New()
	kstream.Process(kstream.From(top, in), "ticks", func(ctx processor.Context, send forward) handler {
		for name, clock := range map[string]processor.Clock{"event": processor.EventTime, "wall": processor.ProcessingTime} {
			ctx.Every(10*time.Second, clock, func(at time.Time) error { return send(record{Key: name, Value: fmt.Sprint(at.Unix())}) })
		}
		return func(record) error { return nil }
	}).To(out)
	d, err := kappatest.New(top, kappatest.Config{Start: second(103)})
	require.NoError(t, err)
	topotest.Pipe(t, d, in, "@3", "@9.999", "@10", "@47")
	for _, by := range []time.Duration{6 * time.Second, time.Second, 25 * time.Second} {
		require.NoError(t, d.AdvanceClock(by))
	}
	require.NoError(t, d.Restart())
	require.NoError(t, d.Finish())
	topotest.Expect(t, d, out, "event=10", "event=40", "wall=110", "wall=130", "event=50")
}
