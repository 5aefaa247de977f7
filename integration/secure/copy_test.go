package secure

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kappa/kappa"
	"github.com/kappa/kappa/bucket"
	"github.com/kappa/kappa/internal/testing/kafkatest"
	"github.com/kappa/kappa/sink"
	"github.com/kappa/kappa/source"
	"github.com/kappa/kappa/source/filesource"
)

// copier is a source or a sink named "copy", with the ACLs that docs/security.md gives for it.
type copier struct {
	acls []acl
	// run returns nil once it has copied a record.
	run func(context.Context, *job) error
}

var copiers = map[string]copier{
	"source": {
		acls: []acl{
			{resource: "Topic", name: "each output", operation: "Write"},
			{resource: "Group", name: "`ID-copy-source`", operation: "Read"},
			{resource: "TransactionalId", name: "prefix `ID-copy-source`", operation: "Write"},
			{resource: "Topic", name: "`ID-copy-source-positions`", operation: "Create"},
			{resource: "Topic", name: "`ID-copy-source-positions`", operation: "Read"},
			{resource: "Topic", name: "`ID-copy-source-positions`", operation: "Write"},
		},
		run: func(ctx context.Context, j *job) error {
			dir := j.t.TempDir()
			require.NoError(j.t, os.WriteFile(filepath.Join(dir, "one.jsonl"), []byte(`"x"`+"\n"), 0o600))
			format := filesource.JSONLines(func(s string) filesource.Record[string, string] {
				return filesource.Record[string, string]{Key: s, Value: s}
			})
			files, err := filesource.New(bucket.Dir(dir), format, filesource.Config{})
			require.NoError(j.t, err)
			s, err := source.New(files, textTopic(j.out), j.config(), source.Options{Name: "copy"})
			require.NoError(j.t, err)
			return until(ctx, s.CaughtUp(), s.Run)
		},
	},
	"delivery": {
		acls: []acl{
			{resource: "Topic", name: "each input", operation: "Read"},
			{resource: "Group", name: "`ID-copy-sink`", operation: "Read"},
			{resource: "Topic", name: "`ID-copy-sink-positions`", operation: "Create"},
			{resource: "Topic", name: "`ID-copy-sink-positions`", operation: "Read"},
			{resource: "Topic", name: "`ID-copy-sink-positions`", operation: "Write"},
		},
		run: func(ctx context.Context, j *job) error {
			if _, err := j.deliver(ctx, "first"); err != nil {
				return err
			}
			// The copy of the position is read only once the group's offsets have gone.
			deleted, err := j.admin.DeleteGroup(ctx, j.id+"-copy-sink")
			require.NoError(j.t, errors.Join(err, deleted.Err))
			values, err := j.deliver(ctx, "second")
			if err == nil {
				require.Equal(j.t, []string{"second"}, values)
			}
			return err
		},
	},
}

// deliver adds a record, and runs a delivery until it has committed that.
func (j *job) deliver(ctx context.Context, value string) (values []string, _ error) {
	kafkatest.Produce(j.t, j.plain, &kgo.Record{Topic: j.in, Value: []byte(value)})
	done := make(chan struct{})
	s, err := sink.NewDelivery(textTopic(j.in), func(_ context.Context, _ string, r sink.Record[string, string]) error {
		if values = append(values, r.Value); r.Value == value {
			close(done)
		}
		return nil
	}, j.config(), sink.Options{Name: "copy"})
	require.NoError(j.t, err)
	err = until(ctx, done, s.Run)
	return values, err
}

// until runs something that returns nil when it is cancelled, and cancels it once done is closed.
func until(ctx context.Context, done <-chan struct{}, run func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	go func() {
		select {
		case <-done:
			cancel()
		case <-ctx.Done():
		}
	}()
	if err := run(ctx); err != nil || errors.Is(ctx.Err(), context.Canceled) {
		return err
	}
	return ctx.Err()
}

func (c *cluster) testACLsOfSourcesAndSinks(t *testing.T) {
	t.Parallel()
	for name, kind := range copiers {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			require.NoError(t, kind.run(t.Context(), c.newJob(t, kind.acls)))
		})
		for i, lacking := range kind.acls {
			t.Run(name+" without "+lacking.operation+" on "+lacking.name, func(t *testing.T) {
				t.Parallel()
				j := c.newJob(t, slices.Delete(slices.Clone(kind.acls), i, i+1))
				err := kind.run(t.Context(), j)
				require.ErrorIs(t, err, kappa.ErrNotAuthorized)
				require.ErrorContains(t, err, j.resolve(lacking))
				require.Regexp(t, "grant this client's principal .*"+lacking.operation, err.Error())
			})
		}
	}
}
