package sink_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kappa/kappa/internal/testing/kafkatest"
	"github.com/kappa/kappa/processor"
	"github.com/kappa/kappa/sink"
)

func skip(*processor.RecordError) processor.Action { return processor.Skip }

// refuse has the target refuse the first such value in each batch, and counts the records that it is given.
func (r *rig) refuse(bad func(int64) bool) (given *atomic.Int64) {
	given = new(atomic.Int64)
	r.target.around = func(_ context.Context, b batch, write func() error) error {
		given.Add(int64(len(b.Records)))
		if i := slices.IndexFunc(b.Records, func(rec record) bool { return bad(rec.Value) }); i >= 0 {
			return &processor.RecordError{Position: b.Records[i].Position, Node: b.Sink, Err: errors.New("refused")}
		}
		return write()
	}
	return given
}

func TestSkippedRecordsAreCountedAndTheRestArriveInOrder(t *testing.T) {
	for name, bad := range map[string]func(int64) bool{
		"the ends":    func(v int64) bool { return v == 0 || v == 999 },
		"every third": func(v int64) bool { return v%3 == 0 },
		"all":         func(int64) bool { return true },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, 1)
			r.options.OnBadRecord = skip
			given := r.refuse(bad)
			kafkatest.Produce(t, r.config.Brokers, &kgo.Record{Topic: r.topic.Name(), Value: []byte("no number")})
			r.produce(0, numbers(0, 1000)...)
			stop := r.start()
			r.awaitOffset(1001)
			stop()

			want := slices.DeleteFunc(numbers(0, 1000), bad)
			assert.True(t, slices.Equal(want, r.target.values()))
			assert.True(t, r.log.has(fmt.Sprintf("skipped=%d\n", 1001-len(want))))
			assert.Equal(t, [2]int64{int64(len(want)), int64(1001 - len(want))}, [2]int64{r.sink.Status().Written, r.sink.Status().Skipped})
			assert.Less(t, given.Load(), int64(6000), "a refusal must not cost the whole rest of the batch")
		})
	}
}

func TestDeliverSkipsWithoutSendingAgain(t *testing.T) {
	r := newRig(t, 1)
	r.options.OnBadRecord = skip
	r.produce(0, 1, 2, 3)
	var sent []int64
	s, err := sink.NewDelivery(r.topic, func(_ context.Context, _ string, rec record) error {
		if sent = append(sent, rec.Value); rec.Value == 2 {
			return errors.New("refused")
		}
		return nil
	}, r.config, r.options)
	require.NoError(t, err)
	stop := r.background(s)
	r.awaitOffset(3)
	stop()
	assert.Equal(t, []int64{1, 2, 3}, sent)
}

func TestAHandlerThatDoesNotSkipStopsTheSink(t *testing.T) {
	for message, handle := range map[string]func(*processor.RecordError) processor.Action{
		"refused":         func(*processor.RecordError) processor.Action { return processor.Stop },
		"no dead letters": func(*processor.RecordError) processor.Action { return processor.DeadLetter },
		"OnBadRecord":     func(*processor.RecordError) processor.Action { panic("broken") },
	} {
		t.Run(message, func(t *testing.T) {
			r := newRig(t, 1)
			r.options.OnBadRecord = handle
			r.refuse(func(v int64) bool { return v == 2 })
			r.produce(0, 1, 2, 3)
			err := r.failure()
			require.ErrorContains(t, err, message)
			var bad *processor.RecordError
			require.ErrorAs(t, err, &bad)
			assert.Equal(t, int64(1), bad.Offset)
			assert.NotContains(t, r.target.values(), int64(3))
		})
	}
}
