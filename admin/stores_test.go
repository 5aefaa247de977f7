package admin_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kappa/kappa"
	"github.com/kappa/kappa/admin"
	"github.com/kappa/kappa/bucket"
	"github.com/kappa/kappa/internal/runtime/control"
	"github.com/kappa/kappa/internal/testing/kafkatest"
	"github.com/kappa/kappa/kstream"
	"github.com/kappa/kappa/ktable"
	"github.com/kappa/kappa/partitioner"
	"github.com/kappa/kappa/pattern"
	"github.com/kappa/kappa/processor"
	"github.com/kappa/kappa/serde"
	"github.com/kappa/kappa/stat"
	"github.com/kappa/kappa/store"
	"github.com/kappa/kappa/topology"
	"github.com/kappa/kappa/window"
)

// The two keys of these tests. Neither's bytes are anywhere else.
const (
	gone = "Zoltan-Quixote"
	kept = "Wilhelmina-Jinx"
)

// everyKind has a store of each kind, fed by s.in and s.other.
func (s *site) everyKind() *topology.Topology {
	t := topology.New()
	// A pattern sees a record only once the partitions without any have turned idle.
	in, other := kstream.From(t, text(s.in).WithIdleTimeout(100*time.Millisecond)), kstream.From(t, text(s.other()))
	g, size, year := kstream.GroupByKey(in), func(v string) float64 { return float64(len(v)) / 10 }, 365*24*time.Hour
	both := func(_, l, r string) string { return l + r }
	counts := g.Count("count")
	counts.To(s.countsTopic())
	kstream.Sum(g, "sum", size)
	kstream.Mean(g, "mean", size)
	daily := g.Window(day).Count("daily")
	g.Window(window.Session(year, 0)).Count("sessions")
	g.Window(window.Sliding(year)).Count("sliding")
	kstream.Aggregate(g.Window(day), "nullable", kstream.Aggregator[string, serde.Optional[string]]{
		Serde: serde.Nullable(serde.String()), Add: func(_ serde.Optional[string], v string) serde.Optional[string] { return serde.Some(v) },
	})
	kstream.Rewindow(daily, day).Count("again")
	kstream.OrderByTime(in, "ordered", year)
	kstream.Deduplicate(in, "seen", year)
	kstream.Join(in, other, "pairs", kstream.Within(year, year), both)
	kstream.LeftJoin(in, other, "lonely", kstream.Within(year, year), func(_, l string, _ serde.Optional[string]) string { return l })
	// The keys of this join end in a window.
	early := kstream.FromTable(g.Window(day).EmitEarly().Count("early"))
	kstream.Join(early, early, "daily-pairs", kstream.Within(year, year), func(_ window.Key[string], l, r int64) int64 { return l + r })
	left, right := kstream.ToTable(in, "left"), kstream.ToTable(other, "right")
	ktable.Join(left, right, "sides", both)
	ktable.JoinForeign(left, right, "foreign", func(k, _ string) (string, bool) { return k, true }, both)
	kstream.JoinTable(in, right, "lookup", both)
	kstream.JoinAsOf(in, kstream.ToVersioned(other, "versions", year), "as-of", both)
	kstream.GroupBy(in, "moved", serde.JSON[struct{ Name string }](), func(k, _ string) struct{ Name string } { return struct{ Name string }{k} }).Count("by-name")

	notes, timers := store.NewKeyValue("notes", serde.String(), serde.String()).WithTTL(year), store.NewTimers("timers", serde.String(), processor.EventTime)
	marks, visits := store.NewWindow("marks", serde.String(), serde.String(), year), store.NewSession("visits", serde.String(), serde.String(), year)
	kstream.Process(in, "keep", func(ctx processor.Context, _ processor.Forward[string, string]) processor.Func[string, string] {
		notes, marks, visits := notes.Open(ctx), marks.Open(ctx), visits.Open(ctx)
		timers := timers.Open(ctx, func(string, time.Time) error { return nil })
		return func(r processor.Record[string, string]) error {
			return errors.Join(notes.Put(r.Key, r.Value), marks.Put(r.Key, r.Time, r.Value), visits.Put(r.Key, store.Span{Start: epoch, End: r.Time}, r.Value), timers.Set(r.Key, r.Time.Add(year)))
		}
	}, notes, timers, marks, visits)
	s.summaries(in, other, left)
	return t
}

