package stored

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kappa/kappa"
	"github.com/kappa/kappa/admin"
	"github.com/kappa/kappa/bucket"
	"github.com/kappa/kappa/internal/kafka"
	"github.com/kappa/kappa/internal/kafka/wire"
	"github.com/kappa/kappa/internal/testing/faulty"
	"github.com/kappa/kappa/kappatest"
	"github.com/kappa/kappa/partitioner"
	"github.com/kappa/kappa/processor"
	"github.com/kappa/kappa/serde"
	"github.com/kappa/kappa/topology"
)

func TestFixturesAreTakenUp(t *testing.T) {
	names, err := filepath.Glob("testdata/*.zip")
	require.NoError(t, err)
	require.NotEmpty(t, names)
	for _, name := range names {
		t.Run(filepath.Base(name), func(t *testing.T) {
			z, err := zip.OpenReader(name)
			require.NoError(t, err)
			defer z.Close()
			takeUp(t, z, filepath.Base(name) == "sarama.zip")
		})
	}
}

// takeUp runs the rest of the input on each of the places that a fixture has its state in.
// bySarama says that sarama's hash has placed the input, which the job does not declare.
func takeUp(t *testing.T, fixture fs.FS, bySarama bool) {
	c, want := clusterOf(t, fixture), uninterrupted(t, bySarama)
	for _, from := range []struct {
		name, logged string
		lose         []string
	}{
		{"directory", "", []string{bucketDir}},
		{"snapshots", "loaded a snapshot", []string{stateDir}},
		{"changelogs", "from=0 ", []string{stateDir, bucketDir}},
	} {
		t.Run(from.name, func(t *testing.T) {
			dir := t.TempDir()
			require.NoError(t, os.CopyFS(dir, fixture))
			for _, lost := range from.lose {
				require.NoError(t, os.RemoveAll(filepath.Join(dir, lost)))
			}
			r := newRun(t, dir)
			r.bySarama = bySarama
			r.load(c)
			r.feed(parts - 1)
			app := r.app()
			require.NoError(t, app.RunTo(t.Context(), kappa.Bound{CloseWindows: true}))
			assert.Zero(t, app.Status().Counts.Misplaced)
			assert.Equal(t, want, r.results())
			logged := r.log.String()
			assert.NotRegexp(t, "rebuilding|passing over|damaged|gained a store|no longer has", logged)
			if assert.Contains(t, logged, from.logged); from.logged == "" {
				assert.NotContains(t, logged, "from=0 ")
			}
		})
	}
}

// The first fixture's windows had no grace, and have one of two minutes by default.
func TestWhatAFixtureHasClosedStaysClosed(t *testing.T) {
	r := firstFixture(t)
	r.feed(parts - 1)
	late := input(0, 0)[0]
	r.send(events, []record{late})
	require.NoError(t, r.app().RunTo(t.Context(), kappa.Bound{CloseWindows: true}))

	timed := func(results map[string]string) map[string]string {
		maps.DeleteFunc(results, func(k, _ string) bool {
			name, _, _ := strings.Cut(k, " ")
			return !slices.Contains([]string{"sliding", "top", "inner", "outer"}, name)
		})
		return results
	}
	assert.Equal(t, timed(uninterrupted(t, false)), timed(r.results()))
	var nodes []string
	for _, kept := range r.read(t.Context(), wire.Partition{Topic: "old-set-aside"}).Records {
		assert.Equal(t, late.Value, string(kept.Value))
		i := slices.IndexFunc(kept.Headers, func(h serde.Header) bool { return h.Key == processor.HeaderNode })
		nodes = append(nodes, string(kept.Headers[i].Value))
	}
	assert.Subset(t, nodes, []string{"sliding", "hopping", "inner", "outer"})
}

// firstFixture returns a run that has all that the first fixture holds.
func firstFixture(t *testing.T) *run {
	z, err := zip.OpenReader("testdata/first.zip")
	require.NoError(t, err)
	defer z.Close()
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, z))
	r := newRun(t, dir)
	r.load(clusterOf(t, z))
	return r
}

