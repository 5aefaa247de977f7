package source_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kappa/kappa"
	"github.com/kappa/kappa/internal/base/retry"
	"github.com/kappa/kappa/internal/testing/apptest"
	"github.com/kappa/kappa/internal/testing/buckettest"
	"github.com/kappa/kappa/internal/testing/kafkatest"
	"github.com/kappa/kappa/internal/testing/topotest"
	"github.com/kappa/kappa/processor"
	"github.com/kappa/kappa/serde"
	"github.com/kappa/kappa/source"
	"github.com/kappa/kappa/topology"
)

type record = source.Record[string, string]

// memory is an origin whose positions count records.
type memory struct {
	mu           sync.Mutex
	splits       []source.Split
	records      map[string][]record
	open         map[string]bool
	outage       error
	acknowledged map[string]string
}

func (m *memory) change(do func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	do()
}

// add lists a split, whose records have its name as their key. "fault" and "lost" stand for those.
func (m *memory) add(s source.Split, values ...string) {
	m.change(func() {
		m.splits = append(slices.DeleteFunc(m.splits, func(other source.Split) bool { return other.Name == s.Name }), s)
		for _, v := range values {
			r := record{Position: strconv.Itoa(len(m.records[s.Name]) + 1), Fault: map[string]error{"fault": errors.New("garbled"), "lost": kappa.ErrInputLost}[v]}
			r.Key, r.Value, r.Tombstone = s.Name, v, v == ""
			m.records[s.Name] = append(m.records[s.Name], r)
		}
	})
}

func (m *memory) Splits(context.Context) (splits []source.Split, _ error) {
	m.change(func() { splits = slices.Clone(m.splits) })
	return splits, nil
}

func (m *memory) Read(ctx context.Context, split, position string, emit func(record) error) error {
	next, _ := strconv.Atoi(position)
	for {
		var records []record
		var open bool
		var err error
		m.change(func() { records, open, err = m.records[split][next:], m.open[split], m.outage })
		for i := 0; i < len(records) && err == nil; i++ {
			next, err = next+1, emit(records[i])
		}
		if err != nil || !open {
			return err
		}
		if retry.Sleep(ctx, 5*time.Millisecond) != nil {
			return nil //nolint:nilerr // The source must not take that for the split's end.
		}
	}
}

func (m *memory) Acknowledge(_ context.Context, split, position string) error {
	m.change(func() { m.acknowledged[split] = position })
	return nil
}

type rig struct {
	*memory
	t       *testing.T
	cfg     kappa.Config
	topic   topology.Topic[string, string]
	options source.Options
}

func newRig(t *testing.T) *rig {
	t.Parallel()
	name := kafkatest.Name(t, "copy")
	r := &rig{
		memory: &memory{records: map[string][]record{}, open: map[string]bool{}, acknowledged: map[string]string{}}, t: t,
		cfg: apptest.Config(t, name, kafkatest.Brokers(t)), topic: topotest.Text(name), options: source.Options{Name: "in", BatchWait: time.Millisecond, Discover: 20 * time.Millisecond},
	}
	r.cfg.SessionTimeout = time.Second
	kafkatest.CreateTopic(t, r.cfg.Brokers, name, 1, map[string]string{"max.message.bytes": "2000"})
	return r
}

func (r *rig) source() *source.Source {
	s, err := source.New(r.memory, r.topic, r.cfg, r.options)
	require.NoError(r.t, err)
	return s
}

func (r *rig) fails() error {
	ctx, cancel := context.WithTimeout(r.t.Context(), time.Minute)
	defer cancel()
	return r.source().Run(ctx)
}

func (r *rig) copied() (values []string) {
	for _, record := range kafkatest.ReadCommitted(r.t, r.cfg.Brokers, r.topic.Name()) {
		if values = append(values, string(record.Value)); record.Value == nil {
			values[len(values)-1] = "null"
		}
	}
	return values
}

func (r *rig) expect(want ...string) {
	apptest.Await(r.t, "they are copied", func() bool { return len(r.copied()) >= len(want) })
	require.Equal(r.t, want, r.copied())
}

func TestARestartGoesOnAndSoDoesANewEdition(t *testing.T) {
	r := newRig(t)
	r.open["a"] = true
	r.add(source.Split{Name: "a", Series: "s"}, "1", "")
	r.add(source.Split{Name: "b", Series: "s"}, "4")
	stop := apptest.Start(t, r.source())
	r.expect("1", "null")
	apptest.Await(t, "it is acknowledged", func() (done bool) { r.change(func() { done = r.acknowledged["a"] == "2" }); return done })
	require.NoError(t, stop())

	r.change(func() {
		r.open["a"], r.records["a"] = false, append(r.records["a"], record{Position: "3", Absent: true})
	})
	s := r.source()
	apptest.Start(t, s)
	<-s.CaughtUp()
	require.Equal(t, []string{"1", "null", "4"}, r.copied())
	r.add(source.Split{Name: "a", Series: "s", Edition: "2"}, "5")
	r.expect("1", "null", "4", "5")
	apptest.Await(t, "the status shows it", func() bool { status := s.Status(); return status.Written == 2 && status.Unfinished == 0 })
}