// summaries adds the stores of patterns, stats, rankings, lists and maps.
func (s *site) summaries(in, other kstream.Stream[string, string], left ktable.Table[string, string]) {
	g, itself := kstream.GroupByKey(in), func(v string) string { return v }
	pattern.Find(in, "pattern", pattern.Begin[string]("a", nil).FollowedBy("b", func(string) bool { return false }).Within(time.Hour).WithGrace(0))
	kstream.Summarize(g, "highest", stat.Quantile(1, func(v string) int { return len(v) }))
	kstream.Summarize(g.Window(day), "first", stat.Partial(stat.First(serde.String(), itself)))
	kstream.CountDistinct(g, "distinct", serde.String(), itself)
	kstream.CountDistinct(g.Window(day), "distinct-daily", serde.String(), itself)
	ktable.TopN(left, "top", 2, serde.String(), func(k, v string) (string, int) { return k, len(v) })
	kstream.Join(in, other, "ever", kstream.Forever(), func(_, l, r string) string { return l + r })
	list, fields := store.NewList("list", serde.String(), serde.String()), store.NewMap("map", serde.String(), serde.String(), serde.Int64())
	kstream.ProcessValues(in, "members", func(ctx processor.Context, _ func(string) error) processor.Func[string, string] {
		list, fields := list.Open(ctx), fields.Open(ctx)
		return func(r processor.Record[string, string]) error {
			return errors.Join(list.Append(r.Key, r.Value), fields.Put(r.Key, r.Value, int64(len(r.Value))))
		}
	}, list, fields)
}

func (s *site) other() string { return s.id + "-other" }

// say writes a record as Java's producer would place it.
func (s *site) say(topic, key, value string, at time.Time) {
	s.Helper()
	kafkatest.Produce(s, s.brokers, &kgo.Record{
		Topic: topic, Partition: partitioner.Murmur2().Partition([]byte(key), partitions), Key: []byte(key), Value: []byte(value), Timestamp: at,
	})
}

func (s *site) feedEveryKind() {
	kafkatest.CreateTopic(s.T, s.brokers, s.other(), partitions, forever)
	for i, value := range []string{"r", "one", "three"} {
		for _, key := range []string{gone, kept} {
			s.say([]string{s.other(), s.in}[min(i, 1)], key, value, epoch.Add(time.Duration(i)*time.Minute))
		}
	}
}

func (s *site) wait() {
	s.Helper()
	s.await("the application is known", func() bool { return !errors.Is(s.admin.Wait(s.ctx, s.id, nil), admin.ErrNotFound) })
	require.NoError(s, s.admin.Wait(s.ctx, s.id, nil))
}

// rows returns a key's as text, with times in minutes from the epoch.
func (s *site) rows(name, key string) string {
	s.Helper()
	found, err := s.admin.GetRows(s.ctx, s.id, name, admin.Text{Text: key})
	require.NoError(s, err)
	var texts []string
	for _, r := range found {
		text := strings.TrimSpace(r.Kind + " " + string(r.Field))
		for _, t := range []time.Time{r.Start, r.End} {
			if !t.IsZero() {
				text += fmt.Sprint(" ", t.Sub(epoch).Minutes())
			}
		}
		switch r.ValueSerde {
		case "int64":
			text += fmt.Sprint("=", int64(binary.BigEndian.Uint64(r.Value)))
		case "float64":
			text += fmt.Sprint("=", math.Float64frombits(binary.BigEndian.Uint64(r.Value)))
		case "string", "json":
			text += "=" + string(r.Value)
		}
		texts = append(texts, text)
	}
	slices.Sort(texts)
	return strings.Join(texts, ", ")
}

func (s *site) edit(opts admin.EditOptions) error {
	plan, err := s.admin.PlanEdit(s.ctx, s.id, opts)
	if err == nil {
		_, err = s.admin.Edit(s.ctx, plan, nil)
	}
	return err
}