func clusterOf(t *testing.T, fixture fs.FS) (c cluster) {
	b, err := fs.ReadFile(fixture, kafkaFile)
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(b, &c))
	return c
}

func uninterrupted(t *testing.T, bySarama bool) map[string]string {
	counts := map[string]int32{}
	for _, topic := range inputs {
		counts[topic.Name()] = partitions
	}
	d, err := kappatest.New(job(bySarama), kappatest.Config{Partitions: counts})
	require.NoError(t, err)
	require.NoError(t, kappatest.Pipe(d, rules, ruleRows...))
	for part := range parts {
		for i, topic := range inputs {
			require.NoError(t, kappatest.Pipe(d, topic, input(i, part)...))
		}
	}
	require.NoError(t, d.Finish())
	written, err := kappatest.Read(d, out)
	require.NoError(t, err)
	results := map[string]string{}
	for _, r := range written {
		results[r.Key] = r.Value
	}
	return withoutDeletes(results)
}

func withoutDeletes(results map[string]string) map[string]string {
	maps.DeleteFunc(results, func(_, v string) bool { return v == "" })
	return results
}

// run is the job on a broker of its own.
type run struct {
	*testing.T
	broker *faulty.Cluster
	client *kafka.Client
	config kappa.Config
	log    bytes.Buffer
	// bySarama is as for takeUp.
	bySarama bool
}

func newRun(t *testing.T, dir string) *run {
	r := &run{T: t, broker: faulty.Start(t)}
	r.config = kappa.Config{
		ID: "old", Brokers: r.broker.ListenAddrs(), StateDir: filepath.Join(dir, stateDir), Workers: 1,
		Snapshots: kappa.Snapshots{Bucket: bucket.Dir(filepath.Join(dir, bucketDir))}, Logger: slog.New(slog.NewTextHandler(&r.log, nil)),
	}
	var err error
	r.client, err = kafka.Connect(t.Context(), kafka.Config{Brokers: r.config.Brokers})
	require.NoError(t, err)
	t.Cleanup(func() { _ = r.client.Close() })
	return r
}

func (r *run) app() *kappa.App {
	app, err := kappa.New(job(r.bySarama), r.config)
	require.NoError(r, err)
	return app
}

func (r *run) feed(part int) {
	for i, topic := range inputs {
		r.send(topic, input(i, part))
	}
}

func (r *run) send(topic topology.Topic[string, string], records []record) {
	if r.bySarama {
		topic = topic.WithPartitioner(partitioner.FNV())
	}
	p, err := kappa.NewProducer(r.Context(), topic, r.config)
	require.NoError(r, err)
	require.NoError(r, errors.Join(p.Send(r.Context(), records...), p.Close()))
}

func (r *run) results() map[string]string {
	results := map[string]string{}
	for p := range int32(partitions) {
		for _, record := range r.read(r.Context(), wire.Partition{Topic: out.Name(), Index: p}).Records {
			results[string(record.Key)] = string(record.Value)
		}
	}
	return withoutDeletes(results)
}

func TestAFixtureCanBeRescaledOnceItHasRun(t *testing.T) {
	r := firstFixture(t)
	require.NoError(t, r.app().RunTo(t.Context(), kappa.Bound{}))

	client, err := admin.Connect(t.Context(), admin.Config{Brokers: r.config.Brokers})
	require.NoError(t, err)
	defer client.Close()
	_, err = client.PlanRescale(t.Context(), r.config.ID, admin.RescaleOptions{Tasks: 5})
	require.ErrorIs(t, err, admin.ErrUnplaced)
	require.ErrorContains(t, err, "timers")

	// The timers' keys are not those of the records, but each timer says all that it needs.
	plan, err := client.PlanRescale(t.Context(), r.config.ID, admin.RescaleOptions{Tasks: 5, ByKey: []string{"last", "recent", "visits", "timers"}, Drop: []string{"told"}})
	require.NoError(t, err)
	require.NoError(t, client.Rescale(t.Context(), plan, nil))
	r.feed(parts - 1)
	require.NoError(t, r.app().RunTo(t.Context(), kappa.Bound{CloseWindows: true}))
	assert.Equal(t, uninterrupted(t, false), r.results())
}
