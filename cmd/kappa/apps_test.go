package main

import (
	"context"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kappa/kappa"
	"github.com/kappa/kappa/admin"
	"github.com/kappa/kappa/internal/testing/kafkatest"
	"github.com/kappa/kappa/kstream"
	"github.com/kappa/kappa/serde"
	"github.com/kappa/kappa/topology"
)

func TestAnApplicationsLife(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	path := s.generateFlights(100)
	input, _ := s.load(path)
	c := s.newCounter(input, 1)
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	assert.Contains(t, s.fails(exitNotFound, "wait", c.id, "--timeout", "3s"), "never started")
	early := s.start("wait", c.id, "--timeout", "1m")
	app, done := c.instance(0), make(chan error, 1)
	go func() { done <- app.Run(ctx) }()
	require.Eventually(t, func() bool { return app.Status().Counts.Read > 0 }, patience, 10*time.Millisecond)

	early.ends(exitOK)
	assert.Equal(t, c.id+" has caught up\n", s.ok("wait", c.id))
	assert.Regexp(t, c.id+` +running +1 +0\n`, s.ok("apps"))
	assert.Contains(t, decode[[]admin.App](t, s.ok("apps", "--json")), admin.App{ID: c.id, State: admin.Running, Instances: 1})
	assert.Regexp(t, `(?s)is running.*TASKS.*`+input+`/1.*WATERMARK.*2012-12-3.*changelog +hourly +2.*`+c.output+` +table`, s.ok("describe", c.id))
	assert.Regexp(t, `^sub-topology 1`, s.ok("describe", c.id, "--graph", "text"))
	assert.Regexp(t, `^flowchart`, decode[struct{ Graph string }](t, s.ok("describe", c.id, "--graph", "mermaid", "--json")).Graph)
	assert.Contains(t, s.fails(exitRefused, "reset", c.id, "--to", "earliest", "--execute"), "stop every instance")
	s.fails(exitRefused, "delete", c.id, "--execute")
	stop()
	require.NoError(t, <-done)

	assert.Regexp(t, "^"+c.id+"\n:", s.ok("__complete", "reset", c.id[:len(c.id)-1]))
	described := s.ok("describe", c.id)
	assert.Regexp(t, `(?s)FROM +TO.*hourly-changelog +delete.*keep.*Add --execute`, s.ok("reset", c.id, "--to", "24h"))
	planned := decode[struct {
		Plan     admin.DeletePlan
		Executed bool
	}](t, s.ok("delete", c.id, "--json"))
	assert.False(t, planned.Executed)
	assert.Len(t, planned.Plan.Topics, 4)
	assert.Equal(t, described, s.ok("describe", c.id), "a plan changes nothing")

	s.ok("produce", input, path, "--key", "carrier")
	assert.Regexp(t, "(?s)is not running.*timed out after 3s", s.fails(exitTimeout, "wait", c.id, "--timeout", "3s"))
	assert.Contains(t, s.ok("delete", c.id, "--execute"), c.id+" has been deleted.")
	s.fails(exitNotFound, "describe", c.id)
	s.ok("consume", c.output)
}

func TestImport(t *testing.T) {
	t.Parallel()
	s, id := newShell(t), kafkatest.Name(t, "new")
	input, table := s.topic(kgo.KeyStringRecord("k", "read"), kgo.KeyStringRecord("k", "unread")), s.topic(kgo.KeyStringRecord("k", "row"))
	var offsets kadm.Offsets
	offsets.AddOffset(input, 0, 1, -1)
	require.NoError(t, kafkatest.Admin(t, s.brokers).CommitAllOffsets(t.Context(), id+"-old", offsets))

	args := strings.Fields("import " + id + " --group " + id + "-old --store rows=" + table)
	assert.Regexp(t, `rows +`+table+` +`+id+`-rows-changelog +1 +1`, s.ok(args...))
	s.fails(exitNotFound, "describe", id)
	s.ok(append(args, "--execute")...)
	assert.Contains(t, s.ok("consume", id+"-rows-changelog"), "k\trow\n")
	assert.EqualValues(t, 1, decode[admin.Description](t, s.ok("describe", id, "--json")).Inputs[0].Committed)
}

func TestRescale(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	input, id := kafkatest.Name(t, "clicks"), kafkatest.Name(t, "counter")
	kafkatest.CreateTopic(t, s.brokers, input, 2, nil)
	// One key, in both partitions.
	for i := range int32(40) {
		kafkatest.Produce(t, s.brokers, &kgo.Record{Topic: input, Partition: i % 2, Key: []byte("ad"), Value: []byte("click")})
	}
	job := topology.New()
	kstream.GroupByKey(kstream.From(job, topology.NewTopic(input, serde.String(), serde.String()))).Count("clicks")
	cfg := kappa.Config{ID: id, Brokers: s.brokers, StateDir: t.TempDir(), Logger: slog.New(slog.DiscardHandler)}
	run := func() {
		app, err := kappa.New(job, cfg)
		require.NoError(t, err)
		require.NoError(t, app.RunTo(t.Context(), kappa.Bound{}))
	}
	run()

	described := s.ok("describe", id)
	assert.Regexp(t, `TASKS +HASH +FORWARDED +SKEW.*\n`+input+` +2 +murmur2 +50`, described)
	placed := decode[admin.Description](t, s.ok("describe", id, "--json")).Placements
	require.Len(t, placed, 1)
	assert.Equal(t, [2]int64{40, 20}, [2]int64{placed[0].Read, placed[0].Forwarded})
	assert.InDelta(t, 2, placed[0].Skew, 0.001)

	assert.Contains(t, s.fails(exitUsage, "rescale", id), "--tasks")
	assert.Contains(t, s.fails(exitUsage, "rescale", id, "--tasks", "3", "--hash", "md5"), "murmur2")
	assert.Regexp(t, `(?s)clicks-changelog +changelog +2 +3.*Add --execute`, s.ok("rescale", id, "--tasks", "3"))
	assert.Equal(t, described, s.ok("describe", id), "a plan changes nothing")
	assert.Contains(t, s.ok("rescale", id, "--tasks", "3", "--hash", "fnv1a", "--execute"), "has been rescaled")
	assert.Regexp(t, input+` +3 +fnv1a`, s.ok("describe", id))
	assert.Contains(t, s.ok("consume", id+"-clicks-changelog", "--value-format", "int64"), "40")
	assert.Contains(t, s.ok("rescale", id, "--tasks", "3"), "No state has to move")

	for _, reset := range []struct{ flags, tasks string }{{"--keep-topics", "3"}, {"", "2"}} {
		s.ok(strings.Fields("reset " + id + " --to earliest --execute " + reset.flags)...)
		run()
		assert.Regexp(t, input+` +`+reset.tasks+` +\w+ +\d`, s.ok("describe", id))
		assert.Regexp(t, `\b40\n$`, s.ok("consume", id+"-clicks-changelog", "--value-format", "int64"))
	}
	s.ok("delete", id, "--execute")
	topics, err := kafkatest.Admin(t, s.brokers).ListTopics(t.Context())
	require.NoError(t, err)
	assert.NotContains(t, strings.Join(topics.Names(), " "), id)
}