func (s *site) export(opts admin.ExportOptions) (all []admin.Row, cut admin.Cut) {
	s.Helper()
	cut, err := s.admin.Export(s.ctx, s.id, opts, func(r admin.Row) error {
		all = append(all, r)
		return nil
	})
	require.NoError(s, err)
	return all, cut
}

func TestEveryKindOfStoreIsReadAndChanged(t *testing.T) {
	s := newSite(t)
	s.feedEveryKind()
	s.start(s.everyKind(), s.config())
	s.wait()
	s.await("the pattern has begun", func() bool { return s.rows("pattern", kept) != "" && s.rows("pattern", gone) != "" })
	for name, want := range map[string]string{
		"count": "value=2", "sum": "value=0.8", "mean": `value={"sum":0.8,"count":2}`, "right": "value=r", "notes": "value=three",
		"daily": "window 0 1440=2", "nullable": "window 0 1440=three", "sessions": "window 1 2=2",
		"ordered": "waiting=one, waiting=three", "timers": "timer, timer",
		"pairs": "left=one, left=three, right=r", "lonely": "left=one, left=three, right=r",
		"sides": "left=three, right=r", "foreign-left": "left=three", "foreign-right": "right=r",
		"marks": "window 1=one, window 2=three", "visits": "window 0 1=one, window 0 2=three",
		"pattern": "waiting=one", "pattern-order": "waiting=three", "pattern-timers": "timer", "highest": "value=5", "first": "window 0 1440=one",
		"distinct": "value=2", "distinct-daily": "window 0 1440=2", "distinct-members": "member one, member three", "top-members": "member " + kept + "=three",
		"ever": "left=one, left=three, right=r", "list": "item=one, item=three", "map": "member one=3, member three=5",
	} {
		assert.Equal(t, want, s.rows(name, kept), name)
	}
	assert.Contains(t, s.rows("sliding", kept), "part=1, part=1, window")
	assert.Contains(t, s.rows("as-of", kept), "version=r")
	assert.Equal(t, "value=2", s.rows("by-name", `{ "Name": "`+kept+`" }`))

	put := func(name, key, value string, minutes int) error {
		opts := admin.EditOptions{Store: name, Key: admin.Text{Text: key}, Value: &admin.Text{Text: value}}
		if minutes >= 0 {
			opts.At = epoch.Add(time.Duration(minutes) * time.Minute)
		}
		return s.edit(opts)
	}
	require.NoError(t, errors.Join(put("sum", kept, "1.5", -1), put("mean", kept, `{"sum":1,"count":4}`, -1), put("daily", kept, "10", 0),
		put("nullable", gone, "new", -1), put("sessions", kept, "20", -1), put("marks", kept, "new", 1), put("notes", "fresh", "new", -1)))
	require.ErrorContains(t, put("marks", kept, "new", -1), "give the start of one window")
	require.ErrorContains(t, put("pairs", kept, "new", -1), "can only be deleted")
	require.ErrorContains(t, put("foreign-left", kept, "new", -1), "change the key in the table that it comes from")
	require.ErrorContains(t, put("highest", kept, "1", -1), "it can only be deleted")
	require.ErrorContains(t, put("pattern", kept, "1", -1), "it can only be deleted")
	require.ErrorContains(t, s.edit(admin.EditOptions{Store: "distinct", Key: admin.Text{Text: kept}}), "erase it")
	require.ErrorContains(t, put("by-name", `{"name":"x"}`, "1", -1), `no field "name"`)
	require.NoError(t, s.edit(admin.EditOptions{Store: "timers", Key: admin.Text{Text: kept}, At: epoch.Add(365*24*time.Hour + time.Minute)}))
	for _, name := range []string{"pairs", "sliding", "ordered", "pattern", "highest", "list", "map"} {
		require.NoError(t, s.edit(admin.EditOptions{Store: name, Key: admin.Text{Text: kept}}))
		assert.Empty(t, s.rows(name, kept))
		assert.NotEmpty(t, s.rows(name, gone))
	}
	s.say(s.in, kept, "five!", epoch.Add(3*time.Minute))
	s.wait()
	s.await("the pattern has begun again", func() bool { return s.rows("pattern", kept) != "" })
	for name, want := range map[string]string{
		"sum": "value=2", "mean": `value={"sum":1.5,"count":5}`, "daily": "window 0 1440=11", "sessions": "window 1 3=21",
		"marks": "window 1=new, window 2=three, window 3=five!", "timers": "timer, timer", "pairs": "left=five!",
		"pattern": "waiting=three", "list": "item=five!", "distinct": "value=3",
	} {
		assert.Equal(t, want, s.rows(name, kept), name)
	}
	assert.Equal(t, "window 0 1440=new", s.rows("nullable", gone))
	assert.Equal(t, "value=new", s.rows("notes", "fresh"))
}

