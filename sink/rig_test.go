package sink_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"go.uber.org/goleak"

	"github.com/kappa/kappa"
	"github.com/kappa/kappa/internal/testing/apptest"
	"github.com/kappa/kappa/internal/testing/kafkatest"
	"github.com/kappa/kappa/serde"
	"github.com/kappa/kappa/sink"
	"github.com/kappa/kappa/topology"
)

func TestMain(m *testing.M) {
	kafkatest.RunMoreInParallel()
	goleak.VerifyTestMain(m)
}

type (
	batch  = sink.Batch[string, int64]
	record = sink.Record[string, int64]
)

// memory is a target that appends records to a slice.
type memory struct {
	// around, if set, runs each write.
	around func(ctx context.Context, b batch, write func() error) error

	mu        sync.Mutex
	positions map[int32]string
	records   []record
}

func (m *memory) Position(_ context.Context, _ string, partition int32) (string, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.positions[partition], nil
}

func (m *memory) Write(ctx context.Context, b batch) error {
	write := func() error {
		m.mu.Lock()
		defer m.mu.Unlock()
		if m.positions[b.Partition] != b.From {
			return fmt.Errorf("moved: %w", serde.ErrTryAgain)
		}
		m.positions[b.Partition], m.records = b.To, append(m.records, b.Records...)
		return nil
	}
	if m.around != nil {
		return m.around(ctx, b, write)
	}
	return write()
}

func (m *memory) values() (values []int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, r := range m.records {
		values = append(values, r.Value)
	}
	return values
}

type logBuffer struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (l *logBuffer) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(p)
}

func (l *logBuffer) has(text string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return strings.Contains(l.text.String(), text)
}

// rig is a topic of numbers, and the settings with which the next sink starts.
type rig struct {
	t       *testing.T
	topic   topology.Topic[string, int64]
	config  kappa.Config
	options sink.Options
	target  *memory
	admin   *kadm.Client
	log     logBuffer
	// sink is the last that was started.
	sink *sink.Sink
}

func newRig(t *testing.T, partitions int32) *rig {
	t.Parallel()
	name, brokers := kafkatest.Name(t, t.Name()), kafkatest.Brokers(t)
	kafkatest.CreateTopic(t, brokers, name, partitions, nil)
	r := &rig{
		t: t, topic: topology.NewTopic(name, serde.String(), serde.JSON[int64]()), admin: kafkatest.Admin(t, brokers),
		options: sink.Options{Name: "copy", BatchWait: 5 * time.Millisecond}, target: &memory{positions: map[int32]string{}},
	}
	r.config = kappa.Config{
		ID: name, Brokers: brokers, SessionTimeout: 2 * time.Second,
		Logger: slog.New(slog.NewTextHandler(io.MultiWriter(t.Output(), &r.log), nil)),
	}
	return r
}

func (r *rig) produce(partition int32, values ...int64) {
	r.produceTo(r.topic.Name(), partition, values...)
}

func (r *rig) produceTo(topic string, partition int32, values ...int64) {
	var records []*kgo.Record
	for _, v := range values {
		text := strconv.AppendInt(nil, v, 10)
		records = append(records, &kgo.Record{Topic: topic, Partition: partition, Key: text, Value: text})
	}
	kafkatest.Produce(r.t, r.config.Brokers, records...)
}

// background runs a sink until the test's cleanup or stop, and requires that it does not fail.
func (r *rig) background(s interface{ Run(context.Context) error }) (stop func()) {
	end := apptest.Start(r.t, s)
	stop = func() { require.NoError(r.t, end()) }
	r.t.Cleanup(stop)
	return stop
}

func (r *rig) start() (stop func()) {
	var err error
	r.sink, err = sink.New(r.topic, r.target, r.config, r.options)
	require.NoError(r.t, err)
	return r.background(r.sink)
}

// failure runs a sink that is expected to stop by itself.
func (r *rig) failure() error {
	ctx, cancel := context.WithTimeout(r.t.Context(), time.Minute)
	defer cancel()
	s, err := sink.New(r.topic, r.target, r.config, r.options)
	if err != nil {
		return err
	}
	return s.Run(ctx)
}

// await requires that the target comes to hold the values, in any order.
func (r *rig) await(want ...int64) {
	r.t.Helper()
	apptest.Await(r.t, "the target has the records", func() bool { return len(r.target.values()) >= len(want) })
	require.Equal(r.t, slices.Sorted(slices.Values(want)), slices.Sorted(slices.Values(r.target.values())))
}

func (r *rig) awaitLog(text string) {
	r.t.Helper()
	apptest.Await(r.t, "the log has "+text, func() bool { return r.log.has(text) })
}

func (r *rig) group() string { return r.config.ID + "-copy-sink" }

func (r *rig) awaitOffset(want int64) {
	r.t.Helper()
	apptest.Await(r.t, "the group's offset is committed", func() bool {
		offsets, err := r.admin.FetchOffsets(r.t.Context(), r.group())
		offset, found := offsets.Lookup(r.topic.Name(), 0)
		return err == nil && found && offset.At == want
	})
}

func numbers(from, until int64) (all []int64) {
	for n := from; n < until; n++ {
		all = append(all, n)
	}
	return all
}
