package integration

import (
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kappa/kappa"
	"github.com/kappa/kappa/kstream"
	"github.com/kappa/kappa/processor"
	"github.com/kappa/kappa/serde"
	"github.com/kappa/kappa/store"
	"github.com/kappa/kappa/topology"
)

func TestProcessingTimeWindowsFireOnceWithoutInput(t *testing.T) {
	t.Parallel()
	const batch = 100
	r := newRig(t, 2)
	e, cfg := r.events(10), r.config()
	job := tumblingJobOn(r.id, eventsTopic(r.id).WithProcessingTime(), time.Second)
	awaitCounted := func() {
		r.await("every event is in a window", func() bool { return sum(r.windows()) >= int64(len(e.made)) })
	}
	first := r.start(job, cfg)
	r.produce(e.next(batch)...)
	awaitCounted()

	// The last window has only just closed, so the next is still open at the stop.
	r.produce(e.next(batch)...)
	r.awaitConsumed()
	first.stop()
	second := r.start(job, r.config())
	awaitCounted()
	second.stop()
	assert.EqualValues(t, 2*batch, sum(r.windows()))
	assert.Zero(t, first.Status().Counts.Late+second.Status().Counts.Late)
}

// metronomeJob answers a record with 0, 1, 2 and so on, each from a timer that the one
// before it set.
func metronomeJob(id string) *topology.Topology {
	timers := store.NewTimers("beats", serde.Int64(), processor.ProcessingTime)
	t := topology.New()
	kstream.Process(kstream.From(t, textTopic(inputOf(id))), "metronome",
		func(ctx processor.Context, forward processor.Forward[string, string]) processor.Func[string, string] {
			var beats *store.TimerSet[int64]
			set := func(n int64) error { return beats.Set(n, ctx.Now().Add(30*time.Millisecond)) }
			beats = timers.Open(ctx, func(n int64, _ time.Time) error {
				if err := set(n + 1); err != nil {
					return err
				}
				return forward(processor.Record[string, string]{Value: strconv.FormatInt(n, 10)})
			})
			return func(processor.Record[string, string]) error { return set(0) }
		}, timers).To(textTopic(outputOf(id)))
	return t
}

func TestProcessingTimeTimersFireOnceAcrossRestarts(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1)
	r.text("start")
	kept := r.config()
	for _, cfg := range []kappa.Config{kept, kept, r.config()} {
		before := len(r.readSettled(r.out))
		in := r.start(metronomeJob(r.id), cfg)
		r.values(r.out, before+3)
		in.stop()
	}
	for i, rec := range r.readSettled(r.out) {
		require.Equal(t, strconv.Itoa(i), string(rec.Value))
	}
}
