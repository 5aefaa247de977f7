package main

import (
	"cmp"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kappa/kappa"
	"github.com/kappa/kappa/health"
	"github.com/kappa/kappa/internal/runtime/startup"
	"github.com/kappa/kappa/internal/testing/apptest"
	"github.com/kappa/kappa/internal/testing/kafkatest"
	"github.com/kappa/kappa/internal/tool/jsonl"
	"github.com/kappa/kappa/kstream"
	"github.com/kappa/kappa/partitioner"
	"github.com/kappa/kappa/processor"
	"github.com/kappa/kappa/serde"
	"github.com/kappa/kappa/topology"
)

// leg is a flight, as far as the story reads it.
type leg struct {
	Carrier  string `json:"carrier"`
	Dest     string `json:"dest"`
	Distance int64  `json:"distance"`
}

// tallyV1 and tally are one destination's state, before and after a field has got another name.
type (
	tallyV1 struct {
		N     int64 `json:"n"`
		Miles int64 `json:"miles"`
	}
	tally struct {
		Flights int64 `json:"flights"`
		Miles   int64 `json:"miles"`
	}
)

// release is one version of the story's program.
type release struct {
	// renamed has the new field name, and migrated converts to it. carriers adds an aggregate. unchecked lets through
	// the flights whose carrier it would otherwise reject.
	renamed, migrated, carriers, unchecked bool
}

const (
	poisonMiles     = -1
	rejectedCarrier = "??"
)

// story is an application with two instances and a producer, and what a plain loop makes of the same flights.
type story struct {
	shell
	id, in, totals, byCarrier, dead string
	dirs                            [2]string
	stops                           [2]func() error
	failures                        chan error
	flights                         []leg
	// want and wantCarriers are the results of what has been fed.
	want         map[string]tally
	wantCarriers map[string]int64
}

func newStory(t *testing.T) *story {
	t.Helper()
	id := kafkatest.Name(t, "story")
	s := &story{
		shell: newShell(t), id: id, in: id + "-in", totals: id + "-totals", byCarrier: id + "-carriers", dead: id + "-dead",
		dirs: [2]string{t.TempDir(), t.TempDir()}, failures: make(chan error, 8), want: map[string]tally{}, wantCarriers: map[string]int64{},
	}
	for _, topic := range []string{s.in, s.totals, s.byCarrier, s.dead} {
		kafkatest.CreateTopic(t, s.brokers, topic, 4, map[string]string{"retention.ms": "-1"})
	}
	file, err := os.Open(s.shell.flights())
	require.NoError(t, err)
	defer file.Close()
	for line, err := range jsonl.Read(file, jsonl.Options{MaxLine: 1 << 20}) {
		require.NoError(t, err)
		f := decode[leg](t, line.Text)
		f.Distance = cmp.Or(f.Distance, int64(100+len(s.flights)%900))
		s.flights = append(s.flights, f)
	}
	return s
}

func (s *story) topology(r release) *topology.Topology {
	t := topology.New()
	t.DeadLetterTo(s.dead)
	t.OnBadRecord(func(e *processor.RecordError) processor.Action {
		if e.Node == "check" {
			return processor.DeadLetter
		}
		return processor.Stop
	})
	in := kstream.From(t, topology.NewTopic(s.in, serde.String(), serde.JSON[leg]()))
	checked := kstream.TryMapValues(in, func(_ context.Context, _ string, f leg) (leg, error) {
		if f.Carrier == rejectedCarrier && !r.unchecked {
			return f, errors.New("unknown carrier")
		}
		return f, nil
	}).Named("check")
	byDest := kstream.GroupBy(checked, "by-dest", serde.String(), func(_ string, f leg) string { return f.Dest })
	add := func(a tally, f leg) tally {
		if f.Distance == poisonMiles {
			panic("a negative distance")
		}
		return tally{a.Flights + 1, a.Miles + f.Distance}
	}
	if r.renamed {
		values := serde.JSON[tally]()
		if r.migrated {
			values = serde.Migrated(serde.JSON[tallyV1](), values, func(old tallyV1) tally { return tally{old.N, old.Miles} })
		}
		kstream.Aggregate(byDest, "totals", kstream.Aggregator[leg, tally]{Serde: values, Add: add}).To(topology.NewTopic(s.totals, serde.String(), serde.JSON[tally]()))
		t.Accept(s.totals, "its readers know both names")
	} else {
		kstream.Aggregate(byDest, "totals", kstream.Aggregator[leg, tallyV1]{Serde: serde.JSON[tallyV1](), Add: func(a tallyV1, f leg) tallyV1 {
			sum := add(tally{a.N, a.Miles}, f)
			return tallyV1{sum.Flights, sum.Miles}
		}}).To(topology.NewTopic(s.totals, serde.String(), serde.JSON[tallyV1]()))
	}
	if r.carriers {
		kstream.GroupByKey(in).Count("carriers").To(topology.NewTopic(s.byCarrier, serde.String(), serde.Int64()))
	}
	return t
}