// holders returns the files below some directories that have text in them, packed or not.
func holders(t *testing.T, text string, dirs ...string) (paths []string) {
	t.Helper()
	for _, dir := range dirs {
		require.NoError(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() {
				return err
			}
			// Snappy writes the first occurrence of any bytes as they are.
			content, err := os.ReadFile(path)
			if bytes.Contains(content, []byte(text)) {
				paths = append(paths, path)
			}
			return err
		}))
	}
	return paths
}

func TestAnErasedKeyLeavesEveryStoreDiskAndSnapshot(t *testing.T) {
	s := newSite(t)
	s.feedEveryKind()
	snapshots := t.TempDir()
	configs, dirs := make([]kappa.Config, 3), []string{snapshots}
	startAll := func(n int) (stop func()) {
		var stops []func()
		for _, cfg := range configs[:n] {
			stops = append(stops, s.start(s.everyKind(), cfg))
		}
		s.await("all have joined", func() bool {
			d, _ := s.admin.Describe(s.ctx, s.id)
			return d != nil && len(d.Members) == n && d.State == admin.Running
		})
		s.wait()
		return func() {
			for _, stop := range stops {
				stop()
			}
		}
	}
	for i := range configs {
		configs[i] = s.configOnDisk()
		configs[i].Standbys, configs[i].Snapshots = 2, kappa.Snapshots{Bucket: bucket.Dir(snapshots), Interval: time.Second}
		dirs = append(dirs, configs[i].StateDir)
	}
	stop := startAll(3)
	s.await("the pattern has begun", func() bool { return s.rows("pattern", kept) != "" && s.rows("pattern", gone) != "" })
	// That comes once the table is idle, and would otherwise change the rows between the two exports.
	s.await("the as-of join has released its records", func() bool { return !strings.Contains(s.rows("as-of", kept), "waiting") })
	s.await("each copy has the key", func() bool {
		d := s.describe()
		return len(holders(t, gone, snapshots)) > 0 && !slices.ContainsFunc(d.Members, func(m admin.Member) bool { return len(m.Tasks)+len(m.Standbys) == 0 })
	})
	stop()
	require.NotEmpty(t, holders(t, gone, dirs[1]))
	before, _ := s.export(admin.ExportOptions{})

	// The third instance is down meanwhile.
	stop = startAll(2)
	erase := func(key string, stores ...string) *admin.ErasePlan {
		plan, err := s.admin.PlanErase(s.ctx, s.id, admin.EraseOptions{Key: admin.Text{Text: key}, Stores: stores}, nil)
		require.NoError(t, err)
		left, err := s.admin.Erase(s.ctx, plan, nil)
		require.NoError(t, err)
		assert.Empty(t, left)
		return plan
	}
	plan := erase(gone)
	assert.Contains(t, plan.Stores, admin.EraseFate{Store: "count", Erased: true, Rows: 1})
	assert.Contains(t, plan.Stores, admin.EraseFate{Store: "by-name", Mentions: 1, Note: "its keys are of another type"})
	assert.Contains(t, plan.Topics, admin.Remnant{Topic: s.in, Role: "source", Until: "nothing, since it is kept for ever"})
	erase(`{"Name":"`+gone+`"}`, "by-name")

	after, _ := s.export(admin.ExportOptions{Indexes: true})
	for _, r := range after {
		assert.NotContains(t, string(r.Key)+string(r.Field)+string(r.Value), gone, r.Store)
	}
	ofKept := func(all []admin.Row) []admin.Row {
		return slices.DeleteFunc(all, func(r admin.Row) bool { return r.Kind == "index" || !bytes.Contains(r.Key, []byte(kept)) })
	}
	assert.Equal(t, ofKept(before), ofKept(after))
	assert.Equal(t, map[string]int64{kept: 2}, s.table(s.out))
	stop()
	assert.Empty(t, holders(t, gone, dirs[:3]...))
	startAll(3)()
	assert.Empty(t, holders(t, gone, dirs...))
	assert.NotEmpty(t, holders(t, kept, dirs[1]))
}