func TestInstancesShareSplitsAndAChildAwaitsItsParents(t *testing.T) {
	r := newRig(t)
	sources := []*source.Source{r.source(), r.source()}
	r.open["p0"], r.open["p1"] = true, true
	r.add(source.Split{Name: "child", After: []string{"p0", "p1", "expired"}}, "child")
	r.add(source.Split{Name: "p0"})
	r.add(source.Split{Name: "p1"})
	for _, s := range sources {
		apptest.Start(t, s)
	}
	apptest.Await(t, "each reads one", func() bool { return len(sources[0].Status().Splits) == 1 && len(sources[1].Status().Splits) == 1 })
	for i, parent := range []string{"p0", "p1"} {
		r.add(source.Split{Name: parent}, parent)
		r.expect([]string{"p0", "p1"}[:i+1]...)
		r.change(func() { r.open[parent] = false })
	}
	r.expect("p0", "p1", "child")
}

func TestABadRecordStopsTheSourceUnlessItIsSkipped(t *testing.T) {
	r := newRig(t)
	r.add(source.Split{Name: "a"}, "1", "fault", string(buckettest.Noise(3000)), "4")
	for range 2 {
		var bad *source.RecordError
		require.ErrorAs(t, r.fails(), &bad)
		assert.Equal(t, "2", bad.Position)
		require.Equal(t, []string{"1"}, r.copied())
	}
	var skipped []string
	r.options.OnBadRecord = func(bad *source.RecordError) processor.Action {
		skipped = append(skipped, bad.Position)
		return processor.Skip
	}
	s := r.source()
	stop := apptest.Start(t, s)
	r.expect("1", "4")
	require.NoError(t, stop())
	assert.Len(t, skipped, int(s.Status().Skipped))
	// A session that is lost before the commit has them read again.
	slices.Sort(skipped)
	assert.Equal(t, []string{"2", "3"}, slices.Compact(skipped))
}

func TestLostInputNeedsItsOwnPermission(t *testing.T) {
	r := newRig(t)
	r.options.OnBadRecord = func(*source.RecordError) processor.Action { return processor.Skip }
	r.open["a"] = true
	r.add(source.Split{Name: "a"}, "1")
	stop := apptest.Start(t, r.source())
	r.expect("1")
	require.NoError(t, stop())
	r.add(source.Split{Name: "a"}, "lost", "3")
	require.ErrorIs(t, r.fails(), kappa.ErrInputLost)
	r.splits = nil
	require.ErrorContains(t, r.fails(), "split a is gone")

	r.topic = r.topic.WithSkipLostInput()
	r.add(source.Split{Name: "b"}, "lost", "2")
	apptest.Start(t, r.source())
	r.expect("1", "2")
}

func TestAnOutageIsShownAndWaitedOut(t *testing.T) {
	r := newRig(t)
	r.outage = fmt.Errorf("%w: it is down", serde.ErrTryAgain)
	r.add(source.Split{Name: "a"}, "1")
	s := r.source()
	apptest.Start(t, s)
	apptest.Await(t, "the problem shows", func() bool { return strings.Contains(s.Status().Problem, "it is down") })
	r.change(func() { r.outage = nil })
	r.expect("1")
	assert.Empty(t, s.Status().Problem)
}

func TestPositionsOfFormatOneAndThoseThatDoNotFit(t *testing.T) {
	r := newRig(t)
	positions := r.cfg.ID + "-in-source-positions"
	kafkatest.CreateTopic(t, r.cfg.Brokers, positions, 1, map[string]string{"cleanup.policy": "compact"})
	store := func(version int, topic string) {
		kafkatest.Produce(t, r.cfg.Brokers, &kgo.Record{
			Topic: positions, Key: []byte("a"), Value: fmt.Appendf(nil, `{"version":%d,"topic":%q,"series":"a","position":"1"}`, version, topic),
		})
	}
	store(1, r.topic.Name())
	r.add(source.Split{Name: "a"}, "1", "2")
	stop := apptest.Start(t, r.source())
	r.expect("2")
	require.NoError(t, stop())

	r.add(source.Split{Name: "b", Partition: serde.Some[int32](1)})
	require.ErrorContains(t, r.fails(), "add partitions")
	store(2, r.topic.Name())
	require.ErrorContains(t, r.fails(), "not of format 1")
	r.topic = r.topic.WithName(kafkatest.Name(t, "other"))
	require.ErrorIs(t, r.fails(), kappa.ErrMissingTopic)
	kafkatest.CreateTopic(t, r.cfg.Brokers, r.topic.Name(), 1, nil)
	require.ErrorContains(t, r.fails(), "Options.Name of its own")
}

// divided puts every split in one series.
type divided struct {
	*memory
	series string
}

func (d divided) Division() string { return d.series }

func (d divided) Splits(ctx context.Context) ([]source.Split, error) {
	splits, err := d.memory.Splits(ctx)
	for i := range splits {
		splits[i].Series = d.series
	}
	return splits, err
}

// One of the two pairs would have each instance take the split for its own, and the other neither.
func TestInstancesThatDivideTheOriginDifferentlyDoNotBothReadIt(t *testing.T) {
	for _, pair := range [][]string{{"s0", "s1"}, {"s1", "s0"}} {
		t.Run(pair[0], func(t *testing.T) {
			r := newRig(t)
			var stops []func() error
			for i, series := range pair {
				s, err := source.New(divided{r.memory, series}, r.topic, r.cfg, r.options)
				require.NoError(t, err)
				stops = append(stops, apptest.Start(t, s))
				kafkatest.AwaitMembers(t, kafkatest.Admin(t, r.cfg.Brokers), r.cfg.ID+"-in-source", i+1)
			}
			r.add(source.Split{Name: "a"}, "1")
			r.expect("1")
			require.NoError(t, stops[0]())
			r.add(source.Split{Name: "b"}, "2")
			r.expect("1", "2")
		})
	}
}