func (s *story) app(i int, r release) *kappa.App {
	cfg := apptest.Config(s.t, s.id, s.brokers)
	cfg.Backend, cfg.StateDir, cfg.Memory, cfg.Standbys, cfg.SessionTimeout = nil, s.dirs[i], 64<<20, 1, 6*time.Second
	app, err := kappa.New(s.topology(r), cfg)
	require.NoError(s.t, err)
	return app
}

// watched reports the failure of an instance at once.
type watched struct {
	*kappa.App
	failures chan error
}

func (w watched) Run(ctx context.Context) error {
	if err := w.App.Run(ctx); err != nil {
		w.failures <- err
	}
	return nil
}

// roll restarts one instance after the other.
func (s *story) roll(r release) {
	s.t.Helper()
	for i, stop := range s.stops {
		if stop != nil {
			require.NoError(s.t, stop())
		}
		app := s.app(i, r)
		s.stops[i] = apptest.Start(s.t, watched{app, s.failures})
		apptest.Await(s.t, "the instance is ready", func() bool {
			s.requireNoFailure()
			answer := httptest.NewRecorder()
			health.Ready(app).ServeHTTP(answer, httptest.NewRequest(http.MethodGet, "/", nil))
			return answer.Code == http.StatusOK
		})
	}
}

// requireNoFailure lets an instance make way for a later topology, as it does in a rolling upgrade.
func (s *story) requireNoFailure() {
	s.t.Helper()
	for len(s.failures) > 0 {
		require.ErrorIs(s.t, <-s.failures, startup.ErrSuperseded)
	}
}

func (s *story) produce(flights ...leg) []*kgo.Record {
	var records []*kgo.Record
	for _, f := range flights {
		value, _ := json.Marshal(f)
		records = append(records, &kgo.Record{Topic: s.in, Partition: partitioner.Murmur2().Partition([]byte(f.Carrier), 4), Key: []byte(f.Carrier), Value: value})
		s.wantCarriers[f.Carrier]++
	}
	kafkatest.Produce(s.t, s.brokers, records...)
	return records
}

func (s *story) count(flights ...leg) {
	for _, f := range flights {
		s.want[f.Dest] = tally{s.want[f.Dest].Flights + 1, s.want[f.Dest].Miles + f.Distance}
	}
}

// during feeds the next share of the flights, but for those to one destination, all the while that step takes.
func (s *story) during(share int, except string, step func()) {
	s.t.Helper()
	flights := slices.DeleteFunc(slices.Clone(s.flights[:share]), func(f leg) bool { return f.Dest == except })
	s.flights = s.flights[share:]
	var feeding sync.WaitGroup
	over := make(chan struct{})
	feeding.Go(func() {
		for chunk := range slices.Chunk(flights, share/100+1) {
			s.produce(chunk...)
			select {
			case <-over:
			case <-time.After(100 * time.Millisecond):
			}
		}
	})
	defer s.count(flights...)
	defer feeding.Wait()
	defer close(over)
	step()
}

