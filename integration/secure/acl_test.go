package secure

import (
	"context"
	"log/slog"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kappa/kappa"
	"github.com/kappa/kappa/internal/testing/kafkatest"
	"github.com/kappa/kappa/kstream"
	"github.com/kappa/kappa/serde"
	"github.com/kappa/kappa/store"
	"github.com/kappa/kappa/topology"
)

// acl is a row of the table in docs/security.md.
type acl struct{ resource, name, operation, without string }

var aclRow = regexp.MustCompile(`(?m)^\| (Topic|Group|TransactionalId) \| (.+) \| (\w+) \| (error|warning)`)

func documentedACLs(t *testing.T) []acl {
	page, err := os.ReadFile("../../docs/security.md")
	require.NoError(t, err)
	var acls []acl
	for _, row := range aclRow.FindAllStringSubmatch(string(page), -1) {
		acls = append(acls, acl{row[1], row[2], row[3], row[4]})
	}
	require.NotEmpty(t, acls)
	return acls
}

// job is an application that repartitions its input by value and keeps state.
type job struct {
	*cluster
	t           *testing.T
	id, in, out string
	log         strings.Builder
}

func (c *cluster) newJob(t *testing.T, acls []acl) *job {
	id := kafkatest.Name(t, "acl")
	j := &job{cluster: c, t: t, id: id, in: "in." + id, out: "out." + id}
	kafkatest.CreateTopic(t, c.plain, j.in, 1, nil)
	kafkatest.CreateTopic(t, c.plain, j.out, 1, nil)
	for _, a := range acls {
		operation, err := kmsg.ParseACLOperation(a.operation)
		require.NoError(t, err)
		b := kadm.NewACLs().Allow(principal).Operations(operation).ResourcePatternType(kadm.ACLPatternLiteral)
		if strings.HasPrefix(a.name, "prefix") {
			b.ResourcePatternType(kadm.ACLPatternPrefixed)
		}
		on := map[string]func(...string) *kadm.ACLBuilder{"Topic": b.Topics, "Group": b.Groups, "TransactionalId": b.TransactionalIDs}
		c.grant(t, on[a.resource](j.resolve(a)))
	}
	return j
}

func (j *job) resolve(a acl) string {
	if _, rest, ok := strings.Cut(a.name, "`ID"); ok {
		return j.id + strings.TrimSuffix(rest, "`")
	}
	name, ok := map[string]string{"each input": j.in, "each output": j.out}[a.name]
	require.True(j.t, ok, a.name)
	return name
}

func (j *job) config() kappa.Config {
	return kappa.Config{
		ID: j.id, Brokers: j.sasl, Security: kappa.Security{TLS: j.tls(), SASL: kappa.SCRAMSHA512(user, j.password)},
		StateDir: j.t.TempDir(), Backend: store.Memory(), Workers: 1, TransactionTimeout: patience,
		Logger: slog.New(slog.NewTextHandler(&j.log, &slog.HandlerOptions{Level: slog.LevelDebug})),
	}
}

// run adds a record, and makes a bounded run that starts without local state.
func (j *job) run() error {
	kafkatest.Produce(j.t, j.plain, &kgo.Record{Topic: j.in, Key: []byte("k"), Value: []byte("x")})
	top := topology.New()
	byValue := kstream.GroupBy(kstream.From(top, textTopic(j.in)), "by-value", serde.String(), func(_, v string) string { return v })
	kstream.Reduce(byValue, "all", func(a, b string) string { return a + b }).To(textTopic(j.out))
	app, err := kappa.New(top, j.config())
	require.NoError(j.t, err)
	ctx, cancel := context.WithTimeout(j.t.Context(), patience)
	defer cancel()
	return app.RunTo(ctx, kappa.Bound{})
}

// runUntil repeats runs, as the purge at the end of one is given little time.
func (j *job) runUntil(done func() bool) (runs int) {
	for ; !done(); runs++ {
		require.Less(j.t, runs, 5, j.log.String())
		require.NoError(j.t, j.run())
	}
	return runs
}

func (j *job) purged() bool {
	starts, err := j.admin.ListStartOffsets(j.t.Context())
	require.NoError(j.t, err)
	purged := false
	starts.Each(func(o kadm.ListedOffset) {
		purged = purged || strings.HasPrefix(o.Topic, j.id+"-by-value") && o.Offset > 0
	})
	return purged
}

func (c *cluster) testACLsSuffice(t *testing.T) {
	t.Parallel()
	j := c.newJob(t, documentedACLs(t))
	runs := j.runUntil(j.purged)
	require.NoError(t, j.run())
	output := kafkatest.ReadCommitted(t, c.plain, j.out)
	require.Len(t, output, runs+1)
	assert.Equal(t, strings.Repeat("x", runs+1), string(output[runs].Value), "the state is restored")
	assert.NotContains(t, j.log.String(), "not authorised")
	assert.NotContains(t, j.log.String(), strings.TrimSpace(c.password))
}

func (c *cluster) testEachACLIsNeeded(t *testing.T) {
	t.Parallel()
	all := documentedACLs(t)
	for i, lacking := range all {
		t.Run(lacking.operation+" on "+lacking.resource+" "+lacking.name, func(t *testing.T) {
			t.Parallel()
			j := c.newJob(t, slices.Delete(slices.Clone(all), i, i+1))
			if lacking.without == "warning" {
				j.runUntil(func() bool { return strings.Contains(j.log.String(), "not authorised") })
				return
			}
			err := j.run()
			require.ErrorIs(t, err, kappa.ErrNotAuthorized)
			require.ErrorContains(t, err, j.resolve(lacking))
			require.Regexp(t, "grant this client's principal .*"+lacking.operation, err.Error())
			t.Log(err)
		})
	}
}