func TestAnInterruptedEraseWaitsForInstancesThatAreOutOfTheGroup(t *testing.T) {
	s := newSite(t)
	s.say(s.in, gone, "x", time.Now())
	cfg := s.configOnDisk()
	stop := s.start(s.counting(), cfg)
	s.awaitRunning(1)
	planErase := func() *admin.ErasePlan {
		plan, err := s.admin.PlanErase(s.ctx, s.id, admin.EraseOptions{Key: admin.Text{Text: gone}}, nil)
		require.NoError(t, err)
		return plan
	}
	s.interrupt("waiting for the instances to write their state anew", func(ctx context.Context, progress func(admin.Progress)) error {
		_, err := s.admin.Erase(ctx, planErase(), progress)
		return err
	})
	stop()

	plan := planErase()
	require.True(t, plan.Resumes)
	comeBack := sync.OnceFunc(func() { stop = s.start(s.counting(), cfg) })
	left, err := s.admin.Erase(s.ctx, plan, func(admin.Progress) { comeBack() })
	require.NoError(t, err)
	assert.Empty(t, left)
	stop()
	assert.Empty(t, holders(t, gone, cfg.StateDir))
}

func TestAnExportUnderLoadIsOneCut(t *testing.T) {
	s := newSite(t)
	job := func() *topology.Topology {
		t := topology.New()
		in := kstream.From(t, text(s.in))
		kstream.GroupByKey(in).Count("near")
		kstream.GroupBy(in, "by", serde.String(), func(k, _ string) string { return k + "!" }).Count("far")
		return t
	}
	s.feed(4)
	s.start(job(), s.config())
	s.start(job(), s.config())
	s.awaitRunning(2)
	var feeding sync.WaitGroup
	ctx, stop := context.WithCancel(s.ctx)
	defer feeding.Wait()
	defer stop()
	feeding.Go(func() {
		for ctx.Err() == nil {
			s.feed(200)
			s.clock = epoch
		}
	})
	var last int64
	for range 3 {
		all, cut := s.export(admin.ExportOptions{})
		sums := map[string]int64{}
		for _, r := range all {
			sums[r.Store] += int64(binary.BigEndian.Uint64(r.Value))
		}
		read := cut.Offsets[s.in][0] + cut.Offsets[s.in][1]
		require.Equal(t, map[string]int64{"near": read, "far": read}, sums)
		s.await("it goes on", func() bool { return committedIn(s.describe(), s.in) > read })
		require.Greater(t, read, last)
		last = read
	}
}

func committedIn(d *admin.Description, topic string) (n int64) {
	for _, in := range d.Inputs {
		if in.Topic == topic {
			n += max(in.Committed, 0)
		}
	}
	return n
}

func TestThePauseOfADeadExportLapses(t *testing.T) {
	s := newSite(t)
	s.feed(4)
	s.start(s.counting(), s.config())
	s.wait()
	require.NoError(t, control.Write(s.ctx, s.kafka, s.id, control.Export("dead", 0)))
	s.await("the record has gone", func() bool {
		log, err := control.Read(s.ctx, s.kafka, s.id)
		return err == nil && len(log.Deletes(control.ExportPrefix)) == 0
	})
	s.feed(4)
	s.wait()
	s.requireExact()
}