// requireExact compares the outputs and the stores with the plain loop's results.
func (s *story) requireExact(carriers bool) {
	s.t.Helper()
	s.ok("wait", s.id)
	s.requireNoFailure()
	either := func(text string) tally {
		return tally{decode[tally](s.t, text).Flights + decode[tallyV1](s.t, text).N, decode[tally](s.t, text).Miles}
	}
	output, stored := map[string]tally{}, map[string]tally{}
	for _, r := range kafkatest.ReadCommitted(s.t, s.brokers, s.totals) {
		if delete(output, string(r.Key)); r.Value != nil {
			output[string(r.Key)] = either(string(r.Value))
		}
	}
	outputCarriers, storedCarriers := map[string]int64{}, map[string]int64{}
	for _, r := range kafkatest.ReadCommitted(s.t, s.brokers, s.byCarrier) {
		outputCarriers[string(r.Key)] = int64(binary.BigEndian.Uint64(r.Value))
	}
	for line := range strings.Lines(s.ok("state", "export", s.id)) {
		if row := decode[exported](s.t, line); row.Store == "totals" {
			stored[row.Key] = either(string(row.Value))
		} else {
			storedCarriers[row.Key] = decode[int64](s.t, string(row.Value))
		}
	}
	require.Equal(s.t, s.want, output)
	require.Equal(s.t, s.want, stored)
	if carriers {
		require.Equal(s.t, s.wantCarriers, outputCarriers)
		require.Equal(s.t, s.wantCarriers, storedCarriers)
	}
}

type exported struct {
	Store, Kind, Key, Start string
	Value                   json.RawMessage
}

func TestThirtyDaysOfChanges(t *testing.T) {
	t.Parallel()
	s := newStory(t)
	share, began := len(s.flights)/7, time.Now()
	repaired, erased := s.flights[0].Dest, s.flights[slices.IndexFunc(s.flights, func(f leg) bool { return f.Dest != s.flights[0].Dest })].Dest
	step := func(what string, carriers bool, except string, do func()) {
		t.Helper()
		s.during(share, except, do)
		s.requireExact(carriers)
		t.Logf("%s: exact over %d destinations, after %s", what, len(s.want), time.Since(began).Round(100*time.Millisecond))
		began = time.Now()
	}
	step("the first day", false, "", func() { s.roll(release{}) })

	now := release{renamed: true}
	step("renaming a field", false, "", func() {
		require.NoError(t, s.stops[0]())
		err := s.app(0, now).Run(t.Context())
		require.ErrorIs(t, err, kappa.ErrIncompatible)
		require.ErrorContains(t, err, "had n (int64), and would now have flights (int64) instead")
		now.migrated = true
		s.roll(now)
	})

	now.carriers = true
	step("adding an aggregate", true, "", func() { s.roll(now) })

	s.during(share/2, "", func() {})
	poison := s.produce(leg{"UA", repaired, poisonMiles})[0]
	rejected := []leg{{rejectedCarrier, repaired, 5}, {rejectedCarrier, "nowhere", 7}}
	s.produce(rejected...)
	at := fmt.Sprintf("%s:%d@%d", s.in, poison.Partition, poison.Offset)
	step("skipping a poison record", true, "", func() {
		require.ErrorContains(t, <-s.failures, "kappa skip "+s.id+" "+at)
		s.ok("skip", s.id, at, "--execute")
		require.NoError(t, errors.Join(s.stops[0](), s.stops[1]()))
		for len(s.failures) > 0 {
			require.ErrorContains(t, <-s.failures, at)
		}
		s.roll(now)
	})
	assert.Contains(t, s.ok("dead-letters", s.id), fmt.Sprintf("%s/%d@%d\t", s.in, poison.Partition, poison.Offset))

	step("repairing a key", true, repaired, func() {
		s.ok("state", "put", s.id, "totals", repaired, `{"flights":1000,"miles":2000}`, "--execute")
		s.want[repaired] = tally{1000, 2000}
	})

	step("erasing a key", true, erased, func() {
		assert.NotContains(t, s.ok("erase", s.id, erased, "--execute"), "still has rows")
		delete(s.want, erased)
	})

	share /= 2
	now.unchecked = true
	step("redriving", true, "", func() {
		s.roll(now)
		for range 2 {
			s.ok("dead-letters", s.id, "--redrive", "--execute")
		}
		s.count(rejected...)
	})
}
