package integration

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kappa/kappa/internal/testing/kafkatest"
)

// epoch is when the first event happens: long enough ago for any retention by age.
var epoch = time.Date(2013, 1, 1, 0, 0, 0, 0, time.UTC).UnixMilli()

// events makes a seeded series of events, out of order by less than eventDelay, and
// remembers them.
type events struct {
	rig    *rig
	random *rand.Rand
	made   []event
}

const eventSpacing = 50 // milliseconds

func (r *rig) events(seed uint64) *events {
	return &events{rig: r, random: rand.New(rand.NewPCG(seed, 0))}
}

func (e *events) record(partition int32, ev event) *kgo.Record {
	value, _ := json.Marshal(ev) // an event always encodes
	return &kgo.Record{Topic: e.rig.in, Partition: partition, Value: value}
}

// at returns an event that happens some time after the epoch.
func (e *events) at(partition int32, ad string, after time.Duration) *kgo.Record {
	return e.record(partition, event{ad, epoch + after.Milliseconds()})
}

func (e *events) next(n int) []*kgo.Record {
	records := make([]*kgo.Record, n)
	for i := range records {
		number := int64(len(e.made))
		ev := event{
			Ad:     fmt.Sprint("ad-", e.random.IntN(20)),
			Millis: epoch + number*eventSpacing + e.random.Int64N(eventDelay.Milliseconds()),
		}
		e.made = append(e.made, ev)
		records[i] = e.record(int32(number)%e.rig.partitions, ev)
	}
	return records
}

// flow writes events steadily until stop is called.
func (e *events) flow() (stop func()) {
	return e.rig.flow(func() []*kgo.Record { return e.next(40) })
}

// flow writes what next returns, fifty times a second, until stop is called.
func (r *rig) flow(next func() []*kgo.Record) (stop func()) {
	t := r.t
	client := kafkatest.NewClient(t, r.brokers, kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0))
	write := func() error {
		ctx, cancel := context.WithTimeout(context.Background(), 5*patience)
		defer cancel()
		return client.ProduceSync(ctx, next()...).FirstErr()
	}
	quit, done := make(chan struct{}), make(chan error, 1)
	go func() {
		ticker := time.NewTicker(20 * time.Millisecond)
		defer ticker.Stop()
		for {
			select {
			case <-quit:
				done <- nil
				return
			case <-ticker.C:
			}
			if err := write(); err != nil {
				done <- err
				return
			}
		}
	}()
	end := sync.OnceValue(func() error {
		defer client.Close()
		close(quit)
		return <-done
	})
	stop = func() { require.NoError(t, end()) }
	t.Cleanup(stop)
	return stop
}

// conclude moves every partition's time past all the events so far. The events that
// do so fall in a window that stays open.
func (e *events) conclude() {
	last := event{Ad: "last", Millis: epoch + int64(len(e.made))*eventSpacing + time.Hour.Milliseconds()}
	var records []*kgo.Record
	for p := range e.rig.partitions {
		records = append(records, e.record(p, last))
	}
	e.rig.produce(records...)
}

type adWindow struct {
	Ad    string
	Start int64
}

// tumbling is what tumblingJob should make of the events.
func (e *events) tumbling() map[adWindow]int64 {
	counts := map[adWindow]int64{}
	for _, ev := range e.made {
		counts[adWindow{ev.Ad, ev.Millis - ev.Millis%windowSize.Milliseconds()}]++
	}
	return counts
}

// windows returns the output's count for each window, and requires that none has two.
func (r *rig) windows() map[adWindow]int64 {
	r.t.Helper()
	counts := map[adWindow]int64{}
	for _, rec := range r.read(r.out) {
		split := len(rec.Key) - 8
		w := adWindow{string(rec.Key[:split]), int64(binary.BigEndian.Uint64(rec.Key[split:]))}
		if _, seen := counts[w]; seen {
			require.Failf(r.t, "a window was emitted twice", "%+v", w)
		}
		counts[w] = int64(binary.BigEndian.Uint64(rec.Value))
	}
	return counts
}

// awaitWindows requires that the output comes to have each window once, and right.
func (r *rig) awaitWindows(want map[adWindow]int64) {
	r.t.Helper()
	r.await(fmt.Sprintf("%d windows are out", len(want)), func() bool { return len(r.windows()) >= len(want) })
	require.Equal(r.t, want, r.windows())
}
